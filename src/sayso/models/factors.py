"""Total variability (Dehak et al., 2011): a recording's means are the UBM's plus Tw, where w is standard normal.

The statistics are centred and whitened, so m and Σ drop out of every formula. JFA's V and U are such models too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sayso.arrays import Floats
from sayso.errors import TrainingError
from sayso.models import packed
from sayso.models.em import Batches, InMemory
from sayso.models.statistics import Statistics, for_training
from sayso.models.supervectors import flatten
from sayso.storage import stored

BATCH = 640  # Recordings at a time. Each batch reads the whole model, so give `accumulate` hundreds at once.
COLUMNS = 2048  # Of the packed matrices, summed at a time.
SHORT_SUM = 2048  # Recordings. Up to here a sum stays in float32, as it would inside one matrix product.
INITIAL_VARIANCE = 0.01  # Of each mean, as a share of its Gaussian's variance.
LEAST_DAMPING, RELATIVE_DAMPING = 1e-3, 1e-6


@stored("total_variability")
@dataclass(frozen=True)
class TotalVariability:
    """An i-vector extractor. Its `loadings` are Σ^-½ T, as (components, dimensions, rank), perhaps in float16."""

    loadings: Floats

    @property
    def rank(self) -> int:
        return self.loadings.shape[2]

    @cached_property
    def matrix(self) -> Floats:
        """The loadings as (components * dimensions, rank), in float32."""
        return np.asarray(self.loadings, np.float32).reshape(-1, self.rank)

    @cached_property
    def _grams(self) -> Floats:
        """Each component's TᵀT, packed."""
        return packed.grams(self.matrix.reshape(self.loadings.shape))

    def ivectors(self, statistics: Statistics) -> Floats:
        """Return each recording's posterior mean w = (I + TᵀNT)⁻¹ TᵀF, as (recordings, rank)."""
        ivectors = np.empty((len(statistics), self.rank), np.float32)
        for start in range(0, len(statistics), BATCH):
            ivectors[start : start + BATCH] = packed.solve(*self._equations(statistics[start : start + BATCH]))
        return ivectors

    def offsets(self, factors: Floats) -> Floats:
        """Return Tw for each row w, as (recordings, components, dimensions)."""
        return (factors @ self.matrix.T).reshape(len(factors), *self.loadings.shape[:2])

    def _equations(self, statistics: Statistics, out: Floats | None = None) -> tuple[Floats, Floats]:
        """Return each recording's precision I + TᵀNT, packed, and its TᵀF."""
        precisions = np.matmul(statistics.occupancy, self._grams, out=out)
        precisions[:, packed.diagonal(self.rank)] += 1
        return precisions, flatten(statistics.first) @ self.matrix


@dataclass
class FactorSums:
    """What an E-step gathers. Sums add; `+=` does so in place, since they run to hundreds of megabytes.

    A shard's sums are float32, which halves what is held and sent. They turn float64 as they grow long.

    cross: Σ F E[w]ᵀ, (components * dimensions, rank).
    weighted: Σ N E[wwᵀ] for each component, packed. second: Σ E[wwᵀ], packed.
    gain: the log-likelihood of the statistics, less that under the UBM alone.
    """

    cross: Floats
    weighted: Floats
    second: Floats
    gain: float = 0.0
    recordings: int = 0

    def __iadd__(self, other: "FactorSums") -> "FactorSums":
        if self.recordings + other.recordings > SHORT_SUM:
            self.cross, self.weighted = np.asarray(self.cross, np.float64), np.asarray(self.weighted, np.float64)
        self.cross += other.cross
        self.weighted += other.weighted
        self.second += other.second
        self.gain += other.gain
        self.recordings += other.recordings
        return self


def train_extractor(
    statistics: Statistics | Sequence[Statistics] | Batches, rank: int, passes: int = 5, seed: int = 0
) -> TotalVariability:
    """Train an i-vector extractor. Its rank is capped at the number of recordings and the size of a supervector."""
    if not isinstance(statistics, Batches):
        joined = for_training(statistics)
        statistics = InMemory(joined, joined.first.shape)
    recordings, components, dimensions = statistics.shape
    start = initial(components, dimensions, min(rank, recordings), seed)
    return statistics.repeat("Total variability", passes, start, accumulate, maximise)


def initial(components: int, dimensions: int, rank: int, seed: int = 0) -> TotalVariability:
    """Return a model with small random loadings. The rank is capped at the size of a supervector."""
    if rank < 1:
        raise TrainingError(f"a factor model needs a rank of at least 1, not {rank}")
    rank = min(rank, components * dimensions)
    loadings = np.random.default_rng(seed).standard_normal((components, dimensions, rank), np.float32)
    return TotalVariability(loadings * (INITIAL_VARIANCE / rank) ** 0.5)


def accumulate(model: TotalVariability, statistics: Statistics) -> FactorSums:
    """Run the E-step."""
    sums = _batch_sums(model, statistics[:BATCH])
    for start in range(BATCH, len(statistics), BATCH):
        sums += _batch_sums(model, statistics[start : start + BATCH])
    return sums


def maximise(model: TotalVariability, sums: FactorSums) -> TotalVariability:
    """Run the M-step: T = (Σ F E[w]ᵀ)(Σ N E[wwᵀ])⁻¹ for each component.

    A slight pull towards the old loadings keeps the equations solvable where a Gaussian is empty, and cannot lower the
    objective. Minimum divergence then folds the factors' observed covariance into T, which saves many passes.
    """
    old = model.matrix.reshape(model.loadings.shape)
    loadings = sums.cross.astype(np.float32, order="C").reshape(old.shape)
    diagonal = packed.diagonal(model.rank)
    for component, rows in enumerate(loadings):
        matrix = sums.weighted[component].astype(np.float32)
        damping = LEAST_DAMPING + RELATIVE_DAMPING * float(matrix[diagonal].sum())
        matrix[diagonal] += damping
        rows += damping * old[component]
        packed.factorise(matrix)
        packed.substitute(matrix, rows)
    if sums.recordings:
        root = np.linalg.cholesky(packed.unpack(sums.second) / sums.recordings)
        packed.times_lower(loadings, root.astype(np.float32, order="C"))
    return TotalVariability(loadings)


def _batch_sums(model: TotalVariability, batch: Statistics) -> FactorSums:
    """Return one batch's sums. The components' matrices overwrite the recordings', since fresh memory is slow."""
    count, components = batch.occupancy.shape
    room = np.empty((max(count, components), model.rank * (model.rank + 1) // 2), np.float32)
    means, seconds, gain = _posteriors(model, batch, room[:count])
    second = (np.ones(count, np.float32) @ seconds).astype(np.float64)
    for start in range(0, room.shape[1], COLUMNS):
        room[:components, start : start + COLUMNS] = batch.occupancy.T @ seconds[:, start : start + COLUMNS]
    weighted = room if 2 * components > count else room[:components].copy()
    return FactorSums(flatten(batch.first).T @ means, weighted[:components], second, gain, count)


def _posteriors(model: TotalVariability, statistics: Statistics, out: Floats) -> tuple[Floats, Floats, float]:
    """Return E[w], E[wwᵀ] packed, and the summed gain ½ (E[w]ᵀTᵀF - log |I + TᵀNT|)."""
    matrices, projections = model._equations(statistics, out)
    means, diagonal, gain = projections.copy(), packed.diagonal(model.rank), 0.0
    for matrix, mean in zip(matrices, means, strict=True):
        packed.factorise(matrix)
        gain -= float(np.log(matrix[diagonal]).sum())
        packed.substitute(matrix, mean)
        packed.invert(matrix)
        packed.add_outer(matrix, mean)
    return means, matrices, gain + 0.5 * float((means * projections).sum(dtype=np.float64))
