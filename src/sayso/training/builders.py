"""From a recipe's systems to builds: an aligner, and a fit that can be repeated without some speakers."""

from collections.abc import Callable
from functools import partial

import numpy as np

from sayso.models.statistics import Statistics, stack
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
from sayso.training.corpus import Item, spread
from sayso.training.materials import Build, Held, Materials, kept_rows
from sayso.training.nap_builder import build_nap
from sayso.training.recipe import DEVELOPMENT, Dvector, Ivector, Jfa, Spec

DVECTOR_RELEVANCE = 3.0
NETWORK_SESSIONS, NETWORK_RANK = 100, 8  # A network is slow, and has met most channels before.


def build(spec: Spec, materials: Materials) -> Build:
    if isinstance(spec, Dvector):
        return _dvector(spec, materials)
    if isinstance(spec, Jfa):
        system = JfaSystem(materials.background.jfa(), spec.robust, spec.reverse_weight)
        return Build(materials.background.aligner("cepstra"), lambda held: system, spec.weight)
    if isinstance(spec, Ivector):
        return _ivector(spec, materials)
    if spec.features == "cepstra":
        return build_nap(spec, materials)
    timbre = materials.background.aligner("timbre")
    assert isinstance(timbre, TimbreAligner) and timbre.projection is not None
    aligner: Aligner = timbre
    known = materials.background.common_voices(spec.background_rank) if spec.background_rank else None
    if spec.kind == "hmm_nap":
        hmm = materials.hmm()
        aligner = WordTimbreAligner(hmm, timbre.projection)
        known = None if known is None else nearest_gaussians(hmm, timbre.gmm) @ known
    train = partial(
        train_soft_nap, relevance=spec.relevance, rank=spec.soft_rank, common_rank=spec.common_rank, known=known
    )
    return _soft_nap(aligner, materials, materials.sessions, train, spec.weight)


def build_network(network: Network, materials: Materials, weight: float) -> Build:
    train = partial(train_soft_nap, relevance=1.0, rank=NETWORK_RANK, common_rank=NETWORK_RANK)
    return _soft_nap(NetworkAligner(network), materials, spread(materials.sessions, NETWORK_SESSIONS), train, weight)


def _dvector(spec: Dvector, materials: Materials) -> Build:
    aligner = DvectorAligner(materials.background.frame_network())
    train = partial(train_soft_nap, relevance=DVECTOR_RELEVANCE, rank=spec.soft_rank, common_rank=spec.common_rank)
    return _soft_nap(aligner, materials, materials.sessions, train, spec.weight)


def _soft_nap(
    aligner: Aligner, materials: Materials, sessions: list[Item], train: Callable[..., System], weight: float
) -> Build:
    items, statistics = _with_sessions(aligner, materials, sessions)
    voices = np.array([item.voice for item in items])

    def fit(held: Held) -> System:
        rows = np.flatnonzero(kept_rows(items, held))
        return train(statistics[rows], voices[rows], seed=materials.seed)

    return Build(aligner, fit, weight, own_cohort=True)


def _with_sessions(aligner: Aligner, materials: Materials, sessions: list[Item]) -> tuple[list[Item], Statistics]:
    groups = [group for group in (materials.voices(DEVELOPMENT), sessions) if group]
    return [item for group in groups for item in group], stack([materials.gather(aligner, group) for group in groups])


def _ivector(spec: Ivector, materials: Materials) -> Build:
    aligner = materials.background.aligner(spec.features)
    systems = tuple(
        train_ivector_system(
            extractor, vectors.astype(np.float32), speakers, lda_rank=spec.lda_rank, wccn=spec.wccn, plda=spec.plda
        )
        if spec.lda_rank or spec.wccn or spec.plda
        else IvectorSystem(extractor)
        for extractor, vectors, speakers in materials.background.ivectors(spec.features)
    )
    if isinstance(aligner, GenderedAligner):
        gendered = GenderedSystem(aligner, systems)
        return Build(aligner, lambda held: gendered, spec.weight)
    (system,) = systems
    if not (spec.plda and spec.adaptation):
        return Build(aligner, lambda held: system, spec.weight)
    items, statistics = _with_sessions(aligner, materials, materials.sessions)
    vectors, voices = system.extractor.ivectors(statistics), np.array([item.voice for item in items])

    def fit(held: Held) -> System:
        kept = kept_rows(items, held)
        return adapt_ivector_system(system, vectors[kept], voices[kept], spec.adaptation)

    return Build(aligner, fit, spec.weight)
