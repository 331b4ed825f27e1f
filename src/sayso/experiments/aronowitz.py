"""Aronowitz's tables 2 to 10 and his claims, on each family of sets named `FAMILY-global`, `-speaker`, `-prompted`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from sayso.errors import ListError, TrainingError
from sayso.evaluation.bootstrap import Estimate, mean
from sayso.evaluation.metrics import Curve
from sayso.experiments.builds import FULL, SMALL, experiments
from sayso.experiments.findings import Cell, Claim, Findings, Table, gain, rise
from sayso.experiments.laboratory import Laboratory
from sayso.experiments.published import CONDITIONS, EERS, LABELS
from sayso.experiments.sets import CHANNELS, MATCHED, MISMATCHED, TrialSet, everyone_in, read_set
from sayso.runtime.runner import Runner
from sayso.systems.fused import Condition
from sayso.training.corpora.corpus import DEVELOPMENT
from sayso.training.recipe import read_recipe

TITLE = "Aronowitz: Text Dependent Speaker Verification Using a Small Development Set"
METHOD = (
    "Figures are in percent: ours, its 95% interval from a bootstrap over speakers, then the paper's in square "
    "brackets. The EER is that of the ROC's convex hull. `background` stands for NIST, `full` for WF_F and `small` for "
    "WF_R. A claim compares EERs averaged over the family's lists, under the same draws of its speakers. "
    "The corpora differ, so compare the patterns and not the levels."
)
FACTOR_ROWS = ("jfa full", "jfa small", "ivector full", "ivector small")
GMM_ROWS = tuple(f"gmm_nap {row}" for row in ("full", "all background", "background NAP", "common subspace", "small"))
HMM_ROWS = tuple(f"hmm_nap {row}" for row in ("full", "common subspace", "fNAP", "small"))
LOSS_ROWS = tuple(f"hmm_nap {row}" for row in ("full", "full NAP and cohort", "full cohort", "small"))
FUSED_ROWS = ("fused full", "fused small")
SYSTEMS = {"jfa": "JFA", "ivector": "i-vectors", "gmm_nap": "GMM-NAP", "hmm_nap": "HMM-NAP"}

Where = tuple[str, str]  # A condition and a channel.


@dataclass
class Family:
    """The results on sets that share their speakers: for each build, on each list."""

    name: str
    eers: dict[str, dict[Where, Estimate]] = field(default_factory=dict)
    curves: dict[str, dict[Where, Curve]] = field(default_factory=dict)

    def shared(self, builds: Sequence[str], channels: Sequence[str] = CHANNELS) -> list[Where]:
        """Return the lists on which all of these builds ran."""
        lists = [(condition, channel) for condition in CONDITIONS for channel in channels]
        return [where for where in lists if all(where in self.eers.get(build, {}) for build in builds)]

    def means(self, *builds: str, channels: Sequence[str] = CHANNELS) -> list[Estimate]:
        """Return each build's EER, averaged over the lists that they share."""
        return [mean(self.eers[build][where] for where in self.shared(builds, channels)) for build in builds]


def reproduce(corpus: Path, work: Runner, seed: int = 0) -> Findings:
    findings = Findings(TITLE, METHOD)
    families = _families(corpus, findings.notes)
    laboratory = Laboratory(work, corpus / "background/all.csv", read_recipe("aronowitz-full"), seed, findings.notes)
    for name, sets in families.items():
        family = Family(name)
        for condition, trials in sets.items():
            _measure(laboratory, family, condition, trials, everyone_in(sets.values()))
        findings.tables += [table for table in _tables(family) if table.cells]
        findings.claims += _claims(family)
    return findings


def _families(corpus: Path, notes: list[str]) -> dict[str, dict[Condition, TrialSet]]:
    """Read each family's trial sets. This comes before any training, so that a faulty list costs no time."""
    families: dict[str, dict[Condition, TrialSet]] = {}
    for condition in CONDITIONS:
        for folder in sorted(each for each in corpus.glob(f"*-{condition}") if each.is_dir()):
            if missing := [f"dev-{size}.csv" for size in (FULL, SMALL) if not _development(folder, size).is_file()]:
                notes.append(f"{folder.name} has no {' or '.join(missing)}, so what needs that is left out.")
            if len(missing) < 2:
                families.setdefault(folder.name.rpartition("-")[0], {})[cast(Condition, condition)] = read_set(folder)
    if not families:
        raise ListError(
            f"{corpus} has no folder NAME-global, NAME-speaker or NAME-prompted with a dev-full.csv or dev-small.csv"
        )
    return dict(sorted(families.items()))


def _development(folder: Path, size: str) -> Path:
    return folder / f"dev-{size}.csv"


def _measure(laboratory: Laboratory, family: Family, condition: Condition, trials: TrialSet, people: list[str]) -> None:
    draws, wanted = trials.draws(people), experiments()
    for experiment in laboratory.work.progress(wanted, f"Builds on {trials.folder.name}", len(wanted)):
        recipe = experiment.recipe
        sizes = {DEVELOPMENT: experiment.development} | ({FULL: FULL} if FULL in recipe.lists else {})
        lists = {name: _development(trials.folder, size) for name, size in sizes.items()}
        if not all(map(Path.is_file, lists.values())) or all(
            condition not in spec.conditions for spec in recipe.systems.values()
        ):
            continue
        try:
            columns = laboratory.run(recipe, condition, lists, trials)
        except TrainingError as error:
            raise TrainingError(f"{trials.folder.name}: {error}") from error
        for channel in CHANNELS:
            if (rows := trials.channels == channel).any():
                listed = draws.only(rows)
                for column, scores in columns.items():
                    build = experiment.results[column]
                    family.eers.setdefault(build, {})[condition, channel] = listed.eer(scores[rows])
                    family.curves.setdefault(build, {})[condition, channel] = trials.curve(scores, rows)


def _tables(family: Family) -> Iterator[Table]:
    gmm, hmm = "UBM / NAP / ZT-norm", "HMM / NAP / ZT-norm"
    yield _eer_table(family, "2", "JFA and i-vectors, matched channel", "System", FACTOR_ROWS, [MATCHED])
    yield _eer_table(family, "3", "JFA and i-vectors, mismatched channel", "System", FACTOR_ROWS, [MISMATCHED])
    yield _eer_table(family, "4", "GMM-NAP, matched channel", gmm, GMM_ROWS, [MATCHED])
    yield _eer_table(family, "5", "GMM-NAP, mismatched channel", gmm, GMM_ROWS, [MISMATCHED])
    yield Table(
        "6", "GMM-NAP: the share of each build's errors that the full set saves", family.name, gmm, _losses(family)
    )
    yield _eer_table(family, "7", "HMM-NAP, global condition", hmm, HMM_ROWS, CHANNELS)
    yield _eer_table(family, "8", "HMM-NAP: where the small set's loss comes from", hmm, LOSS_ROWS, CHANNELS)
    for number, channel in (("9", MATCHED), ("10", MISMATCHED)):
        table = _eer_table(family, number, f"Fusion, {channel} channel", "System", FUSED_ROWS, [channel])
        for where in family.shared(FUSED_ROWS, [channel]):
            full, small = (family.eers[build][where] for build in FUSED_ROWS)
            paper = EERS["fused small", *where] / EERS["fused full", *where] - 1
            table.cells.append(Cell("Relative degradation", where[0], rise(small, full), paper))
        yield table


def _eer_table(
    family: Family, number: str, title: str, rows: str, builds: Sequence[str], channels: Sequence[str]
) -> Table:
    """Return a table of EERs. With one channel its columns are the conditions, and with both, the channels."""
    table = Table(number, title, family.name, rows, [])
    for build in builds:
        for where in family.shared([build], channels):
            column = where[0] if len(channels) == 1 else where[1]
            table.cells.append(Cell(LABELS[build], column, family.eers[build][where], EERS[build, *where] / 100))
            table.plots.setdefault(column, {})[LABELS[build]] = family.curves[build][where]
    return table


def _losses(family: Family) -> list[Cell]:
    """Return table 6. The paper calls it a relative increase, but its figures are 1 - Σ full / Σ build, as are ours."""
    full, cells = GMM_ROWS[0], []
    for build in GMM_ROWS[1:]:
        for channel in CHANNELS:
            if family.shared([full, build], [channel]):
                best, other = (sum(EERS[each, c, channel] for c in CONDITIONS) for each in (full, build))
                ours = gain(*family.means(full, build, channels=[channel]))
                cells.append(Cell(LABELS[build], channel, ours, 1 - best / other))
    return cells


def _claims(family: Family) -> Iterator[Claim]:
    def beats(text: str, rival: str, better: str, baseline: str, paper: float | None = None) -> Iterator[Claim]:
        if family.shared([better, baseline]):
            yield Claim(text, f"gain over {rival}", family.name, gain(*family.means(better, baseline)), paper)

    yield from beats("Robust scoring gains 8%", "the linear score", "jfa full", "jfa linear", 0.08)
    yield from beats("Two-wire NAP gains 6%", "plain NAP", "gmm_nap full", "gmm_nap one-wire", 0.06)
    text = "A text-dependent UBM and NAP gain 37%"
    yield from beats(text, "the background's", "gmm_nap full", "gmm_nap text-independent", 0.37)
    for build in GMM_ROWS[1:-1]:
        text = "Background NAP with subspace removal is the best small-set build"
        yield from beats(text, LABELS[build], GMM_ROWS[-1], build)
    if family.shared(LOSS_ROWS):
        full, small_hmm, small_nap, small = family.means(*LOSS_ROWS)
        in_nap = small_nap - small_hmm
        effect = (in_nap - (small - full - in_nap)) / full
        measure = "its loss less the other two, over the full build's EER"
        yield Claim("Most of the HMM's loss is in its NAP", measure, family.name, effect)
    for size in (FULL, SMALL):
        for system, name in SYSTEMS.items():
            yield from beats("Fusion beats every system", f"{name}, {size}", f"fused {size}", f"{system} {size}")
    if family.shared(FUSED_ROWS):
        cost = rise(*family.means(*reversed(FUSED_ROWS)))
        yield Claim("The small set costs about 20%", "rise in the fusion's EER", family.name, cost, 0.2, is_cost=True)
