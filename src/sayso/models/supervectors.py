"""A recording as one long vector of adapted means."""

import numpy as np

from sayso.arrays import Floats
from sayso.models.statistics import Statistics

TINY = 1e-10  # Keeps 0 / 0 at 0 where nothing was heard.


def supervectors(statistics: Statistics, relevance: float, weights: Floats | None = None) -> Floats:
    """Return (λ^½ ⊗ I) Σ^-½ (m - m_UBM) for each recording's MAP means m, as (recordings, components * dimensions).

    With no `weights`, λ is the recording's own share of frames in each component, and the dot product of two
    supervectors is the geometric-mean kernel (Aronowitz, eq. 2). With the UBM's weights it is the usual kernel.
    """
    occupancy = statistics.occupancy
    if weights is None:
        weights = occupancy / np.maximum(occupancy.sum(axis=1, keepdims=True), TINY)
    scales = (np.sqrt(weights) / np.maximum(occupancy + relevance, TINY)).astype(np.float32)
    return flatten(statistics.first * scales[:, :, None])


def flatten(parts: Floats) -> Floats:
    """Reshape (recordings, components, dimensions) to (recordings, components * dimensions), even with no rows."""
    return parts.reshape(len(parts), parts.shape[1] * parts.shape[2])


def length_normalise(vectors: Floats) -> Floats:
    """Scale each row to length 1, so that dot products are cosines (Ning et al., eq. 1). A zero row stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), TINY)
