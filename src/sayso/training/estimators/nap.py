"""GMM-NAP and HMM-NAP: Aronowitz's on cepstra (sections 3.3, 3.4 and 4), and soft ones on timbre."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, cast

import numpy as np

from sayso.arrays import Floats
from sayso.errors import TrainingError
from sayso.models import subspace
from sayso.models.hmm import PAUSE
from sayso.models.supervectors import supervectors
from sayso.systems.aligners.protocol import Aligner, UbmAligner
from sayso.systems.aligners.timbre import TimbreAligner
from sayso.systems.estimator import Estimator, Held, Positive, Rank, Section, Settings
from sayso.systems.nap import NapSystem
from sayso.systems.protocol import System
from sayso.systems.soft_nap import soft_nap_estimator
from sayso.systems.words import HmmAligner, WordTimbreAligner, nearest_gaussians
from sayso.training import passes
from sayso.training.corpora.corpus import BACKGROUND, DEVELOPMENT
from sayso.training.estimators.data import TrainingData


@dataclass(frozen=True, kw_only=True)
class Nuisance(Section):
    """A subspace to remove. `sessions` is NAP, two-wire with a `speaker_rank`; `common` is common speaker subspace."""

    method: Literal["sessions", "common"]
    data: str = DEVELOPMENT
    rank: Rank = 32
    speaker_rank: Rank = 0

    def __post_init__(self) -> None:
        if self.method == "common" and self.speaker_rank:
            raise ValueError("speaker_rank is for the sessions method")


@dataclass(frozen=True, kw_only=True)
class Nap(Settings):
    """With `timbre` features the nuisance is a soft one of `soft_rank`, learnt on the development list."""

    kind: Literal["gmm_nap", "hmm_nap"]
    features: Literal["cepstra", "timbre"] = "cepstra"
    aligner: str = DEVELOPMENT
    relevance: Positive = 2.0
    soft_rank: Rank = 30
    common_rank: Rank = 30
    background_rank: Rank = 60
    nuisance: list[Nuisance] = field(default_factory=list)
    kernel: Literal["geometric_mean", "usual"] = "geometric_mean"
    fnap: bool = False

    def __post_init__(self) -> None:
        unused = {
            "timbre": {"aligner", "nuisance", "kernel", "fnap"},
            "cepstra": {"soft_rank", "common_rank", "background_rank"},
        }[self.features]
        if given := sorted(name for name in unused if getattr(self, name) != getattr(Nap, name, [])):
            raise ValueError(f"{', '.join(given)} does not apply to {self.features} features")
        if self.kind == "gmm_nap" and self.fnap:
            raise ValueError("fnap is for hmm_nap")
        if self.kind == "hmm_nap" and BACKGROUND in (self.aligner, *(each.data for each in self.nuisance)):
            raise ValueError("the background does not say the words, so it can reach hmm_nap only through fnap")

    def obstacle(self, data: TrainingData, on_learnt_words: bool) -> str | None:
        return "runs only on learnt words" if self.kind == "hmm_nap" and not on_learnt_words else None

    def estimator(self, data: TrainingData) -> Estimator:
        return self._on_cepstra(data) if self.features == "cepstra" else self._on_timbre(data)

    def _on_timbre(self, data: TrainingData) -> Estimator:
        timbre = data.background.aligner("timbre")
        assert isinstance(timbre, TimbreAligner) and timbre.projection is not None
        aligner: Aligner = timbre
        known = data.background.common_voices(self.background_rank) if self.background_rank else None
        if self.kind == "hmm_nap":
            hmm = data.hmm()
            aligner = WordTimbreAligner(hmm, timbre.projection)
            known = None if known is None else nearest_gaussians(hmm, timbre.gmm) @ known
        ranks = {"rank": self.soft_rank, "common_rank": self.common_rank}
        return soft_nap_estimator(aligner, data, relevance=self.relevance, known=known, **ranks)

    def _on_cepstra(self, data: TrainingData) -> Estimator:
        aligner = self._cepstral_aligner(data)
        if self.kernel == "geometric_mean":
            weights = None
        elif isinstance(aligner, UbmAligner):
            weights = aligner.gmm.weights
        else:
            weights = aligner.hmm.emissions.weights[aligner.hmm.state_of != PAUSE]
        learners = [_subspace(nuisance, aligner, self.relevance, weights, data) for nuisance in self.nuisance]
        size = data.gather(aligner, data.voices(DEVELOPMENT)[:1]).first[0].size

        def fit(held: Held) -> System:
            basis = subspace.join(np.zeros((0, size), np.float32), *(learn(held) for learn in learners))
            return NapSystem(basis.astype(np.float16), self.relevance, weights)

        return Estimator(aligner, fit)

    def _cepstral_aligner(self, data: TrainingData) -> UbmAligner | HmmAligner:
        background = data.background
        if self.kind == "hmm_nap":
            return HmmAligner(data.hmm(self.aligner, self.fnap), background.fnap() if self.fnap else None)
        if self.aligner == BACKGROUND:
            return cast(UbmAligner, background.aligner("cepstra"))  # A recipe with NAP is never gendered.
        items = data.voices(self.aligner)
        if background.training is None and any(nuisance.data == BACKGROUND for nuisance in self.nuisance):
            # With no recordings to align again, the background's NAP applies only to Gaussians that answer to its own.
            return UbmAligner(passes.adapt_ubm(data.work, items, background.ubms()[0]))
        size = min(background.sizes.gaussians or 0, max(passes.speech_frames(items) // 100, 2))
        return UbmAligner(passes.train_ubm(data.work, items, size))


def _subspace(
    nuisance: Nuisance, aligner: Aligner, relevance: float, weights: Floats | None, data: TrainingData
) -> Callable[[Held], Floats]:
    background = data.background
    if nuisance.data == BACKGROUND and background.training is None:
        within, between = background.nap()
        if nuisance.method == "common" or nuisance.rank > max(len(within), 32):
            raise TrainingError("a background model holds only NAP of up to rank 32: give --background a list")
        stored = np.concatenate([within[: nuisance.rank], between[: nuisance.speaker_rank]])
        return lambda held: stored
    items = background.nap_sample() if nuisance.data == BACKGROUND else data.voices(nuisance.data)
    if nuisance.data == DEVELOPMENT and nuisance.method == "sessions":
        items = items + data.sessions
    vectors = supervectors(data.gather(aligner, items), relevance, weights)
    voices, speakers = np.array([item.voice for item in items]), {item.speaker for item in items}

    def learn(held: Held) -> Floats:
        kept = np.array([item.speaker not in held for item in items])
        # Directions fitted to nearly every speaker would leave nothing of the voices that they span.
        people = len(speakers - held)
        if nuisance.method == "common":
            return subspace.common_speaker_subspace(vectors[kept], min(nuisance.rank, people // 3), data.seed)
        between = min(nuisance.speaker_rank, people // 4)
        return subspace.train_nap(vectors[kept], voices[kept], nuisance.rank, between, data.seed).basis

    if speakers.isdisjoint(data.lists[DEVELOPMENT].speakers):
        whole = learn(frozenset())
        return lambda held: whole
    return learn
