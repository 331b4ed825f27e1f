"""Trying a trained model on a trial list."""

from collections.abc import Mapping, Sequence

import numpy as np

from sayso.arrays import Floats
from sayso.jobs.scoring import JUDGED, judge_list
from sayso.lists import Coded, Take, Trials
from sayso.runtime.runner import Runner
from sayso.verifier import Model

DECISIONS = ["accept", "reject", "retry"]


def score_trials(
    model: Model,
    enrolments: Mapping[str, Sequence[Take]],
    trials: Trials,
    *,
    far: float | None = None,
    work: Runner | None = None,
    cached: bool = False,
) -> dict[str, Floats | Coded]:
    """The columns that a score list adds to the trial list. Unusable audio gets NaN, `retry` and the reason.

    cached: keep the features on disk, for lists that are scored again and again.
    """
    outcome = judge_list(work or Runner(), model, enrolments, trials, model.default_far if far is None else far, cached)
    decision_of = np.array([0, 1, 1] + [2] * (len(outcome.reasons) - len(JUDGED)), np.int8)[outcome.reason_of]
    verdicts = {"decision": Coded(decision_of, DECISIONS), "reason": Coded(outcome.reason_of, outcome.reasons)}
    return {"score": outcome.column("score"), **verdicts, **outcome.numbers}
