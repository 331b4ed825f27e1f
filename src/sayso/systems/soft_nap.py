"""NAP as a factor model, which removes as much of each nuisance direction as the evidence supports.

A projection would spill the nuisance into components that a recording never visited, such as a prompt's unsaid words.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sayso.arrays import Floats
from sayso.models.speakers import Speakers, means_and_deviations
from sayso.models.statistics import Statistics
from sayso.models.subspace import principal_directions
from sayso.models.supervectors import flatten, length_normalise
from sayso.storage import stored
from sayso.systems.aligners.protocol import Aligner
from sayso.systems.estimator import Development, Estimator, Held
from sayso.systems.protocol import System

COMMON_SCALE = 0.22


@stored("soft_nap_system")
@dataclass(frozen=True)
class SoftNapSystem(System):
    """The cosine of two recordings' adapted means, each less its estimated nuisance.

    With g = N / (N + relevance) for each component, the adapted means are modelled as v = g (Ux + z), where x and z
    are white. The vector is v - gU E[x].

    means: (components, dimensions), the average voice. loadings: U, (rank, components, dimensions).
    """

    means: Floats
    loadings: Floats
    relevance: float

    @cached_property
    def _loadings(self) -> Floats:
        return flatten(np.asarray(self.loadings, np.float32))

    @cached_property
    def _grams(self) -> Floats:
        parts = np.asarray(self.loadings, np.float32).transpose(1, 0, 2)
        return flatten(parts @ parts.transpose(0, 2, 1))

    def enrolment_vectors(self, statistics: Statistics) -> Floats:
        shares, vectors = adapted_means(statistics, self.means, self.relevance)
        rank, scales = len(self.loadings), shares[:, :, None]
        precisions = (shares**2 @ self._grams).reshape(len(shares), rank, rank) + np.eye(rank, dtype=np.float32)
        nuisance = np.linalg.solve(precisions, (flatten(scales * vectors) @ self._loadings.T)[:, :, None])[:, :, 0]
        return length_normalise(flatten(vectors - scales * (nuisance @ self._loadings).reshape(vectors.shape)))


def adapted_means(statistics: Statistics, means: Floats, relevance: float) -> tuple[Floats, Floats]:
    """Return each component's share g = N / (N + relevance), and the (recordings, components, dimensions) means v."""
    occupancy = statistics.occupancy
    softened = occupancy + np.float32(relevance)
    return occupancy / softened, (statistics.first - occupancy[:, :, None] * means) / softened[:, :, None]


def train_soft_nap(
    statistics: Statistics,
    voices: Speakers,
    relevance: float,
    *,
    rank: int,
    common_rank: int = 0,
    known: Floats | None = None,
    seed: int = 0,
) -> SoftNapSystem:
    """Learn the average voice and three kinds of nuisance.

    The first `rank` directions are those in which the rows of one voice differ. The next are those in which all voices
    differ most, such as low against high, found here and `known` from the background as (rank, components,
    dimensions). Those are only turned down, since otherwise two unusual voices would pass for one.
    """
    total = statistics.pooled()
    means = total.first[0] / (total.occupancy[0, :, None] + np.float32(relevance))
    shares, vectors = adapted_means(statistics, means, relevance)
    centres, deviations = means_and_deviations(flatten(vectors), voices)
    common_rank = min(common_rank, len(centres) // 3)
    parts = [_scaled_directions(deviations, rank, seed), COMMON_SCALE * _scaled_directions(centres, common_rank, seed)]
    if known is not None:
        parts.append(COMMON_SCALE * flatten(known))
    spread = np.sqrt(np.square(vectors).sum(dtype=np.float64) / (np.square(shares).sum() * means.shape[1]))
    loadings = np.concatenate(parts) / max(spread, 1e-6)
    return SoftNapSystem(means, loadings.reshape(len(loadings), *means.shape).astype(np.float16), relevance)


def soft_nap_estimator(aligner: Aligner, data: Development, **options: Any) -> Estimator:
    """Return an estimator that runs `train_soft_nap` with these `options` on the development list's statistics."""
    sample = data.sample(aligner)

    def fit(held: Held) -> SoftNapSystem:
        rows = sample.rows_without(held)
        return train_soft_nap(sample.statistics[rows], sample.voices[rows], seed=data.seed, **options)

    return Estimator(aligner, fit, own_cohort=True)


def _scaled_directions(rows: Floats, rank: int, seed: int) -> Floats:
    """Return the principal directions, each as long as the rows' deviation along it."""
    directions = principal_directions(rows, rank, seed)
    return directions * np.sqrt(np.square(rows @ directions.T).mean(axis=0))[:, None]
