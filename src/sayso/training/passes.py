"""EM, pass by pass. Each pass is kept in the cache, so a run that was killed carries on from the last one finished."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from sayso.frontend.cepstra import CEPSTRA, FRAMES_PER_SECOND
from sayso.models import factors, gmm, hmm, jfa
from sayso.models.factors import TotalVariability
from sayso.models.fnap import FeatureNap
from sayso.models.gmm import Gmm
from sayso.models.hmm import Hmm
from sayso.runtime.memory import factor_shard, threads_that_fit
from sayso.runtime.processes import Processes
from sayso.runtime.runner import Runner, Threads
from sayso.runtime.shards import chunks
from sayso.systems.protocol import Aligner
from sayso.training import steps
from sayso.training.corpus import Item, Shard, by_speaker, key_of

T = TypeVar("T")

DIMENSIONS = 3 * CEPSTRA
GROWING_PASSES, FINAL_PASSES = 3, 6
FRAMES_PER_GAUSSIAN = 3000  # More frames than this change a Gaussian very little, so passes use a sample.
JFA_PASSES = {"speaker": 4, "channel": 4, "residual": 1}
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
    """`passes` times over: sum `step(shard, cache, *arguments(model))` and let `maximise` make the next model."""
    data = [key_of(shard) for shard in shards]

    def one_pass(old: T, number: int) -> T:
        return maximise(old, work.sum(f"{title}, pass {number + 1} of {passes}", step, shards, *arguments(old)))

    for number in range(passes):
        model = work.once((title, data, arguments(model)), partial(one_pass, model, number))
    return model


def train_ubm(work: Runner, items: Sequence[Item], size: int) -> Gmm:
    """Grown from one Gaussian by splitting."""
    stride = max(1, speech_frames(items) // (FRAMES_PER_GAUSSIAN * size))
    shards = chunks(items, 128 * stride)
    mixture = Gmm(np.ones(1, np.float32), np.zeros((1, DIMENSIONS), np.float32), np.ones((1, DIMENSIONS), np.float32))
    while len(mixture.weights) < size:
        mixture = gmm.split(mixture, min(size, 2 * len(mixture.weights)))
        passes = FINAL_PASSES if len(mixture.weights) == size else GROWING_PASSES
        title = f"UBM of {len(mixture.weights)} Gaussians"
        mixture = repeat(work, title, passes, mixture, shards, steps.gmm_sums, lambda m: (m, stride), gmm.maximise)
    return mixture


def adapt_ubm(work: Runner, items: Sequence[Item], prior: Gmm) -> Gmm:
    """A UBM for these recordings whose Gaussians still answer to the prior's, so that its subspaces apply."""
    maximise = partial(gmm.adapt, relevance=ADAPTING_RELEVANCE)
    shards = chunks(items, 128)
    return repeat(work, "Adapting the UBM", ADAPTING_PASSES, prior, shards, steps.gmm_sums, lambda m: (m, 1), maximise)


def train_hmm(
    work: Runner, items: Sequence[Item], frames_per_state: float, mixtures: int, fnap: FeatureNap | None = None
) -> Hmm:
    """From a flat start, doubling the Gaussians until each state has at least `mixtures`."""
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
    """The same words without the silence at their edges. That tells words apart better, but not voices."""
    title, step, shards = "Trimming the words", partial(steps.hmm_sums, tight=True), chunks(items)
    return repeat(work, title, HMM_TIGHT_PASSES, model, shards, step, lambda m: (m, None, False), hmm.maximise)


def train_extractor(
    work: Runner, items: Sequence[Item], aligner: Aligner, start: TotalVariability, passes: int
) -> TotalVariability:
    aligning, shards = steps.keyed(aligner), factor_shards(items, len(start.loadings))
    title, work = "Total variability", _within_memory(work, start)
    return repeat(work, title, passes, start, shards, steps.factor_sums, lambda m: (aligning, m), factors.maximise)


def train_jfa(work: Runner, items: Sequence[Item], aligner: Aligner, model: jfa.Jfa) -> jfa.Jfa:
    """V, then U, then D."""
    aligning, shards = steps.keyed(aligner), factor_shards(items, len(model.speaker.loadings))
    work = _within_memory(_within_memory(work, model.speaker), model.channel)

    def train(start: jfa.Jfa, part: jfa.Part) -> jfa.Jfa:
        def maximise(old: jfa.Jfa, sums: factors.FactorSums) -> jfa.Jfa:
            return jfa.maximise(old, part, sums)

        title, passes = f"JFA {part} factors", JFA_PASSES[part]
        return repeat(work, title, passes, start, shards, steps.jfa_sums, lambda m: (aligning, m, part), maximise)

    for part in jfa.PARTS:
        model = train(model, part)
    return model


def factor_shards(items: Sequence[Item], gaussians: int) -> list[Shard]:
    """Steps that use these shards share their statistics in the cache."""
    return by_speaker(items, factor_shard(gaussians))


def speech_frames(items: Sequence[Item]) -> int:
    return round(FRAMES_PER_SECOND * sum(item.quality.speech_seconds / item.speed for item in items))


def _within_memory(work: Runner, model: TotalVariability) -> Runner:
    """These passes run on threads, since they seldom hold the interpreter's lock and their sums are large to send.

    Each thread holds sums the size of the model, so a large one may have to leave some cores idle.
    """
    if not isinstance(work.workers, Threads | Processes):
        return work
    return replace(work, workers=Threads(threads_that_fit(work.workers.count, *model.loadings.shape)))
