from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sayso import storage
from sayso.errors import TrainingError
from sayso.models.supervectors import length_normalise
from sayso.scoring import normalisation
from sayso.scoring.normalisation import KINDS, Cohort, Normaliser
from sayso.systems.jfa import JfaSystem
from sayso.systems.nap import NapSystem
from tests.planted import random_jfa, random_statistics

DOT = NapSystem(np.zeros((0, 8), np.float32), 1)
UNIT = length_normalise(np.random.default_rng(0).standard_normal((40, 8), np.float32))
COHORT = Cohort(UNIT[:12], UNIT[12:30], tuple("abcdefghijkl"), tuple("aabbccddeeffgghhii"), UNIT[30:31])
VOICES, TESTS = UNIT[31:34], UNIT[34:38]


def normalised(normaliser, voices, tests):
    """(voices, tests) scores."""
    pairs = np.indices((len(voices), len(tests))).reshape(2, -1)
    return normaliser.scores(voices, normaliser.of_enrolments(voices), tests, *pairs).reshape(len(voices), -1)


def naive(kind, voice, test):
    """One trial by the paper's definitions. A voice or a test is (vector, speaker)."""
    voices = list(zip(COHORT.enrolment_vectors, COHORT.enrolment_speakers, strict=True))
    tests = list(zip(COHORT.test_vectors, COHORT.test_speakers, strict=True))

    def raw(a, b):
        return float(a[0] @ b[0])

    def among(score, others, top):
        others = sorted(others)[-top:]
        return (score - np.mean(others)) / np.std(others)

    def z(inner, top=99):
        return lambda a, b: among(inner(a, b), [inner(a, other) for other in tests if other[1] != a[1]], top)

    def t(inner, top=99):
        return lambda a, b: among(inner(a, b), [inner(other, b) for other in voices if other[1] != b[1]], top)

    return {
        "none": raw,
        "z": z(raw),
        "t": t(raw),
        "zt": t(z(raw)),
        "tz": z(t(raw)),
        "s": lambda a, b: (z(raw)(a, b) + t(raw)(a, b)) / 2,
        "adaptive_s": lambda a, b: (z(raw, 6)(a, b) + t(raw, 6)(a, b)) / 2,
        "ratio": lambda a, b: raw(a, b) / raw(COHORT.background, b),
        "shifted_ratio": lambda a, b: (1 + raw(a, b)) / (1 + raw(COHORT.background, b)),
    }[kind](voice, test)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_matches_its_definition(kind, monkeypatch):
    monkeypatch.setattr(normalisation, "BLOCK", 2)
    voices = zip(VOICES, "???", strict=True)
    tests = list(zip(TESTS, "????", strict=True))
    expected = [[naive(kind, voice, test) for test in tests] for voice in voices]
    assert_allclose(normalised(Normaliser(DOT, COHORT, kind, 6), VOICES, TESTS), expected, rtol=1e-4, atol=1e-5)


def test_a_share_is_a_count():
    by_share, by_count = (Normaliser(DOT, COHORT, "adaptive_s", top).of_enrolments(VOICES) for top in (0.66, 12))
    assert np.array_equal(by_share, by_count)


@pytest.mark.parametrize("kind", KINDS)
def test_a_trial_scores_the_same_alone_in_a_matrix_and_in_a_list(kind):
    system, statistics = JfaSystem(random_jfa()), random_statistics(0, 30)
    voices, tests = system.enrolment_vectors(statistics), system.test_vectors(statistics)
    names = tuple("abcdefghij" * 2)
    cohort = Cohort(np.float16(voices[10:]), np.float16(tests[10:]), names, names, voices[9])
    normaliser = Normaliser(system, cohort, kind)
    matrix = normalised(normaliser, voices[:4], tests[4:8])
    alone = normalised(storage.loads(storage.dumps(normaliser)), voices[2:3], tests[5:6])
    listed = normaliser.scores(voices, normaliser.of_enrolments(voices), tests, np.arange(4), np.arange(4, 8))
    assert alone.item() == pytest.approx(matrix[2, 1], abs=1e-4)
    assert_allclose(listed, matrix.diagonal(), atol=1e-4)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "ratio"])
@pytest.mark.parametrize("rows", [[], [0], [0, 0], [0, 1], [0, 0, 1, 1], [0, 1, 2]])
def test_tiny_cohorts_give_moderate_scores(kind, rows):
    names = tuple(map(str, rows))
    normaliser = Normaliser(DOT, Cohort(UNIT[rows], UNIT[rows], names, names, UNIT[30]), kind)
    assert np.abs(normalised(normaliser, VOICES, TESTS)).max() < 2000


def test_rnorm_survives_a_zero_denominator():
    normaliser = Normaliser(DOT, replace(COHORT, background=np.zeros((1, 8))), "ratio")
    assert np.isfinite(normalised(normaliser, VOICES, TESTS)).all()


def test_the_shift_keeps_unbounded_scores_in_order():
    cohort = replace(COHORT, test_vectors=100 * COHORT.test_vectors)
    scores = normalised(Normaliser(DOT, cohort, "shifted_ratio"), VOICES, 100 * TESTS)
    assert np.array_equal(scores.argsort(axis=0), (VOICES @ TESTS.T).argsort(axis=0))
    assert scores.min() > 0


def test_bad_settings_are_named():
    with pytest.raises(TrainingError, match="choose from none, z, t"):
        Normaliser(DOT, COHORT, "q")
    with pytest.raises(TrainingError, match="background vector"):
        Normaliser(DOT, replace(COHORT, background=None), "ratio")
