"""A small network that gives each frame a direction which depends on the sound said, and little on the line or voice.

`scripts/train_sound_encoder.py` trains it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sayso.arrays import Floats
from sayso.models.neural import layers
from sayso.models.neural.perceptron import in_context
from sayso.storage import stored

STRIDE, DILATIONS = 3, (1, 1, 2)  # Those of the packaged encoder.


@stored("encoder")
@dataclass(frozen=True)
class Encoder:
    """A time-delay network: rectified layers, then residual convolutions of three taps, then a linear output.

    matrices: one for each layer, in that order. They may be kept in float16.
    neighbours: the frames that the first layer hears beside each one.
    stride: it is run on one frame in so many, whose output stands for them all.
    dilations: for each convolution, how many strides apart its taps are.
    """

    matrices: tuple[Floats, ...]
    neighbours: tuple[int, ...] = ()
    stride: int = 1
    dilations: tuple[int, ...] = ()

    @cached_property
    def _unpacked(self) -> list[Floats]:
        return [np.asarray(each, np.float32) for each in self.matrices]

    def encode(self, frames: Floats) -> Floats:
        """Return a row for each frame, with a mean square of 1."""
        *hidden, output = self._unpacked
        plain = len(hidden) - len(self.dilations)
        inputs = in_context(frames, self.neighbours) if self.neighbours else frames
        rows = layers.activities(inputs[:: self.stride], hidden[:plain])[-1]
        for matrix, reach in zip(hidden[plain:], self.dilations, strict=True):
            padded = np.pad(rows, ((reach, reach), (0, 0)))
            rows = rows + layers.activities(np.hstack([padded[: -2 * reach], rows, padded[2 * reach :]]), [matrix])[-1]
        rows = layers.linear(rows, output)
        rows /= np.sqrt(np.square(rows).mean(axis=1, keepdims=True) + np.float32(1e-12))
        return rows[np.minimum((np.arange(len(frames)) + self.stride // 2) // self.stride, len(rows) - 1)]
