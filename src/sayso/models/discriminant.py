"""LDA and WCCN for i-vectors (Aronowitz, section 3.2). A projection is (size, rank), applied as `vectors @ it`.

`shrinkage` moves a covariance that share of the way to a multiple of the identity. Left as None, it is
size / (size + degrees of freedom): all the way with no data, and hardly at all with plenty.
"""

import numpy as np

from sayso.arrays import Floats
from sayso.models.speakers import Speakers, means_and_deviations, number

LEAST_VARIANCE = 1e-9
LEAST_SHARE = 1e-6  # Of the total variance. Less than this within speakers means that their recordings are copies.


def shrink(covariance: Floats, freedom: int, shrinkage: float | None = None) -> Floats:
    """Return (1 - shrinkage) C + shrinkage (tr C / size) I, kept invertible."""
    size = len(covariance)
    share = size / (size + freedom) if shrinkage is None else shrinkage
    return (1 - share) * covariance + (share * np.trace(covariance) / size + LEAST_VARIANCE) * np.eye(size)


def within_covariance(vectors: Floats, speakers: Speakers) -> tuple[Floats, int]:
    """Return the pooled covariance about each speaker's mean, and its degrees of freedom.

    Where no speaker has two different recordings it cannot be seen. Half the total variance, spread evenly, then
    stands in for it, with no degrees of freedom; or the identity, if all the vectors are the same.
    """
    vectors = vectors.astype(np.float64)
    means, deviations = means_and_deviations(vectors, speakers)
    scatter, freedom, total = deviations.T @ deviations, len(vectors) - len(means), vectors.var(axis=0)
    if np.trace(scatter) <= len(vectors) * (LEAST_SHARE * total.sum() + LEAST_VARIANCE):
        return np.eye(len(scatter)) * (total.mean() / 2 if total.mean() > LEAST_VARIANCE else 1), 0
    return scatter / freedom, freedom


def diagonalise(between: Floats, within: Floats) -> tuple[Floats, Floats]:
    """Return the projection that makes `within` the identity and `between` diagonal, and that diagonal, descending."""
    whitening = _whitening(within)
    ratios, directions = np.linalg.eigh(whitening.T @ between @ whitening)
    return whitening @ directions[:, ::-1], ratios[::-1]


def lda(vectors: Floats, speakers: Speakers, rank: int, shrinkage: float | None = None) -> Floats:
    """Return the unit directions with the most between-speaker variance for their within-speaker variance.

    There are at most one fewer than the speakers.
    """
    _, counts = number(speakers)
    means, _ = means_and_deviations(vectors - vectors.mean(axis=0, dtype=np.float64), speakers)
    between = (means.T * counts) @ means / len(vectors)
    projection, _ = diagonalise(between, shrink(*within_covariance(vectors, speakers), shrinkage))
    directions = projection[:, : min(rank, len(counts) - 1)]
    return (directions / np.linalg.norm(directions, axis=0)).astype(np.float32)


def wccn(vectors: Floats, speakers: Speakers, shrinkage: float | None = None) -> Floats:
    """Return B with BBᵀ = W⁻¹, which makes the within-speaker covariance W the identity."""
    return _whitening(shrink(*within_covariance(vectors, speakers), shrinkage)).astype(np.float32)


def _whitening(covariance: Floats) -> Floats:
    return np.linalg.inv(np.linalg.cholesky(covariance)).T
