import numpy as np
import pytest
from scipy.stats import multivariate_normal

from sayso.frontend.turns import TurnModel, Windows, log_evidence
from sayso.recording import Recording
from tests.frontend.noises import wave
from tests.samples import RATE, SAME, samples_of

AXES = 6
PLAIN = TurnModel(np.zeros(AXES + 1), np.eye(AXES + 1), np.full(AXES + 1, 4.0), np.array([2.0]), np.ones(4), np.ones(1))


def planted(speakers, random):
    seconds = random.uniform(0.4, 1.6, len(speakers))
    features = (
        2 * np.eye(AXES)[speakers] * 3 + random.standard_normal((len(speakers), AXES)) / np.sqrt(seconds)[:, None]
    )
    return Windows(np.zeros((len(speakers), 2)), seconds, np.zeros(len(speakers)), features)


def test_the_evidence_is_the_gaussian_likelihood_ratio_of_a_shared_mean():
    random, between = np.random.default_rng(0), np.array([3.0, 0.5])
    seconds, places = random.uniform(0.3, 2, 5), random.standard_normal((5, 2))
    noise = np.diag(1 / seconds)
    expected = sum(
        multivariate_normal(cov=noise + variance).logpdf(axis) - multivariate_normal(cov=noise).logpdf(axis)
        for axis, variance in zip(places.T, between, strict=True)
    )
    assert log_evidence((seconds @ places)[None], seconds.sum(keepdims=True), between) == pytest.approx([expected])


@pytest.mark.parametrize("seed", range(10))
def test_planted_turns_are_found_and_gain_more_than_any_split_of_one_speaker(seed):
    random = np.random.default_rng(seed)
    speakers = np.repeat(np.arange(8) % 2, random.integers(1, 7, 8))
    two, one = planted(speakers, random), planted(0 * speakers, random)
    first = PLAIN.split(two, 1.0)
    assert np.mean(first == speakers) in (0, 1)
    assert PLAIN.terms(two, first)[1] > PLAIN.terms(one, PLAIN.split(one, 1.0))[1] + 1


def test_each_speaker_must_have_enough_speech():
    windows = planted(np.array([0, 0, 0, 0, 1]), np.random.default_rng(0))
    first = PLAIN.split(windows, 1.7)
    assert min(windows[first].total, windows[~first].total) >= 1.7
    assert PLAIN.split(windows, windows.total) is None


def test_windows_keep_their_place_past_a_tone_and_their_level_follows_the_gain():
    speech = samples_of(SAME)
    plain, quiet = (Recording.of((speech * gain, RATE)).windows for gain in (1, 0.1))
    beeped = Recording.of((np.concatenate([wave(1000)[:RATE], speech]), RATE)).windows
    assert quiet.level == pytest.approx(plain.level - 20, abs=0.1)
    assert beeped.level == pytest.approx(plain.level, abs=0.5) and beeped.total == pytest.approx(plain.total, abs=0.2)
    assert plain.level == pytest.approx(20 * np.log10(speech.std()), abs=4)
