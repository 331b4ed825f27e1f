"""I-vectors with length normalisation, LDA, WCCN and the cosine (Aronowitz, section 3.2), or with PLDA."""

from dataclasses import dataclass, replace

import numpy as np

from sayso.arrays import Floats
from sayso.models import discriminant
from sayso.models.factors import TotalVariability
from sayso.models.plda import Plda, adapt, train_plda
from sayso.models.speakers import Speakers
from sayso.models.statistics import Statistics
from sayso.models.supervectors import length_normalise
from sayso.storage import stored
from sayso.systems.protocol import System


@stored("ivector_system")
@dataclass(frozen=True)
class IvectorSystem(System):
    """With only an extractor, this is the plain cosine of Ning et al. (eq. 2).

    mean: subtracted from the i-vectors first. projection: LDA and WCCN in one matrix. plda: replaces the cosine.
    """

    extractor: TotalVariability
    mean: Floats | None = None
    projection: Floats | None = None
    plda: Plda | None = None

    def compensate(self, ivectors: Floats) -> Floats:
        """Return the unit vectors that the cosine or PLDA compares."""
        vectors = length_normalise(ivectors if self.mean is None else ivectors - self.mean)
        return vectors if self.projection is None else length_normalise(vectors @ self.projection)

    def enrolment_vectors(self, statistics: Statistics) -> Floats:
        vectors = self.compensate(self.extractor.ivectors(statistics))
        return self.plda.enrolment_vectors(vectors) if self.plda else vectors

    def test_vectors(self, statistics: Statistics) -> Floats:
        vectors = self.compensate(self.extractor.ivectors(statistics))
        return self.plda.test_vectors(vectors) if self.plda else vectors


def train_ivector_system(
    extractor: TotalVariability,
    ivectors: Floats,
    speakers: Speakers,
    *,
    lda_rank: int = 0,
    wccn: bool = True,
    plda: bool = False,
) -> IvectorSystem:
    """Learn each step on what the steps before it give.

    LDA is left out at rank 0, and with under three speakers: it would leave one dimension, whose cosine is only a sign.
    """
    mean = ivectors.mean(axis=0, dtype=np.float64).astype(np.float32)
    vectors = length_normalise(ivectors - mean)
    projection: Floats = np.eye(extractor.rank, dtype=np.float32)
    if lda_rank and len(set(speakers)) > 2:
        projection = discriminant.lda(vectors, speakers, lda_rank)
    if wccn:
        projection = projection @ discriminant.wccn(vectors @ projection, speakers)
    system = IvectorSystem(extractor, mean, projection)
    return replace(system, plda=train_plda(system.compensate(ivectors), speakers)) if plda else system


def adapt_ivector_system(
    system: IvectorSystem, ivectors: Floats, speakers: Speakers, weight: float = 0.5
) -> IvectorSystem:
    """Adapt the system's PLDA to in-domain i-vectors. A cosine system has nothing to adapt."""
    if system.plda is None:
        return system
    return replace(system, plda=adapt(system.plda, system.compensate(ivectors), speakers, weight))
