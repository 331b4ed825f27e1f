"""A linear back end for speaker embeddings, which are then compared by cosine."""

from dataclasses import dataclass

import numpy as np

from sayso.arrays import Floats
from sayso.models.speakers import Speakers, labelled, means_and_deviations
from sayso.storage import stored

FLOOR = 2.0  # In mean within-speaker variances: what every direction is given besides its own.
COMMON = 0.5  # The share of the between-speaker covariance that is turned down with the within-speaker one.


@stored("whitening")
@dataclass(frozen=True)
class Whitening:
    """mean: (size,). matrix: (size, size)."""

    mean: Floats
    matrix: Floats

    def apply(self, vectors: Floats) -> Floats:
        return (vectors - self.mean) @ self.matrix


def train_whitening(vectors: Floats, speakers: Speakers, common: float = COMMON) -> Whitening:
    """(W + common B + FLOOR w I)^-½, for within- and between-speaker covariances W and B, and W's mean eigenvalue w.

    It only turns directions down. Plain whitening would magnify those in which these speakers happen not to vary, and
    that is where an unfamiliar language or microphone puts everybody on the same side.
    """
    vectors = labelled(vectors, speakers)
    means, deviations = means_and_deviations(vectors.astype(np.float64), speakers)
    within = deviations.T @ deviations / max(len(vectors) - len(means), 1)
    variances, directions = np.linalg.eigh(within + common * np.cov(means, rowvar=False))
    floor = FLOOR * max(np.trace(within) / len(within), 1e-12)
    matrix = directions / np.sqrt(1 + np.maximum(variances, 0) / floor) @ directions.T
    return Whitening(vectors.mean(axis=0, dtype=np.float32), matrix.astype(np.float32))
