"""Everything measured of a frame in one long row, from which `models.frame_lda` learns what tells voices apart."""

import numpy as np

from sayso.arrays import Floats, Ints
from sayso.frontend.cepstra import CEPSTRA
from sayso.frontend.features import Features

PITCH_BINS = np.linspace(np.log(70), np.log(380), 24).astype(np.float32)
CLEAR_FROM_DB, CLEAR_BY_DB, DEEPEST_DB = 3.0, 12.0, 40.0
STEEPEST = 0.03  # A faster change of log pitch per frame is an octave error.


def clarity(features: Features) -> Floats:
    """Weigh each frame, from 0 at the noise floor to 1 well above it, where the voice outweighs the channel."""
    decibels = features.spectrum[:, 0].astype(np.float32) * np.float32(10 / np.log(10))
    ordered = np.sort(decibels)
    floor = max(ordered[len(ordered) // 12], ordered[-1 - len(ordered) // 12] - DEEPEST_DB)
    return np.clip((decibels - floor - CLEAR_FROM_DB) / CLEAR_BY_DB, 0, 1) + np.float32(0.01) * features.speech


def measurements(features: Features, rows: Ints) -> Floats:
    """Return a row of measurements for each of these frames. Those of the pitch fade to zero where it is absent.

    The pitch is spread over overlapping bins, so that a dot product of two rows says how near their pitches are.
    """
    frames, voicing = features.frames[rows], features.voicing[rows].astype(np.float32)
    log_pitch, periodicity, slopes, harmonics = np.hsplit(voicing, [1, 2, 4])
    slopes[:, 0] = np.clip(slopes[:, 0], -STEEPEST, STEEPEST)
    distances = (log_pitch - PITCH_BINS) / (PITCH_BINS[1] - PITCH_BINS[0])
    pitched = np.hstack([np.exp(-0.5 * np.minimum(distances**2, 50)), slopes, np.abs(slopes), harmonics])
    pitched *= np.clip((periodicity - 0.2) / 0.2, 0, 1)
    movement = np.abs(frames[:, CEPSTRA:])
    return np.hstack([frames, movement, features.spectrum[rows].astype(np.float32), periodicity, pitched])
