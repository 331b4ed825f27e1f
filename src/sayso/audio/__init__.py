"""Audio in: one entry point for a path, bytes, a file object or an array."""

from sayso.audio.band import is_narrow
from sayso.audio.loading import MAX_SECONDS, load, to_flac
from sayso.audio.sources import Archived, rereadable
from sayso.audio.values import Audio, Clip, Source, TooLong

__all__ = [
    "MAX_SECONDS",
    "Archived",
    "Audio",
    "Clip",
    "Source",
    "TooLong",
    "is_narrow",
    "load",
    "rereadable",
    "to_flac",
]
