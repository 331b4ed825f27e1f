"""Parts that only models of formats 1 and 2 hold. Nothing trains them now, and they keep those models' scores."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from sayso.arrays import Floats
from sayso.models.statistics import Statistics
from sayso.models.whitening import Whitening
from sayso.recording import Recording
from sayso.storage import stored
from sayso.systems.aligners.protocol import Aligner
from sayso.systems.aligners.timbre import centred
from sayso.systems.embedding import NetworkSystem
from sayso.systems.pretrained.extractor import EmbeddingExtractor
from sayso.systems.pretrained.filter_banks import RATE
from sayso.systems.pretrained.network import Network
from sayso.text import Words


@stored("network_aligner")
@dataclass(frozen=True)
class WaveformExtractor(Aligner):
    """Embeds all of the speech's samples at this `rate`, with its pauses."""

    hears_copies: ClassVar[bool] = False

    network: Network
    rate: int = RATE

    def statistics(self, recording: Recording, words: Words) -> Statistics:
        frames = np.array([recording.features.speech.sum()], np.float32)
        return centred(frames, frames * self.network.embed(recording.speech(self.rate).samples, self.rate)[None], 0.0)


@stored("whitened_aligner")
@dataclass(frozen=True)
class WhitenedExtractor(EmbeddingExtractor):
    """Whitens each embedding before it is kept."""

    whitening: Whitening = field(kw_only=True)

    def embed(self, recording: Recording) -> Floats:
        return self.whitening.apply(super().embed(recording))


@stored("slowness_system")
@dataclass(frozen=True)
class SlownessSystem(NetworkSystem):
    """Takes from the cosine what both sides owe to being played too slowly.

    direction: the way in which such speech moves a vector. usual: how far a deep voice goes that way.
    """

    direction: Floats = field(kw_only=True)
    usual: float = field(kw_only=True)
    slope: float = field(kw_only=True)

    def compare(self, enrolled: Floats, tests: Floats) -> Floats:
        reaches = (np.maximum(side[:, :-1] @ self.direction, 0) for side in (enrolled, tests))
        shared = self.slope * np.maximum(np.outer(*reaches) - self.usual**2, 0)
        return super().compare(enrolled, tests) - self.scale * shared
