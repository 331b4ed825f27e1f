from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import norm

from sayso.checks.voice import VoiceEvidence
from sayso.decision import decide
from sayso.scoring import calibration, thresholds
from sayso.scoring.calibration import Calibration

IS_TARGET = np.arange(60000) % 3 == 0


def trials(separation):
    random = np.random.default_rng(0)
    terms = calibration.conditions(*(random.uniform(*span, len(IS_TARGET)) for span in ((0.5, 8), (5, 35), (1, 4))))
    return random.normal(separation * IS_TARGET), terms


def calibrated(scores, terms):
    impostors = thresholds.measure(scores[~IS_TARGET], 10**6, 10**6, None)
    coefficients = calibration.fit_coefficients(scores, terms, IS_TARGET, 10**5, calibration.VAGUE, 0.0)
    return Calibration(np.ones(1), 0.0, coefficients, impostors)


def threshold(made, terms, overlap=0.0):
    evidence = VoiceEvidence.of_panel(made, np.zeros((len(terms), 1)), overlap, terms)
    return decide(evidence, [], 0.01).columns["threshold"]


def test_gaussian_scores_get_their_true_likelihood_ratio():
    scores, terms = trials(3)
    probes = np.linspace(-1, 4, 6)
    found = calibrated(scores, terms).log_ratio(probes, terms[:6])
    assert found == pytest.approx(norm.logpdf(probes, 3) - norm.logpdf(probes), abs=0.2)


def test_a_rise_of_all_scores_with_the_takes_is_taken_back_out():
    scores, terms = trials(3)
    slope, offset, *weights = calibration.fit_coefficients(
        scores + 0.5 * terms[:, 2], terms, IS_TARGET, 10**5, calibration.VAGUE, 0.5
    )
    assert [slope, offset, *weights] == pytest.approx([3, -4.5, 0, 0, -1.5], abs=0.15)


def test_the_false_accept_rate_holds_in_short_and_long_trials_alike():
    scores, terms = trials(3)
    scores += IS_TARGET * terms[:, 0]  # Longer tests set targets further apart.
    made = calibrated(scores, terms)
    accepted = made.log_ratio(scores, terms) >= threshold(made, terms)
    for rows in (terms[:, 0] < 0.5, terms[:, 0] > 0.5):
        assert accepted[rows & ~IS_TARGET].mean() == pytest.approx(0.01, rel=0.25)


def test_more_shared_sounds_than_usual_raise_the_threshold_and_fewer_never_lower_it():
    made, terms = calibrated(*trials(3)), np.zeros((3, 3))
    wary = replace(made, usual_overlap=1.0, overlap_slope=0.5)
    rises = threshold(wary, terms, np.array([-2.0, 1.0, 3.0])) - threshold(made, terms)
    assert rises == pytest.approx([0, 0, made.coefficients[0]])


def test_a_higher_score_is_never_worse_evidence():
    scores, terms = trials(-2)
    low, high = calibrated(scores, terms).log_ratio(np.array([0.0, 1.0]), terms[[0, 0]])
    assert low < high


def test_conditions_stop_where_the_data_do():
    long, longer = (calibration.conditions(*np.full((3, 1), value)) for value in (100.0, 1e6))
    assert np.array_equal(long, longer) and np.isfinite(calibration.conditions(*np.zeros((3, 1)))).all()


def test_no_system_counts_past_the_ceiling_and_a_longer_test_must_score_higher():
    made = calibration.Calibration(np.ones(2), 1.0, calibration.VAGUE, None, seconds_slope=0.5, margin=1, ceiling=8)
    np.testing.assert_allclose(made.standardise(np.array([[1.0, 30], [1, -30]])), [8, -30])
    terms = calibration.conditions(np.array([0.5, 2, 4]), np.full(3, 20), np.full(3, 2))
    np.testing.assert_allclose(made.allowance(terms, 0.0), [0.75, 1, 1 + np.log(2) / 2])


def test_a_store_lowers_a_threshold_only_so_far_and_raises_it_faster_where_all_are_alike():
    made = calibration.Calibration(
        np.ones(1), 0.0, calibration.VAGUE, None, seconds_slope=0.5, relief=1, store_margin=0.4, store_slope=0.5
    )
    scatter, expected = SimpleNamespace(exceeded=lambda far, usual: 2.0), np.array([-3.0, 1.0, 3.0])
    short, usual, long = (np.tile([log_seconds, 0, 0], (3, 1)) for log_seconds in (-0.4, 0.0, 1.0))
    limits = [made.in_store(np.full(3, 4.0), expected, scatter, 0.005, terms, 1) for terms in (short, usual, long)]
    np.testing.assert_allclose(limits, [[3, 3.4, 6.4], [3, 3.4, 6.4], [3, 3.9, 6.9]])
    np.testing.assert_allclose(made.in_store(np.full(3, 4.0), expected, scatter, 0.005, usual, 0.25), [3.75, 3.75, 6.4])
