"""A process for each core of this machine, for steps that would hold the interpreter's lock.

Unlike those of `multiprocessing`, loky's workers never import the caller's main module.
"""

import gc
import os
import pickle
import signal
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from multiprocessing import Pipe
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any, TypeVar

from loky import BrokenProcessPool, ProcessPoolExecutor

from sayso.errors import TrainingError
from sayso.runtime.cache import Cache, adopt
from sayso.runtime.runner import Threads

T = TypeVar("T")

WORKERS_SHARE = 0.5  # Of the cache's memory. The parent has the rest.
ENVIRONMENT = {
    **dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS"), "1"),
    "PYTHONSAFEPATH": "1",  # Or a script in the current folder could be run in place of one of Python's modules.
    "PYTHONWARNINGS": "ignore:resource_tracker",  # It tidies up after a killed parent, and need not say so.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",  # A cache that fills is no leak.
}

_opened: dict[uuid.UUID, Any] = {}  # In a worker: the step and the shared arguments of its last shard.


class Processes:
    """`Workers` that use the folder and limit of `cache`."""

    def __init__(self, count: int, cache: Cache) -> None:
        self.count, (watched, self._lifeline) = count, Pipe(duplex=False)
        settings = watched, cache.folder, cache.gigabytes, WORKERS_SHARE / count
        before = dict(os.environ)
        os.environ |= ENVIRONMENT  # loky's own `env` does not reach its resource trackers.
        try:
            self._pool = ProcessPoolExecutor(count, initializer=_start, initargs=settings)
            self._pool.submit(int)  # This starts them all.
        finally:
            for name in ENVIRONMENT:
                del os.environ[name]
            os.environ |= before

    def map(self, step: Callable[..., T], shards: Sequence[Any], *shared: Any) -> Iterator[T]:
        # With a second shard waiting for each worker, one slow shard does not idle the others.
        return Threads(2 * self.count).map(self._run, shards, uuid.uuid4(), pickle.dumps((step, shared), -1))

    def close(self) -> None:
        """Stop the workers at once, which is safe because cache entries are written whole."""
        self._pool.shutdown(kill_workers=True)

    def _run(self, shard: Any, name: uuid.UUID, parcel: bytes) -> Any:
        """Run one shard. The shared arguments can be many megabytes, so they go only to a worker that lacks them."""
        try:
            done = self._pool.submit(_work, shard, name).result()
            return (done or self._pool.submit(_work, shard, name, parcel).result())[0]
        except BrokenProcessPool as lost:
            raise TrainingError(
                "a worker process ended early, perhaps for lack of memory: run the command again to carry on"
            ) from lost


def _start(lifeline: Any, folder: Path, gigabytes: float, share: float) -> None:
    """Set up a worker. It leaves Ctrl-C to the parent, and ends when its pipe from the parent closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=lambda: wait([lifeline]) and os._exit(1), daemon=True).start()
    adopt(Cache(folder, gigabytes, share))
    gc.freeze()


def _work(shard: Any, name: uuid.UUID, parcel: bytes = b"") -> list[Any]:
    """Return a list of the shard's result, or an empty list if this worker still needs the parcel."""
    if name not in _opened:
        if not parcel:
            return []
        _opened.clear()
        _opened[name] = pickle.loads(parcel)
    step, shared = _opened[name]
    return [step(shard, *shared)]
