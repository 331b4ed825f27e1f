"""One call trains each model from arrays, and the models fit the normaliser."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sayso.errors import TrainingError
from sayso.models.factors import train_extractor
from sayso.models.gmm import train_ubm
from sayso.models.jfa import train_jfa
from sayso.models.plda import train_plda
from sayso.models.subspace import train_nap
from sayso.scoring.normalisation import KINDS, Cohort, Cosine, Normaliser
from tests.planted import degrees_between, random_jfa, random_statistics, statistics_of

SPEAKERS = np.repeat(np.arange(300), 6)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-2, 0), (1e3, 1e5)])
def test_a_ubm_finds_planted_gaussians_in_any_units(scale, offset):
    random, means = np.random.default_rng(0), np.array([[-6.0, -5], [-2, -2], [2, 1], [6, 6]])
    frames = (means[random.integers(4, size=8000)] + random.normal(0, 0.7, (8000, 2))) * scale + offset
    ubm = train_ubm(np.split(frames, 8), 4, passes=40)
    assert_allclose((ubm.means[ubm.means[:, 0].argsort()] - offset) / scale, means, atol=0.1)
    assert_allclose(ubm.deviations / scale, 0.7, atol=0.1)
    assert np.array_equal(train_ubm(frames, 4, passes=40).means, ubm.means)


def test_an_extractor_and_jfa_find_planted_subspaces():
    truth, random = random_jfa(), np.random.default_rng(0)
    voices = truth.speaker.offsets(random.normal(size=(300, 3)))[SPEAKERS]
    alone = statistics_of(voices, random)
    extractor = train_extractor([alone[[row]] for row in range(len(alone))], 3)
    assert degrees_between(extractor.matrix.T, truth.speaker.matrix.T) < 5

    found = train_jfa(
        statistics_of(voices + truth.channel.offsets(random.normal(size=(1800, 2))), random), SPEAKERS, 3, 2
    )
    assert degrees_between(found.channel.matrix.T, truth.channel.matrix.T) < 10
    assert degrees_between(found.speaker.matrix.T, truth.speaker.matrix.T) < 20


def vectors():
    random = np.random.default_rng(0)
    channel = random.normal(size=(1800, 1)) * np.eye(12)[0] * 8
    return 0.5 + random.normal(size=(300, 12))[SPEAKERS] + channel + random.normal(0, 0.3, (1800, 12))


def test_nap_compares_what_is_left_whether_or_not_it_was_applied_first():
    rows = vectors()
    nap = train_nap(rows, SPEAKERS, 1)
    assert degrees_between(nap.basis, np.eye(12)[:1]) < 1
    left = nap.apply(rows[:20])
    assert_allclose(nap.compare(rows[:20], rows[:20]), left @ left.T, atol=1e-3)
    assert_allclose(nap.compare(left, left), left @ left.T, atol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_the_normaliser_takes_plda_with_plain_vectors_or_with_its_own(kind):
    rows = vectors()
    plda, plain = train_plda(rows, SPEAKERS), Cohort.of(rows[60:300], SPEAKERS[60:300])
    voices, tests = plda.enrolment_vectors, plda.test_vectors
    names = plain.test_speakers
    made = Cohort(voices(rows[60:300]), tests(rows[60:300]), names, names, voices(plain.background))
    scores = Normaliser(plda, plain, kind).compare(rows[:30], rows[:60])
    assert_allclose(Normaliser(plda, made, kind).compare(voices(rows[:30]), tests(rows[:60])), scores, atol=1e-2)


def test_a_table_of_s_normalised_cosines_is_the_plain_formula():
    rows = vectors()
    unit = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    raw, against = unit[:5] @ unit[:7].T, unit[:7] @ unit[100:].T
    mean, deviation = against.mean(axis=1), against.std(axis=1)
    expected = ((raw - mean[:5, None]) / deviation[:5, None] + (raw - mean) / deviation) / 2
    normaliser = Normaliser(Cosine(), Cohort.of(rows[100:], SPEAKERS[100:]), "s")
    assert_allclose(normaliser.compare(rows[:5], rows[:7]), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: train_ubm(np.zeros(100), 2), "frames, dimensions"),
        (lambda: train_ubm([np.zeros((9, 2)), np.zeros((9, 3))], 2), "all as wide"),
        (lambda: train_ubm(np.zeros((3, 2)), 8), "3 frames cannot train 8"),
        (lambda: train_ubm(np.full((9, 2), np.nan), 2), "NaN"),
        (lambda: train_extractor([], 2), "no recordings"),
        (lambda: train_extractor(random_statistics(0, 5), 0), "at least 1"),
        (lambda: train_jfa(random_statistics(0, 5), [0, 1], 2, 2), "each of 5 recordings, got 2"),
        (lambda: train_plda(np.ones((4, 2)), [0, 1]), "each of 4 recordings, got 2"),
        (lambda: train_nap(np.full((2, 2), np.inf), [0, 1], 1), "infinity"),
    ],
)
def test_bad_arrays_are_named(call, message):
    with pytest.raises(TrainingError, match=message):
        call()
