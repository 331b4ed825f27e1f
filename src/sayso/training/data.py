"""What systems are trained on, and the estimator that trains one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sayso.arrays import Bools
from sayso.errors import TrainingError
from sayso.models.hmm import Hmm
from sayso.models.statistics import Statistics
from sayso.runtime.runner import Runner
from sayso.runtime.shards import spread
from sayso.systems.protocol import Aligner, System
from sayso.training import passes, sampling, steps
from sayso.training.background import Background
from sayso.training.corpus import Corpus, Item
from sayso.training.recipe import BACKGROUND, DEVELOPMENT, Recipe

SIMULATED_SESSIONS = 600

Held = frozenset[str]


@dataclass(frozen=True)
class Estimator:
    """fit: the system, trained without the speakers given. weight: its share of the fusion, before any data.

    own_cohort: whether each fit makes its own cohort vectors. A projection leaves little of the recordings that it was
        fitted to, so its cohort must come from fits that left them out. A soft system only turns them down, and then
        held-out trials resemble real ones only if the cohort is made the same way in both.
    """

    aligner: Aligner
    fit: Callable[[Held], System]
    weight: float
    own_cohort: bool = False


@dataclass
class TrainingData:
    """What one panel is built from. `lists` holds each list by its name in the recipe."""

    work: Runner
    recipe: Recipe
    background: Background
    lists: dict[str, Corpus]
    seed: int
    _voices: dict[str, list[Item]] = field(default_factory=dict)

    def voices(self, source: str) -> list[Item]:
        """A bounded sample of a list, with the extra speakers that the recipe asks for."""
        if source not in self._voices:
            if source not in self.lists:
                how = "--background a list" if source == BACKGROUND else f"--list {source}=PATH"
                raise TrainingError(f"the recipe needs the recordings of {source!r}: give {how}")
            items = sampling.sample(self.lists[source].items, self.recipe.recordings)
            self._voices[source] = sampling.with_voices(items) if self.recipe.simulation.voices else items
        return self._voices[source]

    @cached_property
    def sessions(self) -> list[Item]:
        wanted = self.recipe.simulation.sessions
        return sampling.sessions_for(self.voices(DEVELOPMENT), SIMULATED_SESSIONS, self.seed) if wanted else []

    def gather(self, aligner: Aligner, items: Sequence[Item]) -> Statistics:
        return steps.gather(self.work, aligner, items)

    def hmm(self, source: str = DEVELOPMENT, fnap: bool = False) -> Hmm:
        items = hmm_items(self, source)
        words, cleaner = self.recipe.words, self.background.fnap() if fnap else None
        return passes.train_hmm(self.work, items, words.frames_per_state, words.mixtures, cleaner)


def hmm_items(data: TrainingData, source: str = DEVELOPMENT) -> list[Item]:
    """Half recordings and half simulated sessions, where there are enough of both. Every word is among them."""
    most = data.recipe.words.recordings
    sessions = spread(data.sessions, most // 2) if source == DEVELOPMENT else []
    voices = data.voices(source)
    items = spread(voices, most - len(sessions)) + sessions
    heard = {word for item in items for word in item.words}
    return items + [item for item in voices if not heard.issuperset(item.words)]


def kept_rows(items: Sequence[Item], held: Held) -> Bools:
    return np.array([item.speaker not in held for item in items])
