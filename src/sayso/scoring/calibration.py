"""From several systems' scores to one log-likelihood ratio and its threshold."""

from dataclasses import dataclass, replace

import numpy as np

from sayso.arrays import Bools, Floats
from sayso.scoring import linear, logistic
from sayso.scoring.neighbours import Scatter
from sayso.scoring.thresholds import Impostors
from sayso.storage import stored

# The slope, the offset and the three `conditions` terms, before any data: voices about five deviations from impostors.
VAGUE = np.array([2.0, -5.0, 0.0, 0.0, -0.4])
SHORTEST = -0.5  # In log seconds from two. Impostors in a shorter test score no lower.
ALIKE = 1.0  # In deviations. Where strangers score this high on the whole, the nearest of them stand out further too.
SPREAD = np.array([0.7, 2.0, 0.5, 0.3])

fit = linear.fit  # For scores and labels alone.


@stored("calibration")
@dataclass(frozen=True)
class Calibration:
    """weights, centre: `scores @ weights - centre` has mean 0 and deviation 1 among impostors with similar voices.

    coefficients: the slope and offset that make that a log-likelihood ratio, and the weights of the conditions.
    usual_overlap, overlap_slope: past the usual overlap of sounds, impostors' scores rise at this slope.
    takes_slope: how they rise with the log of the takes, since a surer voiceprint shows a likeness more clearly.
    seconds_slope: the same for the log of the test's seconds. margin: what is allowed in every trial.
    ceiling: no system's score counts for more than this.
    relief: the most, in deviations, that a store's own people may lower the threshold. They may raise it by any amount.
    usual_scatter: how far strangers lie from what a store expects of them, if that is much the same in any store.
    store_margin, store_slope: what a store's threshold adds; and its rise with an expected score that is over ALIKE.
    """

    weights: Floats
    centre: float
    coefficients: Floats
    impostors: Impostors
    usual_overlap: float = 0.0
    overlap_slope: float = 0.0
    takes_slope: float = 0.0
    seconds_slope: float = 0.0
    margin: float = 0.0
    ceiling: float | None = None
    relief: float = 0.0
    usual_scatter: float | None = None
    store_margin: float = 0.0
    store_slope: float = 0.0

    def standardise(self, scores: Floats) -> Floats:
        return np.clip(scores, None, self.ceiling) @ self.weights - self.centre

    def log_ratio(self, standardised: Floats | float, conditions: Floats) -> Floats:
        slope, offset, *terms = self.coefficients
        return slope * standardised + offset + conditions @ np.array(terms)

    def allowance(self, conditions: Floats, overlap: Floats | float) -> Floats:
        """How much higher than usual impostors score in these trials, in deviations."""
        excess = np.maximum(np.asarray(overlap) - self.usual_overlap, 0)
        return (
            self.overlap_slope * excess
            + self.takes_slope * conditions[..., 2]
            + self.for_length(conditions)
            + self.margin
        )

    def in_store(
        self, limit: Floats, expected: Floats, scatter: Scatter, far: float, conditions: Floats, trust: Floats | float
    ) -> Floats:
        """The standardised score to reach where strangers are `expected` to score so, and `limit` would hold alone.

        trust: the share of the `relief` that may be given.
        """
        caution = self.store_margin + self.store_slope * np.maximum(expected - ALIKE, 0)
        above = scatter.exceeded(far, self.usual_scatter) + np.maximum(self.for_length(conditions), 0)
        return np.maximum(limit - trust * self.relief, expected + above + caution)

    def trusting_stores_as(self, other: "Calibration") -> "Calibration":
        names = "relief", "usual_scatter", "store_margin", "store_slope"
        return replace(self, **{name: getattr(other, name) for name in names})

    def for_length(self, conditions: Floats) -> Floats:
        """The part of the allowance that a store's own people cannot show, since it is the test's."""
        return self.seconds_slope * np.maximum(conditions[..., 0], SHORTEST)

    def rise(self, far: float, searched: float) -> float:
        """How much higher the threshold must be to keep the rate over a search of so many voiceprints."""
        return float(self.coefficients[0]) * (self.impostors.threshold(far, searched) - self.impostors.threshold(far))


def conditions(test_seconds: Floats, snr_db: Floats, takes: Floats) -> Floats:
    """(trials, 3), all zero for two seconds of speech at 20 dB against two takes. Each stops where the data do."""
    seconds, noise = np.log(np.clip(test_seconds, 0.5, 6) / 2), (np.clip(snr_db, 5, 35) - 20) / 10
    return np.column_stack([seconds, noise, np.log(np.clip(takes, 1, 4) / 2)])


def fit_coefficients(
    standardised: Floats, terms: Floats, is_target: Bools, speakers: int, prior: Floats, takes_slope: float
) -> Floats:
    """The coefficients, from trials whose targets come from so many `speakers`.

    The takes' weight is not fitted, since in most lists the speakers with more takes differ in other ways too. The
    score at which both answers are equally likely rises with the takes as impostors' scores do, by `takes_slope`.
    """
    rows = np.column_stack([standardised - takes_slope * terms[:, 2], np.ones(len(terms)), terms[:, :2]])
    slope, *rest = logistic.fit(rows, is_target, 4 * speakers, prior[:4], SPREAD)
    slope = max(slope, 0.1)  # A higher score is never worse evidence.
    return np.array([slope, *rest, -slope * takes_slope])
