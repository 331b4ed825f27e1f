"""What a stranger should score in a trial, going by other people who were recorded in the same way.

Scores against them come as tables with a column for each person. A side's own column, where it has one, is left out.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from sayso.arrays import Floats, Ints

NEAREST_SHARE, FEWEST_NEAREST = 0.3, 4
HALF_TRUST = 100  # The people at which a store's own scatter would count as much as the usual one.
SPREAD_QUANTILE = 0.85
ONE_PERSON = 3.5  # In deviations of the lower side. A pair this far above the rest is one person under two names.


def nearest_of(people: int) -> int:
    """How many of so many people count as a side's nearest."""
    return max(round(NEAREST_SHARE * people), FEWEST_NEAREST)


def expected(voices: Floats, tests: Floats, voice_of: Ints, test_of: Ints, own: tuple[Ints, Ints]) -> Floats:
    """For each trial, the test's median score against the people nearest the voice, and the reverse, averaged.

    Those people share a side's gender and kind of phone. own: each voice's column and each test's, or -1.
    """
    count = nearest_of(voices.shape[1])
    own_columns = own[0][voice_of, None], own[1][test_of, None]

    def crosswise(chooser: Floats, chooser_of: Ints, other: Floats, other_of: Ints) -> Floats:
        nearest = np.argsort(-chooser, axis=1)[:, : count + 2][chooser_of]
        allowed = (nearest != own_columns[0]) & (nearest != own_columns[1])
        chosen = nearest[allowed & (allowed.cumsum(axis=1) <= count)].reshape(-1, count)
        return np.median(other[other_of[:, None], chosen], axis=1)

    return (crosswise(voices, voice_of, tests, test_of) + crosswise(tests, test_of, voices, voice_of)) / 2


@dataclass(frozen=True)
class Scatter:
    """How strangers' scores lie around what was `expected` of them, as measured among so many people."""

    middle: float
    deviation: float
    people: int

    @staticmethod
    def of(scores: Floats, expectations: Floats, people: int) -> "Scatter":
        """From the half of the pairs that were expected to be most alike, since the stated rate is for those."""
        errors = (scores - expectations)[expectations >= np.median(expectations)]
        low, middle = np.quantile(errors, [1 - SPREAD_QUANTILE, 0.5]).tolist()
        errors = errors[errors <= middle + ONE_PERSON * (middle - low)]
        middle, high = np.quantile(errors, [0.5, SPREAD_QUANTILE]).tolist()
        return Scatter(middle, (high - middle) / NormalDist().inv_cdf(SPREAD_QUANTILE), people)

    def exceeded(self, far: float, usual: float | None = None) -> float:
        """How far above the expected score a stranger gets at this rate, with one standard error of margin.

        Where a `usual` deviation is known, a small store leans on that instead.
        """
        trust = self.people / (self.people + HALF_TRUST)
        alone = self.deviation * (1 + (2 * self.people) ** -0.5)
        deviation = alone if usual is None else trust * self.deviation + (1 - trust) * usual
        return self.middle - NormalDist().inv_cdf(far) * deviation
