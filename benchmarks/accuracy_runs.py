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
from scipy import sparse
from scipy.sparse.csgraph import connected_components

import sayso
from sayso import lists, storage
from sayso.evaluation import bootstrap
from sayso.runtime.cache import code_version
from sayso.runtime.runner import Runner
from sayso.training.batch import score_trials
from sayso.training.recipe import Recipe

LISTS = ("matched", "mismatched", "wrong-text")
UNTOUCHED = {"en-untouched": ("arrows", "global", 0, 4), "ar-untouched": ("arabic", "global", 0.4, 10)}


@dataclass(frozen=True)
class Scores:
    """For each trial of a set: its score, whether it was accepted, and the score list's other numbers."""

    score: np.ndarray
    accepted: np.ndarray
    systems: dict[str, np.ndarray]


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

    @cached_property
    def gender_groups(self) -> list[np.ndarray]:
        """Trials pair speakers of one gender, so the speakers that trials join are a gender group."""
        models, tests = self._speakers
        known, size = tests >= 0, models.max() + 1
        joined = sparse.coo_array((np.ones(known.sum()), (models[known], tests[known])), (size, size))
        labels = connected_components(joined, directed=False)[1][models]
        return [labels == group for group in np.unique(labels)]

    def scores(
        self, work: Runner, recipe: Recipe, development: str = "dev-small.csv", network: Path | None = None
    ) -> Scores:
        """With the bundled model where the set has no development list."""
        key = code_version(), sayso.load().id, str(self.folder), recipe.model_dump(), development, str(network)
        path = self.out / f"{self.name}-{storage.digest(key)[:12]}.npz"
        if not path.exists():
            model = sayso.load()
            if (self.folder / development).exists():
                condition = {"acted": "speaker"}.get(self.name, self.name.split("-")[-1].replace("untouched", "global"))
                options = {"recipe": recipe, "embedding": network and str(network), "work": work}
                model = sayso.train(self.folder / development, condition, **options)
            wanted = [not network or row["list"] != "wrong-text" for row in self.rows]
            enrolments, trials = lists.read_enrolled_trials(self.folder / "enrol.csv", self._joined(wanted))
            columns = score_trials(model, enrolments, trials, work=work, cached=True)
            numbers = {"accepted": columns.pop("decision").codes == 0}
            numbers |= {name: column for name, column in columns.items() if name != "reason"}
            whole = {name: np.zeros(len(self.rows), column.dtype) for name, column in numbers.items()}
            for name, column in numbers.items():
                whole[name][wanted] = column
            np.savez(path, **whole)
        kept = dict(np.load(path))
        return Scores(kept.pop("score"), kept.pop("accepted"), kept)

    def _joined(self, wanted: list[bool]) -> Path:
        path = self.out / f"{self.name}-trials.csv"
        with path.open("w", newline="") as file:
            table = csv.DictWriter(file, ["model", "path", "text", "label"], extrasaction="ignore")
            table.writeheader()
            rows = (row for row, keep in zip(self.rows, wanted, strict=True) if keep)
            table.writerows(row | {"path": self.folder.resolve() / row["path"]} for row in rows)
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
