"""What every aligner provides, and the plainest one."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Protocol

from sayso.models.gmm import Gmm
from sayso.models.statistics import Statistics, stack
from sayso.recording import Joined, Recording
from sayso.storage import digest, stored
from sayso.text import Words


class Aligner(Protocol):
    """Turns one recording into statistics, which add over takes. Systems that share an aligner share that work."""

    follows_text: ClassVar[bool] = False
    hears_copies: ClassVar[bool] = True  # Whether it is worth running on an enrolment take's simulated sessions.

    @cached_property
    def id(self) -> str:
        """A hash that is equal for aligners, of any model, whose statistics can be added together."""
        return digest(self)

    def statistics(self, recording: Recording, words: Words) -> Statistics:
        """Return the recording's statistics, as a batch of one. `words` are for aligners that follow a text."""


@stored("ubm_aligner")
@dataclass(frozen=True)
class UbmAligner(Aligner):
    """The plain aligner: one universal background model, and no use for the words."""

    gmm: Gmm

    def statistics(self, recording: Recording, words: Words) -> Statistics:
        return self.gmm.statistics(recording.features.voiced)


def statistics_of(aligner: Aligner, recording: Recording, words: Words = ()) -> Statistics:
    """Return an aligner's statistics of a recording, which remembers those that do not depend on the text."""
    if aligner.follows_text:
        return aligner.statistics(recording, words)
    if isinstance(recording, Joined) and not (recording.as_one or words):  # A phrase is short, and is heard whole.
        return stack([statistics_of(aligner, piece) for piece in recording.pieces]).pooled()
    return recording.derived(aligner, lambda: aligner.statistics(recording, ()))
