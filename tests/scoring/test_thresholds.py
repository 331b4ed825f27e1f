from statistics import NormalDist

import numpy as np
import pytest
from scipy import stats

from sayso.errors import SaysoError
from sayso.scoring.thresholds import DEFAULT_FAR, measure

KINDS = {"normal": stats.norm(), "skewed": stats.skewnorm(3), "heavy-tailed": stats.t(10)}


def measured(kind, pairs, speakers, random, background=None):
    """The impostors as training would summarise them, and a function from a standardised score to its true rate."""
    scores = kind.rvs(pairs, random_state=random)
    mean, deviation = scores.mean(), scores.std()
    impostors = measure((scores - mean) / deviation, pairs, speakers, background)
    return impostors, lambda score: kind.sf(mean + deviation * score)


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
@pytest.mark.parametrize("far", [0.1, 0.005, 0.001])
def test_plenty_of_impostors_give_the_rate_asked_for(kind, far):
    impostors, rate = measured(kind, 200_000, 100_000, np.random.default_rng(0))
    assert rate(impostors.threshold(far)) == pytest.approx(far, rel=0.25)


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
@pytest.mark.parametrize("backed", [False, True], ids=["alone", "with a background"])
@pytest.mark.parametrize(("pairs", "speakers"), [(45, 10), (500, 100)])
def test_few_impostors_err_on_the_strict_side(pairs, speakers, backed, kind):
    random = np.random.default_rng(1)
    background = measured(kind, 20_000, 500, random)[0] if backed else None
    draws = [measured(kind, pairs, speakers, random, background) for _ in range(100)]
    rates = np.array([rate(impostors.threshold(DEFAULT_FAR)) for impostors, rate in draws])
    assert DEFAULT_FAR / 50 < rates.mean() < 1.1 * DEFAULT_FAR
    assert np.mean(rates > 2 * DEFAULT_FAR) < 0.15


def test_a_search_keeps_the_rate_over_all_its_voiceprints():
    impostors, rate = measured(stats.norm(), 5000, 500, np.random.default_rng(2))
    limits = [impostors.threshold(0.01, searched) for searched in (1, 10, 10**3, 10**6)]
    assert limits == sorted(set(limits))
    assert all(rate(limit) * searched < 0.012 for limit, searched in zip(limits, (1, 10, 10**3, 10**6), strict=True))


def test_a_rate_beyond_the_data_is_refused_with_the_speakers_it_would_take():
    impostors, _ = measured(stats.norm(), 3000, 100, np.random.default_rng(3))
    assert impostors.threshold(0.001) > impostors.threshold(0.005)
    with pytest.raises(SaysoError, match=r"down to 0\.001; 1e-05 would take about \d{4} development speakers"):
        impostors.threshold(1e-5)


@pytest.mark.parametrize("far", [0, -0.1, 0.6, 5, float("nan")])
def test_what_is_not_a_rate_is_refused(far):
    with pytest.raises(SaysoError, match="a fraction above 0"):
        measured(stats.norm(), 100, 20, np.random.default_rng(4))[0].threshold(far)


@pytest.mark.parametrize("speakers", [6, 100])
def test_the_forecast_covers_the_rates_that_so_few_speakers_really_give(speakers):
    """Each draw standardises by the mean and deviation of one score a speaker, where strangers are standard normal."""
    random = np.random.default_rng(0)
    impostors = measure(random.normal(size=400_000), 10**6, speakers, None)
    seen = random.normal(size=(4000, speakers))
    limits = seen.mean(axis=1) + seen.std(axis=1, ddof=1) * impostors.threshold(0.005)
    rates = np.array([NormalDist().cdf(-limit) for limit in limits])
    mean, low, high = impostors.rates_elsewhere(0.005)
    assert np.mean((low <= rates) & (rates <= high)) > 0.88 and mean == pytest.approx(rates.mean(), rel=0.4)
