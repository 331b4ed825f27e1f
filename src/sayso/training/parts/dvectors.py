"""Training the frame network on a background's recordings."""

import math
from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from sayso.arrays import Floats
from sayso.frontend.measurements import clarity, measurements
from sayso.models.neural import dvector
from sayso.models.neural.dvector import Bytes, FrameNetwork
from sayso.models.neural.layers import Adam
from sayso.models.speakers import number
from sayso.runtime.cache import Cache
from sayso.runtime.memory import require_memory
from sayso.runtime.runner import Runner
from sayso.runtime.shards import chunks, spread
from sayso.training.corpora import sampling
from sayso.training.corpora.corpus import Item, Shard, features_of, key_of

FEWEST_SPEAKERS = 200  # About half as many as it has been shown to work with.
MOST_RECORDINGS, WHITENING_RECORDINGS = 4000, 400
KEPT_FRAMES = 160  # Of each recording. All of them together take up to 0.8 GB.
PASSES, STEPS_PER_PASS = 3, 1000  # Three times as many learn the background's own voices, and do worse on others.


def train_frame_network(work: Runner, recordings: Sequence[Item], seed: int) -> FrameNetwork:
    items = sampling.varied(sampling.sample(recordings, MOST_RECORDINGS), seed)
    voices, key = number([item.voice for item in items])[0], ("frame network", key_of(items), seed)

    def whiten() -> Floats:
        rows = np.concatenate(list(work.map("Whitening", _rows, chunks(spread(items, WHITENING_RECORDINGS)))))
        return dvector.whitening(rows.reshape(-1, rows.shape[2]))

    whitener = work.once(key, whiten)

    @cache
    def frames() -> Bytes:
        """Gather the training frames. This is never called if every pass is in the cache."""
        shape = len(items), KEPT_FRAMES, len(whitener) - 1
        require_memory(math.prod(shape), "the frame network", "use fewer background recordings")
        held, start = np.empty(shape, np.int8), 0
        for some in work.map("Frames for the network", _bytes, chunks(items), whitener):
            held[start : start + len(some)] = some
            start += len(some)
        return held

    def one_pass(old: Adam, done: int) -> Adam:
        steps = range(done * STEPS_PER_PASS, (done + 1) * STEPS_PER_PASS)
        return dvector.learn(old, frames(), voices, steps, PASSES * STEPS_PER_PASS, seed)

    adam = dvector.untrained(len(whitener) - 1, int(voices.max()) + 1, seed)
    for done in work.progress(range(PASSES), "Frame network", PASSES):
        adam = work.once((key, done), partial(one_pass, adam, done))
    return dvector.finished(adam, whitener)


def _rows(shard: Shard, cache: Cache) -> Floats:
    """Return (recordings, frames, measurements), with the frames spread evenly over each recording's clear speech."""
    rows, places = [], (np.arange(KEPT_FRAMES) + 0.5) / KEPT_FRAMES
    for item in shard:
        features = features_of(item, cache)
        running = np.cumsum(clarity(features))
        rows.append(measurements(features, np.searchsorted(running, running[-1] * places)))
    return np.array(rows)


def _bytes(shard: Shard, cache: Cache, whitener: Floats) -> Bytes:
    return dvector.as_bytes(_rows(shard, cache), whitener)
