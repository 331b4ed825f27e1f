"""A pretrained network as a system: a voice is the mean of its recordings' embeddings, less a soft nuisance."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal, Self

import numpy as np

from sayso.models.statistics import Statistics
from sayso.recording import Recording
from sayso.storage import stored
from sayso.systems.estimator import Development, Estimator, Positive, Rank, Settings
from sayso.systems.filter_banks import RATE
from sayso.systems.network import Network, open_network
from sayso.systems.protocol import Aligner
from sayso.systems.soft_nap import soft_nap_estimator
from sayso.systems.timbre import centred
from sayso.text import Words

MOST_SESSIONS = 100  # Simulated ones. A network is slow, and has met most channels before.


@stored("network_aligner")
@dataclass(frozen=True)
class NetworkAligner(Aligner):
    """rate: it hears as much of the recording's band as this holds, whatever the model's band."""

    hears_copies: ClassVar[bool] = False

    network: Network
    rate: int = RATE

    def statistics(self, recording: Recording, words: Words) -> Statistics:
        """The embedding, weighted by the frames of speech."""
        frames = np.array([recording.features.speech.sum()], np.float32)
        return centred(frames, frames * self.network.embed(recording.speech(self.rate).samples, self.rate)[None], 0.0)


@dataclass(frozen=True, kw_only=True)
class Embedding(Settings):
    pretrained: ClassVar[bool] = True

    kind: Literal["network"] = "network"
    file: str
    weight: Positive = 2 / 3
    soft_rank: Rank = 8
    common_rank: Rank = 8

    @cached_property
    def aligner(self) -> NetworkAligner:
        return NetworkAligner(open_network(self.file))

    def recorded(self) -> Self:
        """With the file's name and not its folder, which is no part of the model."""
        return replace(self, file=self.aligner.network.name)

    def estimator(self, data: Development) -> Estimator:
        options = {"rank": self.soft_rank, "common_rank": self.common_rank}
        return soft_nap_estimator(self.aligner, data, MOST_SESSIONS, relevance=1.0, **options)
