import numpy as np
import pytest

from sayso.scoring.neighbours import Scatter, expected


@pytest.mark.parametrize("people", [10, 23])
def test_the_expected_score_is_the_naive_one(people):
    random = np.random.default_rng(people)
    voices, tests = random.normal(size=(5, people)), random.normal(size=(4, people))
    own = np.array([0, -1, 3, -1, 9]), np.array([-1, 2, 3, -1])
    voice_of, test_of = np.indices((5, 4)).reshape(2, -1)

    def naive(voice, test):
        others = [n for n in range(people) if n not in (own[0][voice], own[1][test])]
        pairs = (voices[voice], tests[test]), (tests[test], voices[voice])
        count = max(4, round(0.3 * people))
        return np.mean([np.median(b[sorted(others, key=lambda n, a=a: -a[n])[:count]]) for a, b in pairs])

    assert expected(voices, tests, voice_of, test_of, own) == pytest.approx(list(map(naive, voice_of, test_of)))


@pytest.mark.parametrize("twins", [0, 0.03, 0.2], ids=["strangers only", "some enrolled twice", "all enrolled twice"])
def test_a_planted_scatter_gives_its_rate(twins):
    random = np.random.default_rng(0)
    centres, errors = random.normal(2, 1, 200_000), random.normal(0.3, 1.5, 200_000)
    scatter = Scatter.of(centres + errors + 12 * (random.random(len(errors)) < twins), centres, people=10_000)
    assert 0.002 < np.mean(errors > scatter.exceeded(0.005)) < 0.0055


def test_a_small_store_leans_on_the_usual_scatter_and_a_large_one_on_its_own():
    small, large = (Scatter(0.0, 2.0, people).exceeded(0.025, usual=1.0) for people in (1, 10**6))
    assert abs(small - 1.96) < 0.03 and abs(large - 3.92) < 0.03
