"""Ning, Zou and Hu's table I, on `free-wide`, and table II, on `free`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sayso.arrays import Bools
from sayso.errors import ListError
from sayso.evaluation.bootstrap import Estimate, find_speakers, mean
from sayso.experiments.findings import Cell, Claim, Findings, Table, gain
from sayso.experiments.laboratory import Laboratory, Scores
from sayso.experiments.published import TABLE_I, TABLE_II
from sayso.experiments.sets import MATCHED, TrialSet, everyone_in, read_set
from sayso.frontend.cepstra import BandName
from sayso.frontend.pitch import HIGH_VOICE_HZ
from sayso.runtime.runner import Runner
from sayso.scoring.normalisation import Kind, Normaliser
from sayso.training.corpora.corpus import Item
from sayso.training.corpora.sampling import pitch_of
from sayso.training.recipe import Recipe, read_recipe

TITLE = "Ning, Zou and Hu: A New Score Normalization for Text-Independent Speaker Verification"
METHOD = (
    "Each cell has our figure, its 95% interval from a bootstrap over speakers, then the paper's in square brackets. "
    "The EER is in percent, on the ROC's convex hull. The DCF is the least normalised cost for a target prior of 0.01, "
    "a miss cost of 10 and a false-accept cost of 1. The paper states no costs, so its DCFs do not compare with ours. "
    "A claim compares EERs averaged over a table's columns, under the same draws of the speakers."
)
ROWS: dict[Kind, str] = {
    "none": "Cosine",
    "z": "Z-norm",
    "t": "T-norm",
    "zt": "ZT-norm",
    "tz": "TZ-norm",
    "ratio": "Rnorm",
    "shifted_ratio": "Rnorm, shifted",
}

Published = Mapping[str, Sequence[tuple[float, float]]]
Columns = dict[str, Bools]  # Each column's trials, in the paper's order.


def reproduce(corpus: Path, work: Runner, seed: int = 0, recipe: Recipe | None = None) -> Findings:
    findings, recipe = Findings(TITLE, METHOD), recipe or read_recipe("ning")
    sets = {name: read_set(corpus / name) for name in ("free-wide", "free") if (corpus / name).is_dir()}
    if not sets:
        raise ListError(f"{corpus} has no folder named free or free-wide")
    findings.notes += [f"There is no {name}, so its table is left out." for name in {"free-wide", "free"} - set(sets)]
    pairs = by_lines(sets["free"]) if "free" in sets else {}

    if wide := sets.get("free-wide"):
        scores, items = _run(work, recipe, "wide", corpus / "background-wide", wide, seed, findings.notes)
        _report(findings, "I", "By gender", wide, scores, by_gender(wide, items), TABLE_I)
    if narrow := sets.get("free"):
        scores, _ = _run(work, recipe, "telephone", corpus / "background", narrow, seed, findings.notes)
        _report(findings, "II", "By the enrolment's line and the test's", narrow, scores, pairs, TABLE_II)
    return findings


def every_normalisation(trained: Normaliser) -> dict[str, Normaliser]:
    return {kind: replace(trained, kind=kind) for kind in ROWS}


def _run(
    work: Runner, recipe: Recipe, band: BandName, background: Path, trials: TrialSet, seed: int, notes: list[str]
) -> tuple[Scores, list[Item]]:
    recipe = recipe.model_copy(update={"band": band})
    laboratory = Laboratory(work, background / "all.csv", recipe, seed, notes)
    return laboratory.run(recipe, "free", {}, trials, every_normalisation), laboratory.heard(trials)


def by_gender(trials: TrialSet, items: list[Item]) -> Columns:
    """Return the women's trials and the men's, going by the enrolment list's genders, or else by pitch.

    Where the trials fall into two groups that never meet, as same-gender trials do, each group goes as a whole.
    """
    if set(trials.genders) <= {"f", "m"}:
        female = np.array(trials.genders) == "f"
    else:
        groups = np.zeros(len(trials.enrolments), int)
        groups[trials.model_of] = find_speakers(np.ones_like(trials.is_target), trials.model_of, trials.test_of)[0]
        if groups.max() != 1:
            groups = np.unique(trials.speakers, return_inverse=True)[1]
        pitches = np.array([pitch_of([items[n] for n in takes]) for takes in trials.enrolments])
        female = np.array([np.median(pitches[groups == group]) > HIGH_VOICE_HZ for group in groups])
    return {"female": female[trials.model_of], "male": ~female[trials.model_of]}


def by_lines(trials: TrialSet) -> Columns:
    """Return the trials of each pair of lines. The paper's Mic1 is the landline, or else the first alphabetically."""
    lines = sorted(set(trials.lines), key=lambda line: (line != "landline", line))
    if "" in lines or len(lines) > 2:
        raise ListError(f"{trials.folder / 'enrol.csv'}: table II needs a line column that gives each model one of two")
    enrolled, matched = np.array(trials.lines)[trials.model_of], trials.channels == MATCHED
    first, second = [*lines, "other"][:2]
    return {
        f"{own} to {test}": (enrolled == own) & (matched == (own == test))
        for own in (first, second)
        for test in (first, second)
    }


def _report(
    findings: Findings, number: str, title: str, trials: TrialSet, scores: Scores, columns: Columns, paper: Published
) -> None:
    table = Table(number, title, trials.folder.name, "Scoring", [])
    draws = trials.draws(everyone_in([trials]))
    eers: dict[str, list[Estimate]] = {kind: [] for kind in ROWS}
    for place, (column, rows) in enumerate(columns.items()):
        if not trials.measurable(rows):
            findings.notes.append(f"{table.corpus} lacks targets or non-targets for the column '{column}'.")
            continue
        listed = draws.only(rows)
        for kind, label in ROWS.items():
            eer, cost = listed.eer_and_min_dcf(scores[kind][rows])
            their_eer, their_cost = paper[kind][place] if kind in paper else (None, None)
            table.cells.append(Cell(label, f"{column} EER", eer, their_eer and their_eer / 100))
            table.cells.append(Cell(label, f"{column} DCF", cost, their_cost, is_cost=True))
            table.plots.setdefault(column, {})[label] = trials.curve(scores[kind], rows)
            eers[kind].append(eer)
    if table.cells:
        findings.tables.append(table)
        for ratio, form in (("ratio", "as published"), ("shifted_ratio", "shifted")):
            effect = gain(mean(eers[ratio]), mean(eers["none"]))
            findings.claims.append(Claim("Rnorm beats the cosine", f"gain, {form}", table.corpus, effect))
