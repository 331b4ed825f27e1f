"""One folder of a corpus: its enrolments and trial lists, and who is behind each model."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sayso.arrays import Bools, Floats, Ints
from sayso.errors import ListError
from sayso.evaluation import bootstrap, metrics
from sayso.evaluation.bootstrap import Bootstrap
from sayso.lists import Take, Trials, cells, read_enrolled_trials, read_table

MATCHED, MISMATCHED = CHANNELS = ("matched", "mismatched")
MODEL_NAME = re.compile(r"(?P<speaker>.+)-(?P<line>landline|cellular|wideband)(-.*)?")


@dataclass(frozen=True, eq=False)
class TrialSet:
    """A folder's trial lists, end to end. Trial n tries `takes[test_of[n]]` against model `model_of[n]`.

    enrolments: each model's places in `takes`. channels: each trial's list.
    speakers, lines, genders: one for each model. A line or gender that is not known is "".
    """

    folder: Path
    takes: list[Take]
    enrolments: list[list[int]]
    model_of: Ints
    test_of: Ints
    is_target: Bools
    channels: np.ndarray[tuple[int], np.dtype[np.str_]]
    speakers: list[str]
    lines: list[str]
    genders: list[str]

    def draws(self, everyone: Sequence[str]) -> Bootstrap:
        """Return a bootstrap over `everyone`. Sets that are given the same people get the same draws."""
        numbers = {speaker: number for number, speaker in enumerate(everyone)}
        claimed = np.array([numbers[speaker] for speaker in self.speakers])[self.model_of]
        owners = np.full(len(self.takes), -1)
        owners[self.test_of[self.is_target]] = claimed[self.is_target]
        return bootstrap.over_speakers(self.is_target, claimed, owners[self.test_of], speakers=len(everyone))

    def listed(self) -> tuple[dict[str, list[Take]], Trials]:
        """Return the set as an enrolment list and one trial list."""
        enrolments = {str(model): [self.takes[n] for n in takes] for model, takes in enumerate(self.enrolments)}
        indices = self.model_of.astype(np.int32), self.test_of.astype(np.int32), self.is_target.astype(np.int8)
        return enrolments, Trials(list(enrolments), self.takes, *indices, None)

    def measurable(self, rows: Bools) -> bool:
        return bool(self.is_target[rows].any() and not self.is_target[rows].all())

    def curve(self, scores: Floats, rows: Bools) -> metrics.Curve:
        return metrics.curve(scores[rows & self.is_target], scores[rows & ~self.is_target])


def everyone_in(sets: Iterable[TrialSet]) -> list[str]:
    return sorted({speaker for each in sets for speaker in each.speakers})


def read_set(folder: Path) -> TrialSet:
    """Read a folder's `enrol.csv` with its `trials-matched.csv`, `trials-mismatched.csv` or both."""
    places: dict[Take, int] = {}
    models: dict[str, list[Take]] = {}
    parts = []
    for channel in CHANNELS:
        if not (path := folder / f"trials-{channel}.csv").is_file():
            continue
        enrolled, trials = read_enrolled_trials(folder / "enrol.csv", path)
        if set(trials.labels.tolist()) != {0, 1}:
            raise ListError(f"{path}: every trial needs a label, and there must be targets and non-targets")
        models |= enrolled
        numbers = {name: number for number, name in enumerate(models)}
        model_of = np.array([numbers[name] for name in trials.models])[trials.model_index]
        test_of = np.array([places.setdefault(take, len(places)) for take in trials.tests])[trials.test_index]
        parts.append((model_of, test_of, trials.labels == 1, np.full(len(trials), channel)))
    if not parts:
        raise ListError(f"{folder} has no trials-matched.csv or trials-mismatched.csv")
    model_of, test_of, is_target, channels = map(np.concatenate, zip(*parts, strict=True))
    enrolments = [[places.setdefault(take, len(places)) for take in takes] for takes in models.values()]
    names, lines, genders = _labels(folder / "enrol.csv", list(models))
    speakers = _speakers(list(models), names, model_of, test_of, is_target)
    return TrialSet(folder, list(places), enrolments, model_of, test_of, is_target, channels, speakers, lines, genders)


def _labels(path: Path, models: list[str]) -> tuple[list[str], list[str], list[str]]:
    """Return each model's speaker, line and gender, from those columns or from a name such as `ann-landline-1`."""
    table = read_table(path, ("path", "model|speaker"), "recordings")
    owners = table.read("model" if table.find("model") else "speaker", cells.name)

    def label(column: str) -> list[str]:
        given = dict(zip(owners, table.read(column, cells.name), strict=True))
        named = (MODEL_NAME.fullmatch(model) for model in models)
        return [
            given.get(model) or (match.groupdict().get(column, "") if match else "")
            for model, match in zip(models, named, strict=True)
        ]

    return label("speaker"), [line.lower() for line in label("line")], list(map(cells.gender, label("gender")))


def _speakers(models: list[str], names: list[str], model_of: Ints, test_of: Ints, is_target: Bools) -> list[str]:
    """Return each model's speaker. Models with no named speaker share one if target trials join them."""
    groups = np.zeros(len(models), int)
    groups[model_of] = bootstrap.find_speakers(is_target, model_of, test_of)[0]
    firsts: dict[int, str] = {}
    return [name or firsts.setdefault(group, model) for model, name, group in zip(models, names, groups, strict=True)]
