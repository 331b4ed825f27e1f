"""A network that maps each frame to a vector, such that a few frames' mean tells who is speaking.

This is the d-vector of Variani et al. (2014), trained on the means themselves with an additive-margin softmax.
A few hundred speakers are few for it, so its inputs are whitened and then drowned in noise.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sayso.arrays import Floats, Ints
from sayso.models.neural import layers
from sayso.models.neural.layers import Adam
from sayso.storage import stored

HIDDEN, SIZE = (384, 256), 96
RECORDINGS, FRAMES = 96, 16  # In a batch, and drawn from each of its recordings.
STEP, DECAY, WARM_UP = 0.002, 0.05, 100
JITTER, RIDGE = 0.6, 0.1
SHARPNESS, MARGIN = 20.0, 0.1
LEVELS = 16  # To a deviation, for whitened frames held as bytes.

Bytes = NDArray[np.int8]


@stored("frame_network")
@dataclass(frozen=True)
class FrameNetwork:
    """The trained network: a linear `whitening` layer, then float16 `matrices`, all rectified but the last."""

    whitening: Floats
    matrices: tuple[Floats, ...]

    @cached_property
    def _layers(self) -> list[Floats]:
        """With the whitening folded into the first."""
        first, *rest = (matrix.astype(np.float32) for matrix in self.matrices)
        folded = self.whitening @ first[:-1]
        folded[-1] += first[-1]
        return [folded, *rest]

    def sum(self, weights: Floats, rows: Floats) -> Floats:
        """Return the weighted sum of the rows' vectors."""
        *hidden, last = self._layers
        return weights @ layers.activities(rows, hidden)[-1] @ last[:-1] + weights.sum() * last[-1]


def whitening(rows: Floats) -> Floats:
    """Return the layer that gives the rows mean 0 and nearly unit covariance, but does not magnify faint directions."""
    mean, deviation = rows.mean(axis=0, dtype=np.float64), np.maximum(rows.std(axis=0, dtype=np.float64), 1e-3)
    variances, directions = np.linalg.eigh(np.cov((rows - mean) / deviation, rowvar=False))
    matrix = (directions / np.sqrt(variances + RIDGE)) @ directions.T / deviation[:, None]
    return np.vstack([matrix, -mean @ matrix]).astype(np.float32)


def as_bytes(rows: Floats, whitener: Floats) -> Bytes:
    return np.rint(LEVELS * layers.linear(rows, whitener)).clip(-127, 127).astype(np.int8)


def untrained(measurements: int, voices: int, seed: int) -> Adam:
    """Return the optimiser's first state, whose matrices are random layers and then a direction for each voice."""
    random = np.random.default_rng(seed)
    matrices = layers.initial([measurements, *HIDDEN, SIZE], random, gain=2.0)
    return Adam.of([*matrices, random.standard_normal((voices, SIZE), np.float32) * np.float32(0.1)])


def learn(start: Adam, frames: Bytes, voices: Ints, steps: range, total: int, seed: int) -> Adam:
    """Take some of the `total` training steps. frames: (recordings, frames, measurements), from `as_bytes`."""
    adam, random, (count, length, size) = start.copy(), np.random.default_rng([seed, steps.start]), frames.shape
    jitter = random.standard_normal((8 * RECORDINGS, FRAMES, size), np.float32) * np.float32(JITTER)
    chances = np.bincount(voices)[voices] ** -0.5  # Halfway between even recordings and even voices.
    batches = random.choice(count, (len(steps), RECORDINGS), p=chances / chances.sum())
    for step, chosen in zip(steps, batches, strict=True):
        rows = frames[chosen[:, None], random.integers(length, size=(RECORDINGS, FRAMES))] * np.float32(1 / LEVELS)
        rows += jitter[random.integers(7 * RECORDINGS) :][:RECORDINGS]
        slopes = gradients(adam.matrices, rows, voices[chosen], MARGIN * min(3 * step / total, 1))
        adam.step(slopes, STEP * min((step + 1) / WARM_UP, 1) * (1 - step / total), DECAY)
    return adam


def gradients(matrices: Sequence[Floats], rows: Floats, voices: Ints, margin: float) -> list[Floats]:
    """Return the gradients of the cross-entropy of the cosines with the voices. rows: (recordings, frames, size)."""
    (*hidden, last, directions), (count, length, size) = matrices, rows.shape
    active = layers.activities(rows.reshape(-1, size), hidden)
    means = active[-1].reshape(count, length, -1).mean(axis=1)
    (vectors, lengths), (targets, target_lengths) = _unit(layers.linear(means, last)), _unit(directions)
    cosines = vectors @ targets.T
    cosines[np.arange(count), voices] -= margin
    errors = SHARPNESS * layers.softmax_errors(SHARPNESS * cosines, voices)
    back = _across(errors @ targets, vectors) / lengths
    spread = np.repeat(back @ last[:-1].T / length, length, axis=0)
    turns = _across(errors.T @ vectors, targets) / target_lengths
    return [*layers.slopes(active, hidden, spread), layers.slope(means, back), turns]


def finished(adam: Adam, whitener: Floats) -> FrameNetwork:
    return FrameNetwork(whitener, tuple(matrix.astype(np.float16) for matrix in adam.matrices[:-1]))


def _unit(rows: Floats) -> tuple[Floats, Floats]:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / lengths, lengths


def _across(gradient: Floats, units: Floats) -> Floats:
    """Return the part of a gradient that is perpendicular to these unit vectors, whose lengths cannot change."""
    return gradient - units * np.vecdot(gradient, units)[:, None]
