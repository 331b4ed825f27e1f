"""Gaussian mixtures with diagonal covariances: likelihoods, EM, and MAP adaptation (Reynolds et al., 2000).

A log-likelihood is linear in [1, x, x²], so a block of frames takes one matrix product, and its sums a second.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from sayso.arrays import Floats
from sayso.errors import TrainingError
from sayso.models.em import Batches, InMemory
from sayso.models.statistics import Statistics
from sayso.storage import stored

BLOCK = 512  # Frames at a time, so that their posteriors stay in the processor's cache.
LARGE = 256  # Gaussians, from which the compiled E-step is the quicker.
LOWEST_EXPONENT = -40.0  # Far below float32's precision and far above its denormals, which are very slow.
LEAST_OCCUPANCY = 1e-3  # In frames. A Gaussian with less is empty.
LEAST_VARIANCE = 1e-6
SPLIT_DISTANCE = 0.2  # In standard deviations.
FLOOR = 0.01  # The least variance of a UBM's Gaussian, as a share of all the frames'.


@stored("gmm")
@dataclass(frozen=True)
class Gmm:
    """A mixture with (components,) weights, and (components, dimensions) means and variances."""

    weights: Floats
    means: Floats
    variances: Floats

    @cached_property
    def deviations(self) -> Floats:
        return np.sqrt(self.variances, dtype=np.float32)

    @cached_property
    def centre(self) -> Floats:
        """The mixture's mean. Frames are taken about it, so that an offset costs no precision."""
        return (self.weights.astype(np.float64) @ self.means).astype(np.float32)

    @cached_property
    def _coefficients(self) -> Floats:
        """(components, 1 + 2 dimensions): log w N(x | m, Σ) is a row of these times [1, x, x²]."""
        means, variances = self.means.astype(np.float64) - self.centre, self.variances.astype(np.float64)
        constants = np.log(self.weights) - 0.5 * (np.log(2 * np.pi * variances) + means**2 / variances).sum(axis=1)
        return np.column_stack([constants, means / variances, -0.5 / variances]).astype(np.float32)

    def posteriors(self, frames: Floats) -> Floats:
        """Return p(component | x) as (frames, components). This is for one recording, and too large for a corpus."""
        block = self._align(frames)
        return (block.likelihoods / block.totals).T

    def statistics(self, frames: Floats) -> Statistics:
        """Return the centred, whitened Baum-Welch statistics of these frames, as a batch of one."""
        sums = _sum_moments(self, frames, 1 + self.means.shape[1])
        occupancy, first = sums.moments[:, 0], sums.moments[:, 1:]
        whitened = (first - occupancy[:, None] * (self.means - self.centre)) / self.deviations
        return Statistics(
            occupancy[None].astype(np.float32),
            whitened[None].astype(np.float32),
            np.array([[sums.log_likelihood]], np.float32),
        )

    def powers(self, frames: Floats) -> Floats:
        """Return [1, x, x²] for each frame, where x is taken about the centre."""
        centred = np.subtract(frames, self.centre, dtype=np.float32)
        return np.concatenate([np.ones((len(frames), 1), np.float32), centred, centred * centred], axis=1)

    def exponents(self, powers: Floats) -> Floats:
        """Return log w N(x | m, Σ) as (components, frames), given the frames' `powers`."""
        return self._coefficients @ powers.T

    def _align(self, frames: Floats) -> "_Block":
        powers = self.powers(frames)
        exponents = self.exponents(powers)
        best = exponents.max(axis=0)
        exponents -= best
        np.clip(exponents, LOWEST_EXPONENT, 0, out=exponents)
        likelihoods = np.exp(exponents, out=exponents)
        totals = likelihoods.sum(axis=0)
        return _Block(powers, likelihoods, totals, best + np.log(totals))


@dataclass(frozen=True)
class _Block:
    """Aligned frames. `likelihoods` (components, frames) over `totals` (frames,) are the posteriors."""

    powers: Floats
    likelihoods: Floats
    totals: Floats
    log_likelihoods: Floats


@dataclass(frozen=True)
class GmmSums:
    """What an E-step gathers under one mixture. Sums of different frames add.

    moments: Σ p(component | x) [1, x, x²] about the mixture's centre, (components, 1 + 2 dimensions), in float64.
    """

    moments: Floats
    log_likelihood: float
    frames: int

    def __add__(self, other: "GmmSums") -> "GmmSums":
        return GmmSums(
            self.moments + other.moments, self.log_likelihood + other.log_likelihood, self.frames + other.frames
        )

    @property
    def occupancy(self) -> Floats:
        return self.moments[:, 0]

    @property
    def objective(self) -> float:
        """The mean log-likelihood of a frame, which EM never lowers."""
        return self.log_likelihood / max(self.frames, 1)


def train_ubm(frames: Floats | Sequence[Floats] | Batches, size: int, passes: int = 3) -> Gmm:
    """Train a mixture of `size` Gaussians, grown from one by splitting. The same frames give the same mixture.

    frames: (frames, dimensions), or such an array for each recording. Shards must be of mean 0 and variance 1, roughly.
    passes: of EM after each doubling. The last gets twice as many.
    """
    if isinstance(frames, Batches):
        mean, variance = np.zeros(frames.shape[1]), np.ones(frames.shape[1])
    else:
        joined = _joined(frames, size)
        mean, variance = joined.mean(axis=0, dtype=np.float64), joined.var(axis=0, dtype=np.float64)
        frames = InMemory(joined, joined.shape)
    mixture = _rounded(np.ones(1), mean[None], np.maximum(variance, LEAST_VARIANCE)[None])
    floored = partial(maximise, floor=FLOOR * variance)
    while len(mixture.weights) < size:
        mixture = split(mixture, min(size, 2 * len(mixture.weights)))
        count = 2 * passes if len(mixture.weights) == size else passes
        mixture = frames.repeat(f"UBM of {len(mixture.weights)} Gaussians", count, mixture, accumulate, floored)
    return mixture


def split(gmm: Gmm, size: int) -> Gmm:
    """Grow to `size` Gaussians by halving the heaviest, the halves moved a little apart. The result repeats."""
    while (count := min(size - len(gmm.weights), len(gmm.weights))) > 0:
        heaviest = np.argsort(-gmm.weights, kind="stable")[:count]
        # A direction of its own for each size: along a repeated one, the quarters of a Gaussian would lie in a line.
        signs = np.random.default_rng(len(gmm.weights)).choice([-1.0, 1.0], (count, gmm.means.shape[1]))
        steps = SPLIT_DISTANCE * signs * gmm.deviations[heaviest]
        weights, means = gmm.weights.copy(), gmm.means.copy()
        weights[heaviest] /= 2
        means[heaviest] -= steps
        gmm = _rounded(
            np.concatenate([weights, weights[heaviest]]),
            np.concatenate([means, gmm.means[heaviest] + steps]),
            np.concatenate([gmm.variances, gmm.variances[heaviest]]),
        )
    return gmm


def accumulate(gmm: Gmm, frames: Floats) -> GmmSums:
    """Run the E-step, in memory that does not grow with the number of frames."""
    columns = 1 + 2 * gmm.means.shape[1]
    if len(gmm.weights) < LARGE:
        return _sum_moments(gmm, frames, columns)
    from sayso.models import sparse

    moments, log_likelihood = np.zeros((len(gmm.weights), columns)), 0.0
    for start in range(0, len(frames), BLOCK):
        powers = gmm.powers(frames[start : start + BLOCK])
        log_likelihood += float(sparse.add_moments(moments, gmm.exponents(powers), powers).sum(dtype=np.float64))
    return GmmSums(moments, log_likelihood, len(frames))


def maximise(gmm: Gmm, sums: GmmSums, floor: float | Floats = 0.01) -> Gmm:
    """Run the M-step. An empty Gaussian stays where it was, with almost no weight.

    floor: the least variance, in the features' own units: one number, or one for each dimension.
    """
    means, variances = _blend(gmm, sums, np.where(sums.occupancy < LEAST_OCCUPANCY, 0.0, 1.0))
    return _rounded(np.maximum(sums.occupancy, LEAST_OCCUPANCY), means, np.maximum(variances, floor))


def adapt(gmm: Gmm, sums: GmmSums, relevance: float, floor: float | Floats = 0.01) -> Gmm:
    """Adapt weights, means and variances by MAP: each Gaussian moves N / (N + relevance) of the way to the data.

    The Gaussians keep their order, so subspaces learnt under `gmm` still apply.
    """
    occupancy = np.maximum(sums.occupancy, LEAST_OCCUPANCY)
    trust = np.where(sums.occupancy < LEAST_OCCUPANCY, 0.0, occupancy / (occupancy + relevance))
    means, variances = _blend(gmm, sums, trust)
    weights = trust * occupancy / occupancy.sum() + (1 - trust) * gmm.weights
    return _rounded(weights, means, np.maximum(variances, floor))


def _joined(frames: Floats | Sequence[Floats], size: int) -> Floats:
    parts = [frames] if isinstance(frames, np.ndarray) and frames.ndim < 3 else list(frames)
    shapes = sorted({np.shape(part)[1:] for part in parts})
    if len(shapes) != 1 or len(shapes[0]) != 1:
        raise TrainingError(f"expected arrays of (frames, dimensions), all as wide, got rows of shape {shapes[:5]}")
    joined = np.asarray(parts[0], np.float32) if len(parts) == 1 else np.concatenate(parts, dtype=np.float32)
    if not 1 <= size <= len(joined):
        raise TrainingError(f"{len(joined):,} frames cannot train {size:,} Gaussians")
    if not np.isfinite(joined).all():
        raise TrainingError("the frames hold NaN or infinity")
    return joined


def _sum_moments(gmm: Gmm, frames: Floats, columns: int) -> GmmSums:
    moments, log_likelihood = np.zeros((len(gmm.weights), columns)), 0.0
    for start in range(0, len(frames), BLOCK):
        block = gmm._align(frames[start : start + BLOCK])
        # Dividing the powers by the totals is less work than dividing the likelihoods.
        moments += block.likelihoods @ (block.powers[:, :columns] / block.totals[:, None])
        log_likelihood += float(block.log_likelihoods.sum(dtype=np.float64))
    return GmmSums(moments, log_likelihood, len(frames))


def _blend(gmm: Gmm, sums: GmmSums, trust: Floats) -> tuple[Floats, Floats]:
    """Return means and variances from moments that are `trust` parts the data's and the rest the mixture's own."""
    old_means = gmm.means.astype(np.float64) - gmm.centre
    old = np.hstack([old_means, gmm.variances + old_means**2])
    seen = sums.moments[:, 1:] / np.maximum(sums.occupancy, LEAST_OCCUPANCY)[:, None]
    means, squares = np.hsplit(old + trust[:, None] * (seen - old), 2)
    return means + gmm.centre, np.maximum(squares - means**2, LEAST_VARIANCE)


def _rounded(weights: Floats, means: Floats, variances: Floats) -> Gmm:
    return Gmm((weights / weights.sum()).astype(np.float32), means.astype(np.float32), variances.astype(np.float32))
