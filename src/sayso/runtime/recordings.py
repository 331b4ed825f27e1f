"""Listed files as recordings whose features are kept in the cache, under a hash of the file's content."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from sayso import storage
from sayso.audio import Archived, Clip, sources
from sayso.errors import AudioError
from sayso.frontend.cepstra import BandName
from sayso.frontend.simulation import Variant
from sayso.recording import Recording
from sayso.runtime.cache import FRONT_END, Cache, code_version
from sayso.runtime.runner import Runner, cores
from sayso.runtime.shards import chunks

T = TypeVar("T")


class CachedRecording(Recording):
    """A recording that is decoded only if the cache lacks its features, or something asks for its samples."""

    def __init__(self, plain: Recording, cache: Cache, key: object) -> None:
        super().__init__(plain.read, plain.band, lambda: plain.screening)
        self._cache, self._key = cache, key

    def simulated(self, variant: Variant) -> Recording:
        return CachedRecording(super().simulated(variant), self._cache, (self._key, variant))

    def remembered(self, key: object, make: Callable[[], T]) -> T:
        return self._cache.remember((code_version(*FRONT_END), self._key, self.band, key), make)


def cached_recording(cache: Cache, clip: Clip, content: str, band: BandName) -> Recording:
    return CachedRecording(_recent(clip, content, band), cache, content)


@lru_cache(2 * cores())
def _recent(clip: Clip, content: str, band: BandName) -> Recording:
    """Return a clip's recording, remembering the last few so that its variants in a shard decode it only once."""
    return Recording.of(clip, band)


def content_of(clip: Clip) -> str:
    source = clip.source
    path, offset = (source.archive, source.offset) if isinstance(source, Archived) else (Path(str(source)), None)
    status = path.stat()
    whole = _file_hash(path, offset, status.st_size, status.st_mtime_ns)
    return storage.digest((whole, clip.start, clip.end, clip.channel, clip.format))


@lru_cache(64)
def _file_hash(path: Path, offset: int | None, size: int, modified: int) -> str:
    if offset is None:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    digest = hashlib.sha256()
    with suppress(AudioError), sources.content_of(Archived(path, offset), 0) as content:  # Decoding will report it.
        while data := content.read(1 << 20):
            digest.update(data)
    return digest.hexdigest()


def describe(clip: Clip) -> str:
    return str(clip.source) + (f" from {clip.start:g} s" if clip.start else "")


def map_clips(work: Runner, title: str, step: Callable[..., T], clips: Sequence[Clip], *shared: Any) -> list[T]:
    """Return `step(clip, cache, *shared)` for each clip. One error names every file that does not decode."""
    results = [each for some in work.map(title, _try_each, chunks(clips), step, *shared) for each in some]
    if broken := [str(each) for each in results if isinstance(each, AudioError)]:
        raise AudioError("; ".join(broken[:10]) + (f"; and {len(broken) - 10} more" if len(broken) > 10 else ""))
    return results


def _try_each(clips: Sequence[Clip], cache: Cache, step: Callable[..., Any], *shared: Any) -> list[Any]:
    results = []
    for clip in clips:
        try:
            results.append(step(clip, cache, *shared))
        except AudioError as error:
            results.append(AudioError(str(error)))  # The error itself would keep its traceback's audio in memory.
    return results
