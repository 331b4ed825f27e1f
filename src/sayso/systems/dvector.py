"""An aligner with one component, which sums the frame network's vectors."""

from dataclasses import dataclass

import numpy as np

from sayso.frontend.features import Features
from sayso.frontend.measurements import clarity, measurements
from sayso.models.dvector import FrameNetwork
from sayso.models.statistics import Statistics
from sayso.storage import stored
from sayso.systems.timbre import centred, weighted_blocks
from sayso.text import Words


@stored("dvector_aligner")
@dataclass(frozen=True)
class DvectorAligner:
    network: FrameNetwork

    def statistics(self, features: Features, words: Words) -> Statistics:
        weights = clarity(features)
        sums = [self.network.sum(weights[rows], measurements(features, rows)) for rows in weighted_blocks(weights)]
        return centred(weights.sum(keepdims=True), np.sum(sums, axis=0)[None], 0.0)
