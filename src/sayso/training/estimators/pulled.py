"""The network that `pull` fitted, centred on a development list."""

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np

from sayso.models.speakers import means_and_deviations
from sayso.scoring.normalisation import Kind
from sayso.systems.embedding import SCALE, embeddings_of
from sayso.systems.estimator import Estimator, Held, Positive, Settings
from sayso.systems.protocol import System
from sayso.training.corpora.corpus import DEVELOPMENT
from sayso.training.estimators.data import TrainingData

PULLED = "pulled network"  # Its scorer's name among a background's parts.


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
