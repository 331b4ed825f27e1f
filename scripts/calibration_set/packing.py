"""Compressing filter banks into the form that `calibration_set.unpack` reads."""

import zlib

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from sayso.arrays import Floats
from sayso.training.calibration.calibration_set import BLOCK_FILTERS, BLOCK_FRAMES, LARGE, STEPS


def pack(banks: Floats) -> NDArray[np.uint8]:
    """Compress a clip's filter banks. Frames past the last whole block are dropped."""
    blocks = banks[: len(banks) - len(banks) % BLOCK_FRAMES].reshape(-1, BLOCK_FRAMES, len(STEPS), BLOCK_FILTERS)
    numbers = np.rint(fft.dctn(blocks, axes=(1, 3), norm="ortho") / STEPS).astype("<i2").transpose(2, 1, 3, 0).ravel()
    large = np.abs(numbers) >= -LARGE
    coder = zlib.compressobj(strategy=zlib.Z_RLE, wbits=-15, memLevel=5)  # Small tables, which follow the statistics.
    plain = np.where(large, LARGE, numbers).astype(np.int8).tobytes() + numbers[large].tobytes()
    return np.frombuffer(bytes([len(blocks)]) + coder.compress(plain) + coder.flush(), np.uint8)
