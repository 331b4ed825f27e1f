"""The detector of synthetic speech and the user's own checks, which the service and the command line apply alike."""

import os
import pkgutil
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any

from sayso.checks.synthetic import SyntheticCheck
from sayso.errors import SaysoError
from sayso.jobs.detector import load_with_detector
from sayso.recording import Recording
from sayso.verifier import Model

SETTING = "SAYSO_CHECKS"


def load_model(path: str | PathLike[str] | None) -> Model:
    """Load a model with the pulled detector, if any, and with each `REASON=MODULE:FUNCTION` of the setting.

    A check that cannot be had is an error, and is never passed over.
    """
    model = load_with_detector(path)
    for entry in filter(None, map(str.strip, os.environ.get(SETTING, "").split(","))):
        reason, _, name = map(str.strip, entry.partition("="))
        if ":" not in name:
            raise SaysoError(f"{SETTING} takes REASON=MODULE:FUNCTION, with commas between, not {entry!r}")
        try:
            passes = pkgutil.resolve_name(name)
        except Exception as error:  # Importing runs the user's code.
            raise SaysoError(f"{SETTING}: cannot import {name} ({error!r}). Is it on PYTHONPATH?") from error
        model = model.with_check(reason, passes)
    return model


def synthetic_score(model: Model, recording: Recording) -> float | None:
    """Return the detector's score for a recording, or None if the model has no detector."""
    checks: tuple[Any, ...] = model.vetoes
    return next((check.score(recording) for check in checks if isinstance(check, SyntheticCheck)), None)


def highest(*scores: float | None) -> float | None:
    """Return the highest of the detector's scores that are known."""
    return max((score for score in scores if score is not None), default=None)


def noting_scores(model: Model, scores: list[float]) -> Model:
    """Return the same model, with a detector that adds each score that it gives to a list."""
    if not model.vetoes:
        return model
    checks: tuple[Any, ...] = model.vetoes
    checks = tuple(
        _Noting(**vars(each), scores=scores) if isinstance(each, SyntheticCheck) else each for each in checks
    )
    return replace(model, vetoes=checks).with_id(model.id)


@dataclass(frozen=True, eq=False)
class _Noting(SyntheticCheck):
    scores: list[float] = field(default_factory=list)

    def score(self, recording: Recording) -> float:
        self.scores.append(super().score(recording))
        return self.scores[-1]
