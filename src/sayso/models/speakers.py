"""Rows grouped by their speaker."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sayso.arrays import Floats, Ints

Speakers = Sequence[str] | Sequence[int] | Ints | NDArray[np.str_]  # One label for each row.


def number(speakers: Speakers) -> tuple[Ints, Ints]:
    """Each row's speaker as a number from 0, and each speaker's count of rows."""
    _, owners, counts = np.unique(np.asarray(speakers), return_inverse=True, return_counts=True)
    return owners, counts


def speaker_sums(rows: Floats, owners: Ints) -> Floats:
    """The float64 sum of each speaker's rows. `owners` come from `number`."""
    sums = np.zeros((owners.max(initial=-1) + 1, *rows.shape[1:]))
    for owner, row in zip(owners, rows, strict=True):
        sums[owner] += row
    return sums


def means_and_deviations(vectors: Floats, speakers: Speakers) -> tuple[Floats, Floats]:
    """Each speaker's mean, and each row less its speaker's mean, in the vectors' own precision."""
    owners, counts = number(speakers)
    means = (speaker_sums(vectors, owners) / counts[:, None]).astype(vectors.dtype)
    deviations = means[owners]
    return means, np.subtract(vectors, deviations, out=deviations)
