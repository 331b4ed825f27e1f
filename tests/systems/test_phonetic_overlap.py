import numpy as np
import pytest

from sayso.models.statistics import Statistics
from sayso.systems.fused import PhoneticOverlap


def test_the_overlap_follows_which_sounds_were_said_and_not_how_long_or_by_whom():
    occupancy = np.float32([[9, 9, 1, 1], [90, 90, 10, 10], [9, 1, 9, 1], [1, 1, 9, 9]])
    statistics = Statistics(occupancy, np.random.default_rng(0).normal(size=(4, 4, 3)), np.zeros((4, 1)))
    system = PhoneticOverlap(np.full(4, 0.25))
    (overlaps,) = system.compare(system.enrolment_vectors(statistics[:1]), system.test_vectors(statistics))
    assert overlaps[:2] == pytest.approx(1) and overlaps[1] > overlaps[2] > 0 > overlaps[3]
