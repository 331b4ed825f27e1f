"""Aronowitz's GMM-NAP and HMM-NAP builds (sections 3.3, 3.4 and 4)."""

from collections.abc import Callable
from typing import cast

import numpy as np

from sayso.arrays import Floats
from sayso.errors import TrainingError
from sayso.models import subspace
from sayso.models.hmm import PAUSE
from sayso.models.supervectors import supervectors
from sayso.systems.nap import NapSystem
from sayso.systems.protocol import Aligner, System
from sayso.systems.ubm import UbmAligner
from sayso.systems.words import HmmAligner
from sayso.training import passes
from sayso.training.data import Estimator, Held, TrainingData, kept_rows
from sayso.training.recipe import BACKGROUND, DEVELOPMENT, Nap, Nuisance


def build_nap(spec: Nap, data: TrainingData) -> Estimator:
    aligner = _cepstral_aligner(spec, data)
    if spec.kernel == "geometric_mean":
        weights = None
    elif isinstance(aligner, UbmAligner):
        weights = aligner.gmm.weights
    else:
        weights = aligner.hmm.emissions.weights[aligner.hmm.state_of != PAUSE]
    learners = [_subspace(nuisance, aligner, spec.relevance, weights, data) for nuisance in spec.nuisance]
    size = data.gather(aligner, data.voices(DEVELOPMENT)[:1]).first[0].size

    def fit(held: Held) -> System:
        basis = subspace.join(np.zeros((0, size), np.float32), *(learn(held) for learn in learners))
        return NapSystem(basis.astype(np.float16), spec.relevance, weights)

    return Estimator(aligner, fit, spec.weight)


def _cepstral_aligner(spec: Nap, data: TrainingData) -> UbmAligner | HmmAligner:
    background = data.background
    if spec.kind == "hmm_nap":
        return HmmAligner(data.hmm(spec.aligner, spec.fnap), background.fnap() if spec.fnap else None)
    if spec.aligner == BACKGROUND:
        return cast(UbmAligner, background.aligner("cepstra"))  # A recipe with NAP is never gendered.
    items = data.voices(spec.aligner)
    if background.taught is None and any(nuisance.data == BACKGROUND for nuisance in spec.nuisance):
        # With no recordings to align again, the background's NAP applies only to Gaussians that answer to its own.
        return UbmAligner(passes.adapt_ubm(data.work, items, background.ubms()[0]))
    size = min(background.sizes.gaussians or 0, max(passes.speech_frames(items) // 100, 2))
    return UbmAligner(passes.train_ubm(data.work, items, size))


def _subspace(
    nuisance: Nuisance, aligner: Aligner, relevance: float, weights: Floats | None, data: TrainingData
) -> Callable[[Held], Floats]:
    background = data.background
    if nuisance.data == BACKGROUND and background.taught is None:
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
        kept = kept_rows(items, held)
        # Directions fitted to nearly every speaker would leave nothing of the voices that they span.
        people = len(speakers - held)
        if nuisance.method == "common":
            return subspace.common_speaker_subspace(vectors[kept], min(nuisance.rank, people // 3), data.seed)
        between = min(nuisance.speaker_rank, people // 4)
        return subspace.two_wire_subspace(vectors[kept], voices[kept], nuisance.rank, between, data.seed)

    if speakers.isdisjoint(data.lists[DEVELOPMENT].speakers):
        whole = learn(frozenset())
        return lambda held: whole
    return learn
