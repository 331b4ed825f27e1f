"""Calibration from held-out trials whose scores are planted: strangers at 0, and the right speakers further up."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import norm

from sayso.training.calibrating import Caution, calibrate
from sayso.training.held_out import ANOTHER_DAY, HeldOut

SPEAKERS = 60


def held_out(separation, other_day, other_line=0.0):
    enrolled, tested = np.indices((SPEAKERS, SPEAKERS)).reshape(2, -1)
    enrolled, tested = (np.append(side, np.repeat(np.arange(SPEAKERS), 30)) for side in (enrolled, tested))
    target, same_line = enrolled == tested, enrolled % 2 == tested % 2
    scores = np.random.default_rng(0).normal(separation * target + other_line * ~same_line)
    nothing, recorded = np.zeros((len(scores), 3)), np.ones(len(scores), bool)
    return HeldOut(scores[:, None], nothing[:, 0], nothing, enrolled, tested, target & other_day, recorded, same_line)


def calibrated(held, prior=None):
    return calibrate(held, "words", np.ones(1), "regression", prior and SimpleNamespace(calibration=prior), 0.005)[0]


def even_score(calibration):
    """Where the ratio is 0. For two normal distributions of one width, that is halfway between them."""
    return -calibration.coefficients[1] / calibration.coefficients[0]


def test_one_sitting_can_lower_the_priors_hopes_and_never_raise_them():
    prior = calibrated(held_out(4, other_day=True))
    assert even_score(prior) == pytest.approx(2, abs=0.15)
    hard, easy = (calibrated(held_out(separation, other_day=False), prior) for separation in (2, 12))
    assert even_score(hard) == pytest.approx(ANOTHER_DAY, abs=0.15)
    assert np.array_equal(easy.coefficients, prior.coefficients)


def test_strangers_on_another_line_move_the_ratio_and_not_the_threshold():
    plain, mixed = (calibrated(held_out(3, other_day=True, other_line=drop)) for drop in (0.0, -2.0))
    assert even_score(mixed) < even_score(plain) - 0.15
    assert mixed.impostors.threshold(0.005) == pytest.approx(plain.impostors.threshold(0.005))


def test_a_floor_keeps_the_share_of_a_system_that_these_trials_find_useless():
    held, shares = held_out(3, other_day=True), np.array([1, 0.2])
    held = replace(held, scores=np.column_stack([held.scores, np.random.default_rng(1).normal(size=len(held.scores))]))
    free, floored = (
        calibrate(held, "free", shares, "regression", None, 0.005, Caution(floored=each)) for each in (0, 1)
    )
    assert free[0].weights[1] / free[0].weights[0] < 0.15
    assert floored[0].weights[1] / floored[0].weights[0] == pytest.approx(0.2)


def test_false_rejects_are_foretold_for_each_line():
    held = held_out(4, other_day=True)
    across = held.is_target & (np.arange(len(held.scores)) % 7 < 3)
    held = replace(held, scores=held.scores - 2 * across[:, None], same_line=held.same_line & ~across)
    made, foretold = calibrate(held, "words", np.ones(1), "regression", None, 0.005)
    limit = made.impostors.threshold(0.005)
    assert foretold["false_rejects_by_line"] == pytest.approx(norm.cdf([limit - 4, limit - 2]), abs=0.04)


def test_with_one_sitting_the_guess_spans_that_sitting_and_another_device():
    prior = SimpleNamespace(calibration=calibrated(held_out(4, other_day=True)))
    made, foretold = calibrate(
        held_out(4 / ANOTHER_DAY, other_day=False), "words", np.ones(1), "regression", prior, 0.005
    )
    day, sitting, device = foretold["false_rejects"]
    assert sitting < norm.cdf(made.impostors.threshold(0.005) - 4) < device and sitting < day < device
    assert foretold["speakers_with_two_sessions"] == 0
