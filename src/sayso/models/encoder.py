"""A small network that gives each frame a direction which depends on the sound said, and little on the line or voice.

It learns by contrast: a frame must pick out the same moment in another version of its recording, from among that
recording's other frames. Speaker and line are no help in that, so it learns to pass them over.
"""

from dataclasses import dataclass

import numpy as np

from sayso.arrays import Floats, Ints
from sayso.models import layers
from sayso.models.perceptron import in_context
from sayso.storage import stored

NEIGHBOURS = (-12, -8, -5, -2, 2, 5, 8, 12)
TEMPERATURE = 0.15
NEAR = 2.0  # Frames about this far apart are partly the same moment.


@stored("encoder")
@dataclass(frozen=True)
class Encoder:
    """matrices: the rectified layers', then the output's."""

    matrices: tuple[Floats, ...]
    neighbours: tuple[int, ...] = NEIGHBOURS

    def encode(self, frames: Floats) -> Floats:
        """A row for each frame, with a mean square of 1."""
        *hidden, output = self.matrices
        rows = layers.linear(layers.activities(in_context(frames, self.neighbours), hidden)[-1], output)
        return rows / np.sqrt(np.square(rows).mean(axis=1, keepdims=True) + np.float32(1e-12))


def contrast_errors(pairs: Floats, moments: Ints) -> Floats:
    """The gradient, for the unit vectors, of the cross-entropy of picking each one's moment among the other version's.

    pairs: (2, recordings, frames, size). moments: (recordings, frames), each frame's place in its recording.
    """
    first, second = pairs
    wanted = np.exp(-0.5 * ((moments[:, :, None] - moments[:, None]) / NEAR) ** 2)
    chances = np.exp(first @ second.transpose(0, 2, 1) / TEMPERATURE)
    errors = chances / chances.sum(axis=2, keepdims=True) - wanted / wanted.sum(axis=2, keepdims=True)
    errors = (errors / TEMPERATURE).astype(pairs.dtype)
    return np.stack([errors @ second, errors.transpose(0, 2, 1) @ first])
