"""D-vectors from the background's frame network, with a soft nuisance from the development list."""

from dataclasses import dataclass
from typing import Literal

from sayso.systems.aligners.dvector import DvectorExtractor
from sayso.systems.estimator import Estimator, Rank, Settings
from sayso.systems.soft_nap import soft_nap_estimator
from sayso.training.estimators.data import TrainingData
from sayso.training.parts import dvectors

RELEVANCE = 3.0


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
        return soft_nap_estimator(aligner, data, relevance=RELEVANCE, rank=self.soft_rank, common_rank=self.common_rank)
