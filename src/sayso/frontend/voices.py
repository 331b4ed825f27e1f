"""Other speakers made from one: a longer or shorter vocal tract, and a lower or higher pitch."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sayso.arrays import Bools, Floats, Ints
from sayso.frontend import pitch
from sayso.frontend.cepstra import Band

PERIODIC = 0.2
UNVOICED_HZ = 150.0
SLACK = 0.15  # How far, in periods, a mark may move to sit on a peak.


@dataclass(frozen=True)
class Periods:
    """A recording cut into pitch periods, which can be laid down again at any spacing.

    samples: with `margin` zeros on each side. periods, voiced: for each of those. marks: one place in each period.
    """

    samples: Floats
    margin: int
    periods: Floats
    voiced: Bools
    marks: Ints

    def at_pitch(self, factor: float) -> Floats:
        """Multiply the pitch and keep the formants and the timing, by pitch-synchronous overlap-add.

        Each period is cut out with its neighbours' halves, as a grain.
        """
        margin, periods, marks = self.margin, self.periods, self.marks
        cycles = np.floor(np.cumsum(np.where(self.voiced, factor, 1.0) / periods))
        places = np.flatnonzero(cycles[1:] != cycles[:-1])
        places = places[(places >= margin) & (places < len(periods) - margin)]
        if not len(places):
            return np.zeros(len(periods) - 2 * margin, np.float32)
        sources = marks[np.minimum(np.searchsorted(marks, places - periods[places] / 2), len(marks) - 1)]
        # The grains lie end to end in one row, since they differ in length.
        reaches = periods[sources].astype(np.int64)
        lengths = 2 * reaches + 1
        offsets = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - reaches - 1, lengths)
        grains = np.concatenate([_window(period) for period in periods[sources].tolist()])
        grains *= self.samples.take(np.repeat(sources, lengths) + offsets)
        shifted = np.bincount(np.repeat(places, lengths) + offsets, grains, len(periods))
        return shifted[margin:-margin].astype(np.float32)


def find_periods(samples: Floats, band: Band) -> Periods:
    hertz, periodicity = pitch.pitch(pitch.magnitudes(pitch.long_windows(samples, band), band))
    voiced = _median(periodicity) > PERIODIC
    margin = band.rate // 25
    padded = np.pad(samples, margin)
    frame_of = np.clip((np.arange(len(padded)) - margin) // band.hop - 1, 0, len(hertz) - 1)
    periods = (band.rate / np.where(voiced, _median(hertz), UNVOICED_HZ))[frame_of]
    return Periods(padded, margin, periods, voiced[frame_of], _marks(padded, periods, margin))


def _marks(samples: Floats, periods: Floats, margin: int) -> Ints:
    """Return one place in each period, on the peak of energy near where the last period says it should be."""
    energy, marks = np.convolve(samples**2, np.hanning(9), "same"), [margin]
    steps, slacks = np.rint(periods).astype(np.int32).data, (SLACK * periods).astype(np.int32).data
    while (expected := marks[-1] + steps[marks[-1]]) < len(samples) - margin:
        slack = slacks[marks[-1]]
        marks.append(expected - slack + int(energy[expected - slack : expected + slack + 1].argmax()))
    return np.array(marks)


@cache
def _window(period: float) -> Floats:
    """Return a Hann window two periods long. There are only as many periods as the pitch has candidates."""
    return 0.5 + 0.5 * np.cos(np.pi * (np.arange(-int(period), int(period) + 1) / period))


def _median(values: Floats) -> Floats:
    return np.sort(sliding_window_view(np.pad(values, 2, mode="edge"), 5), axis=1)[:, 2]
