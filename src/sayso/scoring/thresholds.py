"""Thresholds for a stated false-accept rate, from the scores of held-out impostors."""

import math
from dataclasses import dataclass
from decimal import ROUND_DOWN, Context
from statistics import NormalDist

import numpy as np

from sayso.arrays import Floats
from sayso.errors import SaysoError
from sayso.storage import stored

DEFAULT_FAR = 0.005
FEWEST_SPEAKERS, MANY_SPEAKERS = 6, 100  # That can set a threshold at all, and that set one with little margin.
RATES = np.geomspace(0.5, 1e-6, 41)
EVENTS = 3  # A rate is supported once it would give this many false accepts among the distinct pairs of speakers.
SIMILAR_SHARE = 0.1  # About this share of all pairs of speakers sound similar and are held out together.
TAIL_EVENTS = 20  # The measured tail gives way to an exponential one where under this many pairs lie beyond.
HALF_TRUST = 2000  # The pairs at which a list's own tail counts as much as the background's.
MARGIN = 0.7  # In standard errors.


@stored("impostors")
@dataclass(frozen=True)
class Impostors:
    """tail: the standardised score that each of RATES exceeds. pairs: the distinct pairs of speakers behind it.

    speakers: how many speakers gave the mean and deviation that standardise the scores.
    """

    tail: Floats
    pairs: int
    speakers: int

    @property
    def strictest(self) -> float:
        """The lowest false-accept rate on offer. The default always is, through the strict tail if need be.

        It is rounded down to two figures, so that it is still on offer as it is printed.
        """
        return float(Context(2, ROUND_DOWN).create_decimal(repr(min(EVENTS / int(self.pairs), DEFAULT_FAR))))

    @property
    def extrapolated(self) -> bool:
        """Whether there were too few impostors to see even the default rate."""
        return EVENTS / self.pairs > DEFAULT_FAR

    def threshold(self, far: float, searched: float = 1) -> float:
        """The standardised score that an impostor beats with probability `far`, over `searched` voiceprints.

        The margin is the error of a deviation estimated from so few speakers. A search can reach past the rates that
        were measured, and then extends the exponential tail.
        """
        if not 0 < far <= RATES[0]:
            raise SaysoError(f"a false-accept rate is a fraction above 0 and up to 0.5, such as 0.005, not {far:g}")
        if far < self.strictest:
            speakers = math.ceil(math.sqrt(2 * EVENTS / far / SIMILAR_SHARE))
            raise SaysoError(
                f"this model's data support a false-accept rate down to {self.strictest:.2g}; "
                f"{far:g} would take about {speakers} development speakers"
            )
        rarity, known = -math.log(far / searched), -np.log(RATES)
        slope = (self.tail[-1] - self.tail[-2]) / (known[-1] - known[-2])
        score = float(np.interp(rarity, known, self.tail) + slope * max(0.0, rarity - known[-1]))
        return score + MARGIN * self._error(score)

    def rates_elsewhere(self, far: float) -> tuple[float, float, float]:
        """What the threshold for `far` lets in among other speakers like these: the mean rate, and a 95% interval."""
        limit, draws = self.threshold(far), np.array([NormalDist().inv_cdf(each / 200) for each in range(1, 200)])
        rates = np.exp(np.interp(limit - draws * self._error(limit), self.tail, np.log(RATES)))
        return float(rates.mean()), float(np.quantile(rates, 0.025)), float(np.quantile(rates, 0.975))

    def _error(self, score: float) -> float:
        """The standard error of a score standardised by so few speakers' mean and deviation."""
        return math.sqrt((1 + score**2 / 2) / self.speakers)


def measure(scores: Floats, pairs: int, speakers: int, background: Impostors | None) -> Impostors:
    """Summarise standardised impostor scores, leaning on the background's tail where the pairs are few.

    With no background, few pairs lean on an exponential tail from their own highest fifth, which is heavier than
    any measured one and so errs on the strict side.
    """
    edge = float(np.clip(TAIL_EVENTS / pairs, 0.002, 0.2))
    start = float(np.quantile(scores, 1 - edge))
    excess = max(float((scores[scores >= start] - start).mean()), 0.25 if background else 0.45 - 0.2 * (1 - edge / 0.2))
    tail = np.where(edge <= RATES, np.quantile(scores, 1 - RATES), start + excess * np.log(edge / RATES))
    if background is None:
        return Impostors(tail, pairs, speakers)
    trust = pairs / (pairs + HALF_TRUST)
    return Impostors(trust * tail + (1 - trust) * background.tail, pairs + background.pairs, speakers)
