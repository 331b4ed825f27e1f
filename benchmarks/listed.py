"""A set of the speech benchmark, analysed once, so that its lists can be judged at any rate and by several fits."""

import csv
import zlib
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from disturbances import RATE, Disturbance

import sayso
from sayso.arrays import distinct
from sayso.audio import load
from sayso.checks.protocol import Batch, Evidence
from sayso.checks.voice import VOICE
from sayso.decision.policy import MOST_IN_COHORT
from sayso.decision.rule import VoiceEvidence, decide
from sayso.diarisation.recurrence import own_parts, without_recurring
from sayso.diarisation.trials import callers_only
from sayso.models.supervectors import length_normalise
from sayso.runtime.shards import spread
from sayso.systems.aligners.protocol import statistics_of
from sayso.systems.embedding import NETWORK, embeddings_of
from sayso.verifier.trials import evidence_of


def rows_of(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))


@dataclass(frozen=True)
class Judged:
    """The evidence for one list's trials.

    genuine, usable: for each trial, whether it is the enrolled person's, and whether its audio could be judged.
    voice, gates: the evidence, which covers only the usable trials.
    """

    genuine: np.ndarray
    usable: np.ndarray
    voice: VoiceEvidence
    gates: list[Evidence]

    def errors(self, far: float) -> tuple[float, float]:
        """Return the false accepts and the false rejects. A `retry` counts as a reject."""
        accepted = self.filled(decide(self.voice, self.gates, far).accepted, False)
        return accepted[~self.genuine].mean(), 1 - accepted[self.genuine].mean()

    def filled(self, values: np.ndarray, otherwise: float) -> np.ndarray:
        """Return a value for every trial, given those of the usable ones."""
        np.put(every := np.full(len(self.usable), otherwise), np.flatnonzero(self.usable), values)
        return every


class SpeechList:
    """One list of trials, whose enrolled people are a store, as in `sayso score`."""

    def __init__(self, heard: "HeardSet", name: str) -> None:
        self.heard, self.set, self.name, model = heard, heard.folder.name, name, heard.model
        rows = rows_of(heard.folder / f"trials-{name}.csv")
        self.genuine = np.array([row["label"] == "target" for row in rows])
        self.people = [each for each in dict.fromkeys(row["model"] for row in rows) if heard.takes[each]]
        enrolled = np.flatnonzero([bool(heard.takes[row["model"]]) for row in rows])
        self.asked, claim_of = distinct((rows[n]["model"], rows[n]["text"]) for n in enrolled)
        paths, test_of = distinct(rows[n]["path"] for n in enrolled)
        batch = without_recurring(Batch(self._claims(model)[1], list(map(heard.recording, paths)), claim_of, test_of))
        batch, _ = callers_only(model.comparer, batch)
        fit = np.array([not model.problem(test, bool(rows[0]["text"])) for test in batch.tests])[batch.test_of]
        self.usable = np.isin(np.arange(len(rows)), enrolled[fit])
        self.batch = replace(batch, claim_of=batch.claim_of[fit], test_of=batch.test_of[fit])
        self.gates = evidence_of(model, self.batch, model.default_far)[1]

    def __str__(self) -> str:
        return f"`{self.set}`, {self.name}"

    def judged(self, model: sayso.Model) -> tuple[Judged, Judged]:
        """Return the evidence in the store, and alone. The model must share its aligners with the set's own."""
        voiceprints, claims = self._claims(model)
        checks = model.among(spread(voiceprints, MOST_IN_COHORT)).voice_check, model.voice_check
        evidence = (each.evidence(replace(self.batch, claims=claims)) for each in checks)
        return tuple(Judged(self.genuine, self.usable, each, self.gates) for each in evidence)

    def cosines(self) -> np.ndarray:
        """Return the cosine of each usable test's embedding with the mean of the takes', on the kept speech."""
        extractor = self.heard.model.fused_systems["free"].scorers[NETWORK].aligner
        takes = ([take.observations[VOICE]["free"][NETWORK] for take in self.heard.takes[n]] for n, _ in self.asked)
        voices = np.array([np.mean([embeddings_of(each)[0][0] for each in own], axis=0) for own in takes])
        used, test_of = np.unique(self.batch.test_of, return_inverse=True)
        tests = np.array([embeddings_of(statistics_of(extractor, self.batch.tests[n]))[0][0] for n in used])
        return np.vecdot(length_normalise(voices)[self.batch.claim_of], length_normalise(tests)[test_of])

    def _claims(self, model: sayso.Model) -> tuple[list[sayso.Voiceprint], list]:
        voiceprints = {name: self.heard.voiceprint(model, name) for name in self.people}
        return list(voiceprints.values()), [model.claim(voiceprints[n], model.words(text)) for n, text in self.asked]


class HeardSet:
    """A set whose people have been enrolled. `disturb` changes every recording, on both sides of its trials."""

    def __init__(self, model: sayso.Model, folder: Path, disturb: Disturbance | None = None) -> None:
        self.model, self.folder, self.disturb = model, folder, disturb
        self.recording, self.takes, listed = cache(self._recording), defaultdict(list), defaultdict(list)
        for row in rows_of(folder / "enrol.csv"):
            listed[row["model"]].append(row)
        for name, rows in listed.items():
            for place, part in own_parts([self._recording(row["path"]) for row in rows]).items():
                with suppress(sayso.UnusableAudio):
                    self.takes[name].append(model.enroller.observe(part, model.words(rows[place]["text"]), name))
        self._enrolled = {name: model.enroller.voiceprint(takes) for name, takes in self.takes.items() if takes}

    def lists(self, names: tuple[str, ...] = ("matched", "mismatched")) -> list[SpeechList]:
        return [SpeechList(self, name) for name in names if (self.folder / f"trials-{name}.csv").exists()]

    def voiceprint(self, model: sayso.Model, name: str) -> sayso.Voiceprint:
        """Only the voice check's reference differs from one fit to another."""
        own = self._enrolled[name]
        if model is self.model:
            return own
        return replace(own, model=model.id, references=own.references | {VOICE: model.voice_check.enrol(own.takes)})

    def _recording(self, path: str) -> sayso.Recording:
        if not self.disturb:
            return sayso.Recording.of(self.folder / path)
        samples = self.disturb(load(self.folder / path, RATE).samples, np.random.default_rng(zlib.crc32(path.encode())))
        return sayso.Recording.of((samples / np.abs(samples).max() / 2, RATE))
