"""Baum-Welch statistics: all that a system needs to know of a recording."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sayso.arrays import Floats, Ints
from sayso.errors import TrainingError
from sayso.storage import stored


@stored("statistics")
@dataclass(frozen=True)
class Statistics:
    """The statistics of a batch of recordings under one aligner, in float32.

    occupancy: N, (recordings, components).
    first: F, (recordings, components, dimensions), centred on each component's mean and divided by its standard
        deviation. In every formula that uses them, m is therefore 0 and Σ is I.
    log_likelihood: (recordings, mixtures), summed over frames; one column unless the aligner has a UBM per gender.
    """

    occupancy: Floats
    first: Floats
    log_likelihood: Floats

    def __len__(self) -> int:
        return len(self.occupancy)

    def __getitem__(self, rows: Ints | list[int] | slice) -> "Statistics":
        return Statistics(self.occupancy[rows], self.first[rows], self.log_likelihood[rows])

    def pooled(self, share: float = 1.0) -> "Statistics":
        """Return the summed statistics as a batch of one, with each frame counting as `share` of a frame."""
        occupancy, first, log_likelihood = (
            (share * part.sum(axis=0, keepdims=True, dtype=np.float64)).astype(np.float32)
            for part in (self.occupancy, self.first, self.log_likelihood)
        )
        return Statistics(occupancy, first, log_likelihood)


def for_training(statistics: Statistics | Sequence[Statistics]) -> Statistics:
    """Return one batch, given one or a list of them. Raises TrainingError if it is empty or not finite."""
    if not len(statistics):
        raise TrainingError("there are no recordings to train on")
    joined = statistics if isinstance(statistics, Statistics) else stack(statistics)
    if not np.isfinite(joined.first).all():
        raise TrainingError("the statistics hold NaN or infinity")
    return joined


def stack(batches: Sequence[Statistics]) -> Statistics:
    """Return one batch that holds the recordings of all, in order."""
    return Statistics(
        np.concatenate([batch.occupancy for batch in batches]),
        np.concatenate([batch.first for batch in batches]),
        np.concatenate([batch.log_likelihood for batch in batches]),
    )
