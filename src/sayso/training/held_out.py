"""Trials among speakers whom a fit left out."""

from dataclasses import dataclass

import numpy as np

from sayso.arrays import Bools, Floats, Ints
from sayso.evaluation import bootstrap

FEWEST_TARGET_SPEAKERS = 5
ANOTHER_DAY = 0.7  # The share of a same-sitting score that is left in another session, among the background's speakers.


@dataclass(frozen=True)
class HeldOut:
    """One row for each trial. enrolled, tested: speakers by number. scores: (trials, systems)."""

    scores: Floats
    overlap: Floats
    conditions: Floats
    enrolled: Ints
    tested: Ints
    other_day: Bools
    as_recorded: Bools
    same_line: Bools

    @property
    def is_target(self) -> Bools:
        return self.enrolled == self.tested

    def pairs(self, rows: Bools) -> int:
        return np.unique(np.sort([self.enrolled[rows], self.tested[rows]], axis=0), axis=1).shape[1]

    def speakers(self, rows: Bools) -> int:
        return len(np.unique(self.enrolled[rows]))

    def draws(self, rows: Bools) -> bootstrap.Bootstrap:
        return bootstrap.over_speakers(self.is_target[rows], self.enrolled[rows], self.tested[rows], replicates=300)
