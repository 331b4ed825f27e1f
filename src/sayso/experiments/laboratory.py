"""Training and scoring many recipes on one background, with nothing done twice."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from sayso.arrays import Floats
from sayso.decision.tail import DEFAULT_FAR
from sayso.experiments.sets import TrialSet
from sayso.jobs.scoring import score_trials
from sayso.lists import Utterance, read_development
from sayso.runtime.cache import code_version
from sayso.runtime.runner import Runner
from sayso.scoring.normalisation import Normaliser
from sayso.systems.fused import Condition
from sayso.text import words
from sayso.training.corpora.corpus import BACKGROUND, DEVELOPMENT, SPARE, Corpus, Item, analyse_all, key_of, survey
from sayso.training.estimators.data import TrainingData
from sayso.training.parts.background import Background
from sayso.training.recipe import Recipe, require_room
from sayso.training.trainer import Trainer
from sayso.verifier import Model

FUSED = "fused"

Scores = dict[str, Floats]
Variants = Callable[[Normaliser], dict[str, Normaliser]]  # Names the normalisers to try in place of the trained one.


@dataclass
class Laboratory:
    """Trains recipes on one background, which has the band and sizes of `base`. Skipped recordings go in `notes`."""

    work: Runner
    background_list: Path
    base: Recipe
    seed: int
    notes: list[str]
    _background: Background | None = None
    _corpora: dict[Path, Corpus] = field(default_factory=dict)
    _heard: dict[TrialSet, list[Item]] = field(default_factory=dict)

    def train(self, recipe: Recipe, condition: Condition, lists: Mapping[str, Path]) -> Model:
        """Return the model that `sayso train` builds from these lists, or with no lists from the background's own."""
        whole = self._corpus(self.background_list, "free")
        if self._background is None:
            require_room(self.base)
            self._background = Background.of_list(self.work, whole, self.base, self.seed)
        spare = self._background.spare or whole
        corpora = {name: self._corpus(path, condition) for name, path in lists.items()}
        corpora = (corpora or {DEVELOPMENT: whole, SPARE: spare}) | {BACKGROUND: spare}
        data = TrainingData(self.work, recipe, self._background, corpora, self.seed)
        return Trainer(recipe, data, condition, None, DEFAULT_FAR).model()

    def run(
        self,
        recipe: Recipe,
        condition: Condition,
        lists: Mapping[str, Path],
        trials: TrialSet,
        variants: Variants | None = None,
    ) -> Scores:
        """Train and score a recipe, and return what `score` does. A run that finished before is read from the cache."""
        corpora = [self._corpus(self.background_list, "free"), *(self._corpus(p, condition) for p in lists.values())]
        data = [(key_of(each.items), [(item.line, item.gender) for item in each.items]) for each in corpora]
        tried = key_of(self.heard(trials)), trials.enrolments, trials.model_of, trials.test_of
        settings = self.base.model_dump(), recipe.model_dump(), condition, list(lists), self.seed
        key = code_version(), settings, variants and variants.__name__, data, tried
        return self.work.once(key, lambda: self.score(self.train(recipe, condition, lists), trials, variants))

    def score(self, model: Model, trials: TrialSet, variants: Variants | None = None) -> Scores:
        """Return each system's normalised scores, or those of the `variants` of a model's only system.

        The fusion is the weighted sum itself, as in the paper, before the calibration's terms for the trial's quality.
        """
        ((mode, fused_system),) = model.fused_systems.items()
        if variants:
            (scorer,) = fused_system.scorers.values()
            scorers = {name: replace(scorer, normaliser=each) for name, each in variants(scorer.normaliser).items()}
            fusion = replace(fused_system.fusion, weights=np.ones(len(scorers)))
            fused_system = replace(fused_system, scorers=scorers, fusion=fusion)
            model = model.with_fused_systems({mode: fused_system})
        judged = score_trials(model, *trials.listed(), work=self.work, cached=True, as_store=False)
        # If no recording was usable there are no systems' columns, and the score is all NaN.
        scores = {name: np.asarray(judged.get(name, judged["score"])) for name in fused_system.scorers}
        if len(scores) > 1 and not variants:
            scores[FUSED] = fused_system.fusion.apply(np.column_stack(list(scores.values())))
        return scores

    def heard(self, trials: TrialSet) -> list[Item]:
        """Return an item for each of the set's takes, usable or not."""
        if trials not in self._heard:
            recordings = [Utterance(take.clip, "") for take in trials.takes]
            heard = analyse_all(self.work, trials.folder.name, recordings, self.base.band)
            self._heard[trials] = [
                Item(take.clip, content, self.base.band, "", "", words(take.text), "", "", quality)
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
                self.work, name, read_development(path), self.base.band, condition != "free"
            )
            if corpus.skipped:
                self.notes.append(f"{name}: {len(corpus.skipped)} unusable or duplicate recordings were left out.")
        return self._corpora[path]
