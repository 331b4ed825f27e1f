import numpy as np
from scipy import linalg

from sayso.models.whitening import COMMON, FLOOR, train_whitening


def test_it_finds_planted_covariances_and_magnifies_nothing():
    random = np.random.default_rng(0)
    turn = linalg.qr(random.standard_normal((4, 4)))[0]
    within, between = np.array([9.0, 1, 1, 0]), np.array([1.0, 16, 1, 0])
    voices = np.repeat(random.standard_normal((3000, 4)) * np.sqrt(between), 4, axis=0)
    vectors = (5 + voices + random.standard_normal(voices.shape) * np.sqrt(within)) @ turn
    whitening = train_whitening(vectors, np.arange(len(vectors)) // 4)
    gains = 1 / np.sqrt(1 + (within + COMMON * (between + within / 4)) / (FLOOR * within.mean()))
    np.testing.assert_allclose(turn @ whitening.matrix @ turn.T, np.diag(gains), atol=0.015)
    np.testing.assert_allclose(whitening.apply(vectors).mean(axis=0), 0, atol=1e-3)
