"""A recording remade as another voice, or as if made on another day."""

import zlib
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from sayso.arrays import Floats
from sayso.audio import Audio
from sayso.frontend.augment import at_speed, new_session
from sayso.frontend.cepstra import Band
from sayso.frontend.voices import Periods, find_periods

LONGEST_SIMULATION = 30  # Seconds. A simulated session is made from the loudest stretch of a longer recording.

_periods: WeakKeyDictionary[Audio, Periods] = WeakKeyDictionary()


class Variant(NamedTuple):
    """Played at `speed`, with the pitch multiplied once more by `pitch`, in simulated session `copy` (0 for none)."""

    speed: float = 1.0
    pitch: float = 1.0
    copy: int = 0
    seed: int = 0


def simulate(audio: Audio, band: Band, variant: Variant) -> Audio:
    """Return a variant of audio at the band's rate.

    The session depends on the recording's length and not on its samples, so that a change of format or level does not
    draw another.
    """
    samples = at_speed(_at_pitch(audio, band, variant.pitch), variant.speed)
    if variant.copy:
        length = zlib.crc32(f"{round(100 * len(samples) / audio.rate)}".encode())
        samples = new_session(samples, audio.rate, np.random.default_rng([variant.seed, variant.copy, length]))
    return Audio(np.asarray(samples, np.float32), audio.rate, audio.name, audio.source_rate, clipped=0.0)


def _at_pitch(audio: Audio, band: Band, pitch: float) -> Floats:
    """Return the audio at another pitch. Its periods are found once, since training asks for many pitches."""
    if pitch == 1:
        return _loudest(audio) - audio.samples.mean()
    if audio not in _periods:
        _periods[audio] = find_periods(_at_pitch(audio, band, 1), band)
    return _periods[audio].at_pitch(pitch)


def _loudest(audio: Audio) -> np.ndarray[tuple[int], np.dtype[np.float32]]:
    seconds = len(audio.samples) // audio.rate
    if seconds <= LONGEST_SIMULATION:
        return audio.samples
    levels = audio.samples[: seconds * audio.rate].reshape(seconds, -1).std(axis=1)
    start = int(np.convolve(levels, np.ones(LONGEST_SIMULATION), "valid").argmax())
    return audio.samples[start * audio.rate : (start + LONGEST_SIMULATION) * audio.rate]
