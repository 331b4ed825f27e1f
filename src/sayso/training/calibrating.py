"""Fusion weights, calibration and thresholds from held-out trials."""

from typing import NamedTuple

import numpy as np

from sayso.arrays import Bools, Floats
from sayso.errors import TrainingError
from sayso.evaluation import bootstrap
from sayso.scoring import calibration, fusion, thresholds
from sayso.scoring.calibration import Calibration
from sayso.systems.panel import Mode, Panel
from sayso.training.forecasting import Forecast, forecast
from sayso.training.held_out import ANOTHER_DAY, FEWEST_TARGET_SPEAKERS, HeldOut

USUAL_OVERLAP = 0.5  # The quantile of the impostors' overlap of sounds past which the threshold rises.
# Measured on development speakers. It is not fitted to each list, because many have only one take of each speaker.
TAKES_SLOPE: dict[Mode, float] = {"words": 0.45, "phrase": 0.45, "free": 0.15}
ENOUGH_PAIRS = 300  # With fewer pairs of speakers, their faster and slower copies join the impostors.

Prior = Panel | None  # The background's panel for the same kind of trial.


class Caution(NamedTuple):
    """The parts of a `Calibration` that trials cannot teach. Their scores must already be under the ceiling.

    takes_slope: in place of the mode's. floored: no system's share, beside the first's, falls under its prior one.
    """

    seconds_slope: float = 0.0
    margin: float = 0.0
    ceiling: float | None = None
    takes_slope: float | None = None
    floored: bool = False


NO_CAUTION = Caution()


class NoImpostors(TrainingError):
    """No two held-out speakers said the same words."""


def calibrate(
    held: HeldOut, mode: Mode, shares: Floats, method: str, prior: Prior, far: float, caution: Caution = NO_CAUTION
) -> tuple[Calibration, Forecast]:
    """Only targets from another day than the enrolment's teach the fusion and measure false rejects."""
    impostors, targets = _impostors(held), held.other_day & held.as_recorded
    proven = held.speakers(targets)
    if proven < FEWEST_TARGET_SPEAKERS:
        targets, proven = np.zeros_like(targets), 0
    rows = impostors | targets
    weights: Floats
    if method == "weighted_average":
        judged = rows if proven else impostors | (held.is_target & held.as_recorded)
        weights = shares * fusion.by_doubling(_clearly_better(held, judged))
    else:
        fitted = proven and method == "regression"
        weights = fusion.by_regression(held.scores[rows], targets[rows], proven, shares) if fitted else shares
    if caution.floored:
        weights = np.maximum(weights / weights[0], shares / shares[0])
    fused, takes_slope = held.scores @ weights, caution.takes_slope or TAKES_SLOPE[mode]
    mean, deviation = float(fused[impostors].mean()), max(float(fused[impostors].std()), 1e-9)
    standardised, known = (fused - mean) / deviation, prior.calibration if prior else None
    speakers = len(np.unique(np.append(held.enrolled[impostors], held.tested[impostors])))
    usual = float(np.quantile(held.overlap[impostors], USUAL_OVERLAP))
    excess = held.overlap[impostors] - held.overlap[impostors].mean()
    slope = max(float(excess @ standardised[impostors] / (excess @ excess + 1e-9)), 0.0)
    allowed = standardised - slope * np.maximum(held.overlap - usual, 0) - takes_slope * held.conditions[:, 2]
    allowed -= caution.seconds_slope * np.maximum(held.conditions[:, 0], calibration.SHORTEST)
    # Impostors on any line show how the tail falls away, so they count towards the rates that can be supported.
    pairs = held.pairs(~held.is_target)
    tail = thresholds.measure(allowed[impostors], pairs, speakers, known.impostors if known else None)
    start = known.coefficients if known else calibration.VAGUE
    coefficients = _coefficients(held, standardised, impostors, start, takes_slope)
    made = Calibration(
        weights / deviation,
        mean / deviation,
        coefficients,
        tail,
        usual_overlap=usual,
        overlap_slope=slope,
        takes_slope=takes_slope,
        seconds_slope=caution.seconds_slope,
        margin=caution.margin,
        ceiling=caution.ceiling,
    )
    return made, forecast(made, held, rows, far, known is not None)


def _coefficients(held: HeldOut, standardised: Floats, impostors: Bools, prior: Floats, takes_slope: float) -> Floats:
    """A ratio weighs the right speaker against strangers on any line, though a threshold must stop the hardest.

    Targets from the sitting that enrolled may be far too easy, so they can show only that the prior is too hopeful:
    that it expects the right speaker to score high, and so takes a middling score for a stranger's.
    """
    strangers = impostors | (~held.is_target & held.as_recorded)

    def fit(scores: Floats, targets: Bools) -> Floats | None:
        rows, speakers = strangers | targets, held.speakers(targets)
        if speakers < FEWEST_TARGET_SPEAKERS:
            return None
        return calibration.fit_coefficients(
            scores[rows], held.conditions[rows], targets[rows], speakers, prior, takes_slope
        )

    if (measured := fit(standardised, held.other_day & held.as_recorded)) is not None:
        return measured
    targets = held.is_target & held.as_recorded
    if (guessed := fit(np.where(targets, ANOTHER_DAY * standardised, standardised), targets)) is None:
        return prior
    typical = np.array([1, *held.conditions[targets].mean(axis=0)])
    return min(prior, guessed, key=lambda coefficients: -(coefficients[1:] @ typical) / coefficients[0])


def _impostors(held: HeldOut) -> Bools:
    """The hardest kind of impostor of which there are enough: on the enrolment's own kind of line, as recorded."""
    everyone = ~held.is_target
    if held.pairs(everyone) < 2:
        raise NoImpostors("setting a threshold needs at least 6 speakers who say the same words")
    for rows in (everyone & held.as_recorded & held.same_line, everyone & held.as_recorded):
        if held.pairs(rows) >= ENOUGH_PAIRS:
            return rows
    return everyone


def _clearly_better(held: HeldOut, rows: Bools) -> Bools:
    """The systems whose EER is under the systems' mean in 97.5% of draws of the speakers."""
    if not held.is_target[rows].any():
        return np.zeros(held.scores.shape[1], bool)
    draws = held.draws(rows)
    rates = [draws.eer(column) for column in held.scores[rows].T]
    gaps = [(rate - bootstrap.mean(rates)).interval for rate in rates]
    return np.array([gap is not None and gap[1] < 0 for gap in gaps])
