"""From a recipe's systems to builds: an aligner, and a fit that can be repeated without some speakers."""

from collections.abc import Callable
from functools import partial

import numpy as np

from sayso.models.statistics import Statistics, stack
from sayso.runtime.shards import spread
from sayso.systems.dvector import DvectorAligner
from sayso.systems.embedding import NetworkAligner
from sayso.systems.gendered import GenderedAligner, GenderedSystem
from sayso.systems.ivector import IvectorSystem, adapt_ivector_system, train_ivector_system
from sayso.systems.jfa import JfaSystem
from sayso.systems.network import Network
from sayso.systems.protocol import Aligner, System
from sayso.systems.soft_nap import train_soft_nap
from sayso.systems.timbre import TimbreAligner
from sayso.systems.words import WordTimbreAligner, nearest_gaussians
from sayso.training.corpus import Item
from sayso.training.data import Estimator, Held, TrainingData, kept_rows
from sayso.training.nap_builder import build_nap
from sayso.training.recipe import DEVELOPMENT, Dvector, Ivector, Jfa, Spec

DVECTOR_RELEVANCE = 3.0
NETWORK_SESSIONS, NETWORK_RANK = 100, 8  # A network is slow, and has met most channels before.


def build(spec: Spec, data: TrainingData) -> Estimator:
    if isinstance(spec, Dvector):
        return _dvector(spec, data)
    if isinstance(spec, Jfa):
        system = JfaSystem(data.background.jfa(), spec.robust, spec.reverse_weight)
        return Estimator(data.background.aligner("cepstra"), lambda held: system, spec.weight)
    if isinstance(spec, Ivector):
        return _ivector(spec, data)
    if spec.features == "cepstra":
        return build_nap(spec, data)
    timbre = data.background.aligner("timbre")
    assert isinstance(timbre, TimbreAligner) and timbre.projection is not None
    aligner: Aligner = timbre
    known = data.background.common_voices(spec.background_rank) if spec.background_rank else None
    if spec.kind == "hmm_nap":
        hmm = data.hmm()
        aligner = WordTimbreAligner(hmm, timbre.projection)
        known = None if known is None else nearest_gaussians(hmm, timbre.gmm) @ known
    train = partial(
        train_soft_nap, relevance=spec.relevance, rank=spec.soft_rank, common_rank=spec.common_rank, known=known
    )
    return _soft_nap(aligner, data, data.sessions, train, spec.weight)


def build_network(network: Network, data: TrainingData, weight: float) -> Estimator:
    train = partial(train_soft_nap, relevance=1.0, rank=NETWORK_RANK, common_rank=NETWORK_RANK)
    return _soft_nap(NetworkAligner(network), data, spread(data.sessions, NETWORK_SESSIONS), train, weight)


def _dvector(spec: Dvector, data: TrainingData) -> Estimator:
    aligner = DvectorAligner(data.background.frame_network())
    train = partial(train_soft_nap, relevance=DVECTOR_RELEVANCE, rank=spec.soft_rank, common_rank=spec.common_rank)
    return _soft_nap(aligner, data, data.sessions, train, spec.weight)


def _soft_nap(
    aligner: Aligner, data: TrainingData, sessions: list[Item], train: Callable[..., System], weight: float
) -> Estimator:
    items, statistics = _with_sessions(aligner, data, sessions)
    voices = np.array([item.voice for item in items])

    def fit(held: Held) -> System:
        rows = np.flatnonzero(kept_rows(items, held))
        return train(statistics[rows], voices[rows], seed=data.seed)

    return Estimator(aligner, fit, weight, own_cohort=True)


def _with_sessions(aligner: Aligner, data: TrainingData, sessions: list[Item]) -> tuple[list[Item], Statistics]:
    groups = [group for group in (data.voices(DEVELOPMENT), sessions) if group]
    return [item for group in groups for item in group], stack([data.gather(aligner, group) for group in groups])


def _ivector(spec: Ivector, data: TrainingData) -> Estimator:
    aligner = data.background.aligner(spec.features)
    systems = tuple(
        train_ivector_system(
            extractor, vectors.astype(np.float32), speakers, lda_rank=spec.lda_rank, wccn=spec.wccn, plda=spec.plda
        )
        if spec.lda_rank or spec.wccn or spec.plda
        else IvectorSystem(extractor)
        for extractor, vectors, speakers in data.background.ivectors(spec.features)
    )
    if isinstance(aligner, GenderedAligner):
        gendered = GenderedSystem(aligner, systems)
        return Estimator(aligner, lambda held: gendered, spec.weight)
    (system,) = systems
    if not (spec.plda and spec.adaptation):
        return Estimator(aligner, lambda held: system, spec.weight)
    items, statistics = _with_sessions(aligner, data, data.sessions)
    vectors, voices = system.extractor.ivectors(statistics), np.array([item.voice for item in items])

    def fit(held: Held) -> System:
        kept = kept_rows(items, held)
        return adapt_ivector_system(system, vectors[kept], voices[kept], spec.adaptation)

    return Estimator(aligner, fit, spec.weight)
