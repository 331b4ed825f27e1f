"""The decision rule, on planted evidence: a score is twice the standardised one less 5."""

from dataclasses import replace

import numpy as np
import pytest

from sayso.checks.protocol import Evidence
from sayso.checks.voice import VoiceEvidence
from sayso.decision import comparison, decide
from sayso.results import chances, odds_in_words
from sayso.scoring import thresholds
from sayso.scoring.calibration import Calibration

IMPOSTORS = thresholds.measure(np.random.default_rng(0).normal(size=200_000), 10**6, 10**6, None)
CALIBRATION = Calibration(np.ones(1), 0.0, np.array([2.0, -5.0, 0, 0, 0]), IMPOSTORS)


def voice(*standardised):
    return VoiceEvidence.of_panel(CALIBRATION, np.array(standardised)[:, None], 0.0, np.zeros((len(standardised), 3)))


def reasons(verdicts):
    return [verdicts.outcomes[place][1] for place in verdicts.outcome_of]


@pytest.mark.parametrize("searched", [1, 10])
def test_strangers_pass_at_the_stated_rate_over_a_whole_search(searched):
    verdicts = decide(voice(*np.random.default_rng(1).normal(size=200_000)), [], 0.05, searched)
    assert searched * np.mean(np.array(reasons(verdicts)) == "") == pytest.approx(0.05, rel=0.12)


def test_an_allowance_moves_the_threshold_by_that_many_deviations_and_leaves_the_score():
    plain, wary = (decide(replace(voice(3.0), allowance=np.array([each])), [], 0.01) for each in (0.0, 1.0))
    assert wary.columns["threshold"] - plain.columns["threshold"] == pytest.approx(2)
    assert (wary.columns["score"], plain.columns["score"]) == (1, 1)
    assert reasons(plain) + reasons(wary) == ["", "unsure"]


def test_the_score_is_the_ratio_against_a_mixture_of_both_failures():
    standardised, odds = np.random.default_rng(0).normal(0, 3, (2, 50))
    scores = decide(voice(*standardised), [Evidence("wrong_words", odds, 0.02)], 0.01).columns["score"]
    assert scores == pytest.approx(-np.log(0.98 / np.exp(2 * standardised - 5) + 0.02 / np.exp(odds)))
    extreme = decide(voice(1e4, -1e4), [Evidence("wrong_words", np.array([-1e4, 1e4]), 0.02)], 0.01)
    assert np.isfinite(extreme.columns["score"]).all()


def test_a_failed_check_rejects_any_voice_and_takes_the_blame_from_a_wrong_one_only_if_plain():
    words = Evidence("wrong_words", np.array([1, -1, np.nan, -1, -5, np.nan]), plain=-4.0)
    verdicts = decide(voice(9, 9, 9, 0, 0, 0), [words], 0.01)
    assert reasons(verdicts) == ["", "wrong_words", "", "different_voice", "wrong_words", "different_voice"]


def test_words_that_pass_never_cost_a_voice_its_place_at_any_rate():
    voices = voice(*np.linspace(0, 12, 300))
    for far in (0.001, 0.00001):
        joined = decide(voices, [Evidence("wrong_words", np.full(300, 0.1), 0.5)], far)
        accepted = joined.outcome_of == 0
        assert np.array_equal(accepted, decide(voices, [], far).outcome_of == 0) and "wrong_words" not in reasons(
            joined
        )
        assert np.array_equal(accepted, joined.columns["score"] >= joined.columns["threshold"])


def test_a_trial_falls_short_by_as_much_as_it_does_in_the_check_that_it_fails_worst():
    standardised, odds = np.random.default_rng(0).normal(2, 3, (2, 500))
    alone, joined = (decide(voice(*standardised), each, 0.01) for each in ([], [Evidence("wrong_words", odds, 0.02)]))
    by_voice, lead = (each.columns["score"] - each.columns["threshold"] for each in (alone, joined))
    accepted = joined.outcome_of == 0
    assert np.array_equal(accepted, lead >= 0) and 100 < accepted.sum() < 400
    assert lead[~accepted] == pytest.approx(np.minimum(by_voice, odds)[~accepted])


def test_a_score_that_is_not_a_number_is_never_accepted():
    assert reasons(decide(voice(np.nan), [], 0.01)) == ["different_voice"]


def results(*standardised, others=(), far=0.0001):
    return decide(voice(*standardised), others, far).results(far, "model", [2.0] * len(standardised))


def test_a_voice_that_falls_short_with_the_odds_in_its_favour_is_not_called_another():
    assert [each.reason for each in results(2.4, 2.6, 9)] == ["different_voice", "unsure", None]


@pytest.mark.parametrize("far", [0.0001, 0.5])
def test_a_comparison_never_goes_against_its_own_odds(far):
    plain = results(*np.linspace(-2, 6, 200), far=far)
    compared = list(map(comparison, plain))
    assert [each.decision for each in compared] == [each.decision for each in plain]
    assert {each.verdict for each in compared} == {"same", "different", "unsure"}
    for each in compared:
        assert (each.verdict == "different") == (each.reason == "different_voice")
        assert each.verdict != "different" or each.odds.endswith("against")
        assert each.verdict != "same" or (each.score > 0 and each.decision == "accept")


@pytest.mark.parametrize(
    ("score", "threshold", "network", "verdict"),
    [(4, 7, 8, "same"), (4, 7, 6, "unsure"), (2.5, 7, 8, "unsure"), (4, 10, 8, "unsure")],
    ids=["all three", "the network doubts", "short odds", "far short"],
)
def test_a_pair_that_is_a_little_short_is_the_same_if_the_network_alone_says_so(score, threshold, network, verdict):
    (short,) = results(2.6)
    short = replace(short, score=score, threshold=threshold, systems={"network": network})
    assert (comparison(short, 7).verdict, comparison(short, 7).decision) == (verdict, "reject")
    assert comparison(short).verdict == "unsure"


def test_odds_are_told_to_two_figures():
    told = [odds_in_words(score) for score in (np.log(66.4), -np.log(1234), 0.1, 1e6)]
    assert told == ["66 to 1 in favour", "1,200 to 1 against", "about even", "over 10,000 to 1 in favour"]


def test_chances_follow_bayes_rule_among_those_whom_no_other_check_refused():
    vetoed = [Evidence("synthetic", np.array([1, 1, -1.0]))]
    assert chances(results(500, 500 + np.log(3) / 2, 900, others=vetoed)) == pytest.approx([0.25, 0.75, 0])
    assert chances([]) == []
