import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

from sayso.models import hmm as hmms
from sayso.models.hmm import PAUSE
from tests.language import SAID, SIZES, SOUNDS, WORDS, one_pass, say, trained_hmm


@pytest.fixture
def training():
    return trained_hmm()


def test_words_get_states_in_proportion_to_their_lengths(training):
    assert {word: len(states) for word, states in training[0].states_of.items()} == SIZES


def test_a_flat_start_recovers_the_planted_sounds(training):
    hmm, objectives = training
    for word, states in hmm.states_of.items():
        np.testing.assert_allclose(hmm.emissions.means[np.isin(hmm.state_of, states)], SOUNDS[word], atol=0.15)
    assert np.diff(objectives).min() > -1e-3 and objectives[-1] > objectives[0]


def test_new_speech_is_aligned_to_its_words(training):
    hmm, text = training[0], ("su", "su", "koro", "ba", "dim")
    take = say(text, np.random.default_rng(1))
    names = np.array(["", *np.repeat(WORDS, list(SIZES.values()))])
    assert np.mean(names[hmm.listen(take.frames).align(text)] == take.labels) > 0.98


def test_state_scores_and_posteriors_follow_from_each_states_mixture(training):
    hmm = one_pass(hmms.split(training[0]))[0]
    (take, text), mixture = SAID[0], hmm.emissions
    densities = norm.logpdf(take.frames, mixture.means[:, None], np.sqrt(mixture.variances)[:, None]).sum(axis=2)
    joint = densities + np.log(mixture.weights)[:, None]
    expected = np.array([logsumexp(joint[hmm.state_of == state], axis=0) for state in range(hmm.states)])
    heard = hmm.listen(take.frames)
    np.testing.assert_allclose(heard.scores, expected, atol=0.01)

    states = heard.align(text)
    shares = np.exp(np.minimum(joint - expected[states, range(len(states))], 0)) * (hmm.state_of[:, None] == states)
    np.testing.assert_allclose(heard.posteriors(states), shares, atol=1e-3)
    assert np.bincount(hmm.state_of, mixture.weights) == pytest.approx(1 / hmm.states)


def test_too_few_frames_for_the_text_are_spread_along_it(training):
    places = training[0].listen(SAID[0][0].frames[:5]).places(WORDS)
    assert len(places) == 5 and (np.diff(places) > 0).all()


def test_a_chain_has_a_pause_around_each_word(training):
    hmm = training[0]
    assert hmm.chain(("su", "ba")).tolist() == [PAUSE, 14, 15, 16, PAUSE, 1, 2, 3, PAUSE]
    assert hmm.knows(("su", "ba")) and not hmm.knows(("su", "other")) and not hmm.knows(())


def test_quiet_frames_go_to_the_pause_in_training_where_a_word_would_fit_nearly_as_well():
    hmm, take = trained_hmm()[0], say(("ba",), np.random.default_rng(7))
    edge = hmm.emissions.means[hmm.state_of == hmm.states_of["ba"][0]][0]
    pause = hmm.emissions.means[hmm.state_of == PAUSE].mean(axis=0)
    take.frames[2:8] = 0.52 * edge + 0.48 * pause
    plain, drawn = (hmms.accumulate(hmm, take.frames, ("ba",), quiet=quiet) for quiet in (0.0, 1.0 * ~take.speech))
    pauses = [sums.occupancy[hmm.state_of == PAUSE].sum() for sums in (plain, drawn)]
    assert pauses == pytest.approx((~take.speech).sum() - np.array([6, 0]), abs=0.01)
