"""Choosing a decoder. libsndfile reads uncompressed sound, being quicker to start; FFmpeg reads the rest."""

import re
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
import soundfile

from sayso.audio.containers import Layout, parts
from sayso.audio.sources import Content
from sayso.audio.values import BLOCK_FRAMES, Samples, Stream
from sayso.errors import AudioError

_PLAIN_CONTAINERS = {"wav", "rifx", "aiff", "caf", "au", "sphere", "w64"}
_PLAIN_CODINGS = {"PCM_S8", "PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW"}

# For each headerless format: libsndfile's name for it, its byte order, and the rate if it has a usual one.
_HEADERLESS = {
    "mulaw": ("ULAW", "FILE", 8000),
    "ulaw": ("ULAW", "FILE", 8000),
    "alaw": ("ALAW", "FILE", 8000),
    "s16le": ("PCM_16", "LITTLE", None),
    "s16be": ("PCM_16", "BIG", None),
    "f32le": ("FLOAT", "LITTLE", None),
}
_HEADERLESS_COMPRESSED = ("gsm", "g722")
_FILES_PER_SECOND = 50  # Of joined files. Each takes a while to open, however little it holds.
_FORMATS = "mulaw, alaw, gsm, g722, s16le:RATE, s16be:RATE or f32le:RATE"


@contextmanager
def decode(content: Content, format: str | None, start: float) -> Iterator[Stream]:
    """Decode from `start` seconds or earlier. A file's own header counts for more than a stated `format`."""
    if not content.size:
        raise AudioError("the file is empty")
    files = parts(content)
    first, *more = islice(files, 2)
    if not more:
        with _decode(*first, format, start) as stream:
            yield stream
        return
    with closing(_streams(chain([first, *more], files))) as streams:
        opening = next(streams)
        blocks = (block for stream in chain([opening], streams) for block in stream.blocks)
        yield Stream(opening.rate, opening.channels, blocks)


def _streams(files: Iterator[tuple[Content, Layout]]) -> Generator[Stream]:
    """Yield each of several joined files that holds any sound. It stays open until the next is asked for."""
    form, seconds = None, 0.0

    def counted(stream: Stream) -> Iterator[Samples]:
        nonlocal seconds
        for block in stream.blocks:
            seconds += len(block) / stream.rate
            yield block

    for count, (content, layout) in enumerate(files):
        if count > _FILES_PER_SECOND * (seconds + 2):
            raise AudioError(f"it is joined from over {_FILES_PER_SECOND} files a second: convert it to one WAV")
        if content.size > layout.start:
            with _decode(content, layout, None, 0) as stream:
                if (form := form or (stream.rate, stream.channels)) != (stream.rate, stream.channels):
                    raise AudioError("the sample rate or the number of channels changes part of the way through")
                yield replace(stream, blocks=counted(stream))
    if not form:
        raise AudioError("it holds no samples")


@contextmanager
def _decode(content: Content, layout: Layout, format: str | None, start: float) -> Iterator[Stream]:
    headerless = format.strip().lower() if format and not layout.kind else None
    if file := _open_plain(content, layout, headerless):
        with file:
            position = file.seek(min(int(start * file.samplerate), file.frames)) if start else 0
            yield Stream(file.samplerate, file.channels, _blocks(file), position, file.frames)
    elif layout.kind == "rifx":  # FFmpeg would take its bytes in the wrong order.
        raise AudioError("a big-endian WAV that is compressed or has no length cannot be read: convert it to FLAC")
    else:
        from sayso.audio import compressed

        with compressed.decode(content, layout, headerless, start) as stream:
            yield stream


def _open_plain(content: Content, layout: Layout, headerless: str | None) -> Any:
    """Return the file as libsndfile opens it, or None if it is one for FFmpeg."""
    if headerless in _HEADERLESS_COMPRESSED:
        return None
    content.seek(0)
    if headerless:
        return soundfile.SoundFile(content, format="RAW", **_raw_settings(headerless))
    # With no length in the header, only libsndfile reads an AIFF to its end, and only FFmpeg the others.
    if layout.kind not in _PLAIN_CONTAINERS or (layout.open_ended and layout.kind != "aiff"):
        return None
    try:
        file = soundfile.SoundFile(content)
    except soundfile.SoundFileError:
        return None
    if file.subtype in _PLAIN_CODINGS:
        return file
    file.close()
    return None


def _raw_settings(format: str) -> dict[str, Any]:
    parts = re.fullmatch(r"(\w+)(?::([1-9]\d{0,5}))?(?::([1-9]))?", format)
    if not parts or parts[1] not in _HEADERLESS:
        raise AudioError(f"unknown format {format!r}: use {_FORMATS}")
    coding, order, usual_rate = _HEADERLESS[parts[1]]
    if not (rate := parts[2] or usual_rate):
        raise AudioError(f"the format {format} needs its sample rate, as in {format}:8000")
    return {"subtype": coding, "endian": order, "samplerate": int(rate), "channels": int(parts[3] or 1)}


def _blocks(file: Any) -> Iterator[Samples]:
    count = BLOCK_FRAMES // file.channels
    as_stored = file.subtype == "PCM_16"  # libsndfile would convert it 8 kB at a time, each with a call back to Python.
    try:
        while len(block := file.read(count, dtype="int16" if as_stored else "float32", always_2d=True)):
            yield block * np.float32(2.0**-15) if as_stored else block
    except soundfile.SoundFileError as error:
        raise AudioError(f"the file is damaged ({error})") from error
