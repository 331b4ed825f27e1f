"""Nuisance subspaces of supervectors (Aronowitz, sections 3.3.1 and 4.1.2).

Vectors are (recordings, size). A basis is (rank, size) with orthonormal rows. Its rank is the one asked for, or as
much as the data hold, which may be 0. No size by size covariance is ever formed.
"""

from dataclasses import dataclass

import numpy as np

from sayso.arrays import Floats
from sayso.models.speakers import Speakers, labelled, means_and_deviations

LEAST_ENERGY = 1e-6  # Of the strongest direction's. A weaker one is float32 rounding.
EXACT_ROWS = 400  # Up to here the Gram matrix is as quick as a randomised SVD.
POWER_STEPS = 4


@dataclass(frozen=True)
class Nap:
    """Nuisance attribute projection of any vectors, which are then compared by their dot product."""

    basis: Floats

    def apply(self, vectors: Floats) -> Floats:
        return remove_subspace(vectors, self.basis)

    def compare(self, enrolled: Floats, tests: Floats) -> Floats:
        """Return (voices, tests) dot products after the projection, which may already have been applied."""
        return self.apply(enrolled) @ tests.T


def train_nap(vectors: Floats, speakers: Speakers, rank: int, speaker_rank: int = 0, seed: int = 0) -> Nap:
    """Learn the `rank` directions of within-speaker variation. With a `speaker_rank`, this is two-wire NAP."""
    return Nap(two_wire_subspace(labelled(vectors, speakers), speakers, rank, speaker_rank, seed))


def remove_subspace(vectors: Floats, basis: Floats) -> Floats:
    """Return the nuisance attribute projection (I - UUᵀ)v of each row v."""
    inside = (vectors @ basis.T) @ basis
    return np.subtract(vectors, inside, out=inside)


def principal_directions(vectors: Floats, rank: int, seed: int = 0) -> Floats:
    """Return the leading right singular vectors, strongest first. The vectors are not centred."""
    vectors = np.asarray(vectors, np.float32)
    if not rank or not len(vectors):
        return np.zeros((0, vectors.shape[1]), np.float32)
    width = rank + max(rank // 2, 16)
    if len(vectors) > max(EXACT_ROWS, 2 * width):
        vectors = _sketch(vectors, width, seed)
    energies, mixtures = np.linalg.eigh((vectors @ vectors.T).astype(np.float64))
    kept = np.flatnonzero(energies > LEAST_ENERGY * energies[-1])[::-1][: min(rank, vectors.shape[1])]
    return _orthonormalise(mixtures[:, kept].T.astype(np.float32) @ vectors)


def within_speaker_subspace(vectors: Floats, speakers: Speakers, rank: int, seed: int = 0) -> Floats:
    """Return NAP's directions, in which one speaker's recordings differ most. It is empty if nobody has two."""
    return principal_directions(means_and_deviations(vectors, speakers)[1], rank, seed)


def two_wire_subspace(vectors: Floats, speakers: Speakers, rank: int, speaker_rank: int, seed: int = 0) -> Floats:
    """Return `rank` within-speaker directions, then the `speaker_rank` in which speakers differ most."""
    means, deviations = means_and_deviations(vectors, speakers)
    within = principal_directions(deviations, rank, seed)
    return join(within, common_speaker_subspace(remove_subspace(means, within), speaker_rank, seed))


def common_speaker_subspace(vectors: Floats, rank: int, seed: int = 0) -> Floats:
    """Return the principal components of all recordings pooled, which needs no labels or repeated speakers."""
    mean = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
    return principal_directions(vectors - mean, rank, seed)


def join(*bases: Floats) -> Floats:
    """Return one basis for the span of several. Removing them in turn would bring back part of the first."""
    rows = np.concatenate(bases, dtype=np.float64)
    energies, mixtures = np.linalg.eigh(rows @ rows.T)
    kept = energies > LEAST_ENERGY
    return ((mixtures[:, kept] / np.sqrt(energies[kept])).T @ rows).astype(np.float32)


def _sketch(vectors: Floats, width: int, seed: int) -> Floats:
    """Return `width` rows with nearly the same leading directions, by the range finder of Halko et al. (2011)."""
    mixtures = np.random.default_rng(seed).standard_normal((len(vectors), width), np.float32)
    for _ in range(POWER_STEPS):
        mixtures = np.linalg.qr(vectors @ (vectors.T @ mixtures)).Q
    return mixtures.T @ vectors


def _orthonormalise(rows: Floats) -> Floats:
    """Orthonormalise rows that are nearly orthogonal already, by a Cholesky factor."""
    rows = rows.astype(np.float64)
    return (np.linalg.inv(np.linalg.cholesky(rows @ rows.T)) @ rows).astype(np.float32)
