"""Trials among speakers whom a fit left out."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from sayso.arrays import Bools, Floats, Ints
from sayso.evaluation import bootstrap

FEWEST_TARGET_SPEAKERS = 5
ANOTHER_DAY = 0.7  # The share of a same-sitting score that is left in another session, among the background's speakers.


@dataclass(frozen=True)
class HeldOut:
    """Held-out trials, one to a row. `scores` is (trials, systems), and `enrolled` and `tested` number the speakers.

    other_day: the targets from another session. as_recorded: the trials whose voices were not sped up or slowed down.
    """

    scores: Floats
    enrolled: Ints
    tested: Ints
    other_day: Bools
    as_recorded: Bools
    same_line: Bools
    measures: dict[str, Floats]

    @staticmethod
    def joined(parts: Sequence["HeldOut"]) -> "HeldOut":
        arrays = {f.name: np.concatenate([getattr(each, f.name) for each in parts]) for f in fields(HeldOut)[:-1]}
        measures = {name: np.concatenate([each.measures[name] for each in parts]) for name in parts[0].measures}
        return HeldOut(**arrays, measures=measures)

    @property
    def is_target(self) -> Bools:
        return self.enrolled == self.tested

    def pairs(self, rows: Bools) -> int:
        return np.unique(np.sort([self.enrolled[rows], self.tested[rows]], axis=0), axis=1).shape[1]

    def speakers(self, rows: Bools) -> int:
        return len(np.unique(self.enrolled[rows]))

    def draws(self, rows: Bools) -> bootstrap.Bootstrap:
        return bootstrap.over_speakers(self.is_target[rows], self.enrolled[rows], self.tested[rows], replicates=300)
