"""Measuring clipping, block by block, against the signal's own extremes rather than full scale."""

import math
from dataclasses import dataclass

import numpy as np

from sayso.audio.values import Samples

_TOLERANCE = 0.001  # Of the peak-to-peak range: wide enough for dither added after the clipping.
_IDLE_RANGE = 2.0**-11  # An idle line or dithered silence has only two or three values, all of them extremes.


@dataclass
class _Rail:
    """The highest value so far, and how many samples lie on it."""

    level: float = -math.inf
    count: int = 0
    flat: bool = False

    def add(self, samples: Samples, peak: float, tolerance: float) -> None:
        if peak > self.level + tolerance:
            self.count, self.flat = 0, False
        self.level = max(self.level, peak)
        near = samples >= self.level - tolerance
        self.count += (count := int(np.count_nonzero(near)))
        self.flat = self.flat or (count > 2 and bool((near[2:] & near[1:-1] & near[:-2]).any()))


class ClippingMeter:
    """The fraction of samples on an extreme where the signal sticks: three in a row, which a tone's peaks are not."""

    def __init__(self) -> None:
        self._top, self._bottom = _Rail(), _Rail()
        self._count, self._sum = 0, 0.0

    def add(self, samples: Samples) -> None:
        high, low = float(samples.max()), -float(samples.min())
        tolerance = _TOLERANCE * (max(high, self._top.level) + max(low, self._bottom.level))
        self._top.add(samples, high, tolerance)
        self._bottom.add(-samples, low, tolerance)
        self._count += len(samples)
        self._sum += float(samples.sum(dtype=np.float64))

    @property
    def fraction(self) -> float:
        span = self._top.level + self._bottom.level
        if span <= _IDLE_RANGE:
            return 0.0
        mean = self._sum / self._count
        rails = ((self._top, self._top.level - mean), (self._bottom, self._bottom.level + mean))
        # Silence with a click on one side rests on its other extreme, and is not clipped.
        return sum(rail.count for rail, height in rails if rail.flat and height > span / 10) / self._count
