"""The records that the readers of lists return."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from sayso.audio import Clip
from sayso.lists.cells import Coded
from sayso.lists.table import Table


@dataclass(frozen=True)
class Utterance:
    """A row of a development list. A value that the list does not give is ""."""

    clip: Clip
    speaker: str
    session: str = ""
    text: str = ""
    line: str = ""
    gender: str = ""


@dataclass(frozen=True)
class Take:
    """A clip, and what is said in it."""

    clip: Clip
    text: str = ""


@dataclass(frozen=True, eq=False)
class Trials:
    """A trial list by columns: row n tries `tests[test_index[n]]` against `models[model_index[n]]`.

    `labels` is 1 for a target, 0 for a non-target, -1 where unknown and -2 for a spoof. A list of pairs of recordings
    brings its own `enrolments`. `rows` are the list's own, to be written out again beside the scores.
    """

    models: list[str]
    tests: list[Take]
    model_index: NDArray[np.int32]
    test_index: NDArray[np.int32]
    labels: NDArray[np.int8]
    enrolments: dict[str, list[Take]] | None
    rows: Table | None = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True, eq=False)
class ScoreList:
    """Scores with their labels. A score is NaN where the trial was not scored.

    With a key, the rows are the key's: `missing` of them had no score row, and `unkeyed` score rows were left out.
    `synthetic` has a detector's scores, if the list has them and some spoofs. Higher is more likely synthetic.
    """

    scores: NDArray[np.float64]
    labels: NDArray[np.int8]
    missing: int = 0
    columns: dict[str, Coded] = field(default_factory=dict)
    unkeyed: int = 0
    synthetic: NDArray[np.float64] | None = None
