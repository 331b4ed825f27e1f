"""Aligners that sum the frames' timbre: for each Gaussian that their MFCCs place them in, or through a network."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from sayso.arrays import Floats, Ints
from sayso.frontend.measurements import clarity, measurements
from sayso.models.gmm import Gmm
from sayso.models.neural.dvector import FrameNetwork
from sayso.models.statistics import Statistics
from sayso.recording import Recording
from sayso.storage import stored
from sayso.systems.aligners.protocol import Aligner
from sayso.text import Words

BLOCK = 1024


@stored("timbre_aligner")
@dataclass(frozen=True)
class TimbreAligner(Aligner):
    """Sums timbre for each Gaussian, through a (measurements, size) `projection` if given, and about `means`."""

    gmm: Gmm
    projection: Floats | None = None
    means: Floats | float = 0.0

    def statistics(self, recording: Recording, words: Words) -> Statistics:
        occupancy, first = summed_measurements(
            recording, lambda rows: self.gmm.posteriors(recording.features.frames[rows]).T
        )
        projected = first if self.projection is None else first @ self.projection
        return centred(occupancy, projected, self.means)


@stored("dvector_aligner")
@dataclass(frozen=True)
class DvectorExtractor(Aligner):
    """The d-vector extractor. Its statistics have one component, which is the sum of the frame network's vectors."""

    network: FrameNetwork

    def statistics(self, recording: Recording, words: Words) -> Statistics:
        blocks = [(weights.sum(), self.network.sum(weights, rows)) for _, weights, rows in clear_frames(recording)]
        occupancy, first = (np.sum(part, axis=0)[None] for part in zip(*blocks, strict=True))
        return centred(occupancy, first, 0.0)


def summed_measurements(recording: Recording, posteriors_of: Callable[[Ints], Any]) -> tuple[Floats, Floats]:
    """Return each component's occupancy and summed measurements. `posteriors_of(rows)` is (components, rows)."""
    occupancy: Any = np.float32(0)
    first: Any = np.float32(0)
    for rows, weights, measured in clear_frames(recording):
        posteriors = posteriors_of(rows) * weights
        occupancy, first = occupancy + posteriors.sum(axis=1), first + posteriors @ measured
    return occupancy, first


def clear_frames(recording: Recording) -> Iterator[tuple[Ints, Floats, Floats]]:
    """Yield the indices, clarity and measurements of the frames above the noise, in blocks that bound the memory.

    The recording keeps the first block, which for a login is all, so that aligners share it.
    """
    features = recording.features
    weights = recording.derived(clarity, lambda: clarity(features))
    clear = np.flatnonzero(weights)
    first, *rest = np.split(clear, range(BLOCK, len(clear), BLOCK))
    yield first, weights[first], recording.derived(measurements, lambda: measurements(features, first))
    yield from ((rows, weights[rows], measurements(features, rows)) for rows in rest)


def centred(occupancy: Floats, first: Floats, means: Floats | float) -> Statistics:
    """Return one recording's sums, taken about the components' means."""
    return Statistics(occupancy[None], (first - occupancy[:, None] * means)[None], np.zeros((1, 1), np.float32))
