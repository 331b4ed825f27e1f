"""An aligner with one component, which sums the frame network's vectors."""

from dataclasses import dataclass

import numpy as np

from sayso.frontend.measurements import clarity, measurements
from sayso.models.dvector import FrameNetwork
from sayso.models.statistics import Statistics
from sayso.recording import Recording
from sayso.storage import stored
from sayso.systems.protocol import Aligner
from sayso.systems.timbre import centred, weighted_blocks
from sayso.text import Words


@stored("dvector_aligner")
@dataclass(frozen=True)
class DvectorAligner(Aligner):
    network: FrameNetwork

    def statistics(self, recording: Recording, words: Words) -> Statistics:
        features = recording.features
        weights = clarity(features)
        sums = [self.network.sum(weights[rows], measurements(features, rows)) for rows in weighted_blocks(weights)]
        return centred(weights.sum(keepdims=True), np.sum(sums, axis=0)[None], 0.0)
