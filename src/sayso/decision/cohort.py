"""Correcting the model of strangers by a store's own people, who share its language, devices and greetings.

Everything here works on residuals: a fused score less the mean that the non-target model predicts for that trial. So
the cohort shows only what the model could not, such as an unfamiliar language.
"""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from sayso.arrays import Bools, Floats
from sayso.decision import policy, tail
from sayso.decision.rule import VoiceEvidence

RESAMPLINGS = 200  # Of a store's people, for the interval of its measured rate.


def profiles_of_voices(residuals: Floats) -> Floats:
    """Describe each voiceprint by its (voiceprints, people) residuals against the cohort's takes.

    The dot product of a voiceprint's profile and a test's is the residual to expect of a stranger in their trial. It is
    the mean of two estimates: how the test scores against the voiceprint's neighbours, and how the voiceprint scores
    against the test's. Neighbours share a side's sex and kind of device.
    """
    return np.hstack(_neighbours_and_scores(residuals))


def profiles_of_tests(residuals: Floats) -> Floats:
    """Describe each test by its (tests, people) residuals against the cohort's voiceprints."""
    return np.hstack(_neighbours_and_scores(residuals)[::-1])


def _neighbours_and_scores(residuals: Floats) -> tuple[Floats, Floats]:
    """Return weights that average over each row's neighbours, and its residuals with the skipped ones cut down."""
    root = math.sqrt(residuals.shape[1])
    skipped, count = math.ceil(policy.SKIPPED * root), round(policy.NEIGHBOURS * root)
    residuals = np.ascontiguousarray(residuals, np.float32)
    falling = np.sort(residuals, axis=1)[:, ::-1]  # A fifth of the time of `argsort`.
    highest, lowest = falling[:, skipped, None], falling[:, skipped + count - 1, None]
    weights = ((lowest <= residuals) & (residuals <= highest)).astype(np.float32)
    return weights / (2 * weights.sum(axis=1, keepdims=True)), np.minimum(residuals, highest)


@dataclass(frozen=True)
class MeasuredRate:
    """The share of trials accepted between a store's people who have similar voices.

    interval: 95%, of `false_accepts`. model_alone: the share that would be accepted without the store's correction.
    """

    people: int
    false_accepts: float
    interval: tuple[float, float]
    model_alone: float


@dataclass(frozen=True)
class Cohort:
    """What the trials among a store's people show, in units of the spread that the model predicts.

    offset: how far strangers lie above what their neighbours suggest. scale: how widely they spread around that.
    alone, in_store: (people, people), each take's normalised score against each voiceprint, which has the row.
    similar: which of those trials are between similar voices, for which the stated rate is meant.
    """

    offset: float
    scale: float
    alone: Floats
    in_store: Floats
    similar: Bools

    @staticmethod
    def of(between: VoiceEvidence) -> "Cohort":
        """Measure a store from a table in which each person's voiceprint has a row, and one of their takes a column."""
        residuals, people = between.residuals, len(between.fused)
        expected = profiles_of_voices(residuals) @ profiles_of_tests(residuals.T).T
        others = ~np.eye(people, dtype=bool)
        # Half of a store's pairs are of one sex, and those are the ones expected to score higher.
        similar = others & (expected >= np.median(expected[others]))
        errors = (residuals - expected) / between.spread
        offset, measured = middle_and_deviation(errors[similar])
        trust = people / (people + policy.HALF_TRUST)
        scale = trust * measured + 1 - trust
        return Cohort(offset, scale, between.normalised, (errors - offset) / scale, similar)

    def corrected(self, alone: VoiceEvidence, expected: Floats) -> VoiceEvidence:
        """Return the evidence in this store of trials whose profiles give these `expected` residuals."""
        return replace(alone, mean=alone.mean + expected + self.offset * alone.spread, spread=self.scale * alone.spread)

    def measured_rate(self, far: float) -> MeasuredRate:
        """Count the false accepts among these people at the threshold for `far`.

        Trials share people, so the interval comes from resampling the people. Where there is hardly a false accept to
        resample, it is at least Wilson's interval for so many pairs.
        """
        limit, people = tail.deviations_for(far), len(self.similar)
        accepted = self.similar & (self.in_store >= limit)
        rate, pairs = float(accepted.sum() / self.similar.sum()), float(self.similar.sum() / 2)
        counts = np.random.default_rng(0).multinomial(people, np.full(people, 1 / people), RESAMPLINGS).astype(float)
        rates = np.vecdot(counts @ accepted, counts) / np.maximum(np.vecdot(counts @ self.similar, counts), 1)
        middle, half = (rate * pairs + 1.92) / (pairs + 3.84), 1.96 * math.sqrt(pairs * rate * (1 - rate) + 0.9604)
        low, high = np.quantile(rates, [0.025, 0.975]).tolist()
        interval = max(min(low, middle - half / (pairs + 3.84)), 0.0), max(high, middle + half / (pairs + 3.84))
        return MeasuredRate(people, rate, interval, float(np.mean(self.alone[self.similar] >= limit)))


def middle_and_deviation(errors: Floats) -> tuple[float, float]:
    """Measure strangers' errors, without the pairs that are plainly one person under two names.

    Such pairs lie on the upper side only. So the lower side gives a first deviation, and any pair that would be
    accepted by that is left out.
    """
    low, middle = np.quantile(errors, [policy.SPREAD_RATE, 0.5])
    first = (low - middle) / NormalDist().inv_cdf(policy.SPREAD_RATE)
    strangers = errors[errors <= middle + first * tail.deviations_for(tail.DEFAULT_FAR)]
    middle, high = np.quantile(strangers, [0.5, 1 - policy.SPREAD_RATE])
    return float(middle), float(high - middle) / tail.deviations_for(policy.SPREAD_RATE)
