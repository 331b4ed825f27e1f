"""Score normalisation for any system: Z, T, ZT, TZ and Rnorm (Ning et al., eqs. 3 to 7), S and adaptive S.

Each kind comes down to moments, a (centre, scale) pair for each enrolment and for each test, which normalise the raw
score. An enrolment's moments are worked out once and kept in its voiceprint.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Protocol, get_args

import numpy as np

from sayso.arrays import Bools, Floats, Ints
from sayso.errors import TrainingError
from sayso.models.speakers import Speakers, labelled
from sayso.models.supervectors import length_normalise
from sayso.storage import stored

Kind = Literal["none", "z", "t", "zt", "tz", "s", "adaptive_s", "ratio", "shifted_ratio"]
KINDS: tuple[Kind, ...] = get_args(Kind)

BLOCK = 1024  # Rows scored against the cohort at a time.
SAMPLE = 64  # Cohort vectors a side that are enough to show the usual size of a score.
LEAST_TOP = 10  # A share of a small cohort is never fewer scores than this.
LEAST_SCALE = 0.05  # Of the usual one.
TINY = 1e-12


class Comparer(Protocol):
    """The part of a system that normalisation needs."""

    def compare(self, enrolled: Floats, tests: Floats) -> Floats: ...


@stored("cosine")
@dataclass(frozen=True)
class Cosine:
    def compare(self, enrolled: Floats, tests: Floats) -> Floats:
        return length_normalise(enrolled) @ length_normalise(tests).T


@stored("cohort")
@dataclass(frozen=True)
class Cohort:
    """Impostors, as one system's vectors, with a speaker for each row. The vectors may be kept in float16.

    background: for Rnorm, (1, size), the enrolment vector of all the background's statistics pooled.
    scales: for each side, what multiplies each column, where `compact` has made the vectors bytes.
    """

    enrolment_vectors: Floats
    test_vectors: Floats
    enrolment_speakers: tuple[str, ...]
    test_speakers: tuple[str, ...]
    background: Floats | None = None
    scales: tuple[Floats, Floats] | None = None

    @staticmethod
    def of(vectors: Floats, speakers: Speakers) -> "Cohort":
        """Make a cohort for a system that takes the same vectors on both sides. Their mean is the background."""
        vectors, names = labelled(vectors, speakers), tuple(map(str, speakers))
        return Cohort(vectors, vectors, names, names, vectors.mean(axis=0, keepdims=True))

    def compact(self) -> "Cohort":
        """Return the cohort with one byte for each number. The rounding averages out in a mean over the cohort."""
        sides = self.voices, self.tests
        scales = [np.maximum(np.abs(side).max(axis=0, initial=0), 1e-6) / 127 for side in sides]
        voices, tests = (np.rint(side / scale).astype(np.int8) for side, scale in zip(sides, scales, strict=True))
        return replace(self, enrolment_vectors=voices, test_vectors=tests, scales=(scales[0], scales[1]))

    @cached_property
    def voices(self) -> Floats:
        """The enrolment vectors, in float32."""
        return np.multiply(self.enrolment_vectors, self.scales[0] if self.scales else 1, dtype=np.float32)

    @cached_property
    def tests(self) -> Floats:
        """The test vectors, in float32."""
        if self.test_vectors is self.enrolment_vectors:
            return self.voices
        return np.multiply(self.test_vectors, self.scales[1] if self.scales else 1, dtype=np.float32)


@stored("normaliser")
@dataclass(frozen=True)
class Normaliser:
    """A system with its scores normalised against a cohort. A score never depends on the rest of its batch.

    kind: `ratio` is Rnorm as published, whose denominator is near zero and often negative. `shifted_ratio` first
        shifts both scores to be positive.
    top: how many of the highest cohort scores adaptive S-norm keeps: a count, or a share if under 1.
    """

    system: Comparer
    cohort: Cohort
    kind: Kind
    top: float = 0.2

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise TrainingError(f"unknown score normalisation {self.kind!r}: choose from {', '.join(KINDS)}")
        if self.kind in ("ratio", "shifted_ratio") and self.cohort.background is None:
            raise TrainingError(f"{self.kind} normalisation needs a cohort with a background vector")

    def of_enrolments(self, vectors: Floats) -> Floats:
        """Return each enrolment's centre and scale against the cohort's tests, as (voices, 2)."""
        if self.kind in ("none", "t", "ratio", "shifted_ratio"):
            return _neutral(len(vectors))
        earlier = self._cohort_test_moments if self.kind == "tz" else None
        return self._moments(self._against_tests, vectors, None, self.cohort.test_speakers, earlier)

    def of_tests(self, vectors: Floats) -> Floats:
        """Return each test's centre and scale against the cohort's voices, as (tests, 2)."""
        if self.kind in ("none", "z"):
            return _neutral(len(vectors))
        if self.kind == "ratio":
            return ratio_moments(self._against_background(vectors))
        if self.kind == "shifted_ratio":
            return shifted_ratio_moments(self._against_background(vectors), self._shift)
        earlier = self._cohort_enrolment_moments if self.kind == "zt" else None
        return self._moments(self._against_voices, vectors, None, self.cohort.enrolment_speakers, earlier)

    def compare(self, enrolled: Floats, tests: Floats) -> Floats:
        """Return the (voices, tests) table of normalised scores."""
        moments = self.of_enrolments(enrolled)[:, None], self.of_tests(tests)
        return self.apply(self.system.compare(enrolled, tests), *moments)

    def scores(self, voices: Floats, moments: Floats, tests: Floats, voice_of: Ints, test_of: Ints) -> Floats:
        """Return normalised scores, where trial n tries `tests[test_of[n]]` against `voices[voice_of[n]]`."""
        raw = self.system.compare(voices, tests)[voice_of, test_of]
        return self.apply(raw, moments[voice_of], self.of_tests(tests)[test_of])

    def apply(self, raw: Floats, enrolment_moments: Floats, test_moments: Floats) -> Floats:
        """Normalise raw scores, given the enrolment's and the test's moments for each."""
        if self.kind == "none":
            return raw
        if self.kind in ("s", "adaptive_s"):
            return (standardise(raw, enrolment_moments) + standardise(raw, test_moments)) / 2
        if self.kind == "tz":
            return standardise(standardise(raw, test_moments), enrolment_moments)  # Eq. 7.
        return standardise(standardise(raw, enrolment_moments), test_moments)  # Eq. 6; eqs. 3 to 5 with a side neutral.

    def _moments(
        self,
        against: Callable[[Floats], Floats],
        vectors: Floats,
        speakers: Sequence[str] | None,
        members: Sequence[str],
        earlier: Floats | None = None,
    ) -> Floats:
        """Return each vector's moments against the cohort. ZT and TZ first apply the members' `earlier` moments."""
        usual = self._usual if earlier is None else (0.0, 1.0)
        moments = np.empty((len(vectors), 2), np.float32)
        for start in range(0, len(vectors), BLOCK):
            rows = slice(start, start + BLOCK)
            scores: Floats = against(np.asarray(vectors[rows], np.float32)).astype(np.float64)
            if earlier is not None:
                scores = standardise(scores, earlier)
            if speakers is not None:
                scores[_same(speakers[rows], members)] = -np.inf
            if self.kind == "adaptive_s":
                count = int(self.top) if self.top >= 1 else max(math.ceil(self.top * len(members)), LEAST_TOP)
                scores = np.sort(scores, axis=1)[:, -count:]
            moments[rows] = impostor_moments(scores, *usual)
        return moments

    def _against_tests(self, enrolled: Floats) -> Floats:
        return self.system.compare(enrolled, self.cohort.tests)

    def _against_voices(self, tests: Floats) -> Floats:
        return self.system.compare(self.cohort.voices, tests).T

    def _against_background(self, tests: Floats) -> Floats:
        background = np.asarray(self.cohort.background, np.float32).reshape(1, -1)
        return self.system.compare(background, np.asarray(tests, np.float32))[0]

    @cached_property
    def _cohort_enrolment_moments(self) -> Floats:
        cohort = self.cohort
        return self._moments(self._against_tests, self.cohort.voices, cohort.enrolment_speakers, cohort.test_speakers)

    @cached_property
    def _cohort_test_moments(self) -> Floats:
        cohort = self.cohort
        return self._moments(self._against_voices, self.cohort.tests, cohort.test_speakers, cohort.enrolment_speakers)

    @cached_property
    def _usual(self) -> tuple[float, float]:
        """The mean and deviation of impostor scores within the cohort, or (0, 1) if it is too small to show them."""
        cohort = self.cohort
        rows, columns = _sample(len(cohort.enrolment_vectors)), _sample(len(cohort.test_vectors))
        voices, tests = self.cohort.voices[rows], self.cohort.tests[columns]
        scores = self.system.compare(voices, tests).astype(np.float64)
        scores = scores[~_same(cohort.enrolment_speakers[rows], cohort.test_speakers[columns])]
        if len(scores) < 2 or scores.std() <= 1e-4 * np.abs(scores).max():  # Equal but for rounding.
            return 0.0, 1.0
        return float(scores.mean()), float(scores.std())

    @cached_property
    def _shift(self) -> float:
        """What `shifted_ratio` adds: 1 to a cosine, or else twice the cohort's largest score against the background."""
        largest = float(np.abs(self._against_background(self.cohort.tests)).max(initial=0))
        return 1.0 if largest <= 1 + 1e-3 else 2 * largest


def unnormalised(system: Comparer) -> Normaliser:
    nobody = np.zeros((0, 0), np.float32)
    return Normaliser(system, Cohort(nobody, nobody, (), ()), "none")


def standardise(scores: Floats, moments: Floats) -> Floats:
    """Return (score - μ) / σ: Z-norm (eq. 4) with an enrolment's moments, and T-norm (eq. 5) with a test's."""
    return (scores - moments[..., 0]) / moments[..., 1]


def impostor_moments(scores: Floats, usual_mean: float, usual_deviation: float) -> Floats:
    """Return each row's mean and floored deviation, ignoring -∞. A row with under two scores gets the usual ones."""
    kept = scores != -np.inf
    counts = kept.sum(axis=1)
    means = scores.sum(axis=1, where=kept) / np.maximum(counts, 1)
    deviations = np.sqrt(np.square(scores - means[:, None]).sum(axis=1, where=kept) / np.maximum(counts, 1))
    moments = np.column_stack([means, np.maximum(deviations, LEAST_SCALE * usual_deviation)])
    moments[counts < 2] = usual_mean, usual_deviation
    return moments


def ratio_moments(background: Floats) -> Floats:
    """Return the moments of Rnorm (eq. 3), which divides a score by the test's score against the background."""
    scales = np.copysign(np.maximum(np.abs(background), TINY), background)
    return np.column_stack([np.zeros_like(scales), scales])


def shifted_ratio_moments(background: Floats, shift: float) -> Floats:
    """Return the moments that give (shift + score) / (shift + the test's score against the background)."""
    return np.column_stack([np.full_like(background, -shift), np.maximum(shift + background, LEAST_SCALE * shift)])


def _neutral(count: int) -> Floats:
    return np.tile(np.array([0, 1], np.float32), (count, 1))


def _same(speakers: Sequence[str], others: Sequence[str]) -> Bools:
    return np.asarray(speakers, str)[:, None] == np.asarray(others, str)


def _sample(count: int) -> slice:
    return slice(None, None, max(math.ceil(count / SAMPLE), 1))
