"""A small convolutional network that says what each 20 ms of a recording holds, whatever its level.

`scripts/train_speech_detector.py` trains it. Like the rest of the front end, it is part of every model.
"""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
import safetensors.numpy
from numpy.lib.stride_tricks import sliding_window_view

from sayso.arrays import Floats
from sayso.frontend import cepstra

RATE, WINDOW, HOP = 8000, 256, 160
BINS = slice(3, 123)  # 90 to 3,800 Hz.
LOW_BINS = 36
LAGS = 2, 4, 8  # Frames over which a note holds its harmonics still, and a voice does not.
NEARBY = 25  # Frames on each side among which a frame's level is placed.
DILATIONS = 1, 1, 2, 4, 8, 16
REACH = NEARBY + sum(DILATIONS)
BLOCK = 2048  # Frames at a time, which bounds the memory that a long recording needs.
SHAPE = slice(5, 56)
FLAWS = "whisper", "slowed", "hurried", "thin", "gaps"


@dataclass(frozen=True)
class Detection:
    """One row for each frame.

    speech, intrusion: the probability of a voice, and of another sound such as a tone or music. Both may be there.
    flaws: (frames, FLAWS), from 0 to 1, which mean something only where there is speech.
    shape: the log spectrum's slower cosines, less those of the usual speech.
    talker: vectors whose sums point the same way for as long as one person speaks.
    """

    level_db: Floats
    speech: Floats
    intrusion: Floats
    flaws: Floats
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
    logits, talker = np.hsplit(np.concatenate(outputs), [2 + len(FLAWS)])
    chances = 0.5 + 0.5 * np.tanh(logits / 2)
    return Detection(
        np.concatenate(levels), chances[:, 0], chances[:, 1], chances[:, 2:], np.concatenate(shapes), talker
    )


def frames_of(samples: Floats) -> Floats:
    """A view, of the samples less their offset and scaled to a peak of 1."""
    padded = np.zeros(max(len(samples) // HOP, 1) * HOP + WINDOW, np.float32)
    own = padded[(WINDOW - HOP) // 2 :][: len(samples)]
    np.subtract(samples, samples.mean(), out=own)
    own /= max(own.max(), -own.min(), 1e-12)
    return sliding_window_view(padded, WINDOW)[:-1:HOP]


def measure(frames: Floats) -> tuple[Floats, Floats]:
    """The network's input, and each frame's level in decibels.

    The input is the spectrum's shape, the level against that of nearby frames, and how still the harmonics lie.
    """
    power = np.square(np.abs(cepstra.transform(frames * _taper())[:, BINS])) + np.float32(1e-10)
    total = power.sum(axis=1, keepdims=True)
    shape, level_db = np.log(power / total + np.float32(1e-6)), 10 * np.log10(total[:, 0])
    loudest = sliding_window_view(np.pad(level_db, NEARBY, "edge"), 2 * NEARBY + 1).max(axis=1)
    levels = [np.maximum(level_db - loudest, -60) / 10 + 1, np.diff(level_db, prepend=level_db[0]).clip(-40, 40) / 5]
    ripple = 2 * shape[:, 2:-2] - shape[:, :-4] - shape[:, 4:]
    stillness = []
    for part in np.hsplit(ripple, [LOW_BINS]):
        part = part / np.sqrt(np.vecdot(part, part) + 1)[:, None]
        for lag in LAGS:
            earlier = np.maximum(np.arange(len(part)) - lag, 0)
            stillness.append(4 * np.vecdot(part, part[earlier]) - 1)
    return np.column_stack([shape / 3 + 2.5, *levels, *stillness]), level_db


def shape_of(rows: Floats) -> Floats:
    """From the network's input. The first cosines, which are mostly the voice's own tilt, are left out."""
    bins = BINS.stop - BINS.start
    return 3 * rows[:, :bins] @ cepstra.cosines(bins, SHAPE.stop)[:, SHAPE]


def run(layers: list[Floats], rows: Floats) -> Floats:
    """Each layer but the last hears three frames, and after the first adds to what it heard. Last rows are biases."""
    for depth, (layer, reach) in enumerate(zip(layers, DILATIONS, strict=False)):
        padded = np.zeros((len(rows) + 2 * reach, rows.shape[1]), np.float32)
        padded[reach:-reach] = rows
        heard = np.hstack([padded[: -2 * reach], rows, padded[2 * reach :]]) @ layer[:-1] + layer[-1]
        rows = heard.clip(0, np.inf, out=heard) + (rows if depth else 0)
    return rows @ layers[-1][:-1] + layers[-1][-1]


@cache
def _taper() -> Floats:
    return cepstra.padded_taper(np.hanning(WINDOW), WINDOW)


@cache
def _weights() -> list[Floats]:
    """The usual shape, then the layers."""
    tensors = safetensors.numpy.load((files("sayso") / "data" / "detector.safetensors").read_bytes())
    return [tensors[name].astype(np.float32) for name in sorted(tensors)]
