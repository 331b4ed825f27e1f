from types import SimpleNamespace

import numpy as np
from numpy.testing import assert_allclose

from sayso import storage
from sayso.models import factors, gmm
from sayso.models.statistics import stack
from sayso.systems.aligners.protocol import UbmAligner
from sayso.systems.gendered import GenderedAligner, GenderedSystem
from sayso.systems.ivector import IvectorSystem
from tests.planted import single

RANDOM = np.random.default_rng(0)
LOW, HIGH = ([SimpleNamespace(voiced=RANDOM.normal(mean, 1, (50, 3))) for _ in range(2)] for mean in (-1, 1))
ALIGNER = GenderedAligner((gmm.split(single(LOW[0].voiced), 2), gmm.split(single(HIGH[0].voiced), 3)))
SYSTEMS = IvectorSystem(factors.initial(2, 3, 4)), IvectorSystem(factors.initial(3, 3, 5))
SYSTEM = storage.loads(storage.dumps(GenderedSystem(ALIGNER, SYSTEMS)))


def heard(*recordings):
    return stack([ALIGNER.statistics(SimpleNamespace(features=features), ()) for features in recordings])


def alone(gender, enrolment, test):
    aligner, system = UbmAligner(ALIGNER.gmms[gender]), SYSTEMS[gender]
    enrolled = system.enrolment_vectors(aligner.statistics(SimpleNamespace(features=enrolment), ()))
    return system.compare(enrolled, system.test_vectors(aligner.statistics(SimpleNamespace(features=test), ()))).item()


def test_the_enrolment_chooses_the_gender_for_both_sides():
    scores = SYSTEM.compare(SYSTEM.enrolment_vectors(heard(HIGH[1], LOW[1])), SYSTEM.test_vectors(heard(*LOW, *HIGH)))
    expected = [[alone(1, HIGH[1], test) for test in LOW + HIGH], [alone(0, LOW[1], test) for test in LOW + HIGH]]
    assert_allclose(scores, expected, atol=1e-5)


def test_a_test_meets_the_background_of_its_own_gender():
    background = SYSTEM.background_vector(heard(LOW[1], HIGH[1]))
    scores = SYSTEM.compare(background, SYSTEM.test_vectors(heard(HIGH[0], LOW[0])))
    assert_allclose(scores, [[alone(1, HIGH[1], HIGH[0]), alone(0, LOW[1], LOW[0])]], atol=1e-5)
