"""Trying a trained model on a trial list."""

from collections.abc import Mapping, Sequence

import numpy as np

from sayso.arrays import Floats, distinct
from sayso.jobs.scoring import judge_list
from sayso.lists import Coded, Take, Trials
from sayso.runtime.runner import Runner
from sayso.verifier import Model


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
    judged = judge_list(work or Runner(), model, enrolments, trials, model.default_far if far is None else far, cached)

    def coded(part: int) -> Coded:
        names, codes = distinct(outcome[part] for outcome in judged.outcomes)
        return Coded(codes.astype(np.int8)[judged.outcome_of], names)

    return {"score": judged.columns["score"], "decision": coded(0), "reason": coded(1), **judged.columns}
