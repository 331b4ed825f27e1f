"""Feature-domain NAP (Aronowitz, section 4.2.3): a text-independent nuisance subspace, removed from the frames."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sayso.arrays import Bools, Floats
from sayso.models.gmm import BLOCK, Gmm
from sayso.models.supervectors import supervectors
from sayso.storage import stored


@stored("feature_nap")
@dataclass(frozen=True)
class FeatureNap:
    """Removes from frames a (rank, size) `basis` that was learnt on `supervectors(statistics, relevance, gmm.weights)`.

    The kernel is the usual one, because going back to feature units divides by the root of each weight, and a
    recording's own weights can be zero.
    """

    gmm: Gmm
    basis: Floats
    relevance: float

    @cached_property
    def _basis(self) -> Floats:
        return np.asarray(self.basis, np.float32)

    def nuisance(self, speech: Floats) -> Floats:
        """Return how far the nuisance moved each mean for these frames: (components, dimensions), in feature units."""
        (supervector,) = supervectors(self.gmm.statistics(speech), self.relevance, self.gmm.weights)
        parts = ((self._basis @ supervector) @ self._basis).reshape(self.gmm.means.shape)
        return parts * self.gmm.deviations / np.sqrt(self.gmm.weights, dtype=np.float32)[:, None]

    def clean(self, frames: Floats, speech_mask: Bools) -> Floats:
        """Return x - Σ p(component | x) nuisance for every frame x. The nuisance is estimated on speech alone."""
        nuisance = self.nuisance(frames[speech_mask])
        cleaned = frames.astype(np.float32)
        for start in range(0, len(frames), BLOCK):
            cleaned[start : start + BLOCK] -= self.gmm.posteriors(frames[start : start + BLOCK]) @ nuisance
        return cleaned
