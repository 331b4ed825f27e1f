"""A linear back end for speaker embeddings, which are then compared by cosine."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sayso.arrays import Floats
from sayso.models.speakers import Speakers, labelled, means_and_deviations
from sayso.storage import stored

FLOOR = 2.0  # In mean within-speaker variances: what every direction is given besides its own.
COMMON = 0.5  # The share of the between-speaker covariance that is turned down with the within-speaker one.


@stored("whitening")
@dataclass(frozen=True)
class Whitening:
    """Subtracts a `mean` from each vector, and multiplies the rest by a square `matrix`."""

    mean: Floats
    matrix: Floats

    def apply(self, vectors: Floats) -> Floats:
        return (vectors - self.mean) @ self.matrix


def train_whitening(
    vectors: Floats,
    speakers: Speakers,
    common: float = COMMON,
    *,
    floor: float = FLOOR,
    nuisance: Floats | None = None,
    ranks: tuple[int, int] | None = None,
) -> Whitening:
    """Learn (W + common B + floor w I)^-½, for within- and between-speaker covariances W, B and W's mean eigenvalue w.

    It only turns directions down. Plain whitening would magnify those in which these speakers happen not to vary, and
    that is where an unfamiliar language or microphone puts everybody on the same side.

    nuisance: rows by which some conditions move everybody's vectors. Their covariance is added, as a soft NAP.
    ranks: how many of the leading directions of W and of B to use, where the speakers are too few to show the rest.
    """
    vectors = labelled(vectors, speakers)
    means, deviations = means_and_deviations(vectors.astype(np.float64), speakers)
    within, between = deviations.T @ deviations / max(len(vectors) - len(means), 1), np.cov(means, rowvar=False)
    least = floor * max(np.trace(within) / len(within), 1e-12)
    if ranks:
        within, between = _leading(within, ranks[0]), _leading(between, min(ranks[1], len(means) // 3))
    shifts = 0 if nuisance is None else nuisance.T @ nuisance / len(nuisance)
    variances, directions = np.linalg.eigh(within + common * between + shifts)
    matrix = directions / np.sqrt(1 + np.maximum(variances, 0) / least) @ directions.T
    return Whitening(vectors.mean(axis=0, dtype=np.float32), matrix.astype(np.float32))


def _leading(covariance: Floats, rank: int) -> NDArray[np.float64]:
    variances, directions = np.linalg.eigh(covariance)
    variances[: max(len(variances) - rank, 0)] = 0
    return directions * variances @ directions.T
