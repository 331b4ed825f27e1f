"""Weights that make one score of several systems' normalised scores. Scores are (trials, systems)."""

from dataclasses import dataclass

import numpy as np

from sayso.arrays import Bools, Floats
from sayso.scoring import logistic
from sayso.storage import stored

WEIGHT_DEVIATION = 0.5  # How far, as a share of itself, a weight is expected to lie from its prior.


@stored("fusion")
@dataclass(frozen=True)
class Fusion:
    """A weighted sum of scores, with mean 0 and deviation 1 in ordinary non-target trials between similar voices.

    ceiling: no system's score counts for more than this.
    """

    weights: Floats
    centre: float
    ceiling: float | None = None

    @staticmethod
    def normalised(weights: Floats, strangers: Floats) -> "Fusion":
        """Return the fusion with these relative weights that gives the strangers' scores mean 0 and deviation 1."""
        fused = strangers @ weights
        deviation = max(float(fused.std()), 1e-9)
        return Fusion(weights / deviation, float(fused.mean()) / deviation)

    def apply(self, scores: Floats) -> Floats:
        return (scores if self.ceiling is None else np.minimum(scores, self.ceiling)) @ self.weights - self.centre

    def shares(self) -> list[float]:
        """Return each system's share of the weight, rounded for people to read."""
        return (self.weights / self.weights.sum()).round(3).tolist()


def by_regression(scores: Floats, is_target: Bools, speakers: int, prior: Floats) -> Floats:
    """Return weights from logistic regression, drawn towards `prior`. They are positive and add up to 1."""
    prior = prior / prior.sum()
    rows = np.column_stack([scores, np.ones(len(scores))])
    together = np.column_stack([scores @ prior, rows[:, -1]])
    slope, offset = logistic.fit(together, is_target, speakers, np.array([2.0, -5.0]), np.array([1.0, 10.0]))
    start = np.append(max(slope, 0.1) * prior, offset)
    weights = logistic.fit(rows, is_target, speakers, start, np.append(WEIGHT_DEVIATION * start[:-1], 10.0))[:-1]
    weights = np.maximum(weights, 1e-3 * prior)
    return weights / weights.sum()


def by_doubling(clearly_better: Bools) -> Floats:
    """Return weights for an average in which the clearly better systems count twice (Aronowitz, section 3.5)."""
    weights = 1.0 + clearly_better
    return weights / weights.sum()
