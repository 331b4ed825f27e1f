import subprocess
import sys
from copy import deepcopy

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from sayso.models import factors
from sayso.models.factors import TotalVariability, accumulate, initial, maximise
from tests.planted import degrees_between, dense, mean_gain, random_statistics, statistics_of


def random_model(rank=5):
    return TotalVariability(np.random.default_rng(1).normal(0, 0.3, (6, 4, rank)).astype(np.float32))


def posterior(model, statistics, row):
    occupancy, first = dense(statistics, row)
    covariance = np.linalg.inv(np.eye(model.rank) + model.matrix.T @ occupancy @ model.matrix)
    return covariance @ model.matrix.T @ first, covariance


def train(statistics, rank, passes):
    model, objectives = initial(*statistics.first.shape[1:], rank), []
    for _ in range(passes):
        sums = accumulate(model, statistics)
        objectives.append(mean_gain(sums))
        model = maximise(model, sums)
    return model, np.array(objectives)


@pytest.mark.parametrize("recordings", [0, 1, 40, factors.BATCH + 3])
def test_ivectors_match_the_textbook_formula_in_any_batch(recordings):
    model, statistics = random_model(), random_statistics(0, recordings)
    expected = np.reshape([posterior(model, statistics, row)[0] for row in range(recordings)], (recordings, 5))
    assert_allclose(model.ivectors(statistics), expected, atol=1e-5)


def test_the_objective_is_the_marginal_likelihood_ratio():
    model, statistics = random_model(), random_statistics(0, 1)
    occupancy, first = dense(statistics, 0)
    moved = multivariate_normal(cov=occupancy + occupancy @ model.matrix @ model.matrix.T @ occupancy)
    expected = moved.logpdf(first) - multivariate_normal(cov=occupancy).logpdf(first)
    assert mean_gain(accumulate(model, statistics)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("rank", [4, 5])
def test_an_em_pass_matches_the_textbook_formula(rank, monkeypatch):
    monkeypatch.setattr(factors, "SHORT_SUM", 20)
    monkeypatch.setattr(factors, "BATCH", 7)
    model, statistics = random_model(rank), random_statistics(0, 30)
    means, covariances = map(np.array, zip(*(posterior(model, statistics, row) for row in range(30)), strict=True))
    seconds = covariances + means[:, :, None] * means[:, None]
    weighted = np.einsum("rc,rij->cij", statistics.occupancy, seconds)
    expected = np.einsum("rcd,ri->cdi", statistics.first, means) @ np.linalg.inv(weighted)
    sums = accumulate(model, statistics)
    assert_allclose(maximise(model, sums).loadings, expected @ np.linalg.cholesky(seconds.mean(axis=0)), atol=1e-4)


def test_sums_add():
    model, statistics = random_model(), random_statistics(0, 30)
    whole, running = accumulate(model, statistics), accumulate(model, statistics[:11])
    running += accumulate(model, statistics[11:])
    for name, value in vars(whole).items():
        assert_allclose(getattr(running, name), value, rtol=1e-4, atol=1e-4)


def test_em_recovers_planted_loadings():
    random, truth = np.random.default_rng(0), random_model(3)
    model, _ = train(statistics_of(truth.offsets(random.normal(size=(1500, 3))), random), 3, 6)
    assert degrees_between(model.matrix.T, truth.matrix.T) < 3
    assert_allclose(np.linalg.svdvals(model.matrix), np.linalg.svdvals(truth.matrix), rtol=0.1)


@pytest.mark.parametrize(("recordings", "rank"), [(50, 4), (3, 10), (1, 100)])
def test_em_never_lowers_its_objective_even_with_an_empty_gaussian(recordings, rank):
    statistics = random_statistics(recordings, recordings)
    statistics.occupancy[:, 2] = statistics.first[:, 2] = 0
    model, objectives = train(statistics, rank, 12)
    assert np.diff(objectives).min() > -1e-4
    assert objectives[-1] > objectives[0] + 1
    assert np.isfinite(model.ivectors(statistics)).all()


def test_one_ivector_needs_no_scipy():
    program = """
import sys, numpy as np
from sayso.models import factors
from sayso.models import gmm
from sayso.systems import ivector
frames = np.eye(3, dtype="f")
ubm = gmm.Gmm(np.ones(1, "f"), frames[:1], np.ones((1, 3), "f"))
ivector.IvectorSystem(factors.initial(1, 3, 2)).test_vectors(ubm.statistics(frames))
assert "scipy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_long_sum_loses_no_precision():
    shard = accumulate(random_model(), random_statistics(0, 256))
    total = deepcopy(shard)
    total += shard
    for _ in range(4000 - 2):
        total += shard
    assert_allclose(total.weighted / 4000, shard.weighted, rtol=1e-7)
