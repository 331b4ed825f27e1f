import numpy as np
import pytest
from scipy.stats import binomtest, norm

from sayso.evaluation import bootstrap, metrics


def planted(seed, speakers=12, takes=4, spread=1.0):
    """Every model against every take. A speaker's trials move together: targets are N(2, 1 + spread²)."""
    random = np.random.default_rng(seed)
    models, tests = (grid.ravel() for grid in np.mgrid[:speakers, : speakers * takes])
    tests = tests // takes
    is_target = models == tests
    goat, lamb, wolf = random.normal(0, spread, (3, speakers))
    shift = np.where(is_target, 2 + goat[models], -2 + (lamb[models] + wolf[tests]) / np.sqrt(2))
    return shift + random.normal(size=len(models)), is_target, models, tests


@pytest.mark.parametrize("takes", [4, 6])  # Counts for a single threshold are sparse, then dense.
def test_a_replicate_is_the_list_with_its_trials_repeated(takes):
    scores, is_target, models, tests = planted(0, takes=takes)
    scores = scores.round(1)
    scores[::17] = np.nan
    tests[(tests == 3) & ~is_target] = -1
    trials = bootstrap.over_speakers(is_target, models, tests, replicates=25)
    figures = [*trials.eer_and_min_dcf(scores), trials.act_dcf(scores), *trials.error_rates(scores, 0.5)]

    def naive(times):
        sides = np.repeat(scores, times * is_target), np.repeat(scores, times * ~is_target)
        costs = metrics.min_dcf(*sides), metrics.act_dcf(*sides)
        return np.array([metrics.eer(*sides), *costs, *metrics.error_rates(*sides, 0.5)])

    draws = trials.draws[:-1].T.astype(int)
    assert set(draws.sum(axis=1)) == {12}
    expected = np.array([naive(drawn[models] * np.where(is_target | (tests < 0), 1, drawn[tests])) for drawn in draws])
    expected[:, :2] = np.minimum(1, expected[:, :2] * (naive(1)[:2] / expected[:, :2].mean(axis=0)) ** 2)
    np.testing.assert_allclose([figure.value for figure in figures], naive(1))
    np.testing.assert_allclose([figure.replicates for figure in figures], expected.T)


def test_intervals_cover_the_planted_rate_where_binomial_ones_do_not():
    truth, covered, binomial = norm.cdf(-2 / np.sqrt(2)), np.zeros(3), 0
    for seed in range(100):
        scores, is_target, models, tests = planted(seed, speakers=30)
        trials = bootstrap.over_speakers(is_target, models, tests, replicates=200)
        figures = [trials.eer(scores), *trials.error_rates(scores, 0)]
        covered += [low <= truth <= high for low, high in (figure.interval for figure in figures)]
        low, high = binomtest(int((scores[~is_target] >= 0).sum()), int((~is_target).sum())).proportion_ci()
        binomial += low <= truth <= high
    assert covered.min() >= 85  # About 90 in the long run, with so few speakers; 100 runs add ±3.
    assert binomial < 60


def test_pairing_shows_a_difference_that_the_two_intervals_hide():
    scores, *who = planted(1, speakers=30)
    trials = bootstrap.over_speakers(*who)
    worse, better = trials.eer(scores), trials.eer(scores + 0.3 * who[0])
    assert better.interval[1] > worse.value
    assert (better - worse).interval[1] < 0
    assert (better / worse).interval[1] < 1
    assert (better / worse).value == better.value / worse.value


def test_averaging_lists_gains_nothing_from_counting_speakers_twice():
    scores, *who = planted(2)
    once, again = (bootstrap.over_speakers(*who, speakers=12).eer(scores) for _ in range(2))
    assert bootstrap.mean([once, again]).interval == once.interval
    others = bootstrap.over_speakers(*who, seed=1).eer(scores)
    assert np.ptp(bootstrap.mean([once, others]).interval) < 0.85 * np.ptp(once.interval)


def test_no_errors_is_not_a_rate_of_zero():
    _, is_target, models, tests = planted(0)
    trials = bootstrap.over_speakers(is_target, models, tests)
    rejects, accepts = trials.error_rates(1.0 * is_target, 0.5)
    assert accepts.interval == pytest.approx(tuple(binomtest(0, 528).proportion_ci()))
    scores = 9.0 * is_target
    for figure in (rejects, *trials.eer_and_min_dcf(scores), trials.act_dcf(scores)):
        assert figure.interval == pytest.approx((0, 1 - 0.025 ** (1 / 48)))


def test_a_handful_of_speakers_gives_no_interval():
    scores, *who = planted(0, speakers=4)
    trials = bootstrap.over_speakers(*who)
    figures = *trials.eer_and_min_dcf(scores), trials.act_dcf(scores)
    assert [figure.interval for figure in figures] == [None] * 3


def test_thousands_of_speakers_keep_their_variance():
    scores = np.random.default_rng(0).normal(size=5000)
    trials = bootstrap.over_speakers(np.ones(5000), np.arange(5000), np.arange(5000))
    rejects, accepts = trials.error_rates(scores, 0)
    assert rejects.replicates.std() == pytest.approx(0.5 / np.sqrt(5000), rel=0.1)
    assert np.isnan(accepts.value)


def test_target_trials_tell_who_is_who():
    is_target = np.array([1, 1, 1, 0, 0, 0], bool)
    models, tests = bootstrap.find_speakers(is_target, np.array([0, 1, 2, 2, 0, 4]), np.array([0, 0, 1, 0, 2, 1]))
    assert models.tolist() == [0, 0, 1, 1, 0, 2]
    assert tests.tolist() == [0, 0, 1, 0, -1, 1]
