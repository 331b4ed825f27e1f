"""Gender-dependent UBMs and systems (Ning et al., section IV), with no need to be told anyone's gender."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sayso.arrays import Floats
from sayso.models.gmm import Gmm
from sayso.models.statistics import Statistics
from sayso.recording import Recording
from sayso.storage import stored
from sayso.systems.aligners.protocol import Aligner
from sayso.systems.protocol import System
from sayso.text import Words


@stored("gendered_aligner")
@dataclass(frozen=True)
class GenderedAligner(Aligner):
    """Lays the statistics under each UBM side by side, with a column of log-likelihood for each."""

    gmms: tuple[Gmm, ...]

    def statistics(self, recording: Recording, words: Words) -> Statistics:
        frames = recording.features.voiced
        parts = [gmm.statistics(frames) for gmm in self.gmms]
        return Statistics(
            np.hstack([part.occupancy for part in parts]),
            np.hstack([part.first for part in parts]),
            np.hstack([part.log_likelihood for part in parts]),
        )

    def part(self, statistics: Statistics, gender: int) -> Statistics:
        """Return the statistics under the UBM at that place in `gmms`."""
        start = sum(len(gmm.weights) for gmm in self.gmms[:gender])
        own = slice(start, start + len(self.gmms[gender].weights))
        return Statistics(
            statistics.occupancy[:, own], statistics.first[:, own], statistics.log_likelihood[:, [gender]]
        )


@stored("gendered_system")
@dataclass(frozen=True)
class GenderedSystem:
    """One system for each of the aligner's UBMs. The likeliest UBM at enrolment scores all of that voice's trials.

    A vector holds a flag for each gender, set for the likeliest, and then each system's own vector.
    """

    aligner: GenderedAligner
    systems: tuple[System, ...]

    @cached_property
    def _columns(self) -> list[slice]:
        """Where each system's vector lies."""
        nothing = [gmm.statistics(gmm.means)[:0] for gmm in self.aligner.gmms]
        widths = [system.test_vectors(empty).shape[1] for system, empty in zip(self.systems, nothing, strict=True)]
        ends = len(self.systems) + np.cumsum(widths)
        return [slice(end - width, end) for end, width in zip(ends, widths, strict=True)]

    def enrolment_vectors(self, statistics: Statistics) -> Floats:
        return self._vectors(statistics, [system.enrolment_vectors for system in self.systems])

    def test_vectors(self, statistics: Statistics) -> Floats:
        return self._vectors(statistics, [system.test_vectors for system in self.systems])

    def background_vector(self, background: Statistics) -> Floats:
        """Return Rnorm's background as one enrolment vector, from each gender's pooled statistics, in order.

        It sets no flag, so a test meets the background of its own likeliest gender.
        """
        parts = [
            system.enrolment_vectors(self.aligner.part(background[[gender]], gender))
            for gender, system in enumerate(self.systems)
        ]
        return np.hstack([np.zeros((1, len(parts)), np.float32), *parts])

    def compare(self, enrolled: Floats, tests: Floats) -> Floats:
        scores = np.zeros((len(enrolled), len(tests)), np.float32)
        unflagged = ~enrolled[:, : len(self.systems)].any(axis=1, keepdims=True)
        for gender, (system, own) in enumerate(zip(self.systems, self._columns, strict=True)):
            chosen = np.where(unflagged, tests[:, gender] > 0, enrolled[:, [gender]] > 0)
            np.copyto(scores, system.compare(enrolled[:, own], tests[:, own]), where=chosen)
        return scores

    def _vectors(self, statistics: Statistics, makers: list[Callable[[Statistics], Floats]]) -> Floats:
        flags = np.eye(len(makers), dtype=np.float32)[statistics.log_likelihood.argmax(axis=1)]
        return np.hstack([flags, *(make(self.aligner.part(statistics, gender)) for gender, make in enumerate(makers))])
