"""A small network that tells an HMM's states apart, from a frame and its neighbours.

The HMM's Gaussians model each state on its own. This learns what separates them, which a phrase check needs most.
"""

from dataclasses import dataclass

import numpy as np

from sayso.arrays import Floats, Ints
from sayso.models.neural import layers
from sayso.storage import stored

NEIGHBOURS = (-18, -12, -8, -4, 4, 8, 12, 18)
NEIGHBOUR_CEPSTRA = 13
HIDDEN, BATCH, EPOCHS = 256, 256, 4
STEP, DECAY, JITTER = 0.004, 0.02, 0.5
PRIOR_SHARE = 0.5  # How much of each state's frequency is taken back out of its posterior.


@stored("perceptron")
@dataclass(frozen=True)
class Perceptron:
    """One hidden layer of rectified units. neighbours: the frames that it hears beside each one."""

    hidden: Floats
    output: Floats
    neighbours: tuple[int, ...] = (-9, -6, -3, 3, 6, 9)  # Those of the files that name none.

    def scores(self, rows: Floats) -> Floats:
        """Return (states, frames) log-likelihoods, up to a constant for each frame. `rows` come from `in_context`."""
        return layers.linear(layers.activities(rows, [self.hidden])[-1], self.output).T


def in_context(frames: Floats, neighbours: tuple[int, ...] = NEIGHBOURS) -> Floats:
    """Return each frame beside the first cepstra of its neighbours."""
    places = np.clip(np.arange(len(frames))[:, None] + neighbours, 0, len(frames) - 1)
    return np.hstack([frames, frames[places, :NEIGHBOUR_CEPSTRA].reshape(len(frames), -1)])


def train_perceptron(rows: Floats, states: Ints, classes: int, seed: int = 0) -> Perceptron:
    """Train by cross-entropy, using Adam with weight decay, on inputs with noise added."""
    random, size = np.random.default_rng(seed), rows.shape[1]
    adam = layers.Adam.of(layers.initial([size, HIDDEN, classes], random))
    hidden, output = adam.matrices
    jitter = random.standard_normal((16 * BATCH, size), np.float32) * np.float32(JITTER)
    steps = max(EPOCHS * len(rows) // BATCH, 200)
    for step in range(steps):
        chosen, start = random.integers(len(rows), size=BATCH), random.integers(15 * BATCH)
        slopes = gradients(hidden, output, rows[chosen] + jitter[start : start + BATCH], states[chosen])
        adam.step(slopes, STEP * (1 - step / steps), DECAY)
    output[-1] -= PRIOR_SHARE * np.log(np.bincount(states, minlength=classes) + 1)
    return Perceptron(hidden, output, NEIGHBOURS)


def gradients(hidden: Floats, output: Floats, rows: Floats, states: Ints) -> list[Floats]:
    """Return the gradients of the summed cross-entropy with respect to both matrices."""
    active = layers.activities(rows, [hidden])
    errors = layers.softmax_errors(layers.linear(active[-1], output), states)
    return [*layers.slopes(active, [hidden], errors @ output[:-1].T), layers.slope(active[-1], errors)]
