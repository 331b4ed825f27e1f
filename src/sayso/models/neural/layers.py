"""Layers of rectified units, their gradients, and Adam. The last row of each layer's matrix is its bias."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sayso.arrays import Floats, Ints
from sayso.storage import stored


def initial(sizes: Sequence[int], random: np.random.Generator, gain: float = 1.0) -> list[Floats]:
    return [
        random.standard_normal((inputs + 1, outputs), np.float32) * np.float32((gain / inputs) ** 0.5)
        for inputs, outputs in pairwise(sizes)
    ]


def linear(rows: Floats, layer: Floats) -> Floats:
    outputs = rows @ layer[:-1]
    outputs += layer[-1]
    return outputs


def activities(rows: Floats, layers: Sequence[Floats]) -> list[Floats]:
    """Return the rows, then each rectified layer's outputs."""
    each = [rows]
    for layer in layers:
        outputs = linear(each[-1], layer)
        each.append(outputs.clip(0, np.inf, out=outputs))
    return each


def slope(inputs: Floats, errors: Floats) -> Floats:
    """Return the gradient for a layer's matrix, given that for its outputs."""
    return np.vstack([inputs.T @ errors, errors.sum(axis=0)])


def slopes(active: Sequence[Floats], layers: Sequence[Floats], errors: Floats) -> list[Floats]:
    """Return the gradient for each rectified layer, given their `activities` and the gradient for the last of those."""
    found: list[Floats] = []
    for place in reversed(range(len(layers))):
        errors = errors * (active[place + 1] > 0)
        found.insert(0, slope(active[place], errors))
        if place:
            errors = errors @ layers[place][:-1].T
    return found


def softmax_errors(logits: Floats, classes: Ints) -> Floats:
    """Return the gradient of each row's cross-entropy for its logits."""
    errors = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -30))
    errors /= errors.sum(axis=1, keepdims=True)
    errors[np.arange(len(classes)), classes] -= 1
    return errors


@stored("adam")
@dataclass(frozen=True)
class Adam:
    """Matrices in training, with running means of their gradients and of the squares. `step` changes them in place."""

    matrices: Sequence[Floats]
    means: Sequence[Floats]
    squares: Sequence[Floats]

    @staticmethod
    def of(matrices: Sequence[Floats]) -> "Adam":
        return Adam(matrices, *([np.zeros_like(matrix) for matrix in matrices] for _ in range(2)))

    def copy(self) -> "Adam":
        return Adam(*([each.copy() for each in part] for part in (self.matrices, self.means, self.squares)))

    def step(self, gradients: Sequence[Floats], size: float, decay: float) -> None:
        """Update the matrices, given the gradients of a loss that is summed over a batch."""
        for matrix, gradient, mean, square in zip(self.matrices, gradients, self.means, self.squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient + 1e-12 - square)
            matrix -= size * (mean / (np.sqrt(square) + 1e-3) + decay * matrix)
