"""What every speaker system provides."""

from typing import Protocol

from sayso.arrays import Floats
from sayso.models.statistics import Statistics


class System(Protocol):
    """Turns statistics into float32 vectors, and pairs of vectors into raw scores.

    A row's result never depends on the other rows of its batch.
    """

    def enrolment_vectors(self, statistics: Statistics) -> Floats:
        """Return (voices, size) vectors, from each voice's pooled enrolment statistics."""

    def test_vectors(self, statistics: Statistics) -> Floats:
        """Return (tests, size) vectors. By default they are made as enrolment vectors are."""
        return self.enrolment_vectors(statistics)

    def compare(self, enrolled: Floats, tests: Floats) -> Floats:
        """Return (voices, tests) raw scores, by matrix products. By default they are dot products."""
        return enrolled @ tests.T
