import math

import numpy as np
import pytest
from llreval.quick_eval import tarnon_2_eer_cllr_mincllr

from sayso.errors import SaysoError
from sayso.evaluation import metrics
from sayso.evaluation.metrics import Costs


def random_scores(seed):
    """Lists of any size and overlap; two in three are rounded, so that scores tie within and across the classes."""
    random = np.random.default_rng(seed)
    targets = random.normal(random.uniform(-1, 5), random.uniform(0.5, 3), random.integers(1, 80))
    nontargets = random.normal(-1, random.uniform(0.5, 3), random.integers(1, 400))
    return targets.round([9, 1, 0][seed % 3]), nontargets.round([9, 1, 0][seed % 3])


def test_eer_and_cllr_agree_with_llreval():
    for seed in range(150):
        scores = random_scores(seed)
        ours = metrics.eer(*scores), metrics.cllr(*scores), metrics.min_cllr(*scores)
        assert ours == pytest.approx(tarnon_2_eer_cllr_mincllr(*scores), abs=1e-6), seed


@pytest.mark.parametrize(("prior", "miss", "false_accept"), [(0.01, 10, 1), (0.001, 1, 1), (0.9, 2, 1)])
def test_costs_agree_with_trying_every_threshold(prior, miss, false_accept):
    def naive(threshold):
        cost = prior * miss * np.mean(targets < threshold)
        cost += (1 - prior) * false_accept * np.mean(nontargets >= threshold)
        return cost / min(prior * miss, (1 - prior) * false_accept)

    costs = Costs(prior, miss, false_accept)
    for seed in range(12):
        targets, nontargets = random_scores(seed)
        best = min(map(naive, [*targets, *nontargets, np.inf]))
        assert metrics.min_dcf(targets, nontargets, costs) == pytest.approx(best)
        bayes = math.log((1 - prior) * false_accept / (prior * miss))
        assert metrics.act_dcf(targets, nontargets, costs) == pytest.approx(naive(bayes))


def test_the_threshold_for_a_rate_is_the_lowest_that_keeps_it():
    for seed in range(30):
        targets, nontargets = random_scores(seed)
        for far in (0, 0.01, 0.1, 0.29):
            threshold = metrics.threshold_at(nontargets, far)
            _, accepts = metrics.error_rates(targets, nontargets, threshold)
            assert accepts <= far < np.mean(nontargets >= np.nextafter(threshold, -np.inf))


@pytest.mark.parametrize(
    ("targets", "nontargets", "eer", "min_cllr"),
    [
        ([2, 3], [0, 1], 0, 0),
        ([1, 1], [1, 1, 1], 0.5, 1),
        ([0, 1], [2, 3], 0.5, 1),
        ([1, 3], [0, 2], 0.25, 0.5),
        ([1, np.inf], [-np.inf, 2], 0.25, 0.5),
        ([np.nan], [np.nan], 0.5, 1),
    ],
)
def test_values_worked_by_hand(targets, nontargets, eer, min_cllr):
    assert metrics.eer(targets, nontargets) == pytest.approx(eer)
    assert metrics.min_cllr(targets, nontargets) == pytest.approx(min_cllr)


def test_unscored_trials_are_rejected():
    targets, nontargets = random_scores(3)
    targets[::5] = nontargets[::7] = np.nan
    lowest = np.nan_to_num(targets, nan=-99), np.nan_to_num(nontargets, nan=-99)
    assert metrics.eer(targets, nontargets) == pytest.approx(tarnon_2_eer_cllr_mincllr(*lowest)[0], abs=1e-6)
    assert metrics.act_dcf(targets, nontargets) == metrics.act_dcf(*lowest)
    assert metrics.error_rates([np.nan, 1], [np.nan, 1, 1, 1], -np.inf) == (0.5, 0.75)


def test_unscored_trials_cost_one_bit():
    scores = [np.nan, 50], [np.nan, -50, -50, -50]
    assert metrics.cllr(*scores) == pytest.approx(0.375)
    assert metrics.min_cllr(*scores) == pytest.approx(0.375)


def test_the_callers_scores_are_left_alone():
    targets = np.array([3.0, np.nan, 1.0])
    metrics.eer(targets, [0.0])
    np.testing.assert_array_equal(targets, [3, np.nan, 1])


def test_an_empty_class_and_impossible_costs_are_refused():
    with pytest.raises(SaysoError, match="no non-target trials"):
        metrics.eer([1.0], [])
    for bad in ({"target_prior": 1}, {"miss": 0}, {"false_accept": math.nan}):
        with pytest.raises(SaysoError, match="must"):
            Costs(**bad)


def test_the_step_eer_is_the_best_single_threshold():
    for seed in range(12):
        scores = random_scores(seed)
        best = min(max(metrics.error_rates(*scores, threshold)) for threshold in np.concatenate(scores))
        assert metrics.eer(*scores) - 1e-12 <= metrics.step_eer(*scores) == pytest.approx(best)
