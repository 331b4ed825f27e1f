"""A small convolutional network that says what each 20 ms of a recording holds, whatever its level.

`scripts/speech_detector/train.py` trains it. Like the rest of the front end, it is part of every model.
"""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
import safetensors.numpy

from sayso.arrays import Floats
from sayso.frontend import cepstra
from sayso.frontend.speech import padded

RATE, WINDOW, HOP = 8000, 256, 160
BINS = slice(3, 123)  # 90 to 3,800 Hz.
LOW_BINS = 36
LAGS = 2, 4, 8  # Frames over which a note holds its harmonics still, and a voice does not.
NEARBY = 25  # Frames on each side among which a frame's level is placed.
DILATIONS = 1, 1, 2, 4, 8, 16
REACH = NEARBY + sum(DILATIONS)
BLOCK = 2048  # Frames at a time, which bounds the memory that a long recording needs.
SHAPE = slice(5, 56)
DEGRADATIONS = "whisper", "slowed", "hurried", "thin", "gaps"


@dataclass(frozen=True)
class Detection:
    """One row for each frame.

    speech, intrusion: the probability of a voice, and of another sound such as a tone or music. Both may be there.
    degradations: (frames, DEGRADATIONS), from 0 to 1, which mean something only where there is speech.
    shape: the log spectrum's slower cosines, less those of the usual speech.
    talker: vectors whose sums point the same way for as long as one person speaks.
    """

    level_db: Floats
    speech: Floats
    intrusion: Floats
    degradations: Floats
    shape: Floats
    talker: Floats


def detect(samples: Floats) -> Detection:
    """Frame n is centred on the samples from n × HOP to (n + 1) × HOP, at RATE."""
    frames = frames_of(samples)
    (usual_shape, *layers), levels, shapes, outputs = _weights(), [], [], []
    for start in range(0, len(frames), BLOCK):
        first = max(start - REACH, 0)
        rows, level_db = measure(frames[first : start + BLOCK + REACH])
        own = slice(start - first, start - first + BLOCK)
        levels.append(level_db[own])
        shapes.append(shape_of(rows[own]) - usual_shape)
        outputs.append(run(layers, rows)[own])
    output = np.concatenate(outputs)
    logits, talker = output[:, : 2 + len(DEGRADATIONS)], output[:, 2 + len(DEGRADATIONS) :]
    chances = 0.5 + 0.5 * np.tanh(logits / 2)
    return Detection(
        np.concatenate(levels), chances[:, 0], chances[:, 1], chances[:, 2:], np.concatenate(shapes), talker
    )


def frames_of(samples: Floats) -> Floats:
    """Return the detector's overlapping frames, of the samples less their offset and scaled to a peak of 1."""
    whole = np.zeros(max(len(samples) // HOP, 1) * HOP + WINDOW, np.float32)
    own = whole[(WINDOW - HOP) // 2 :][: len(samples)]
    np.subtract(samples, samples.mean(), out=own)
    own /= max(own.max(), -own.min(), 1e-12)
    return cepstra.sliding(whole[:-1], WINDOW, HOP)


def measure(frames: Floats) -> tuple[Floats, Floats]:
    """Return the network's input, and each frame's level in decibels.

    The input is the spectrum's shape, the level against that of nearby frames, and how still the harmonics lie.
    """
    # Time runs along the last axis, where numpy's loops are long and every shift is a slice.
    power = np.square(np.abs(cepstra.transform(frames * _taper())).T[BINS], order="C")
    power += np.float32(1e-10)
    total = power.sum(axis=0)
    level_db = 10 * np.log10(total)
    power /= total
    power += np.float32(1e-6)
    shape = np.log(power, out=power)
    inputs = np.empty((len(shape) + 2 + 2 * len(LAGS), len(frames)), np.float32)
    scaled, (below, rise, *stillness) = inputs[: len(shape)], inputs[len(shape) :]
    np.divide(shape, 3, out=scaled)
    scaled += 2.5
    loudest = cepstra.sliding(padded(level_db, NEARBY), len(level_db), 1).max(axis=0)
    below[:] = np.maximum(level_db - loudest, -60) / 10 + 1
    rise[0], rise[1:] = 0, (level_db[1:] - level_db[:-1]).clip(-40, 40) / 5
    ripple = 2 * shape[2:-2]
    ripple -= shape[:-4]
    ripple -= shape[4:]
    for part in ripple[:LOW_BINS], ripple[LOW_BINS:]:
        part /= np.sqrt(np.einsum("bt,bt->t", part, part) + 1)
        for lag in LAGS:
            row = stillness.pop(0)
            row[:lag], row[lag:] = part[:, 0] @ part[:, :lag], np.einsum("bt,bt->t", part[:, lag:], part[:, :-lag])
    inputs[-2 * len(LAGS) :] = 4 * inputs[-2 * len(LAGS) :] - 1
    return inputs.T, level_db


def shape_of(rows: Floats) -> Floats:
    """Return the spectrum's shape from the network's input, less the first cosines, which are the voice's own tilt."""
    bins = BINS.stop - BINS.start
    return 3 * (rows[:, :bins] @ cepstra.cosines(bins, SHAPE.stop)[:, SHAPE])


def run(layers: list[Floats], rows: Floats) -> Floats:
    """Run the network: dilated convolutions with skip connections, then a linear layer. Last rows are biases."""
    signal = rows.T
    for depth, (layer, reach) in enumerate(zip(layers, DILATIONS, strict=False)):
        stacked = np.empty((len(layer), len(rows)), np.float32)
        before, now, after = stacked[:-1].reshape(3, *signal.shape)
        before[:, :reach], after[:, -reach:], stacked[-1] = 0, 0, 1
        before[:, reach:], now[:], after[:, :-reach] = signal[:, :-reach], signal, signal[:, reach:]
        signal = layer.T @ stacked
        signal.clip(0, cepstra.HUGE, out=signal)
        if depth:
            signal += now
    return signal.T @ layers[-1][:-1] + layers[-1][-1]


@cache
def _taper() -> Floats:
    return cepstra.padded_taper(np.hanning(WINDOW), WINDOW)


@cache
def _weights() -> list[Floats]:
    """Return the spectral shape of typical speech, followed by the layers of the network."""
    tensors = safetensors.numpy.load((files("sayso") / "data" / "detector.safetensors").read_bytes())
    return [tensors[name].astype(np.float32) for name in sorted(tensors)]
