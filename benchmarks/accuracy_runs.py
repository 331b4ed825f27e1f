"""Rendering the benchmark, and training and scoring one set of it. Finished scores are kept, so a run resumes."""

import csv
import importlib.util
import subprocess
import sys
from argparse import Namespace
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

import sayso
from sayso import lists, storage
from sayso.evaluation import bootstrap
from sayso.evaluation.bootstrap import Estimate
from sayso.runtime.cache import code_version
from sayso.runtime.runner import Runner
from sayso.training.batch import score_trials
from sayso.training.recipe import Recipe

LISTS = ("matched", "mismatched", "wrong-text")
VOICE_LISTS = LISTS[:2]
UNTOUCHED = {"en-untouched": ("arrows", "global", 0, 4), "ar-untouched": ("arabic", "global", 0.4, 10)}


@dataclass(frozen=True)
class Scores:
    """For each trial of a set: its score and threshold, whether it was accepted, and the score list's other numbers.

    foretold: the false accepts and the false rejects that training expected, each as (rate, low, high).
    """

    score: np.ndarray
    threshold: np.ndarray
    accepted: np.ndarray
    foretold: np.ndarray
    systems: dict[str, np.ndarray]

    @property
    def lead(self) -> np.ndarray:
        """The score less its threshold. Unusable audio ranks lowest."""
        return np.nan_to_num(self.score - self.threshold, nan=-1e6)


@dataclass(frozen=True)
class SpeechSet:
    """One set of the benchmark, with its lists joined so that every recording is heard once."""

    name: str
    bench: Path
    out: Path
    speech: Path
    seed: int

    @cached_property
    def folder(self) -> Path:
        folder = self.bench / self.name
        if not (folder / "trials-matched.csv").exists():
            if self.name in UNTOUCHED:
                self._render_untouched(folder)
            else:
                command = [sys.executable, self.speech / "render.py", self.bench, self.name, "--seed", str(self.seed)]
                subprocess.run(command, check=True, stdout=sys.stderr)
        return folder

    @cached_property
    def rows(self) -> list[dict[str, str]]:
        """The wrong-text list's targets are those of the other two, so only its non-targets are added."""
        rows = {}
        for name in LISTS:
            if (path := self.folder / f"trials-{name}.csv").exists():
                with path.open(newline="") as file:
                    for row in csv.DictReader(file):
                        rows.setdefault((row["model"], row["path"]), row | {"list": name})
        return list(rows.values())

    @cached_property
    def is_target(self) -> np.ndarray:
        return np.array([row["label"] == "target" for row in self.rows])

    def in_list(self, name: str) -> np.ndarray:
        own = np.array([row["list"] == name for row in self.rows])
        return own | self.is_target if name == "wrong-text" and own.any() else own

    @cached_property
    def _speakers(self) -> tuple[np.ndarray, np.ndarray]:
        models, tests = (
            np.unique([row[key] for row in self.rows], return_inverse=True)[1] for key in ("model", "path")
        )
        return bootstrap.find_speakers(self.is_target, models, tests)

    def draws(self, rows: np.ndarray) -> bootstrap.Bootstrap:
        """Sets made from one corpus number their speakers alike, so their figures are paired."""
        return bootstrap.over_speakers(self.is_target, *self._speakers, replicates=500).only(rows)

    def eer(self, scores: np.ndarray, listed: str) -> Estimate:
        rows = self.in_list(listed)
        return self.draws(rows).step_eer(scores[rows])

    def decided(self, scores: Scores, listed: str) -> tuple[Estimate, Estimate]:
        """False rejects and false accepts of the decisions made. A `retry` counts as a reject."""
        rows = self.in_list(listed)
        return self.draws(rows).error_rates(scores.accepted[rows].astype(float), 0.5)

    def scores(self, work: Runner, model: sayso.Model, recipe: Recipe | None = None, as_store: bool = True) -> Scores:
        """By this model, or by one that a `recipe` trains on `dev-small.csv` with it as the background."""
        key = code_version(), model.id, str(self.folder), recipe and recipe.model_dump(), as_store
        path = self.out / f"{self.name}-{storage.digest(key)[:12]}.npz"
        if not path.exists():
            if recipe:
                condition = self.name.split("-")[-1]
                model = sayso.train(
                    self.folder / "dev-small.csv", condition, background=model, recipe=recipe, work=work
                )
            enrolments, trials = lists.read_enrolled_trials(self.folder / "enrol.csv", self._joined())
            columns = score_trials(model, enrolments, trials, work=work, cached=True, as_store=as_store)
            accepted = columns.pop("decision").codes == 0
            outlook = next(iter(model.origin["outlook"].values()))
            foretold = [outlook.get(name, [np.nan] * 3) for name in ("false_accepts", "false_rejects")]
            del columns["reason"]
            np.savez(path, accepted=accepted, foretold=foretold, **columns)
        kept = dict(np.load(path))
        return Scores(kept.pop("score"), kept.pop("threshold"), kept.pop("accepted"), kept.pop("foretold"), kept)

    def _joined(self) -> Path:
        path = self.out / f"{self.name}-trials.csv"
        with path.open("w", newline="") as file:
            listed = csv.DictWriter(file, ["model", "path", "text", "label"], extrasaction="ignore")
            listed.writeheader()
            listed.writerows(row | {"path": self.folder.resolve() / row["path"]} for row in self.rows)
        return path

    def _render_untouched(self, folder: Path) -> None:
        """A shared-phrase set as the microphones heard it, with no line simulated on any recording."""
        spec = importlib.util.spec_from_file_location("render", self.speech / "render.py")
        render = sys.modules["render"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(render)
        render.args, render.LINES = Namespace(source=self.speech, seed=self.seed), ("wideband", "wideband")
        render.phrases(folder, *UNTOUCHED[self.name])
        enrolment = folder / "enrol.csv"  # Both of the "lines" wrote every row.
        enrolment.write_text("".join(dict.fromkeys(enrolment.read_text().splitlines(keepends=True))))


def shown(estimate: Estimate | float | None, scale: float = 100) -> str:
    if not isinstance(estimate, Estimate):
        return "" if estimate is None else f"{scale * estimate:.2f}"
    interval = f" ({scale * estimate.interval[0]:.2f}–{scale * estimate.interval[1]:.2f})" if estimate.interval else ""
    return f"{scale * estimate.value:.2f}{interval}"


def table(header: list[str], rows: list[list[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print(flush=True)
