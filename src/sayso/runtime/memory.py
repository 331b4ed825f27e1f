"""What a pass needs of this machine's memory. Nothing here grows with the length of a list."""

import os
from contextlib import suppress
from pathlib import Path

from sayso.errors import TrainingError
from sayso.runtime.cache import IN_MEMORY

PROGRAM = IN_MEMORY + (200 << 20)
WORKER_PROCESS = 200 << 20  # Python, the libraries and a shard.
STATISTICS_COPIES = 3  # As gathered, as stacked, and as vectors.
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def machine_bytes() -> float:
    """Return the physical memory, or a container's limit if that is less."""
    limits = [float("inf")]
    with suppress(AttributeError):  # Windows has no sysconf.
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(OSError, ValueError):  # It reads "max" where there is none.
        limits.append(int(CONTAINER_LIMIT.read_text()))
    return min(limits)


def require_memory(size: int, what: str, remedy: str) -> None:
    if (needed := PROGRAM + size) > (memory := machine_bytes()):
        raise TrainingError(
            f"{what} needs about {needed / 1e9:.1f} GB of memory and the machine has {memory / 1e9:.1f}: {remedy}"
        )


def factor_shard(gaussians: int) -> int:
    """Return the recordings in a shard of factor analysis: enough that adding its sums costs little beside them."""
    return min(max(gaussians, 256), 512)


def processes_that_fit(processes: int) -> int:
    """Return how many of these processes fit in an eighth of the memory, which `threads_that_fit` leaves free."""
    return int(min(processes, machine_bytes() / 8 / WORKER_PROCESS))


def threads_that_fit(threads: int, gaussians: int, dimensions: int, rank: int) -> int:
    """Return how many of these threads can run a pass of factor analysis in three quarters of the memory."""
    room = 0.75 * machine_bytes() - PROGRAM
    return max(
        [1, *(count for count in range(1, threads + 1) if pass_bytes(gaussians, dimensions, rank, count) <= room)]
    )


def pass_bytes(gaussians: int, dimensions: int, rank: int, threads: int = 1) -> int:
    """Return a pass's memory: the model, a float64 total and one waiting sum, plus each thread's sums and shard."""
    triangle = rank * (rank + 1) // 2
    numbers = gaussians * (triangle + dimensions * rank)
    statistics = gaussians * dimensions  # Their copies are gone by the time that the triangles are made.
    shard = factor_shard(gaussians) * max(STATISTICS_COPIES * statistics, statistics + triangle)
    return (4 + 8 + 4) * numbers + threads * (8 * numbers + 4 * shard)
