"""The background's d-vectors and the pulled network, each with a back end fitted to the development list."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np

from sayso.models.speakers import means_and_deviations
from sayso.scoring.normalisation import Kind
from sayso.systems.aligners.timbre import DvectorExtractor
from sayso.systems.embedding import SCALE, embeddings_of
from sayso.systems.estimator import Estimator, Held, Positive, Rank, Settings
from sayso.systems.protocol import System
from sayso.systems.soft_nap import soft_nap_estimator
from sayso.training.corpora.corpus import DEVELOPMENT
from sayso.training.estimators.data import TrainingData
from sayso.training.parts import dvectors

DVECTOR_RELEVANCE = 3.0
PULLED = "pulled network"  # Its scorer's name among a background's parts.


@dataclass(frozen=True, kw_only=True)
class Dvector(Settings):
    kind: Literal["dvector"]
    soft_rank: Rank = 30
    common_rank: Rank = 30

    def obstacle(self, data: TrainingData, on_learnt_words: bool) -> str | None:
        if on_learnt_words:
            return "does not run on learnt words"
        return None if data.background.has_frame_network else f"needs {dvectors.FEWEST_SPEAKERS} background speakers"

    def estimator(self, data: TrainingData) -> Estimator:
        aligner = DvectorExtractor(data.background.frame_network())
        return soft_nap_estimator(
            aligner, data, relevance=DVECTOR_RELEVANCE, rank=self.soft_rank, common_rank=self.common_rank
        )


@dataclass(frozen=True, kw_only=True)
class Pulled(Settings):
    pretrained: ClassVar[bool] = True

    kind: Literal["pulled"] = "pulled"
    normalisation: Kind | None = "none"
    relevance: Positive = 10.0

    def estimator(self, data: TrainingData) -> Estimator:
        scorer, items = data.background.parts[PULLED], data.voices(DEVELOPMENT)
        embeddings, _ = embeddings_of(data.gather(scorer.aligner, items))
        speakers, recorded = np.array([item.speaker for item in items]), np.array([item.speed == 1 for item in items])

        def fit(held: Held) -> System:
            rows = recorded & ~np.isin(speakers, list(held))
            means, _ = means_and_deviations(embeddings[rows], speakers[rows])
            return replace(
                scorer.system, back_end=scorer.system.back_end.centred_on(means, self.relevance), scale=SCALE
            )

        return Estimator(scorer.aligner, fit, own_cohort=True)
