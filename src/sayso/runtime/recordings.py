"""A listed file's features, kept in the cache under a hash of its content."""

import hashlib
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from sayso import storage
from sayso.audio import Audio, Clip, load
from sayso.frontend.cepstra import BANDS, BandName
from sayso.frontend.features import Features
from sayso.frontend.listening import simulate
from sayso.runtime.cache import Cache, code_version
from sayso.runtime.runner import cores


def cached_features(
    cache: Cache,
    clip: Clip,
    content: str,
    band: BandName,
    speed: float = 1.0,
    copy: int = 0,
    seed: int = 0,
    pitch: float = 1.0,
) -> Features:
    def make() -> Features:
        return replace(simulate(audio_of(clip, content, band), band, speed, copy, seed, pitch), sound=None)

    voice = speed if pitch == 1 else (speed, pitch)
    return cache.remember((code_version("audio", "frontend"), content, band, voice, copy, seed if copy else 0), make)


@lru_cache(2 * cores())
def audio_of(clip: Clip, content: str, band: BandName) -> Audio:
    """Variants of one recording lie side by side in a shard, so it is decoded once."""
    return load(clip, BANDS[band].rate)


def content_of(clip: Clip) -> str:
    path = Path(str(clip.source))
    status = path.stat()
    whole = _file_hash(path, status.st_size, status.st_mtime_ns)
    return storage.digest((whole, clip.start, clip.end, clip.channel, clip.format))


@lru_cache(64)
def _file_hash(path: Path, size: int, modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def describe(clip: Clip) -> str:
    return str(clip.source) + (f" from {clip.start:g} s" if clip.start else "")
