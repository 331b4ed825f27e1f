"""The one back end for speaker embeddings, whether they come from a network that Sayso runs or from a file."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal, Self

import numpy as np

from sayso.arrays import Floats
from sayso.models.plda import Plda
from sayso.models.statistics import Statistics
from sayso.models.supervectors import flatten, length_normalise
from sayso.models.whitening import Whitening, train_whitening
from sayso.storage import stored
from sayso.systems.estimator import Development, Estimator, Held, Positive, Rank, Settings
from sayso.systems.pretrained.extractor import EmbeddingExtractor
from sayso.systems.pretrained.network import open_network

NETWORK = "network"  # A pretrained network's name in a fused system.
SCALE = 16.0  # Spreads strangers' cosines about as widely as the other systems' normalised scores.
MOST_SESSIONS = 100  # Simulated ones. A network is slow, and has met most channels before.


@stored("vector_system")
@dataclass(frozen=True)
class BackEnd:
    """Scores two embeddings by the cosine after whitening, or by PLDA. Either is a dot product."""

    whitening: Whitening
    plda: Plda | None = None

    def compensate(self, embeddings: Floats) -> Floats:
        return length_normalise(self.whitening.apply(embeddings))

    def enrolment_vectors(self, embeddings: Floats) -> Floats:
        vectors = self.compensate(embeddings)
        return self.plda.enrolment_vectors(vectors) if self.plda else vectors

    def test_vectors(self, embeddings: Floats) -> Floats:
        vectors = self.compensate(embeddings)
        return self.plda.test_vectors(vectors) if self.plda else vectors

    def compare(self, enrolled: Floats, tests: Floats) -> Floats:
        return enrolled @ tests.T

    def centred_on(self, speakers: Floats, relevance: float) -> "BackEnd":
        """Move the centre towards these speakers' mean embeddings: half of the way if there are `relevance` of them."""
        old = self.whitening.mean
        mean = old + (speakers - old).sum(axis=0) / np.float32(len(speakers) + relevance)
        return replace(self, whitening=replace(self.whitening, mean=mean))


@stored("network_system")
@dataclass(frozen=True)
class NetworkSystem:
    """A back end on an extractor's statistics. A vector ends with the share of its speech that was telephone-band.

    across_bands: how much lower strangers' cosines are when only one side is wide-band. Such a trial gets that back.
    scale: multiplies the score.
    """

    back_end: BackEnd
    across_bands: float = 0.0
    scale: float = SCALE

    def enrolment_vectors(self, statistics: Statistics) -> Floats:
        embeddings, narrow = embeddings_of(statistics)
        return np.hstack([self.back_end.enrolment_vectors(embeddings), narrow])

    def test_vectors(self, statistics: Statistics) -> Floats:
        return self.enrolment_vectors(statistics)

    def compare(self, enrolled: Floats, tests: Floats) -> Floats:
        across = np.abs(enrolled[:, -1:] - tests[:, -1]) > 0.999
        cosines = self.back_end.compare(enrolled[:, :-1], tests[:, :-1])
        return np.float32(self.scale) * (cosines + np.float32(self.across_bands) * across)


def embeddings_of(statistics: Statistics) -> tuple[Floats, Floats]:
    """Return each row's mean embedding, and a column with the share of its speech that was telephone-band."""
    rows = flatten(statistics.first) / statistics.occupancy
    return rows[:, :-1], rows[:, -1:]


@dataclass(frozen=True, kw_only=True)
class Embedding(Settings):
    """A recipe's network, whose back end is learnt from the development list alone."""

    pretrained: ClassVar[bool] = True

    kind: Literal["network"] = "network"
    file: str
    weight: Positive = 2 / 3
    soft_rank: Rank = 8
    common_rank: Rank = 8

    @cached_property
    def aligner(self) -> EmbeddingExtractor:
        network = open_network(self.file)
        return EmbeddingExtractor(network, network.toolkit)

    def recorded(self) -> Self:
        """Return the settings with the file's name and not its folder, which is no part of the model."""
        return replace(self, file=self.aligner.network.name)

    def estimator(self, data: Development) -> Estimator:
        sample = data.sample(self.aligner, MOST_SESSIONS)
        embeddings, _ = embeddings_of(sample.statistics)

        def fit(held: Held) -> NetworkSystem:
            rows, ranks = sample.rows_without(held), (self.soft_rank, self.common_rank)
            return NetworkSystem(BackEnd(train_whitening(embeddings[rows], sample.voices[rows], ranks=ranks)))

        return Estimator(self.aligner, fit, own_cohort=True)
