"""Linear calibration and fusion of any systems' scores, by logistic regression (Brümmer and de Villiers, 2011)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sayso.arrays import Floats
from sayso.errors import TrainingError
from sayso.scoring import logistic

SPREAD = 30.0  # Of a weight on scores of unit deviation. It matters only where the scores make no error at all.


@dataclass(frozen=True)
class Linear:
    """A fitted calibration, with a weight for each system."""

    weights: Floats
    offset: float

    def apply(self, scores: ArrayLike) -> Floats:
        """Return natural-log likelihood ratios for (trials,) or (trials, systems) scores. Any NaN gives NaN."""
        rows = _by_system(scores)
        if rows.shape[1] != len(self.weights):
            raise ValueError(f"expected scores of shape (trials, {len(self.weights)}), got {np.shape(scores)}")
        return rows @ self.weights + self.offset


def fit(scores: ArrayLike, labels: ArrayLike, target_prior: float = 0.5) -> Linear:
    """Calibrate (trials,) scores, or fuse (trials, systems).

    labels: true or 1 for a target, false or 0 for a non-target. Trials labelled -1 (unknown) or -2 (spoof) are left
        out, as are those without a finite score from every system.
    target_prior: where the fit is best. At 0.5 it minimises Cllr, and a lower one favours strict thresholds.
    """
    rows, labels = _by_system(scores), np.asarray(labels)
    if labels.shape != (len(rows),) or not np.isin(labels, (1, 0, -1, -2)).all():
        raise TrainingError(f"expected a label of 1 or 0 for each of {len(rows):,} trials, got {labels!r:.60}")
    if not 0 < target_prior < 1:
        raise TrainingError(f"the target prior must lie between 0 and 1, not {target_prior}")
    kept = (labels >= 0) & np.isfinite(rows).all(axis=1)
    rows, is_target = rows[kept], labels[kept] == 1
    if is_target.all() or not is_target.any():
        raise TrainingError(f"calibration needs scored {'non-target' if is_target.any() else 'target'} trials too")
    mean, deviation = rows.mean(axis=0), np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), np.inf)
    rows = np.column_stack([(rows - mean) / deviation, np.ones(len(rows))])
    evidence = min(is_target.sum() / target_prior, (~is_target).sum() / (1 - target_prior))
    start, spread = np.zeros(rows.shape[1]), np.full(rows.shape[1], SPREAD)
    start[-1] = prior_odds = math.log(target_prior / (1 - target_prior))
    found = logistic.fit(rows, is_target, evidence, start, spread, target_prior)
    weights = found[:-1] / deviation
    return Linear(weights, float(found[-1] - prior_odds - weights @ mean))


def _by_system(scores: ArrayLike) -> Floats:
    rows = np.asarray(scores, np.float64)
    return rows if rows.ndim == 2 else rows.reshape(-1, 1)
