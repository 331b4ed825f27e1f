"""A score list's figures: for the whole list, for each group of its trials, and for other columns of scores."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from sayso.arrays import Bools, Floats, Ints
from sayso.errors import ListError
from sayso.evaluation import metrics
from sayso.evaluation.bootstrap import Bootstrap, Estimate, find_speakers, over_speakers
from sayso.evaluation.metrics import SRE08, Costs, Curve
from sayso.evaluation.rates import LOWEST_FAR, SCORED_BY, SCORED_FAR
from sayso.evaluation.spoofs import SpoofFigures, SpoofResults, SpoofTrials
from sayso.lists import SPOOF, Coded, ScoreList
from sayso.results import BY_VOICE

USUAL_GROUPS = ("gender", "line")
CLIP_PARTS = ("channel", "start")  # One file can hold several speakers.
_VERDICT = "decision", "reason", LOWEST_FAR, SCORED_BY, SCORED_FAR
USEFUL_COLUMNS = ("model", "path", "speaker", "attack", *CLIP_PARTS, *_VERDICT, *USUAL_GROUPS)
_REVERSED = 0.1  # Scores seem reversed if turning them over would take this much off the EER.
MOST_GROUPS = 1000
_LONG_LIST = 200_000  # Trials, past which fewer replicates are drawn.


@dataclass(frozen=True)
class Separation:
    """How well some scores separate targets from non-targets. These figures need both kinds of trial."""

    curve: Curve
    eer: Estimate
    min_dcf: Estimate
    act_dcf: Estimate
    cllr: float
    min_cllr: float


@dataclass(frozen=True)
class Figures:
    """The counts and figures of some trials. The two error rates are those of the list's own `decision` column."""

    targets: int
    nontargets: int
    unscored: int
    separation: Separation | None
    false_rejects: Estimate | None
    false_accepts: Estimate | None

    def as_json(self) -> dict[str, object]:
        """Return the figures for JSON. Rates are fractions, and a figure that is absent or infinite is None."""
        figures: dict[str, Estimate | float | None] = {
            name: getattr(self.separation, name, None) for name in ("eer", "min_dcf", "act_dcf", "cllr", "min_cllr")
        }
        figures["step_eer"] = float(self.separation.curve.step_eer()) if self.separation else None
        figures |= {"false_rejects": self.false_rejects, "false_accepts": self.false_accepts}
        values = {name: each.value if isinstance(each, Estimate) else each for name, each in figures.items()}
        return {
            **{name: value if value is not None and math.isfinite(value) else None for name, value in values.items()},
            "targets": self.targets,
            "nontargets": self.nontargets,
            "unscored": self.unscored,
            "intervals": {name: each.interval for name, each in figures.items() if isinstance(each, Estimate)},
        }


@dataclass(frozen=True, eq=False)
class Results:
    """Everything measured on the labelled trials. `scores` and `groups` are those of the first of `systems`."""

    scores: Floats
    columns: Mapping[str, Coded]
    trials: Bootstrap
    costs: Costs
    systems: dict[str, Figures]
    groups: dict[str, dict[str, Figures]]
    speakers: int | None
    missing: int
    unkeyed: int
    unlabelled: int
    spoofs: SpoofResults | None
    seems_reversed: bool

    @property
    def column(self) -> str:
        return next(iter(self.systems))

    @property
    def accepted(self) -> Bools | None:
        """The list's own decisions, if it has any and they were made on these scores."""
        decided = _accepted(self.columns.get("decision")) if is_main_score(self.column) else None
        return None if decided is None else decided > 0

    def separations(self) -> dict[str, Separation]:
        return {name: figures.separation for name, figures in self.systems.items() if figures.separation}

    def eer_changes(self) -> dict[str, Estimate]:
        """Return each other column's EER less the first's, with an interval that is paired by speaker."""
        eers = {name: each.eer for name, each in self.separations().items()}
        return {name: eer - eers[self.column] for name, eer in eers.items() if name != self.column}

    def decided_by(self) -> tuple[list[str], list[str]]:
        """Return the ids of the models and the false-accept rates behind the list's decisions, where it names them."""
        models, rates = (
            sorted(filter(None, self.columns[key].names)) if key in self.columns and self.accepted is not None else []
            for key in (SCORED_BY, SCORED_FAR)
        )
        return models, rates

    def as_json(self) -> dict[str, object]:
        spoofs = self.spoofs or SpoofResults(SpoofFigures(), {}, {}, None)
        by = {key: {name: each.as_json() for name, each in groups.items()} for key, groups in self.groups.items()}
        for key, groups in spoofs.groups.items():
            for name, each in groups.items():
                by[key][name] = each.added_to(by[key].get(name, {}))
        return {
            "column": self.column,
            **spoofs.pooled.added_to(self.systems[self.column].as_json()),
            "spoof_threshold": spoofs.threshold,
            "attacks": {name: each.added_to({}) for name, each in spoofs.attacks.items()},
            "speakers": self.speakers,
            "missing": self.missing,
            "unkeyed": self.unkeyed,
            "unlabelled": self.unlabelled,
            "seems_reversed": self.seems_reversed,
            "costs": asdict(self.costs),
            "by": by,
            "others": {
                name: {**self.systems[name].as_json(), "eer_change": each.value, "eer_change_interval": each.interval}
                for name, each in self.eer_changes().items()
            },
        }


def evaluate(
    listed: ScoreList,
    *,
    name: str = "the list",
    column: str = "score",
    others: Mapping[str, Floats] | None = None,
    by: Sequence[str] = (),
    costs: Costs = SRE08,
) -> Results:
    """Measure `listed`, whose scores came from `column`, and any `others` for the same rows.

    Spoofs are measured apart, and count in none of the ordinary figures.
    """
    _require_trials(listed, name)
    labelled = listed.labels >= 0
    rows = slice(None) if labelled.all() else labelled
    scores, is_target = listed.scores[rows], listed.labels[rows] == 1
    columns = {key: Coded(coded.codes[rows], coded.names) for key, coded in listed.columns.items()}
    by = by or [key for key in USUAL_GROUPS if key in columns and 1 < len(columns[key].names) <= MOST_GROUPS]
    for key in [*by, *{"attack"} & set(columns)]:
        if (count := len(columns[key].names)) > MOST_GROUPS:
            raise ListError(
                f"{name}: column {key!r} has {count:,} values, and results come for {MOST_GROUPS:,} at most"
            )
    trials, speakers = _bootstrap(is_target, columns)
    accepted = _accepted(columns.get("decision"))

    def measure(key: str, values: Floats, rows: Ints | None = None) -> Figures:
        decided = accepted if is_main_score(key) else None
        if rows is None:
            return _figures(trials, values, decided, costs)
        return _figures(trials.only(rows), values[rows], None if decided is None else decided[rows], costs)

    systems = {column: scores} | {key: values[rows] for key, values in (others or {}).items()}
    figures = {key: measure(key, values) for key, values in systems.items()}
    separation, seems_reversed = figures[column].separation, False
    if separation and separation.eer.value > 0.5 - _REVERSED:
        turned = metrics.eer(-scores[is_target], -scores[~is_target])
        seems_reversed = turned < separation.eer.value - _REVERSED
    return Results(
        scores,
        columns,
        trials,
        costs,
        figures,
        {key: {group: measure(column, scores, some) for group, some in _groups(columns[key])} for key in by},
        speakers,
        listed.missing,
        listed.unkeyed,
        int((listed.labels == -1).sum()),
        _spoofs(listed, is_main_score(column), separation, by) if (listed.labels == SPOOF).any() else None,
        seems_reversed,
    )


def final_scores(scores: Floats, columns: Mapping[str, Coded]) -> Floats:
    """Return a list's own scores, with NaN for each trial that a check rejected whatever its score."""
    accepted, reasons = _accepted(columns.get("decision")), columns.get("reason")
    if accepted is None or reasons is None:
        return scores
    by_voice = np.array([(name or None) in BY_VOICE for name in reasons.names])[reasons.codes]
    return np.where(by_voice | (accepted > 0), scores, np.nan)


def _spoofs(listed: ScoreList, own_scores: bool, separation: Separation | None, by: Sequence[str]) -> SpoofResults:
    """Count the spoofs that the list's decisions accept, or else those that reach its equal-error threshold."""
    columns, everything = listed.columns, np.arange(len(listed.labels))
    accepted, threshold = _accepted(columns.get("decision")) if own_scores else None, None
    if accepted is None and separation and math.isfinite(equal := separation.curve.equal_error_threshold()):
        accepted, threshold = (listed.scores >= equal).astype(np.float16), equal
    trials = SpoofTrials(
        listed.labels,
        final_scores(listed.scores, columns) if own_scores else listed.scores,
        accepted,
        listed.synthetic,
        columns["model"].codes if "model" in columns else everything,
        _clips(columns) if "path" in columns else everything,
    )
    is_spoof, real = listed.labels == SPOOF, np.flatnonzero(listed.labels >= 0)
    attacks = _groups(columns["attack"]) if "attack" in columns else ()
    return SpoofResults(
        trials.measure(everything),
        {name: trials.measure(np.r_[real, rows[is_spoof[rows]]]) for name, rows in attacks if is_spoof[rows].any()},
        {key: {name: trials.measure(rows) for name, rows in _groups(columns[key])} for key in by},
        threshold,
    )


def is_main_score(column: str) -> bool:
    """Return whether this is the column on which a list's decisions were made."""
    return column.strip().lower() == "score"


def _require_trials(listed: ScoreList, name: str) -> None:
    if (listed.labels == -1).all():
        raise ListError(f"{name}: no trial is labelled target or nontarget. Add a `label` column, or give a --key")
    for label, kind in ((1, "target"), (0, "non-target")):
        if not np.isin(listed.labels, (label, SPOOF)).any():
            raise ListError(f"{name} has no {kind} trials, and errors are measured on both kinds")
    if np.isnan(listed.scores[listed.labels != -1]).all():
        raise ListError(f"{name}: no labelled trial has a score")


def _bootstrap(is_target: Bools, columns: Mapping[str, Coded]) -> tuple[Bootstrap, int | None]:
    """Return a bootstrap over speakers if the list shows them, else over models or trials, and the speakers' count."""
    tests: Ints = np.full(len(is_target), -1, np.int8)
    if not len(is_target):
        return Bootstrap(is_target, np.empty(0, np.int16), np.empty(0, np.int16), np.ones((1, 1))), 0
    if "model" not in columns:
        models: Ints = np.arange(len(is_target), dtype=np.int32)
    elif "path" not in columns:
        models = np.unique(columns["model"].codes, return_inverse=True)[1]
    else:
        names = None
        if (named := columns.get("speaker")) is not None:
            names = np.array([code if name else -1 for code, name in enumerate(named.names)], np.int32)[named.codes]
        models, tests = find_speakers(is_target, columns["model"].codes, _clips(columns), names)
    trials = over_speakers(is_target, models, tests, replicates=1000 if len(is_target) <= _LONG_LIST else 200)
    return trials, int(models.max()) + 1 if "model" in columns else None


def _clips(columns: Mapping[str, Coded]) -> Ints:
    """Return a number for each trial's test recording."""
    clips = columns["path"].codes
    for part in (columns[name] for name in CLIP_PARTS if name in columns):
        clips = np.unique(clips.astype(np.int64) * len(part.names) + part.codes, return_inverse=True)[1]
    return clips


def _accepted(decisions: Coded | None) -> Floats | None:
    """Return 1 for each accept and 0 for anything else, or None if the column is absent or not in Sayso's words."""
    if decisions is None:
        return None
    names = [name.strip().lower() for name in decisions.names]
    if not any(names) or set(names) - {"accept", "reject", "retry", ""}:
        return None
    return np.array([name == "accept" for name in names], np.float16)[decisions.codes]


def _groups(column: Coded) -> Iterator[tuple[str, Ints]]:
    """Yield each value that occurs, in alphabetical order, with its rows."""
    ends = np.cumsum(np.bincount(column.codes, minlength=len(column.names)))
    rows = np.split(np.argsort(column.codes, kind="stable"), ends[:-1])
    for code in sorted(range(len(column.names)), key=column.names.__getitem__):
        if len(rows[code]):
            yield column.names[code], rows[code]


def _figures(trials: Bootstrap, scores: Floats, accepted: Floats | None, costs: Costs) -> Figures:
    targets, nontargets = trials.sizes
    separation = None
    if targets and nontargets:
        sides = np.sort(scores[trials.is_target]), np.sort(scores[~trials.is_target])  # Once for every measure.
        curve = metrics.curve(*sides)
        estimates = *trials.eer_and_min_dcf(scores, costs, curve), trials.act_dcf(scores, costs)
        separation = Separation(curve, *estimates, metrics.cllr(*sides), metrics.min_cllr(*sides))
    rejects, accepts = (None, None) if accepted is None or not len(scores) else trials.error_rates(accepted, 0.5)
    unscored = int(np.isnan(scores).sum())
    return Figures(
        targets, nontargets, unscored, separation, rejects if targets else None, accepts if nontargets else None
    )
