"""What systems are trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from sayso.errors import TrainingError
from sayso.models.hmm import Hmm
from sayso.models.statistics import Statistics, stack
from sayso.runtime.runner import Runner
from sayso.runtime.shards import spread
from sayso.systems.aligners.protocol import Aligner
from sayso.systems.estimator import Sample
from sayso.training import passes, steps
from sayso.training.corpora import sampling
from sayso.training.corpora.corpus import BACKGROUND, DEVELOPMENT, SPARE, Corpus, Item
from sayso.training.parts.background import Background
from sayso.training.parts.settings import Options

SIMULATED_SESSIONS = 600


@dataclass
class TrainingData:
    """What one fused system is trained on. `lists` holds each list by its name in the recipe."""

    work: Runner
    recipe: Options
    background: Background
    lists: dict[str, Corpus]
    seed: int
    _voices: dict[str, list[Item]] = field(default_factory=dict)

    def on(self, lists: dict[str, Corpus]) -> "TrainingData":
        """Return the same training data with other lists."""
        return replace(self, lists=lists, _voices={})

    @property
    def held_out(self) -> str:
        """The list whose speakers are tried against each other to set thresholds."""
        return SPARE if SPARE in self.lists else DEVELOPMENT

    def voices(self, source: str) -> list[Item]:
        """Return a bounded sample of a list, with the extra speakers that the recipe asks for."""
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

    def sample(self, aligner: Aligner, most_sessions: int | None = None) -> Sample:
        """Return the statistics of the development list, with the voices and sessions that the recipe simulates."""
        groups = [self.voices(DEVELOPMENT), spread(self.sessions, most_sessions or len(self.sessions))]
        statistics = stack([self.gather(aligner, group) for group in groups if group])
        speakers, voices = np.array([(item.speaker, item.voice) for group in groups for item in group]).T
        return Sample(statistics, speakers, voices)

    def hmm(self, source: str = DEVELOPMENT, fnap: bool = False) -> Hmm:
        items = hmm_items(self, source)
        words, cleaner = self.recipe.words, self.background.fnap() if fnap else None
        return passes.train_hmm(self.work, items, words.frames_per_state, words.mixtures, cleaner)


def hmm_items(data: TrainingData, source: str = DEVELOPMENT) -> list[Item]:
    """Return the items that train word HMMs: about half are simulated sessions, and every word is among them."""
    most = data.recipe.words.recordings
    sessions = spread(data.sessions, most // 2) if source == DEVELOPMENT else []
    voices = data.voices(source)
    items = spread(voices, most - len(sessions)) + sessions
    heard = {word for item in items for word in item.words}
    return items + [item for item in voices if not heard.issuperset(item.words)]
