"""The d-vector extractor. Its statistics have one component, which is the sum of the frame network's vectors."""

from dataclasses import dataclass

import numpy as np

from sayso.models.neural.dvector import FrameNetwork
from sayso.models.statistics import Statistics
from sayso.recording import Recording
from sayso.storage import stored
from sayso.systems.aligners.protocol import Aligner
from sayso.systems.aligners.timbre import centred, clear_frames
from sayso.text import Words


@stored("dvector_aligner")
@dataclass(frozen=True)
class DvectorExtractor(Aligner):
    network: FrameNetwork

    def statistics(self, recording: Recording, words: Words) -> Statistics:
        blocks = [(weights.sum(), self.network.sum(weights, rows)) for _, weights, rows in clear_frames(recording)]
        occupancy, first = (np.sum(part, axis=0)[None] for part in zip(*blocks, strict=True))
        return centred(occupancy, first, 0.0)
