"""JFA, which is wholly the background's."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Interval

from sayso.systems.estimator import Estimator, Settings
from sayso.systems.jfa import JfaSystem
from sayso.training.estimators.data import TrainingData


@dataclass(frozen=True, kw_only=True)
class Jfa(Settings):
    kind: Literal["jfa"]
    robust: bool = True
    reverse_weight: Annotated[float, Interval(ge=0, lt=1)] = 0.25

    def estimator(self, data: TrainingData) -> Estimator:
        system = JfaSystem(data.background.jfa(), self.robust, self.reverse_weight)
        return Estimator(data.background.aligner("cepstra"), lambda held: system)
