from itertools import combinations, combinations_with_replacement, product

import numpy as np
import pytest

from sayso.models.viterbi import best_path, readings


def every_path(states, frames, optional):
    required = set(np.flatnonzero(~optional))
    return [path for path in combinations_with_replacement(range(states), frames) if required <= set(path)]


def total(scores, path):
    return scores[path, range(len(path))].sum()


@pytest.mark.parametrize("seed", range(10))
def test_the_best_path_is_the_best_of_all_paths(seed):
    random = np.random.default_rng(seed)
    for _ in range(20):
        states, frames = random.integers(1, 6), random.integers(1, 8)
        scores = random.integers(-3, 1, (states, frames)).astype(np.float32)  # Few values, so that many paths tie.
        optional = random.random(states) < 0.4
        paths, found = every_path(states, frames, optional), best_path(scores, optional)
        if not paths:
            assert found is None
        else:
            assert tuple(found) in paths
            assert total(scores, found) == max(total(scores, path) for path in paths)


def test_a_long_recording_loses_no_precision():
    planted = np.repeat(np.arange(40), 100)
    scores = np.where(np.arange(40)[:, None] == planted, -90.0, -90.01).astype(np.float32)
    assert np.array_equal(best_path(scores, np.zeros(40, bool)), planted)


@pytest.mark.parametrize("seed", range(4))
def test_each_reading_is_the_best_of_all_texts_of_its_kind(seed):
    random = np.random.default_rng(seed)
    words, chains = [[1, 2], [3], [4, 5, 6]], np.array([[1, 3, 4], [2, -1, 5], [-1, -1, 6]])

    def best(scores, text):
        chain = np.array([0, *(state for word in text for state in [*words[word], 0])])
        path = best_path(scores[chain], chain == 0)
        return -np.inf if path is None else total(scores[chain], path)

    def states(text):
        return sum(len(words[word]) for word in text)

    for _ in range(10):
        scores = random.uniform(-5, 0, (7, random.integers(3, 14))).astype(np.float32)
        said, (extra, bonus) = tuple(random.integers(3, size=random.integers(1, 4))), random.normal(0, 2, 2)
        parts = [text for size in range(len(said)) for text in combinations(said, size)]
        texts = [text for size in range(len(said) + 2) for text in product(range(3), repeat=size)]
        expected = (
            best(scores, said),
            max(best(scores, text) for text in parts),
            max(best(scores, text) + bonus * (states(said) - states(text)) for text in parts),
            max(best(scores, text) + extra * (len(text) > len(said)) for text in texts),
        )
        assert readings(scores, chains, said, extra, bonus) == pytest.approx(expected, abs=1e-3)
