"""The map steps. Each takes a shard and the cache, and returns something small or something that adds."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import numpy as np

from sayso import storage
from sayso.arrays import Floats
from sayso.frontend.measurements import clarity
from sayso.models import frame_lda, hmm
from sayso.models.factors import TotalVariability
from sayso.models.fnap import FeatureNap
from sayso.models.gmm import GmmSums
from sayso.models.hmm import Hmm
from sayso.models.statistics import Statistics, stack
from sayso.runtime.cache import FRONT_END, Cache, code_version
from sayso.runtime.runner import Runner
from sayso.runtime.shards import chunks
from sayso.systems.aligners.protocol import Aligner
from sayso.systems.words import cleaned
from sayso.training.corpora.corpus import Item, Shard, features_of, key_of, recording_of

Keyed = tuple[Aligner, str]

LONGEST_POOL = 512


def keyed(aligner: Aligner) -> Keyed:
    """Return an aligner with its hash, which is worked out once and not for every shard."""
    return aligner, storage.digest((code_version(*FRONT_END, "models", "systems"), aligner))


def gather(work: Runner, aligner: Aligner, items: Sequence[Item]) -> Statistics:
    """Return the statistics of a bounded sample, in memory."""
    return stack(list(work.map("Aligning", statistics, chunks(items), keyed(aligner))))


def statistics(shard: Shard, cache: Cache, aligning: Keyed) -> Statistics:
    aligner, key = aligning

    def make() -> Statistics:
        return stack([aligner.statistics(recording_of(item, cache), item.words) for item in shard])

    return cache.remember((key, key_of(shard)), make)


class Pool(list[Statistics]):
    """Statistics that are wanted only as a total. `+=` joins two pools, and adds up a long one."""

    def __iadd__(self, other: Iterable[Statistics]) -> Self:  # type: ignore[override, misc]
        self.extend(other)
        if len(self) > LONGEST_POOL:
            self[:] = [stack(self).pooled()]
        return self


def pooled(shard: Shard, cache: Cache, aligning: Keyed) -> list[Statistics]:
    return Pool([statistics(shard, cache, aligning).pooled()])


def frames(shard: Shard, cache: Cache, stride: int) -> Floats:
    """Return every `stride`th speech frame, counting on across recordings so that onsets are not favoured."""

    def make() -> Floats:
        chosen, first = [], 0
        for item in shard:
            features = features_of(item, cache)
            spoken = np.flatnonzero(features.speech)
            chosen.append(features.frames[spoken[first::stride]])  # A copy: a view would keep every frame in memory.
            first = (first - len(spoken)) % stride
        return np.concatenate(chosen)

    return cache.remember((code_version(*FRONT_END, "training"), stride, key_of(shard)), make)


def sums(
    load: Callable[..., Any], accumulate: Callable[..., Any], shard: Shard, cache: Cache, model: Any, *rest: Any
) -> Any:
    """Do an E-step on the batch that `load` makes of the shard."""
    return accumulate(model, load(shard, cache, *rest))


def labelled_batch(shard: Shard, cache: Cache, aligning: Keyed) -> tuple[Statistics, list[str]]:
    return statistics(shard, cache, aligning), [item.voice for item in shard]


def hmm_sums(
    shard: Shard, cache: Cache, model: Hmm, fnap: FeatureNap | None, flat: bool, tight: bool = False
) -> GmmSums:
    """Do the word HMMs' E-step. With `tight`, frames near the noise floor are drawn to the pause."""

    def of(item: Item) -> GmmSums:
        features = features_of(item, cache)
        states = hmm.flat_start(model, item.words, features.speech) if flat else None
        quiet = np.maximum(1 - 2 * clarity(features), 0) if tight else 0.0
        return hmm.accumulate(model, cleaned(features, fnap), item.words, states, quiet)

    return sum(map(of, shard[1:]), of(shard[0]))


def timbre_sums(shard: Shard, cache: Cache, aligning: Keyed, means: Floats) -> frame_lda.TimbreSums:
    sums = statistics(shard, cache, aligning)
    first = sums.first - sums.occupancy[:, :, None] * means
    return frame_lda.accumulate(sums.occupancy, first, [item.voice for item in shard], [item.sitting for item in shard])


def ivectors(shard: Shard, cache: Cache, aligning: Keyed, model: TotalVariability) -> Floats:
    return model.ivectors(statistics(shard, cache, aligning))
