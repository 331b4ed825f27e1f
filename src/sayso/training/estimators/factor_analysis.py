"""JFA and i-vectors. Both are the background's, and only a PLDA back end is adapted to the development list."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Interval

from sayso.systems.estimator import Estimator, Held, Rank, Settings
from sayso.systems.gendered import GenderedAligner, GenderedSystem
from sayso.systems.ivector import IvectorSystem, adapt_ivector_system, train_ivector_system
from sayso.systems.jfa import JfaSystem
from sayso.systems.protocol import System
from sayso.training.estimators.data import TrainingData


@dataclass(frozen=True, kw_only=True)
class Jfa(Settings):
    kind: Literal["jfa"]
    robust: bool = True
    reverse_weight: Annotated[float, Interval(ge=0, lt=1)] = 0.25

    def estimator(self, data: TrainingData) -> Estimator:
        system = JfaSystem(data.background.jfa(), self.robust, self.reverse_weight)
        return Estimator(data.background.aligner("cepstra"), lambda held: system)


@dataclass(frozen=True, kw_only=True)
class Ivector(Settings):
    kind: Literal["ivector"]
    features: Literal["cepstra", "timbre"] = "cepstra"
    lda_rank: Rank = 0
    wccn: bool = False
    plda: bool = False
    adaptation: Annotated[float, Interval(ge=0, le=1)] = 0.0

    def __post_init__(self) -> None:
        if self.adaptation and not self.plda:
            raise ValueError("adaptation needs plda")

    def estimator(self, data: TrainingData) -> Estimator:
        aligner = data.background.aligner(self.features)
        systems = tuple(
            train_ivector_system(
                extractor, vectors.astype(np.float32), speakers, lda_rank=self.lda_rank, wccn=self.wccn, plda=self.plda
            )
            if self.lda_rank or self.wccn or self.plda
            else IvectorSystem(extractor)
            for extractor, vectors, speakers in data.background.ivectors(self.features)
        )
        if isinstance(aligner, GenderedAligner):
            gendered = GenderedSystem(aligner, systems)
            return Estimator(aligner, lambda held: gendered)
        (system,) = systems
        if not self.adaptation:
            return Estimator(aligner, lambda held: system)
        sample = data.sample(aligner)
        vectors = system.extractor.ivectors(sample.statistics)

        def fit(held: Held) -> System:
            rows = sample.rows_without(held)
            return adapt_ivector_system(system, vectors[rows], sample.voices[rows], self.adaptation)

        return Estimator(aligner, fit)
