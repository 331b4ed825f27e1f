"""What every system and every aligner provides."""

from typing import ClassVar, Protocol

from sayso.arrays import Floats
from sayso.models.statistics import Statistics
from sayso.recording import Recording
from sayso.text import Words


class Aligner(Protocol):
    """Turns one recording into statistics, which add over takes. Systems that share an aligner share that work."""

    follows_text: ClassVar[bool] = False
    hears_copies: ClassVar[bool] = True  # Whether it is worth running on an enrolment take's simulated sessions.

    def statistics(self, recording: Recording, words: Words) -> Statistics:
        """A batch of one. `words` are what was said, for aligners that follow a text."""


class System(Protocol):
    """Turns statistics into float32 vectors, and pairs of vectors into raw scores.

    A row's result never depends on the other rows of its batch.
    """

    def enrolment_vectors(self, statistics: Statistics) -> Floats:
        """(voices, size), from each voice's pooled enrolment statistics."""

    def test_vectors(self, statistics: Statistics) -> Floats:
        """(tests, size)."""

    def compare(self, enrolled: Floats, tests: Floats) -> Floats:
        """(voices, tests) raw scores, by matrix products."""


def statistics_of(aligner: Aligner, recording: Recording, words: Words = ()) -> Statistics:
    """The recording keeps those that need no text. It may be tried against any number of texts."""
    if aligner.follows_text:
        return aligner.statistics(recording, words)
    return recording.derived(aligner, lambda: aligner.statistics(recording, ()))
