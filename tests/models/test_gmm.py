import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.mixture import GaussianMixture

from sayso import storage
from sayso.models.gmm import Gmm, accumulate, adapt, maximise, split
from tests.planted import single


def planted(seed=0, components=4, dimensions=5, frames=1300, offset=0.0):
    random = np.random.default_rng(seed)
    shape = (components, dimensions)
    weights = random.dirichlet(np.full(components, 20))
    parts = weights, offset + random.normal(0, 2, shape), random.uniform(0.5, 1.5, shape)
    gmm = Gmm(*(part.astype(np.float32) for part in parts))
    which = random.choice(components, frames, p=weights)
    return gmm, random.normal(gmm.means[which], np.sqrt(gmm.variances[which])).astype(np.float32)


def oracle(gmm):
    reference = GaussianMixture(len(gmm.weights), covariance_type="diag")
    reference.weights_, reference.means_ = gmm.weights.astype(float), gmm.means.astype(float)
    reference.precisions_cholesky_ = gmm.variances.astype(float) ** -0.5
    return reference


@pytest.mark.parametrize("offset", [0, 1000])
def test_likelihoods_and_posteriors_match_scikit_learn(offset):
    gmm, frames = planted(offset=offset)
    expected = oracle(gmm).score_samples(frames.astype(float))
    assert_allclose([gmm.statistics(frame[None]).log_likelihood.item() for frame in frames], expected, atol=1e-4)
    assert_allclose(gmm.posteriors(frames), oracle(gmm).predict_proba(frames.astype(float)), atol=1e-5)


def test_statistics_are_centred_and_whitened():
    gmm, frames = planted(offset=3)
    posteriors = oracle(gmm).predict_proba(frames.astype(float))
    whitened = (frames[:, None] - gmm.means) / np.sqrt(gmm.variances)
    statistics = gmm.statistics(frames)
    assert_allclose(statistics.occupancy[0], posteriors.sum(axis=0), rtol=1e-5)
    assert_allclose(statistics.first[0], np.einsum("tc,tcd->cd", posteriors, whitened), atol=2e-3)
    assert_allclose(statistics.log_likelihood, [[oracle(gmm).score_samples(frames.astype(float)).sum()]], rtol=1e-6)


@pytest.mark.filterwarnings("ignore:Best performing")
def test_an_em_pass_matches_scikit_learn():
    (start, _), (_, frames) = planted(1), planted(2)
    given = {"weights_init": np.full(4, 0.25), "means_init": start.means, "precisions_init": 1 / start.variances}
    reference = GaussianMixture(4, covariance_type="diag", max_iter=1, reg_covar=0, init_params="random", **given)
    reference.fit(frames.astype(float))
    start = Gmm(np.full(4, 0.25, np.float32), start.means, start.variances)
    ours = maximise(start, accumulate(start, frames))
    assert_allclose(ours.weights, reference.weights_, atol=1e-5)
    assert_allclose(ours.means, reference.means_, atol=1e-4)
    assert_allclose(ours.variances, reference.covariances_, atol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_em_never_lowers_its_objective(seed):
    _, frames = planted(seed, frames=300)
    gmm, objectives = split(single(frames), 24), []
    for _ in range(20):
        sums = accumulate(gmm, frames)
        objectives.append(sums.objective)
        gmm = maximise(gmm, sums, floor=0.2)
    assert np.diff(objectives).min() > -1e-5
    assert gmm.variances.min() == np.float32(0.2)


def test_growing_finds_a_planted_mixture():
    truth, frames = planted(components=3, dimensions=10, frames=6000)
    gmm = single(frames)
    for size in (2, 3):
        gmm = split(gmm, size)
        for _ in range(20):
            gmm = maximise(gmm, accumulate(gmm, frames))
    assert_allclose(gmm.means[gmm.means[:, 0].argsort()], truth.means[truth.means[:, 0].argsort()], atol=0.1)


def test_sums_add():
    gmm, frames = planted()
    whole, parts = accumulate(gmm, frames), accumulate(gmm, frames[:77]) + accumulate(gmm, frames[77:])
    assert_allclose(parts.moments, whole.moments, rtol=1e-4, atol=1e-3)
    assert parts.objective == pytest.approx(whole.objective)


def test_an_empty_gaussian_stays_put():
    gmm, frames = planted()
    gmm = Gmm(gmm.weights, gmm.means + np.float32([[50], [0], [0], [0]]), gmm.variances)
    for updated in maximise(gmm, accumulate(gmm, frames)), adapt(gmm, accumulate(gmm, frames), 0):
        assert_allclose(updated.means[0], gmm.means[0])
        assert_allclose(updated.variances[0], gmm.variances[0])
        assert np.isfinite(updated.statistics(frames).log_likelihood).all()


def test_adaptation_follows_reynolds():
    (gmm, _), (_, frames) = planted(1), planted(2, frames=80)
    posteriors = oracle(gmm).predict_proba(frames.astype(float))
    counts = posteriors.sum(axis=0)[:, None]
    trust = counts / (counts + 16)
    means = trust * (posteriors.T @ frames) / counts + (1 - trust) * gmm.means
    squares = trust * (posteriors.T @ frames**2) / counts + (1 - trust) * (gmm.variances + gmm.means**2)
    weights = (trust * counts / 80).ravel() + (1 - trust.ravel()) * gmm.weights
    adapted = adapt(gmm, accumulate(gmm, frames), 16)
    assert_allclose(adapted.means, means, atol=1e-3)
    assert_allclose(adapted.variances, squares - means**2, atol=1e-2)
    assert_allclose(adapted.weights, weights / weights.sum(), atol=1e-4)


def test_no_frames():
    gmm, frames = planted()
    assert not gmm.statistics(frames[:0]).first.any()


def test_frames_by_gaussians_are_never_held():
    gmm, frames = planted(components=128, frames=20_000)
    tracemalloc.start()
    accumulate(gmm, frames), gmm.statistics(frames)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 128 * 20_000 * 4 / 8


def test_storing_changes_nothing():
    gmm, frames = planted()
    assert np.array_equal(gmm.posteriors(frames), storage.loads(storage.dumps(gmm)).posteriors(frames))
