"""Trying a trained model on a trial list."""

from collections.abc import Mapping, Sequence

from sayso.arrays import Floats
from sayso.jobs.scoring import columns_of, judge_list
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
    as_store: bool = True,
) -> dict[str, Floats | Coded]:
    """Return the columns that a score list adds to the trial list. Unusable audio gets NaN, `retry` and a reason.

    cached: keep the features on disk, for lists that are scored again and again.
    as_store: let the enrolled people move each other's thresholds, as in a store. A list of pairs has no such people.
    """
    rate, as_store = model.default_far if far is None else far, as_store and trials.enrolments is None
    return columns_of(judge_list(work or Runner(), model, enrolments, trials, rate, cached, as_store))
