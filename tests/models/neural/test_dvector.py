import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import log_softmax

from sayso.models.neural import dvector
from sayso.models.supervectors import length_normalise


def naive(matrices, rows):
    for matrix in matrices[:-1]:
        rows = np.maximum(rows @ matrix[:-1] + matrix[-1], 0)
    return rows @ matrices[-1][:-1] + matrices[-1][-1]


def test_the_gradients_agree_with_finite_differences():
    random, shapes = np.random.default_rng(0), [(4, 6), (7, 5), (6, 4), (3, 4)]
    rows, voices, ends = random.normal(size=(5, 2, 3)), random.integers(3, size=5), np.cumsum(np.prod(shapes, axis=1))

    def matrices(flat):
        return [part.reshape(shape) for part, shape in zip(np.split(flat, ends[:-1]), shapes, strict=True)]

    def loss(flat):
        *layers, directions = matrices(flat)
        cosines = length_normalise(naive(layers, rows).mean(axis=1)) @ length_normalise(directions).T
        return -log_softmax(dvector.SHARPNESS * (cosines - 0.1 * np.eye(3)[voices]), axis=1)[range(5), voices].sum()

    weights = random.normal(size=ends[-1])
    found = np.concatenate([slope.ravel() for slope in dvector.gradients(matrices(weights), rows, voices, 0.1)])
    assert found == pytest.approx(approx_fprime(weights, loss), abs=1e-3)


def test_the_sum_is_of_each_whitened_frames_vector():
    random = np.random.default_rng(1)
    rows, weights = random.normal(3, 5, (200, 6)) @ random.normal(size=(6, 6)), random.random(200)
    network = dvector.finished(dvector.untrained(6, 2, seed=0), dvector.whitening(rows))
    vectors = naive(network.matrices, naive([network.whitening], rows))
    np.testing.assert_allclose(network.sum(weights, rows), weights @ vectors, atol=0.01)


def test_whitening_evens_out_the_directions_but_leaves_a_constant_at_zero():
    rows = np.random.default_rng(2).normal(7, [1, 100, 0.01, 0], (5000, 4))
    white = dvector.as_bytes(rows, dvector.whitening(rows)) / dvector.LEVELS
    np.testing.assert_allclose(white.T @ white / 5000, np.diag([1, 1, 1, 0]) / (1 + dvector.RIDGE), atol=0.02)


def test_it_learns_a_planted_voice_that_no_mean_frame_shows_and_carries_over_to_new_voices(monkeypatch):
    monkeypatch.setattr(dvector, "HIDDEN", (48, 32))
    random = np.random.default_rng(3)
    voices, traits = np.repeat(np.arange(80), 4), random.normal(size=(80, 6))
    sounds = random.choice([-1, 1], (320, 20, 1))  # One sound shows the voice, and the other its opposite.
    channels = random.normal(0, 2, (320, 1, 4)) + np.zeros((20, 1))
    rows = np.concatenate([sounds * traits[voices, None], sounds, channels], axis=2)
    whitener = dvector.whitening(rows[:240].reshape(-1, 11))
    start = dvector.untrained(11, 60, seed=0)
    trained = dvector.learn(start, dvector.as_bytes(rows[:240], whitener), voices[:240], range(300), 300, seed=0)

    def nearest_is_same_voice(adam):
        network = dvector.finished(adam, whitener)
        vectors = length_normalise(np.vstack([network.sum(np.ones(20), each) for each in rows[240:]]))
        return np.mean(voices[240:][(vectors @ vectors.T - 2 * np.eye(80)).argmax(axis=1)] == voices[240:])

    assert nearest_is_same_voice(start) < 0.3 and nearest_is_same_voice(trained) > 0.7
