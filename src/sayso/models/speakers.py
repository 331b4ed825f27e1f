"""Rows grouped by their speaker."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sayso.arrays import Floats, Ints
from sayso.errors import TrainingError

Speakers = Sequence[str] | Sequence[int] | Ints | NDArray[np.str_]  # One label for each row.


def check_labels(speakers: Speakers, rows: int) -> None:
    if len(speakers) != rows:
        raise TrainingError(f"expected a speaker for each of {rows:,} recordings, got {len(speakers):,} labels")


def labelled(vectors: ArrayLike, speakers: Speakers) -> Floats:
    """Return the vectors as a floating-point array, after checking their shape, their values and their labels."""
    rows = np.asarray(vectors)
    if rows.ndim != 2 or not rows.size:
        raise TrainingError(f"expected vectors of shape (recordings, size), got {rows.shape}")
    check_labels(speakers, len(rows))
    if not np.isfinite(rows).all():
        raise TrainingError("the vectors hold NaN or infinity")
    return rows if rows.dtype == np.float64 else np.asarray(rows, np.float32)


def number(speakers: Speakers) -> tuple[Ints, Ints]:
    """Return each row's speaker as a number from 0, and each speaker's count of rows."""
    _, owners, counts = np.unique(np.asarray(speakers), return_inverse=True, return_counts=True)
    return owners, counts


def speaker_sums(rows: Floats, owners: Ints) -> Floats:
    """Return the float64 sum of each speaker's rows. `owners` come from `number`."""
    sums = np.zeros((owners.max(initial=-1) + 1, *rows.shape[1:]))
    for owner, row in zip(owners, rows, strict=True):
        sums[owner] += row
    return sums


def means_and_deviations(vectors: Floats, speakers: Speakers) -> tuple[Floats, Floats]:
    """Return each speaker's mean, and each row less its speaker's mean, in the vectors' own precision."""
    owners, counts = number(speakers)
    means = (speaker_sums(vectors, owners) / counts[:, None]).astype(vectors.dtype)
    deviations = means[owners]
    return means, np.subtract(vectors, deviations, out=deviations)
