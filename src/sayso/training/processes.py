"""Where `sayso train` runs on one machine."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from sayso.runtime.cache import Cache
from sayso.runtime.memory import processes_that_fit
from sayso.runtime.processes import WORKERS_SHARE, Processes
from sayso.runtime.runner import Progress, Runner, cores, silent


@contextmanager
def open_processes(progress: Progress = silent) -> Iterator[Runner]:
    """Yield a runner with a process for each core. They share features on disk, so a tiny cache gets threads."""
    count, cache = processes_that_fit(cores()), Cache()
    if count < 2 or cache.is_tiny:
        yield Runner(cache, progress=progress)
        return
    with closing(Processes(count, cache)) as workers:
        yield Runner(Cache(share=1 - WORKERS_SHARE), workers, progress=progress)
