"""Listed files as recordings whose features are kept in the cache, under a hash of the file's content."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from sayso import storage
from sayso.audio import Archived, Clip, sources
from sayso.errors import AudioError
from sayso.frontend.cepstra import BandName
from sayso.frontend.simulation import Variant
from sayso.recording import Recording
from sayso.runtime.cache import FRONT_END, Cache, code_version
from sayso.runtime.runner import cores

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
