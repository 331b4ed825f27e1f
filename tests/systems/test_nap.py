import numpy as np
import pytest
from numpy.testing import assert_allclose

from sayso.models.gmm import Gmm
from sayso.models.subspace import principal_directions
from sayso.models.supervectors import supervectors
from sayso.systems.nap import NapSystem
from tests.planted import random_statistics


@pytest.mark.parametrize("geometric", [True, False])
def test_the_score_is_equation_2_in_feature_units(geometric):
    random = np.random.default_rng(0)
    gmm = Gmm(random.dirichlet(np.ones(4)), random.normal(size=(4, 3)), random.uniform(0.5, 2, (4, 3)))
    enrolment, test = random.normal(size=(60, 3)), random.normal(size=(25, 3))

    def side(frames):
        posteriors = gmm.posteriors(frames)
        counts = posteriors.sum(axis=0)
        means = (posteriors.T @ frames + 4 * gmm.means) / (counts + 4)[:, None]
        weights = counts / len(frames) if geometric else gmm.weights
        return np.kron(np.diag(np.sqrt(weights)), np.eye(3)) @ (means - gmm.means).ravel()

    system = NapSystem(np.zeros((0, 12)), 4, None if geometric else gmm.weights)
    vectors = system.enrolment_vectors(gmm.statistics(enrolment)), system.test_vectors(gmm.statistics(test))
    expected = side(enrolment) @ np.diag(1 / gmm.variances.ravel()) @ side(test)
    assert_allclose(system.compare(*vectors), [[expected]], rtol=1e-4)


def test_the_mean_and_subspace_are_removed_before_the_cosine():
    statistics = random_statistics(0, 10)
    plain = supervectors(statistics, 2)
    basis, mean = principal_directions(plain, 3), plain.mean(axis=0)
    expected = (plain - mean) @ (np.eye(24) - basis.T @ basis)
    vectors = NapSystem(basis.astype(np.float16), 2, mean=mean, cosine=True).test_vectors(statistics)
    assert_allclose(vectors, expected / np.linalg.norm(expected, axis=1, keepdims=True), atol=2e-3)
