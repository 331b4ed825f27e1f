"""The same steps on a `dask.distributed` cluster. Workers read the audio themselves, so only models and sums travel."""

import pickle
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from sayso.errors import SaysoError
from sayso.runtime.cache import code_version
from sayso.runtime.runner import Progress, Runner, silent

T = TypeVar("T")

CONNECT_SECONDS = 10
PATIENCE_SECONDS = 120  # With no worker at all: long enough for one to be started again.


class ClusterError(SaysoError):
    """A cluster that cannot be reached, or cannot do the work."""


@contextmanager
def open_runner(address: str | None, progress: Progress = silent) -> Iterator[Runner]:
    """Yield a runner on the cluster whose scheduler is at `address`, or with None on this machine's cores."""
    if address is None:
        yield Runner(progress=progress)
        return
    try:
        import distributed
    except ImportError as error:
        raise ClusterError("--cluster needs Dask: install Sayso with its `cluster` extra") from error
    if not address.strip():  # Dask would start a cluster of its own.
        raise ClusterError("--cluster takes a scheduler's address, such as tcp://10.0.0.5:8786")
    try:
        client: Any = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError) as error:
        raise ClusterError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        yield Runner(workers=Cluster(client), progress=progress)


@dataclass(frozen=True)
class Cluster:
    """`Workers` behind a `distributed.Client`. Dask runs a lost worker's shards again on the others."""

    client: Any

    def map(self, step: Callable[..., T], shards: Sequence[Any], *shared: Any) -> Iterator[T]:
        from distributed import KilledWorker

        waiting: deque[Any] = deque()
        try:
            threads = self._threads()
            parcel = self._send(Parcel(pickle.dumps((step, shared)), code_version()))
            for place, shard in enumerate(shards):
                # A shard goes to the same worker in every pass, whose cache has its features, unless another is idle.
                home = {"workers": [threads[place % len(threads)]], "allow_other_workers": True}
                key = f"{step.__name__.strip('_')}-{uuid.uuid4().hex}"
                waiting.append(self.client.submit(_work, parcel, pickle.dumps(shard), key=key, priority=-place, **home))
                if len(waiting) >= 2 * len(threads):
                    yield self._result(waiting.popleft())
            while waiting:
                yield self._result(waiting.popleft())
        except KilledWorker as error:
            raise ClusterError(
                "one shard has killed every worker that tried it: give the workers more memory, or fewer threads"
            ) from error
        except (CancelledError, OSError) as error:
            raise ClusterError(f"lost the Dask scheduler: {' '.join(str(error).split())}") from error
        finally:
            waiting.clear()  # Dask drops the tasks whose futures are gone.

    def _threads(self) -> list[str]:
        """Return a worker's address for each thread in the cluster, the workers in turn. Wait until there are some."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        if self.client.status != "running":
            raise ConnectionError("the connection has closed")
        while not (counts := self.client.nthreads()):
            if time.monotonic() > deadline:
                raise ClusterError(f"the cluster has had no workers for {PATIENCE_SECONDS} seconds: start some")
            time.sleep(0.2)
        return [worker for turn in range(max(counts.values())) for worker in sorted(counts) if turn < counts[worker]]

    def _send(self, parcel: "Parcel") -> Any:
        """Send a parcel as a task, which the scheduler can run again. Scattered data would die with its workers."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(parcel.delivered, key=f"parcel-{uuid.uuid4().hex}")

    def _result(self, future: Any) -> Any:
        while True:
            with suppress(TimeoutError):
                return future.result(timeout=5)
            self._threads()


class Parcel:
    """A step and its shared arguments. A worker gets it once and opens it once, however many shards it works."""

    def __init__(self, data: bytes, version: str) -> None:
        self.data, self.version = data, version

    def __reduce__(self) -> tuple[type, tuple[bytes, str]]:
        return Parcel, (self.data, self.version)

    def delivered(self) -> "Parcel":
        return self

    @cached_property
    def contents(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        if self.version != code_version():
            raise ClusterError("a worker runs another version of Sayso: install the same one everywhere")
        threadpool_limits(1)  # For good, since the worker's threads come and go in no order.
        return pickle.loads(self.data)


def _work(parcel: Parcel, shard: bytes) -> Any:
    step, shared = parcel.contents
    try:
        return step(pickle.loads(shard), *shared)
    except OSError as error:
        raise ClusterError(f"a worker cannot read the audio, which it needs at the same path: {error}") from error
