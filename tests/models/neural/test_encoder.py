import numpy as np
import pytest

from sayso.models.neural import layers
from sayso.models.neural.encoder import Encoder


def naive_encode(matrices, frames, stride, dilations):
    first, *middle, last = matrices
    rows = [np.maximum(np.append(frame, 1) @ first, 0) for frame in frames[::stride]]
    for matrix, reach in zip(middle, dilations, strict=True):
        padded = [0 * rows[0]] * reach + rows + [0 * rows[0]] * reach
        taps = [np.r_[padded[n], row, padded[n + 2 * reach], 1] for n, row in enumerate(rows)]
        rows = [row + np.maximum(each @ matrix, 0) for row, each in zip(rows, taps, strict=True)]
    outputs = [np.append(row, 1) @ last for row in rows]
    nearest = [np.argmin(np.abs(stride * np.arange(len(rows)) - frame)) for frame in range(len(frames))]
    return [outputs[n] / np.sqrt(np.mean(outputs[n] ** 2)) for n in nearest]


@pytest.mark.parametrize("length", [1, 2, 9, 20])
def test_the_encoder_agrees_with_one_that_goes_frame_by_frame(length):
    random = np.random.default_rng(length)
    matrices = tuple(layers.initial(sizes, random)[0] for sizes in ((7, 6), (18, 6), (18, 6), (6, 4)))
    frames = random.standard_normal((length, 7), np.float32)
    encoded = Encoder(matrices, stride=3, dilations=(1, 2)).encode(frames)
    np.testing.assert_allclose(encoded, naive_encode(matrices, frames, 3, (1, 2)), atol=1e-5)
