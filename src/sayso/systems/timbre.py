"""An aligner that places frames by their MFCCs and then sums their timbre."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sayso.arrays import Floats, Ints
from sayso.frontend.measurements import clarity, measurements
from sayso.models.gmm import Gmm
from sayso.models.statistics import Statistics
from sayso.recording import Recording
from sayso.storage import stored
from sayso.systems.protocol import Aligner
from sayso.text import Words

BLOCK = 1024


@stored("timbre_aligner")
@dataclass(frozen=True)
class TimbreAligner(Aligner):
    """projection: (measurements, size), or None to keep every measurement. means: (components, size), or 0."""

    gmm: Gmm
    projection: Floats | None = None
    means: Floats | float = 0.0

    def statistics(self, recording: Recording, words: Words) -> Statistics:
        features = recording.features
        weights = clarity(features)
        occupancy: Any = np.float32(0)
        first: Any = np.float32(0)
        for rows in weighted_blocks(weights):
            posteriors = self.gmm.posteriors(features.frames[rows]).T * weights[rows]
            occupancy, first = occupancy + posteriors.sum(axis=1), first + posteriors @ measurements(features, rows)
        projected = first if self.projection is None else first @ self.projection
        return centred(occupancy, projected, self.means)


def weighted_blocks(weights: Floats) -> list[Ints]:
    """The frames that have any weight, in blocks that bound the memory a long recording needs."""
    spoken = np.flatnonzero(weights)
    return np.split(spoken, range(BLOCK, len(spoken), BLOCK))


def centred(occupancy: Floats, first: Floats, means: Floats | float) -> Statistics:
    """One recording's sums, taken about the components' means."""
    return Statistics(occupancy[None], (first - occupancy[:, None] * means)[None], np.zeros((1, 1), np.float32))
