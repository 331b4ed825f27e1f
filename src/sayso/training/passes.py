"""EM, pass by pass. Each pass is kept in the cache, so a run that was killed carries on from the last one finished."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from sayso.frontend.cepstra import CEPSTRA, FRAMES_PER_SECOND
from sayso.models import factors, gmm, hmm, jfa
from sayso.models.em import Batches
from sayso.models.factors import TotalVariability
from sayso.models.fnap import FeatureNap
from sayso.models.gmm import Gmm
from sayso.models.hmm import Hmm
from sayso.runtime.memory import factor_shard, threads_that_fit
from sayso.runtime.processes import Processes
from sayso.runtime.runner import Runner, Threads
from sayso.runtime.shards import chunks
from sayso.systems.aligners.protocol import UbmAligner
from sayso.systems.aligners.timbre import TimbreAligner
from sayso.training import steps
from sayso.training.corpora.corpus import Item, Shard, by_speaker, key_of

T = TypeVar("T")
Load = Callable[..., Any]

DIMENSIONS = 3 * CEPSTRA
FRAMES_PER_GAUSSIAN = 3000  # More frames than this change a Gaussian very little, so passes use a sample.
HMM_PASSES, HMM_SPLIT_PASSES, HMM_TIGHT_PASSES = 5, 2, 3
ADAPTING_PASSES, ADAPTING_RELEVANCE = 3, 16.0


def repeat(
    work: Runner,
    title: str,
    passes: int,
    model: T,
    shards: Sequence[Shard],
    step: Callable[..., Any],
    arguments: Callable[[T], tuple[Any, ...]],
    maximise: Callable[[T, Any], T],
) -> T:
    """Run EM passes. Each sums `step(shard, cache, *arguments(model))`, and `maximise` makes the next model."""
    data = [key_of(shard) for shard in shards]

    def one_pass(old: T, number: int) -> T:
        return maximise(old, work.sum(f"{title}, pass {number + 1} of {passes}", step, shards, *arguments(old)))

    for number in range(passes):
        model = work.once((title, data, arguments(model)), partial(one_pass, model, number))
    return model


@dataclass(frozen=True)
class Sharded(Batches):
    """A corpus as the trainers in `models` take it. A shard's batch is `load(shard, cache, *arguments)`."""

    work: Runner
    shards: Sequence[Shard]
    load: Load
    arguments: tuple[Any, ...]
    shape: tuple[int, ...]

    def repeat(
        self, title: str, passes: int, model: T, accumulate: Callable[..., Any], maximise: Callable[[T, Any], T]
    ) -> T:
        step = partial(steps.sums, self.load, accumulate)
        return repeat(self.work, title, passes, model, self.shards, step, lambda m: (m, *self.arguments), maximise)


def train_ubm(work: Runner, items: Sequence[Item], size: int) -> Gmm:
    stride = max(1, speech_frames(items) // (FRAMES_PER_GAUSSIAN * size))
    return gmm.train_ubm(frames_of(work, items, stride), size)


def adapt_ubm(work: Runner, items: Sequence[Item], prior: Gmm) -> Gmm:
    """Adapt a UBM to these recordings. Its Gaussians still match the prior's, so the prior's subspaces apply."""
    maximise = partial(gmm.adapt, relevance=ADAPTING_RELEVANCE)
    return frames_of(work, items).repeat("Adapting the UBM", ADAPTING_PASSES, prior, gmm.accumulate, maximise)


def frames_of(work: Runner, items: Sequence[Item], stride: int = 1) -> Sharded:
    shape = speech_frames(items) // stride, DIMENSIONS
    return Sharded(work, chunks(items, 128 * stride), steps.frames, (stride,), shape)


def train_hmm(
    work: Runner, items: Sequence[Item], frames_per_state: float, mixtures: int, fnap: FeatureNap | None = None
) -> Hmm:
    """Train word HMMs from a flat start, doubling the Gaussians until each state has at least `mixtures`."""
    lengths = [speech_frames([item]) for item in items]
    model, shards = hmm.blank([item.words for item in items], lengths, frames_per_state, DIMENSIONS), chunks(items)

    def train(start: Hmm, passes: int, flat: bool = False) -> Hmm:
        title = "Flat start" if flat else f"Word HMMs, {start.mixtures} to a state"
        return repeat(work, title, passes, start, shards, steps.hmm_sums, lambda m: (m, fnap, flat), hmm.maximise)

    model = train(train(model, 1, flat=True), HMM_PASSES)
    while model.mixtures < mixtures:
        model = train(hmm.split(model), HMM_SPLIT_PASSES)
    return model


def tighten_hmm(work: Runner, items: Sequence[Item], model: Hmm) -> Hmm:
    """Retrain the words without the silence at their edges. That tells words apart better, but not voices."""
    title, step, shards = "Trimming the words", partial(steps.hmm_sums, tight=True), chunks(items)
    return repeat(work, title, HMM_TIGHT_PASSES, model, shards, step, lambda m: (m, None, False), hmm.maximise)


def train_extractor(
    work: Runner, items: Sequence[Item], aligner: UbmAligner | TimbreAligner, rank: int, passes: int, seed: int = 0
) -> TotalVariability:
    statistics = _statistics_of(work, items, aligner, min(rank, len(items)), steps.statistics)
    return factors.train_extractor(statistics, rank, passes, seed)


def train_jfa(work: Runner, items: Sequence[Item], aligner: UbmAligner, ranks: tuple[int, int], seed: int) -> jfa.Jfa:
    statistics = _statistics_of(work, items, aligner, max(ranks), steps.labelled_batch)
    return jfa.train_jfa(statistics, [item.voice for item in items], *ranks, seed)


def factor_shards(items: Sequence[Item], gaussians: int) -> list[Shard]:
    """Return the shards for factor analysis. Steps that use the same shards share their statistics in the cache."""
    return by_speaker(items, factor_shard(gaussians))


def speech_frames(items: Sequence[Item]) -> int:
    return round(FRAMES_PER_SECOND * sum(item.quality.speech_seconds / item.speed for item in items))


def _statistics_of(
    work: Runner, items: Sequence[Item], aligner: UbmAligner | TimbreAligner, rank: int, load: Load
) -> Sharded:
    """Return the items' statistics as batches for factor analysis.

    These passes run on threads, since they seldom hold the interpreter's lock and their sums are large to send. Each
    thread holds sums the size of a model of this `rank`, so a large one may have to leave some cores idle.
    """
    components, size = aligner.gmm.means.shape
    if isinstance(aligner, TimbreAligner) and aligner.projection is not None:
        size = aligner.projection.shape[1]
    if isinstance(work.workers, Threads | Processes):
        work = replace(work, workers=Threads(threads_that_fit(work.workers.count, components, size, rank)))
    shape = len(items), components, size
    return Sharded(work, factor_shards(items, components), load, (steps.keyed(aligner),), shape)
