"""Training and scoring many recipes on one background, with nothing done twice."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from sayso.arrays import Floats
from sayso.errors import TextError
from sayso.experiments.sets import TrialSet
from sayso.frontend.cepstra import BandName
from sayso.lists import Utterance, read_development
from sayso.models.statistics import stack
from sayso.runtime.cache import code_version
from sayso.runtime.recordings import describe
from sayso.runtime.runner import Runner
from sayso.runtime.shards import chunks
from sayso.scoring.normalisation import Normaliser
from sayso.scoring.thresholds import DEFAULT_FAR
from sayso.systems.panel import Scorer
from sayso.text import words
from sayso.training import steps
from sayso.training.assembly import SPARE, Assembly
from sayso.training.background import Background
from sayso.training.corpus import Corpus, Item, hear_all, key_of, survey
from sayso.training.data import TrainingData
from sayso.training.recipe import BACKGROUND, DEVELOPMENT, Recipe
from sayso.training.sizes import require_room
from sayso.verifier import Condition, Model

FUSED = "fused"
BLOCK = 256  # Tests scored at a time.

Scores = dict[str, Floats]
# Names the normalisers to try on a system of this name.
Variants = Callable[[str, Normaliser], dict[str, Normaliser]]


def as_trained(name: str, normaliser: Normaliser) -> dict[str, Normaliser]:
    return {name: normaliser}


@dataclass
class Laboratory:
    """base: the recipe whose band and sizes the background gets. notes: gains a line for each recording left out."""

    work: Runner
    background_list: Path
    base: Recipe
    seed: int
    notes: list[str]
    _background: Background | None = None
    _corpora: dict[Path, Corpus] = field(default_factory=dict)
    _heard: dict[TrialSet, list[Item]] = field(default_factory=dict)

    @property
    def band(self) -> BandName:
        return self.base.band

    def train(self, recipe: Recipe, condition: Condition, lists: Mapping[str, Path]) -> Model:
        """What `sayso train` builds from these lists. With none, the background's list is the development list."""
        whole = self._corpus(self.background_list, "free")
        if self._background is None:
            require_room(self.base)
            self._background = Background.of_list(self.work, whole, self.base, self.seed)
        spare = self._background.spare or whole
        corpora = {name: self._corpus(path, condition) for name, path in lists.items()}
        corpora = (corpora or {DEVELOPMENT: whole, SPARE: spare}) | {BACKGROUND: spare}
        materials = TrainingData(self.work, recipe, self._background, corpora, self.seed)
        return Assembly(materials, condition, None, None, DEFAULT_FAR).model()

    def run(
        self,
        recipe: Recipe,
        condition: Condition,
        lists: Mapping[str, Path],
        trials: TrialSet,
        variants: Variants = as_trained,
    ) -> Scores:
        """Each system's normalised scores, and their fusion. A run that finished before is read from the cache."""
        corpora = [self._corpus(self.background_list, "free"), *(self._corpus(p, condition) for p in lists.values())]
        data = [(key_of(each.items), [(item.line, item.gender) for item in each.items]) for each in corpora]
        tried = key_of(self.heard(trials)), trials.enrolments, trials.model_of, trials.test_of
        settings = self.base.model_dump(), recipe.model_dump(), condition, list(lists), self.seed, variants.__name__
        key = code_version("scoring", "training", "experiments"), settings, data, tried
        return self.work.once(key, lambda: self.score(self.train(recipe, condition, lists), trials, variants))

    def score(self, model: Model, trials: TrialSet, variants: Variants = as_trained) -> Scores:
        """The columns that `sayso score` gives for the systems, from statistics that all recipes share.

        The fusion is the weighted sum itself, before the calibration's terms for duration and noise.
        """
        (panel,) = model.panels.values()
        items = [_as_said(item, model) for item in self.heard(trials)]
        scores: Scores = {}
        for name, scorer in panel.scorers.items():
            scores |= self._system_scores(scorer, variants(name, scorer.normaliser), items, trials)
        if len(panel.scorers) > 1:
            scores[FUSED] = np.column_stack([scores[name] for name in panel.scorers]) @ panel.calibration.weights
        return scores

    def heard(self, trials: TrialSet) -> list[Item]:
        """An item for each of the set's takes, usable or not."""
        if trials not in self._heard:
            recordings = [Utterance(take.clip, "") for take in trials.takes]
            heard = hear_all(self.work, trials.folder.name, recordings, self.band)
            self._heard[trials] = [
                Item(take.clip, content, self.band, "", "", words(take.text), "", "", quality)
                for take, (content, quality) in zip(trials.takes, heard, strict=True)
            ]
            if unusable := sum(bool(quality.problem) for _, quality in heard):
                self.notes.append(
                    f"{trials.folder.name}: {unusable} of {len(heard)} enrolment and test recordings are unusable. "
                    "A trial left with no enrolment or no test counts as rejected."
                )
        return self._heard[trials]

    def _corpus(self, path: Path, condition: Condition) -> Corpus:
        if path not in self._corpora:
            name = f"{path.parent.name}/{path.name}"
            corpus = self._corpora[path] = survey(
                self.work, name, read_development(path), self.band, condition != "free"
            )
            if corpus.skipped:
                self.notes.append(f"{name}: {len(corpus.skipped)} unusable or duplicate recordings were left out.")
        return self._corpora[path]

    def _system_scores(
        self, scorer: Scorer, normalisers: dict[str, Normaliser], items: list[Item], trials: TrialSet
    ) -> Scores:
        system, aligning = scorer.system, steps.keyed(scorer.aligner)
        scores: Scores = {name: np.full(len(trials.test_of), np.nan, np.float32) for name in normalisers}
        usable = [tuple(items[n] for n in takes if not items[n].quality.problem) for takes in trials.enrolments]
        enrolled = np.flatnonzero([bool(takes) for takes in usable])
        tests = [n for n in np.unique(trials.test_of) if not items[n].quality.problem]
        if not len(enrolled):
            return scores
        pooled = self.work.map("Enrolling", steps.pooled, [usable[n] for n in enrolled], aligning)
        voices = system.enrolment_vectors(stack([each for (each,) in pooled]))
        of_voices = {name: each.of_enrolments(voices) for name, each in normalisers.items()}

        def score_block(block: Sequence[int]) -> None:
            shards = chunks([items[n] for n in block])
            vectors = system.test_vectors(stack([steps.statistics(s, self.work.cache, aligning) for s in shards]))
            rows = np.flatnonzero(np.isin(trials.test_of, block) & np.isin(trials.model_of, enrolled))
            pairs = np.searchsorted(enrolled, trials.model_of[rows]), np.searchsorted(block, trials.test_of[rows])
            raw = system.compare(voices, vectors)
            for name, each in normalisers.items():
                scores[name][rows] = each.apply(raw, of_voices[name], each.of_tests(vectors))[pairs]

        blocks = chunks(tests, BLOCK)
        list(self.work.progress(self.work.threads.map(score_block, blocks), "Scoring", len(blocks)))
        return scores


def _as_said(item: Item, model: Model) -> Item:
    """The item with the words that the model's HMM is to follow, if it has one."""
    if model.lexicon is None:
        return item
    said = model.lexicon.unnamed or item.words or model.phrase
    if not model.lexicon.knows(said):
        raise TextError(f"{describe(item.clip)}: the development list does not teach the words {' '.join(said)!r}")
    return replace(item, words=said)
