"""Calibration from held-out trials whose scores are planted: strangers at 0, and the right speakers further up."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from sayso.decision import tail
from sayso.training.calibration.fitting import calibrate
from sayso.training.calibration.held_out import ANOTHER_DAY, HeldOut

SPEAKERS = 60


def held_out(separation, other_day, other_line=0.0):
    enrolled, tested = np.indices((SPEAKERS, SPEAKERS)).reshape(2, -1)
    enrolled, tested = (np.append(side, np.repeat(np.arange(SPEAKERS), 30)) for side in (enrolled, tested))
    target, same_line = enrolled == tested, enrolled % 2 == tested % 2
    scores = np.random.default_rng(0).normal(separation * target + other_line * ~same_line)
    return HeldOut(scores[:, None], enrolled, tested, target & other_day, np.ones(len(scores), bool), same_line, {})


def calibrated(held, prior=None):
    return calibrate(held, np.ones(1), "regression", prior, 0.005)[1]


def limit_of(rule):
    mean, spread = rule.nontargets.predict({})
    return mean + spread * tail.deviations_for(0.005)


def even_score(rule):
    """Where the ratio is 0. For two normal distributions of one width, that is halfway between them."""
    return -rule.offset.offset / rule.slope


def test_one_sitting_can_lower_the_priors_hopes_and_never_raise_them():
    prior = calibrated(held_out(4, other_day=True))
    assert even_score(prior) == pytest.approx(2, abs=0.15)
    hard, easy = (calibrated(held_out(separation, other_day=False), prior) for separation in (2, 12))
    assert even_score(hard) == pytest.approx(ANOTHER_DAY, abs=0.15)
    assert easy.slope == prior.slope and even_score(easy) == pytest.approx(even_score(prior), abs=0.01)


def test_strangers_on_another_line_move_the_ratio_and_not_the_threshold():
    plain, mixed = (calibrated(held_out(3, other_day=True, other_line=drop)) for drop in (0.0, -2.0))
    assert even_score(mixed) < even_score(plain) - 0.15
    assert limit_of(mixed) == pytest.approx(limit_of(plain))


def test_normal_scores_get_their_true_likelihood_ratio_whatever_a_shared_hum_adds():
    held = held_out(3, other_day=True)
    hum = np.random.default_rng(1).random(len(held.scores))
    held = replace(held, scores=held.scores + 2 * hum[:, None], measures={"hum": hum})
    fusion, rule, _ = calibrate(held, np.ones(1), "regression", None, 0.005)
    for level in (0.1, 0.9):
        probes = np.array([0.5, 1.5, 2.5])
        found = rule.evidence(fusion.apply(probes[:, None] + 2 * level), {"hum": np.full(3, level)}).log_ratios
        assert found == pytest.approx(norm.logpdf(probes, 3) - norm.logpdf(probes), abs=0.7)


def test_a_higher_score_is_never_worse_evidence():
    assert calibrated(held_out(-3, other_day=True)).slope > 0


def test_false_rejects_are_foretold_for_each_line():
    held = held_out(4, other_day=True)
    across = held.is_target & (np.arange(len(held.scores)) % 7 < 3)
    held = replace(held, scores=held.scores - 2 * across[:, None], same_line=held.same_line & ~across)
    _, rule, foretold = calibrate(held, np.ones(1), "regression", None, 0.005)
    limit = limit_of(rule)
    assert foretold["false_rejects_by_line"] == pytest.approx(norm.cdf([limit - 4, limit - 2]), abs=0.04)


def test_with_one_sitting_the_guess_spans_that_sitting_and_another_device():
    prior = calibrated(held_out(4, other_day=True))
    _, rule, foretold = calibrate(held_out(4 / ANOTHER_DAY, other_day=False), np.ones(1), "regression", prior, 0.005)
    day, sitting, device = foretold["false_rejects"]
    assert sitting < norm.cdf(limit_of(rule) - 4) < device and sitting < day < device
    assert foretold["speakers_with_two_sessions"] == 0
