"""The plain aligner: one universal background model, and no use for the words."""

from dataclasses import dataclass

from sayso.models.gmm import Gmm
from sayso.models.statistics import Statistics
from sayso.recording import Recording
from sayso.storage import stored
from sayso.systems.aligners.protocol import Aligner
from sayso.text import Words


@stored("ubm_aligner")
@dataclass(frozen=True)
class UbmAligner(Aligner):
    gmm: Gmm

    def statistics(self, recording: Recording, words: Words) -> Statistics:
        return self.gmm.statistics(recording.features.voiced)
