import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import log_softmax

from sayso.models.neural import perceptron
from sayso.models.neural.perceptron import Perceptron, in_context, train_perceptron


def test_the_gradients_agree_with_finite_differences():
    random = np.random.default_rng(0)
    rows, states, weights = random.normal(size=(12, 3)), random.integers(4, size=12), random.normal(size=20 + 24)

    def layers(flat):
        return flat[:20].reshape(4, 5), flat[20:].reshape(6, 4)

    def cross_entropy(flat):
        return -log_softmax(Perceptron(*layers(flat)).scores(rows), axis=0)[states, range(12)].sum()

    found = np.concatenate([slope.ravel() for slope in perceptron.gradients(*layers(weights), rows, states)])
    assert found == pytest.approx(approx_fprime(weights, cross_entropy), abs=1e-4)


def test_it_learns_classes_that_no_line_separates_and_repeats_with_its_seed():
    random = np.random.default_rng(1)
    corners = random.choice([-2, 2], (2000, 2))
    rows, states = np.float32(random.normal(corners, 0.5)), (corners[:, 0] == corners[:, 1]).astype(int)
    first, second = (train_perceptron(rows[:1500], states[:1500], 3, seed=5) for _ in range(2))
    assert np.mean(first.scores(rows[1500:]).argmax(axis=0) == states[1500:]) > 0.98  # The unseen class never wins.
    assert np.array_equal(first.output, second.output)


def test_a_frames_context_is_its_neighbours_with_the_ends_repeated():
    frames = np.arange(20.0)[:, None] + np.zeros(60)
    rows = in_context(frames, (-9, -6, -3, 3, 6, 9))
    assert np.array_equal(rows[:, :60], frames)
    assert rows[4, 60::13].tolist() == [0, 0, 1, 7, 10, 13] and rows[15, 60::13].tolist() == [6, 9, 12, 18, 19, 19]
