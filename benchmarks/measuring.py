"""The time and peak memory of a command. Linux only.

A child's peak starts from its parent's, so a script that uses this keeps numpy and all data out of its own process.
A command with worker processes is charged their CPU time, and the most memory that all of them held at once.
"""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

SAYSO = Path(sys.executable).with_name("sayso")
CORES = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Cost:
    cpu: float
    wall: float
    megabytes: float
    output: str = ""

    def __add__(self, other: "Cost") -> "Cost":
        """Of one command after another."""
        return Cost(self.cpu + other.cpu, self.wall + other.wall, max(self.megabytes, other.megabytes))


def measure(*command: object, folder: Path | None = None, allowed: tuple[int, ...] = (0,), **environment: str) -> Cost:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), cwd=folder, env={**os.environ, **environment}, stdout=output, stderr=errors
        )
        ended, held = threading.Event(), [0]
        threading.Thread(target=watch, args=(process.pid, ended, held), daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        ended.set()
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode not in allowed:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{errors.read()[-2000:]}")
        peak = max(usage.ru_maxrss * 1024, *held)
        return Cost(usage.ru_utime + usage.ru_stime, wall, peak / 1e6, output.read() + errors.read())


def watch(pid: int, ended: threading.Event, held: list[int]) -> None:
    """Add the resident bytes of a process and its children to `held`, twenty times a second."""
    while not ended.wait(0.05):
        with suppress(OSError):  # One has just ended.
            tasks = Path(f"/proc/{pid}/task").iterdir()
            family = {str(pid), *(child for task in tasks for child in (task / "children").read_text().split())}
            pages = sum(int(Path(f"/proc/{each}/statm").read_text().split()[1]) for each in family)
            held.append(pages * os.sysconf("SC_PAGE_SIZE"))


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    name = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), "unknown")
    return f"{CORES} cores of {name}, load average {os.getloadavg()[0]:.1f}"


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print("|" + "---|" * len(names))


def publish(name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table between markers. `run.py` copies it into the manual, between the markers of the same name."""
    rows = list(rows)  # First, so that nothing else is printed between the markers.
    print(f"\n<!-- table {name} -->", end="")
    print_header(*header)
    for row in rows:
        print_row(*row)
    print("<!-- end -->", flush=True)
