"""Fitting a fused system's fusion and decision rule to held-out trials."""

from collections.abc import Collection

import numpy as np

from sayso.arrays import Bools, Floats
from sayso.decision import nontargets
from sayso.decision.nontargets import NonTargetModel
from sayso.decision.quality import DURATIONS
from sayso.decision.rule import Rule
from sayso.errors import TrainingError
from sayso.evaluation import bootstrap
from sayso.scoring import fusion, logistic
from sayso.scoring.fusion import Fusion
from sayso.training.calibration.held_out import (
    ANOTHER_DAY,
    FEWEST_TARGET_SPEAKERS,
    ErrorEstimate,
    HeldOut,
    estimate_errors,
)

ENOUGH_PAIRS = 300  # With fewer pairs of speakers, their faster and slower copies join the impostors.
# The calibration's slope, offset and weights of DURATIONS before any data, which put true speakers about five
# deviations from strangers; and how far each may be from that.
VAGUE, DOUBT = np.array([2.0, -5.0, 0.0, 0.0]), np.array([0.7, 2.0, 0.5, 0.5])


class NoImpostors(TrainingError):
    """No two held-out speakers said the same words."""


def calibrate(
    held: HeldOut, shares: Floats, method: str, prior: Rule | None, far: float, effects: NonTargetModel | None = None
) -> tuple[Fusion, Rule, ErrorEstimate]:
    """Fit a fusion and a rule to held-out trials. Only targets from another day fit the weights and count as rejects.

    shares: the systems' weights before any data. prior: the background's rule for the same kind of trial.
    effects: with no prior, what is known of how the quality measures move strangers' scores.
    """
    impostors, targets = _impostors(held), held.other_day & held.as_recorded
    if held.speakers(targets) < FEWEST_TARGET_SPEAKERS:
        targets = np.zeros_like(targets)
    made = Fusion.normalised(fusion_weights(held, impostors, targets, shares, method), held.scores[impostors])
    rule = fit_rule(held, fused := made.apply(held.scores), impostors, prior, effects)
    evidence = rule.evidence(fused, held.measures)
    return made, rule, estimate_errors(evidence, rule.nontargets, held, impostors | targets, far, prior is not None)


def fusion_weights(held: HeldOut, impostors: Bools, targets: Bools, shares: Floats, method: str) -> Floats:
    """Return the systems' weights by the recipe's `method`, or their prior `shares` if the trials cannot teach any."""
    rows = impostors | targets
    if method == "weighted_average":
        judged = rows if targets.any() else impostors | (held.is_target & held.as_recorded)
        return shares * fusion.by_doubling(_clearly_better(held, judged))
    if method == "regression" and targets.any():
        return fusion.by_regression(held.scores[rows], targets[rows], held.speakers(targets), shares)
    return shares


def fit_rule(
    held: HeldOut,
    fused: Floats,
    impostors: Bools,
    prior: Rule | None = None,
    effects: NonTargetModel | None = None,
    *,
    weights: Floats | None = None,
    without: Collection[str] = (),
) -> Rule:
    """Fit the non-target model to these `impostors`, and then the calibration to all the trials.

    weights: how much each trial counts for the former. without: measures that will not be known in use.
    """
    known, counts = prior.nontargets if prior else effects, None if weights is None else weights[impostors]
    # The number of takes matters only where the seconds of speech are not known. Noise adds nothing to the others.
    unused = {"snr", *without, *(["takes"] if DURATIONS[0] in held.measures else [])}
    unused -= known.mean.weights.keys() if known else set()
    measures = {name: values[impostors] for name, values in held.measures.items() if name not in unused}
    speakers = len(np.union1d(held.enrolled[impostors], held.tested[impostors]))
    # Impostors on any line show how the tail falls away, so they count towards the rates that can be supported.
    pairs = held.pairs(~held.is_target)
    model = nontargets.fit(fused[impostors], measures, speakers, pairs, known, counts)
    return _calibrated(held, fused, impostors, model, prior)


def _calibrated(held: HeldOut, fused: Floats, impostors: Bools, model: NonTargetModel, prior: Rule | None) -> Rule:
    """Fit the log-likelihood ratio, by logistic regression on the score less the non-target mean, and the durations.

    A ratio weighs the right speaker against strangers on any line, though a threshold must stop the hardest. Targets
    from the sitting that enrolled may be far too easy, so they can show only that the prior is too hopeful.
    """
    strangers, residuals = impostors | (~held.is_target & held.as_recorded), fused - model.mean(held.measures)
    terms = np.column_stack([np.ones(len(fused)), *(held.measures.get(name, 0 * fused) for name in DURATIONS)])
    start = prior.coefficients(held.measures) if prior else VAGUE

    def fit(scores: Floats, targets: Bools) -> Floats | None:
        rows, speakers = strangers | targets, held.speakers(targets)
        if speakers < FEWEST_TARGET_SPEAKERS:
            return None
        found = logistic.fit(np.column_stack([scores, terms])[rows], targets[rows], 4 * speakers, start, DOUBT)
        return np.array([max(found[0], 0.1), *found[1:]])  # A higher score is never worse evidence.

    if (found := fit(residuals, held.other_day & held.as_recorded)) is None:
        targets = held.is_target & held.as_recorded
        found = fit(np.where(targets, ANOTHER_DAY * residuals, residuals), targets)
        typical = terms[targets | ~targets.any()].mean(axis=0)
        found = min([start, start if found is None else found], key=lambda each: -(each[1:] @ typical) / each[0])
    return Rule.of(found, model)


def _impostors(held: HeldOut) -> Bools:
    """Return the hardest kind of impostor of which there are enough: on the enrolment's own line, as recorded."""
    everyone = ~held.is_target
    if held.pairs(everyone) < 2:
        raise NoImpostors("setting a threshold needs at least 6 speakers who say the same words")
    for rows in (everyone & held.as_recorded & held.same_line, everyone & held.as_recorded):
        if held.pairs(rows) >= ENOUGH_PAIRS:
            return rows
    return everyone


def _clearly_better(held: HeldOut, rows: Bools) -> Bools:
    """Return the systems whose EER is under the systems' mean in 97.5% of draws of the speakers."""
    if not held.is_target[rows].any():
        return np.zeros(held.scores.shape[1], bool)
    draws = held.draws(rows)
    rates = [draws.eer(column) for column in held.scores[rows].T]
    gaps = [(rate - bootstrap.mean(rates)).interval for rate in rates]
    return np.array([gap is not None and gap[1] < 0 for gap in gaps])
