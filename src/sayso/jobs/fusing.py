"""Calibrating and fusing score lists from any toolkit: fit on trials with labels, then apply to others."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pydantic
from numpy.typing import NDArray
from pydantic import Field, FiniteFloat
from scipy.optimize import linear_sum_assignment

from sayso.arrays import Floats
from sayso.errors import ListError, ModelError, SaysoError
from sayso.evaluation.rates import LOWEST_FAR, SCORED_BY, SCORED_FAR
from sayso.lists import Coded, Table, read_table
from sayso.lists.scores import match, scores_of
from sayso.scoring import calibration

VERDICT = "decision", "reason", "threshold", LOWEST_FAR, SCORED_BY, SCORED_FAR  # These would be untrue of a new score.
FEWEST_COMPARED = 50  # Trials that show a system's scale.
OTHER_ORDER = 2.0  # How much better another order of the lists must match the scales, in log deviations.


class Weighted(pydantic.BaseModel, frozen=True):
    """One system. The mean and deviation of its scores serve to notice lists that are given in another order."""

    scores: str
    column: str
    weight: FiniteFloat
    mean: FiniteFloat
    deviation: Annotated[FiniteFloat, Field(ge=0)]


class Weights(pydantic.BaseModel, frozen=True):
    format: Literal[1] = 1
    systems: Annotated[list[Weighted], Field(min_length=1)]
    offset: FiniteFloat
    target_prior: float

    @staticmethod
    def read(path: Path) -> "Weights":
        try:
            return Weights.model_validate_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
        except pydantic.ValidationError as error:
            raise ModelError(f"{path} does not hold the weights that `sayso calibrate` writes") from error

    def apply(self, scores: Floats) -> Floats:
        return calibration.Linear(np.array([each.weight for each in self.systems]), self.offset).apply(scores)


@dataclass(frozen=True, eq=False)
class Systems:
    """Several systems' scores for the rows of `trials`, as (trials, systems), with NaN where a system has none.

    sources: each system's list and column. left_out: the most rows of one list that are not among these trials.
    """

    trials: Table
    sources: list[tuple[Path, str]]
    scores: Floats
    left_out: int

    def labels(self) -> NDArray[np.int8]:
        if not self.trials.find("label"):
            raise ListError(f"{self.trials.path}: there is no column for label: add one, or give a --key")
        return self.trials.labels().clip(-1)  # Spoofs are left out, as trials with no label are.

    def scales(self) -> tuple[Floats, Floats]:
        """Return each system's mean and deviation, over the trials that all have scored."""
        rows = self.scores[np.isfinite(self.scores).all(axis=1)]
        return rows.mean(axis=0), rows.std(axis=0)


def read_systems(paths: Sequence[Path], columns: Sequence[str], key: Path | None = None) -> Systems:
    """Read a system from each list, or from each column of one. The trials are the key's, or else the first list's."""
    count = max(len(paths), len(columns))
    if not {len(paths), len(columns)} <= {1, count}:
        raise SaysoError(f"expected one score list, or one for each of {len(columns)} systems, and got {len(paths)}")
    sources = [(paths[n % len(paths)], columns[n % len(columns)]) for n in range(count)]
    identity = ("model", "path") if key or len(set(paths)) > 1 else ()
    trials = read_table(key, (*identity, "label"), "trials") if key else None
    scores, left_out = {}, 0
    for path in dict.fromkeys(paths):
        wanted = [column for source, column in sources if source == path]
        table = read_table(path, (*identity, *wanted), "scores")
        trials = table if trials is None else trials
        rows, unmatched = (np.arange(len(table)), 0) if table is trials else match(table, trials, wanted[0])
        for column in wanted:
            scores[path, column] = np.where(rows < 0, np.nan, scores_of(table, column)[rows])
        left_out = max(left_out, unmatched)
    assert trials is not None
    return Systems(trials, sources, np.column_stack([scores[source] for source in sources]), left_out)


def fit(systems: Systems, target_prior: float = 0.5) -> Weights:
    fitted = calibration.fit(systems.scores, systems.labels(), target_prior)
    weighted = [
        Weighted(scores=path.name, column=column, weight=weight, mean=mean, deviation=deviation)
        for (path, column), weight, mean, deviation in zip(
            systems.sources, fitted.weights, *systems.scales(), strict=True
        )
    ]
    return Weights(systems=weighted, offset=fitted.offset, target_prior=target_prior)


def fuse(systems: Systems, weights: Weights) -> dict[str, Floats | Coded]:
    """Return the columns to write beside the trials: the new `score`, and blanks over any decision on the old one."""
    if len(systems.sources) != len(weights.systems):
        fitted = ", ".join(each.scores for each in weights.systems)
        raise SaysoError(f"expected a system for each of {fitted}, and got {len(systems.sources)}")
    _check_order(systems, weights)
    blank = Coded.constant("", len(systems.scores))
    return {"score": weights.apply(systems.scores), **{name: blank for name in VERDICT if systems.trials.find(name)}}


def _check_order(systems: Systems, weights: Weights) -> None:
    """Refuse lists whose means and deviations show that they are not in the order in which they were fitted."""
    if np.isfinite(systems.scores).all(axis=1).sum() < FEWEST_COMPARED:
        return
    means, deviations = systems.scales()
    known = np.array([(each.mean, each.deviation + 1e-30) for each in weights.systems])
    apart = np.abs(np.log((deviations + 1e-30) / known[:, 1:])) + np.log1p(np.abs(means - known[:, :1]) / known[:, 1:])
    places, order = linear_sum_assignment(apart)
    if apart[places, order].sum() + OTHER_ORDER < np.trace(apart):
        raise SaysoError(
            f"by their scales, these lists are not in the order of {', '.join(each.scores for each in weights.systems)}"
            f", on which the weights were fitted: try {' '.join(str(systems.sources[n][0]) for n in order)}"
        )
