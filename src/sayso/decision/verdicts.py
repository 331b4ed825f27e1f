"""The decisions on any number of trials, kept as columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from sayso.arrays import Bools, Floats, Ints
from sayso.results import Decision, Result, advice_for

Outcome = tuple[Decision, str]  # With its reason, which is empty for an accept.

ACCEPTED: Outcome = "accept", ""
DIFFERENT_VOICE: Outcome = "reject", "different_voice"
UNSURE: Outcome = "reject", "unsure"  # Short of the threshold, with odds that favour the enrolled speaker.
P_VALUE = "p_value"


@dataclass
class Verdicts:
    """The decisions on some trials. `outcome_of` is each trial's index in `outcomes`.

    columns: `score`, `threshold`, `p_value`, and what the checks show. A trial has NaN in those that do not apply.
    """

    outcome_of: Ints
    outcomes: list[Outcome] = field(default_factory=lambda: [ACCEPTED])
    columns: dict[str, Floats] = field(default_factory=dict)

    @staticmethod
    def blank(trials: int) -> "Verdicts":
        """Return verdicts to be filled in by `mark` and `put`."""
        columns: dict[str, Floats] = {name: np.full(trials, np.nan, np.float32) for name in ("score", "threshold")}
        return Verdicts(np.zeros(trials, np.int8), columns=columns)

    @property
    def accepted(self) -> Bools:
        return self.outcome_of == 0

    def mark(self, rows: Ints | Bools, outcome: Outcome) -> None:
        if outcome not in self.outcomes:
            self.outcomes.append(outcome)
        self.outcome_of[rows] = self.outcomes.index(outcome)

    def put(self, rows: Ints, part: "Verdicts") -> None:
        for place, outcome in enumerate(part.outcomes):
            self.mark(rows[part.outcome_of == place], outcome)
        for name, values in part.columns.items():
            if name not in self.columns:
                self.columns[name] = np.full(len(self.outcome_of), np.nan, np.float32)
            self.columns[name][rows] = values

    def results(self, far: float, model: str, seconds: Sequence[float]) -> list[Result]:
        """Return a result for each trial. All must have a score, and their tests have so many `seconds` of speech."""
        results = []
        rows = zip(*(each.tolist() for each in self.columns.values()), strict=True)
        for place, length, row in zip(self.outcome_of, seconds, rows, strict=True):
            decision, reason = self.outcomes[place]
            shown = {name: value for name, value in zip(self.columns, row, strict=True) if not math.isnan(value)}
            score, threshold, p_value = shown.pop("score"), shown.pop("threshold"), shown.pop(P_VALUE)
            advice = advice_for(reason)
            results.append(
                Result(decision, score, threshold, far, model, length, reason or None, advice, shown, p_value)
            )
        return results
