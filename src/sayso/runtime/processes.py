"""A process for each core of this machine, for steps that would hold the interpreter's lock.

Workers are new interpreters on pipes. Unlike those of `multiprocessing`, they never import the caller's main module,
need no shared memory, and end by themselves when their parent is killed, since their pipe then closes.
"""

import gc
import os
import pickle
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeVar

from sayso.errors import TrainingError
from sayso.runtime.cache import Cache, adopt
from sayso.runtime.runner import Threads

T = TypeVar("T")

WORKERS_SHARE = 0.5  # Of the cache's memory. The parent has the rest.
ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS"), "1")

# Ctrl-C reaches the workers too, and it is for the parent to report.
_START = """
import contextlib, sys
with contextlib.suppress(KeyboardInterrupt, EOFError, BrokenPipeError):
    sys.path[:] = sys.argv[4:]
    from sayso.runtime.processes import serve
    serve(*sys.argv[1:4])
"""


class Processes:
    """`Workers` that use the folder and limit of `cache`. Each starts when it is first given a shard."""

    def __init__(self, count: int, cache: Cache) -> None:
        settings = cache.folder, cache.gigabytes, WORKERS_SHARE / count
        command = [sys.executable, "-P", "-c", _START, *map(str, settings), *map(str, sys.path)]
        self.count, self._workers = count, [_Worker(command) for _ in range(count)]
        self._idle: SimpleQueue[_Worker] = SimpleQueue()
        for worker in self._workers:
            self._idle.put(worker)

    def map(self, step: Callable[..., T], shards: Sequence[Any], *shared: Any) -> Iterator[T]:
        # With a second shard waiting for each worker, one slow shard does not idle the others.
        return Threads(2 * self.count).map(self._run, shards, pickle.dumps((step, shared), pickle.HIGHEST_PROTOCOL))

    def close(self) -> None:
        for worker in self._workers:
            worker.close()

    def _run(self, shard: Any, parcel: bytes) -> Any:
        worker = self._idle.get()
        try:
            return worker.run(shard, parcel)
        finally:
            self._idle.put(worker)


class _Worker:
    def __init__(self, command: list[str]) -> None:
        self._command = command
        self._process: Any = None
        self._parcel: bytes | None = None

    def run(self, shard: Any, parcel: bytes) -> Any:
        """parcel: the step and its shared arguments, which are sent only if they are not those of the last shard."""
        request = pickle.dumps((None if parcel is self._parcel else parcel, shard), pickle.HIGHEST_PROTOCOL)
        if self._process is None:
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(self._command, stdin=pipe, stdout=pipe, env=os.environ | ONE_THREAD)
        try:
            self._process.stdin.write(request)
            self._process.stdin.flush()
            result, error = pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as lost:
            raise TrainingError(
                "a worker process ended early, perhaps for lack of memory: run the command again to carry on"
            ) from lost
        self._parcel = parcel
        if error:
            raise error
        return result

    def close(self) -> None:
        """The cache's entries are written whole, so a worker has nothing to finish."""
        if self._process:
            with suppress(OSError), self._process:
                self._process.kill()


def serve(folder: str, gigabytes: str, share: str) -> None:
    """A worker's life: answer each shard on standard input with its result or its error, until the input ends."""
    adopt(Cache(Path(folder), float(gigabytes), float(share)))
    gc.freeze()
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # Whatever a library prints must not land among the answers.
        while True:
            parcel, shard = pickle.load(sys.stdin.buffer)
            if parcel:
                step, shared = pickle.loads(parcel)
            pickle.dump(_attempt(step, shard, shared), answers, pickle.HIGHEST_PROTOCOL)
            answers.flush()


def _attempt(step: Callable[..., T], shard: Any, shared: Sequence[Any]) -> tuple[T | None, Exception | None]:
    try:
        return step(shard, *shared), None
    except Exception as error:
        error.add_note(f"In a worker process:\n{traceback.format_exc()}")
        return None, error
