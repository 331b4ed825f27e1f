"""Phonetic overlap, a quality measure. Impostors score higher the more sounds they share with the enrolment."""

from dataclasses import dataclass

import numpy as np

from sayso.arrays import Floats
from sayso.models.statistics import Statistics
from sayso.models.supervectors import length_normalise
from sayso.storage import stored
from sayso.systems.protocol import System


@stored("sounds_system")
@dataclass(frozen=True)
class PhoneticOverlap(System):
    """Compares two recordings by the cosine of their occupancies' departures from the UBM's `weights`.

    It is high for the same words, and for a language or a microphone that the model has not met.
    """

    weights: Floats

    def enrolment_vectors(self, statistics: Statistics) -> Floats:
        return length_normalise(length_normalise(np.sqrt(statistics.occupancy)) - np.sqrt(self.weights))
