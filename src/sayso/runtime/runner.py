"""Where work is done: steps are mapped over shards of a list, and their results summed in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import scipy.linalg  # noqa: F401  (its own BLAS must be loaded before a limit on threads can reach it)
from loky import cpu_count
from threadpoolctl import threadpool_limits

from sayso.runtime.cache import FRONT_END, Cache, code_version
from sayso.runtime.shards import chunks

T = TypeVar("T")

MOST_SUMS = 128  # That come back from one pass. A longer list's shards are first added in runs, where they are worked.

# Wraps a stream of results, given its title and length, to show how far it has come.
Progress = Callable[[Iterable[Any], str, int], Iterable[Any]]


def silent(results: Iterable[T], title: str, total: int) -> Iterable[T]:
    return results


def cores() -> int:
    """Return the number of cores that this process may use, by its affinity and its container's quota."""
    return cpu_count()


class Workers(Protocol):
    def map(self, step: Callable[..., T], shards: Sequence[Any], *shared: Any) -> Iterator[T]:
        """Yield `step(shard, *shared)` for each shard, in order, with few results waiting at a time."""


@dataclass(frozen=True)
class Threads:
    """One thread for each core, each with one BLAS thread, so that results do not depend on the number of cores."""

    count: int = field(default_factory=cores)

    def map(self, step: Callable[..., T], shards: Iterable[Any], *shared: Any) -> Iterator[T]:
        waiting: deque[Future[T]] = deque()
        with threadpool_limits(1), ThreadPoolExecutor(self.count) as pool:
            try:
                for shard in shards:
                    waiting.append(pool.submit(step, shard, *shared))
                    if len(waiting) > self.count:
                        yield waiting.popleft().result()
                while waiting:
                    yield waiting.popleft().result()
            finally:
                pool.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class Runner:
    """Maps steps over shards. Its `workers` run the steps that read audio, and its `threads` the small local fits."""

    cache: Cache = field(default_factory=Cache)
    workers: Workers = field(default_factory=Threads)
    threads: Threads = field(default_factory=Threads)
    progress: Progress = silent

    def map(self, title: str, step: Callable[..., T], shards: Sequence[Any], *shared: Any) -> Iterable[T]:
        """Yield `step(shard, cache, *shared)` for each shard, showing progress under this title."""
        return self.progress(self.workers.map(step, shards, self.cache, *shared), title, len(shards))

    def sum(self, title: str, step: Callable[..., T], shards: Sequence[Any], *shared: Any) -> T:
        """Return the sum of the steps' results. Its order depends only on the shards, so all workers give the same."""
        length = -(-len(shards) // MOST_SUMS)
        return _total(self.map(title, _sum_run, chunks(shards, length), step, *shared))

    def once(self, key: object, make: Callable[[], T]) -> T:
        """Return what `make` does, kept in the cache for later runs. `key` holds all that the result depends on."""
        version = code_version(*FRONT_END, "models", "systems", "training")
        return self.cache.remember((version, key), make, is_pass=True)


def _sum_run(shards: Sequence[Any], cache: Cache, step: Callable[..., T], *shared: Any) -> T:
    return _total(step(shard, cache, *shared) for shard in shards)


def _total(results: Iterable[Any]) -> Any:
    total = None
    for result in results:
        if total is None:
            total = result
        else:
            total += result
        del result  # Sums can be hundreds of megabytes, so none is kept while the next is made.
    return total
