"""Error rates and costs, from the scores of target and non-target trials.

A trial is accepted when its score is at or above the threshold. NaN marks a trial that could not be scored: it is
rejected, and ranks below every score.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sayso.arrays import Floats
from sayso.errors import SaysoError


@dataclass(frozen=True)
class Costs:
    """The parameters of the detection cost function. The defaults are those of NIST SRE 2008."""

    target_prior: float = 0.01
    miss: float = 10.0
    false_accept: float = 1.0

    def __post_init__(self) -> None:
        if not 0 < self.target_prior < 1:
            raise SaysoError(f"the target prior must lie between 0 and 1, not {self.target_prior}")
        if not (0 < self.miss < math.inf and 0 < self.false_accept < math.inf):
            raise SaysoError(f"costs must be positive numbers, not {self.miss} and {self.false_accept}")

    @property
    def _odds(self) -> float:
        return self.false_accept * (1 - self.target_prior) / (self.miss * self.target_prior)

    @property
    def threshold(self) -> float:
        """The Bayes threshold for natural-log likelihood ratios."""
        return math.log(self._odds)

    def of(self, false_rejects: Floats | float, false_accepts: Floats | float) -> Floats:
        """Return the DCF of these error rates, divided by that of always giving the cheaper answer."""
        return np.add(false_rejects, self._odds * false_accepts) / min(1.0, self._odds)


SRE08 = Costs()

# ASVspoof 5's priors (0.9405, 0.0095 and 0.05) times its costs (1, 10 and 10), for its three kinds of error.
_A_DCF_MISS, _A_DCF_NONTARGET, _A_DCF_SPOOF = 0.9405, 0.095, 0.5


@dataclass(frozen=True)
class Curve:
    """Both error rates at rising thresholds, from accepting everything to rejecting everything.

    thresholds: (points,). The rates are (points,), or (replicates, points) for a batch of reweighted lists.
    """

    thresholds: Floats
    false_rejects: Floats
    false_accepts: Floats

    def eer(self) -> Floats:
        """Return the rate at which the curve's convex hull has both errors equal.

        Quickhull, following only the side that crosses the diagonal: the point farthest below a chord is a vertex
        of the hull, and replaces the chord's end on its own side.
        """
        rejects, accepts = np.atleast_2d(self.false_rejects, self.false_accepts)
        rows = np.arange(len(rejects))
        low, high = np.zeros_like(rows), np.full_like(rows, rejects.shape[1] - 1)
        while True:
            rise, fall = rejects[rows, high] - rejects[rows, low], accepts[rows, low] - accepts[rows, high]
            prior = (fall / (rise + fall))[:, None]
            errors = prior * rejects + (1 - prior) * accepts  # Constant along the chord.
            farthest = errors.argmin(axis=1)
            below = errors[rows, farthest] < errors[rows, low] - 1e-14
            if not below.any():
                return errors.min(axis=1).reshape(self.false_rejects.shape[:-1])
            lenient = rejects[rows, farthest] < accepts[rows, farthest]
            low, high = np.where(below & lenient, farthest, low), np.where(below & ~lenient, farthest, high)

    def step_eer(self) -> Floats:
        """Return the lowest rate that one threshold holds both errors to, which is the EER as most toolkits give it.

        It is never below the hull's, which may also mix two thresholds at random.
        """
        return np.maximum(self.false_rejects, self.false_accepts).min(axis=-1)

    def equal_error_threshold(self) -> float:
        """Return the threshold that gives `step_eer`."""
        return float(self.thresholds[1:][np.maximum(self.false_rejects, self.false_accepts)[1:].argmin()])

    def min_dcf(self, costs: Costs = SRE08) -> Floats:
        """Return the normalised cost at the best threshold."""
        return costs.of(self.false_rejects, self.false_accepts).min(axis=-1)


def curve(targets: ArrayLike, nontargets: ArrayLike) -> Curve:
    """Return the corners of the ROC: every threshold that no other beats on both errors, and the two ends."""
    targets, nontargets = _ranked(targets, "target"), _ranked(nontargets, "non-target")
    thresholds = np.unique(targets[targets > -np.inf])
    # Raising a threshold from one target's score to the next is worth it only if that turns a non-target away.
    turned_away = np.searchsorted(nontargets, thresholds)
    thresholds = thresholds[np.diff(turned_away, prepend=-1) > 0]
    rejects = np.searchsorted(targets, thresholds) / len(targets)
    accepts = (len(nontargets) - np.searchsorted(nontargets, thresholds)) / len(nontargets)
    return Curve(np.r_[-np.inf, thresholds, np.inf], np.r_[0.0, rejects, 1.0], np.r_[1.0, accepts, 0.0])


def eer(targets: ArrayLike, nontargets: ArrayLike) -> float:
    """Return the equal error rate on the ROC's convex hull, as a fraction."""
    return float(curve(targets, nontargets).eer())


def step_eer(targets: ArrayLike, nontargets: ArrayLike) -> float:
    """Return the equal error rate on the ROC's own steps, for comparing with figures from Kaldi and the like."""
    return float(curve(targets, nontargets).step_eer())


def min_dcf(targets: ArrayLike, nontargets: ArrayLike, costs: Costs = SRE08) -> float:
    """Return the normalised detection cost at the best threshold for these very trials."""
    return float(curve(targets, nontargets).min_dcf(costs))


def act_dcf(targets: ArrayLike, nontargets: ArrayLike, costs: Costs = SRE08) -> float:
    """Return the normalised detection cost at the Bayes threshold. The scores are natural-log likelihood ratios."""
    return float(costs.of(*error_rates(targets, nontargets, costs.threshold)))


def a_dcf(false_rejects: Floats | float, false_accepts: Floats | float, spoof_accepts: Floats | float) -> Floats:
    """Return the architecture-agnostic detection cost of three error rates, with ASVspoof 5's priors and costs.

    It is defined by Shim and others (Odyssey 2024). A cost of 1 is that of always giving the cheaper answer.
    """
    cost = np.add(_A_DCF_MISS * false_rejects, _A_DCF_NONTARGET * false_accepts + _A_DCF_SPOOF * spoof_accepts)
    return cost / min(_A_DCF_MISS, _A_DCF_NONTARGET + _A_DCF_SPOOF)


def min_a_dcf(targets: ArrayLike, nontargets: ArrayLike, spoofs: ArrayLike) -> float:
    """Return the a-DCF at the best threshold for these very trials, by which ASVspoof 5 ranks its systems."""
    sides = _ranked(targets, "target"), _ranked(nontargets, "non-target"), _ranked(spoofs, "spoof")
    thresholds = np.unique(sides[0][sides[0] > -np.inf])
    # Each side's share under each threshold, between the two ends: accepting everything and rejecting everything.
    rejected = [np.r_[0.0, np.searchsorted(side, thresholds) / len(side), 1.0] for side in sides]
    return float(a_dcf(rejected[0], 1 - rejected[1], 1 - rejected[2]).min())


def error_rates(targets: ArrayLike, nontargets: ArrayLike, threshold: float) -> tuple[float, float]:
    """Return the false-reject rate and the false-accept rate at a threshold."""
    targets, nontargets = _scores(targets, "target"), _scores(nontargets, "non-target")
    return float(np.mean(~(targets >= threshold))), float(np.mean(nontargets >= threshold))


def threshold_at(nontargets: ArrayLike, far: float) -> float:
    """Return the lowest threshold that accepts at most the fraction `far` of these non-targets."""
    nontargets = _ranked(nontargets, "non-target")
    allowed = math.floor(far * len(nontargets) + 1e-9)
    return -math.inf if allowed >= len(nontargets) else math.nextafter(nontargets[-1 - allowed], math.inf)


def cllr(targets: ArrayLike, nontargets: ArrayLike) -> float:
    """Return the cost of the scores as likelihood ratios, in bits: ½ mean log₂(1 + e⁻ᵗ) + ½ mean log₂(1 + eⁿ).

    An unscored trial gives no evidence, so it costs one bit, as a ratio of 1 does.
    """

    def bits(against: Floats) -> float:
        return float(np.logaddexp(0, np.where(np.isnan(against), 0, against)).mean() / math.log(2))

    return (bits(-_scores(targets, "target")) + bits(_scores(nontargets, "non-target"))) / 2


def min_cllr(targets: ArrayLike, nontargets: ArrayLike) -> float:
    """Return Cllr after the best rising map of the scores (pool adjacent violators). Unscored trials cost a bit."""
    from scipy.optimize import isotonic_regression

    sides = _scores(targets, "target"), _scores(nontargets, "non-target")
    scored = [side[~np.isnan(side)] for side in sides]
    target_share, nontarget_share = (len(some) / len(side) for some, side in zip(scored, sides, strict=True))
    unscored_bits = 2 - target_share - nontarget_share
    if not (target_share and nontarget_share):
        return unscored_bits / 2
    corners = curve(*scored)
    mass = np.stack([np.diff(corners.false_rejects) * target_share, -np.diff(corners.false_accepts) * nontarget_share])
    mass = mass[:, mass.any(axis=0)]
    total = mass.sum(axis=0)
    pooled = np.add.reduceat(mass, isotonic_regression(mass[0] / total, weights=total).blocks[:-1], axis=1)
    posterior = pooled / pooled.sum(axis=0)
    return float(unscored_bits - pooled[pooled > 0] @ np.log2(posterior[pooled > 0])) / 2


def _scores(values: ArrayLike, kind: str) -> Floats:
    scores = np.asarray(values, dtype=np.float64).ravel()
    if not len(scores):
        raise SaysoError(f"there are no {kind} trials to measure errors on")
    return scores


def _ranked(values: ArrayLike, kind: str) -> Floats:
    ranked = np.fmax(_scores(values, kind), -np.inf)  # A copy, with NaN lowest.
    if (ranked[1:] < ranked[:-1]).any():  # Sorting once, before several measures, saves seconds on a long list.
        ranked.sort()
    return ranked
