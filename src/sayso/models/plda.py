"""Two-covariance PLDA (Brümmer and de Villiers, 2010): speakers are N(mean, B), and their recordings N(speaker, W)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sayso.arrays import Floats
from sayso.models.discriminant import diagonalise, shrink, within_covariance
from sayso.models.speakers import Speakers, labelled, means_and_deviations, number
from sayso.storage import stored


@stored("plda")
@dataclass(frozen=True)
class Plda:
    """An enrolment vector's dot product with a test vector is log p(both | one speaker) / p(both | two speakers).

    Where W is I and B is diag(ψ), each dimension adds to that ratio
    ψ et / (1 + 2ψ) - ψ² (e² + t²) / 2(1 + ψ)(1 + 2ψ) + log (1 + ψ) - ½ log (1 + 2ψ).
    The terms in e alone and in t alone take a column each, so vectors are two longer than the rows they come from.
    """

    mean: Floats
    between: Floats
    within: Floats

    @cached_property
    def _diagonal_form(self) -> tuple[Floats, Floats]:
        projection, ratios = diagonalise(self.between, self.within)
        return projection, np.maximum(ratios, 0)

    def enrolment_vectors(self, vectors: Floats) -> Floats:
        scaled, own = self._terms(vectors)
        return np.hstack([scaled, own, np.ones_like(own)], dtype=np.float32)

    def test_vectors(self, vectors: Floats) -> Floats:
        scaled, own = self._terms(vectors)
        return np.hstack([scaled, np.ones_like(own), own], dtype=np.float32)

    def compare(self, enrolled: Floats, tests: Floats) -> Floats:
        """Return (voices, tests) log-likelihood ratios. Each side may be plain vectors, or already prepared."""
        size = len(self.mean)
        enrolled = self.enrolment_vectors(enrolled) if enrolled.shape[1] == size else enrolled
        return enrolled @ (self.test_vectors(tests) if tests.shape[1] == size else tests).T

    def _terms(self, vectors: Floats) -> tuple[Floats, Floats]:
        """Return one side's factor of the cross term, and its own term with half the constant."""
        projection, ratios = self._diagonal_form
        precision = np.result_type(vectors, np.float32)
        scaled = np.subtract(vectors, self.mean, dtype=precision) @ projection.astype(precision)
        scaled *= np.sqrt(ratios / (1 + 2 * ratios), dtype=precision)
        constant = (np.log1p(ratios) - 0.5 * np.log1p(2 * ratios)).sum()
        return scaled, 0.5 * (constant - scaled**2 @ (ratios / (1 + ratios)).astype(precision))[:, None]


def train_plda(vectors: Floats, speakers: Speakers, shrinkage: float | None = None) -> Plda:
    """Estimate by the method of moments, and shrink both covariances as `discriminant.shrink` does."""
    vectors = labelled(vectors, speakers)
    within, freedom = within_covariance(vectors, speakers)
    within = shrink(within, freedom, shrinkage)
    mean, between, count = _speaker_moments(vectors, speakers, within)
    return Plda(mean, shrink(between, count - 1, shrinkage), within)


def adapt(plda: Plda, vectors: Floats, speakers: Speakers, weight: float = 0.5) -> Plda:
    """Move each covariance towards its in-domain estimate (Garcia-Romero and McCree, 2014).

    It moves by `weight`, or by freedom / (freedom + size) if that is less, so W stays as it is when nobody has two
    recordings. The mean, which needs few data, moves by speakers / (speakers + 1).
    """

    def towards(old: Floats, new: Floats, freedom: int) -> Floats:
        return old + min(weight, freedom / (freedom + len(old))) * (new - old)

    vectors = labelled(vectors, speakers)
    within = towards(plda.within, *within_covariance(vectors, speakers))
    mean, between, count = _speaker_moments(vectors, speakers, within)
    return Plda((plda.mean + count * mean) / (count + 1), towards(plda.between, between, count - 1), within)


def _speaker_moments(vectors: Floats, speakers: Speakers, within: Floats) -> tuple[Floats, Floats, int]:
    """Return the mean speaker, B and the count of speakers. The mean of n recordings has covariance B + W / n."""
    _, counts = number(speakers)
    means, _ = means_and_deviations(vectors.astype(np.float64), speakers)
    mean = means.mean(axis=0)
    observed = (means - mean).T @ (means - mean) / max(len(means) - 1, 1)
    variances, directions = np.linalg.eigh(observed - within * np.mean(1 / counts))
    return mean, (directions * np.maximum(variances, 0)) @ directions.T, len(means)
