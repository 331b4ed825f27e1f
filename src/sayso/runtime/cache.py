"""Features, statistics and finished passes on disk, keyed by content and settings, within a size limit.

The files are ours. diskcache keeps its index in SQLite, which a cluster's workers cannot share on a network disk, and
joblib unpickles whatever it finds. Neither notices a damaged array, or keeps passes ahead of features.
"""

import contextlib
import hashlib
import os
import secrets
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar

from cachetools import LRUCache

from sayso import storage
from sayso.errors import SaysoError
from sayso.runtime import entries, erasure
from sayso.runtime.entries import ENTRY, PASS
from sayso.storage import Flat

T = TypeVar("T")

DEFAULT_GIGABYTES = 20.0
IN_MEMORY = 400 << 20  # An entry used again within this many bytes of others stays in memory, for a small set's passes.
PASSES_SHARE = 0.25  # Of the limit, kept for the latest passes, which a long list's features would otherwise evict.
FRONT_END = ("audio", "frontend", "recording")  # The code that features depend on.


class Cache:
    """A cache that threads and processes can share. An entry that is missing or damaged is made again.

    share: this process's part of the memory, and of the writing between trims, where several work on one job.
    """

    def __init__(self, folder: Path | None = None, gigabytes: float | None = None, share: float = 1.0) -> None:
        self.folder = (folder or erasure.default_folder()).expanduser().resolve()
        self.gigabytes = _limit() if gigabytes is None else gigabytes
        self.share = share
        self._lock = threading.Lock()
        self._recent: LRUCache[str, tuple[Flat | None, int]] = LRUCache(share * IN_MEMORY, lambda entry: entry[1])
        self._written = 0
        erasure.watch(self, self.folder)

    def __reduce__(self) -> tuple[Callable[[], "Cache"], tuple[()]]:
        """Pickle as a reference to the receiving process's own cache, which its environment sets."""
        return _of_process, ()

    @property
    def is_tiny(self) -> bool:
        """Whether the disk may hold less than the memory does."""
        return self.gigabytes * 1e9 < IN_MEMORY

    def remember(self, key: object, make: Callable[[], T], *, is_pass: bool = False) -> T:
        """Return the stored value for `key`, or else what `make` returns. `storage` must be able to write both.

        A new value too comes back as if read from disk, so that no result can depend on what was in the cache.
        """
        name = entries.name_of(key)
        with self._lock:
            held, seen = self._recent.get(name, (None, 0))
        if held:
            return held.build()
        path = self.folder / name[:2] / f"{name}{PASS if is_pass else ENTRY}"
        flat = None
        with contextlib.suppress(OSError, storage.Damaged):
            flat, size = entries.read(path)
            os.utime(path)
        if flat is None:
            flat = entries.flatten(make())
            size = self._write(path, entries.encode(flat))
        if size < self.share * IN_MEMORY / 4:
            with self._lock:  # At first only its place is kept, so that a long list streams past with nothing held.
                self._recent[name] = flat if seen or self.is_tiny else None, size
        return flat.build()

    def size(self) -> int:
        """Return the bytes on disk."""
        return sum(size for _, size, _ in entries.within(self.folder))

    def trim(self, limit: float | None = None) -> None:
        """Delete the entries used longest ago until `limit` bytes are left. By default that is the cache's limit."""
        room = self.gigabytes * 1e9 if limit is None else limit
        spared, others = PASSES_SHARE * room, []
        for _, size, path in sorted(entries.within(self.folder), reverse=True):
            if path.endswith(PASS) and (spared := spared - size) > 0:
                room -= size
            else:
                others.append((size, path))
        for size, path in others:
            if (room := room - size) <= 0:
                Path(path).unlink(missing_ok=True)

    def _write(self, path: Path, parts: list[memoryview]) -> int:
        """Write an entry if it fits the cache's limit, and return its size in any case."""
        if (size := sum(part.nbytes for part in parts)) > self.gigabytes * 1e9:
            return size
        draft = path.with_name(f"{secrets.token_hex(16)}{ENTRY}")  # If it is left behind, it ages like any entry.
        try:
            if not path.parent.is_dir():
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # Features are biometric data.
                path.parent.mkdir(mode=0o700, exist_ok=True)
            with draft.open("wb") as file:
                file.writelines(parts)
            with contextlib.suppress(FileNotFoundError):  # Another process may have trimmed it.
                draft.replace(path)
        except OSError as error:
            raise SaysoError(
                f"cannot write to the cache in {self.folder} ({error.strerror}): "
                "set SAYSO_CACHE to another folder, or SAYSO_CACHE_GB to what its disk can hold"
            ) from error
        with self._lock:
            self._written += size
            if due := self._written > self.share * self.gigabytes * 1e9 / 20:
                self._written = 0
        if due:
            self.trim(0.95 * self.gigabytes * 1e9)
        return size


def _limit() -> float:
    given = os.environ.get("SAYSO_CACHE_GB") or DEFAULT_GIGABYTES
    with contextlib.suppress(ValueError):
        if float(given) >= 0:
            return float(given)
    raise SaysoError(f"SAYSO_CACHE_GB must be a number of gigabytes, 0 or more, not {given!r}")


_own: list[Cache] = []


def adopt(own: Cache) -> None:
    """Make this the cache that steps sent to this process get."""
    _own[:] = [own]


def _of_process() -> Cache:
    if not _own:
        _own.append(Cache())
    return _own[0]


@cache
def code_version(*parts: str) -> str:
    """Return a hash of these packages' code, or of all Sayso's. Keys hold it, so an upgrade reads no stale entry."""
    root = Path(__file__).parents[1]
    sources = sorted(file for file in root.rglob("*.py") if not parts or _part(file.relative_to(root)) in parts)
    sources.append(root / "data" / "detector.safetensors")  # The one part of the front end that is not code.
    return hashlib.sha256(b"".join(file.read_bytes() for file in sources)).hexdigest()[:16]


def _part(source: Path) -> str:
    return source.parts[0].removesuffix(".py")
