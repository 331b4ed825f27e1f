"""GMM-NAP and HMM-NAP (Aronowitz, sections 3.3 and 3.4), which differ only in the aligner of their statistics."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sayso.arrays import Floats
from sayso.models.statistics import Statistics
from sayso.models.subspace import remove_subspace
from sayso.models.supervectors import length_normalise, supervectors
from sayso.storage import stored
from sayso.systems.protocol import System


@stored("nap_system")
@dataclass(frozen=True)
class NapSystem(System):
    """Dot products of supervectors with a nuisance subspace removed.

    basis: (rank, size), learnt on `supervectors` with the same relevance and weights. It may be kept in float16.
    weights: the aligner's, for the usual kernel; None for the geometric-mean kernel.
    mean, cosine: beyond the paper, a supervector to subtract first, and whether to scale the result to length 1.
    """

    basis: Floats
    relevance: float
    weights: Floats | None = None
    mean: Floats | None = None
    cosine: bool = False

    @cached_property
    def _basis(self) -> Floats:
        return np.asarray(self.basis, np.float32)

    def compensate(self, vectors: Floats) -> Floats:
        """Return enrolment or test vectors, from supervectors that are already made."""
        if self.mean is not None:
            vectors = np.subtract(vectors, self.mean, dtype=np.float32)
        vectors = remove_subspace(vectors, self._basis)
        return length_normalise(vectors) if self.cosine else vectors

    def enrolment_vectors(self, statistics: Statistics) -> Floats:
        return self.compensate(supervectors(statistics, self.relevance, self.weights))
