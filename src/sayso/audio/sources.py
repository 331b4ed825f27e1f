"""Paths, bytes, pipes and arrays, made into something that a decoder can read more than once."""

import errno
import io
import math
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from sayso.audio.values import BLOCK_FRAMES, Audio, Clip, Samples, Source, Stream, TooLong
from sayso.errors import AudioError

_PIPE_MEMORY = 32 << 20
_PIPE_BYTES_PER_SECOND = 192_000 * 2 * 4
_LONGEST_NAME = 1024
_LONGEST_PART = 255  # Of a path, on the common file systems.
_URL = re.compile(r"\s*(data(?=:[^,]*,)|[a-z][a-z0-9+.-]+(?=://))", re.IGNORECASE)
_OPEN_PROBLEMS: dict[int | None, str] = {
    errno.ENOENT: "no such file",
    errno.EISDIR: "this is a folder, not an audio file",
    errno.ENAMETOOLONG: "this is too long for a path: pass the recording's bytes",
}


@dataclass(frozen=True)
class Archived:
    """The WAV that begins at a byte of a Kaldi archive. As a path, it is spelled as wav.scp spells it."""

    archive: Path
    offset: int

    def __fspath__(self) -> str:
        return f"{self.archive}:{self.offset}"

    __str__ = __fspath__


class Content:
    """A file's bytes from `origin` on. It has no name, so no decoder can go by an extension or look beside it.

    `head` stands in for the first of them.
    """

    def __init__(self, file: IO[bytes], origin: int = 0, size: int | None = None, head: bytes = b"") -> None:
        self._file, self._origin, self._head = file, origin, head
        if size is None:
            file.seek(0, os.SEEK_END)
        self.size = file.tell() - origin if size is None else size
        self._position = 0

    def part(self, start: int, end: int, head: bytes = b"") -> "Content":
        return Content(self._file, self._origin + start, min(end, self.size) - start, head)

    def at(self, position: int, count: int) -> bytes:
        """Up to `count` bytes from `position`, leaving the read position alone."""
        if position >= self.size:
            return b""
        self._file.seek(self._origin + position)
        data = self._file.read(min(count, self.size - position))
        head = self._head[position : position + len(data)]
        return head + data[len(head) :]

    def read(self, count: int) -> bytes:
        data = self.at(self._position, count)
        self._position += len(data)
        return data

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = min(max(0, offset + (0, self._position, self.size)[whence]), sys.maxsize)
        return self._position


def name_of(source: object) -> str:
    """Return what to call a source in a message: one line, with no control characters.

    Text that is no path is not quoted. It may be the recording itself, or an address with a password in it.
    """
    if isinstance(source, Audio):
        return source.name
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    if not isinstance(name, str | os.PathLike):
        return "audio"
    text = os.fsdecode(name)
    if url := _URL.match(text):
        return f"a {url[1][:16].lower()}: URL"
    if len(text) > _LONGEST_NAME or any(len(part) > _LONGEST_PART for part in Path(text).parts):
        return f"a text of {len(text):,} characters"
    return "standard input" if text == "-" else text if text.isprintable() and text else repr(text)


@contextmanager
def content_of(source: Any, max_seconds: float) -> Iterator[Content]:
    """Open a path, bytes or a file object. A file object that can seek is left open, where it was."""
    if isinstance(source, Archived):
        with content_of(source.archive, max_seconds) as archive:
            if not (header := archive.at(source.offset, 8)).startswith(b"RIFF"):
                raise AudioError("no WAV begins at this place in the archive")
            yield archive.part(source.offset, source.offset + 8 + int.from_bytes(header[4:], "little"))
        return
    with ExitStack() as stack:
        file: Any = source
        if isinstance(source, bytes | bytearray | memoryview):
            file = io.BytesIO(source)
        elif isinstance(source, str | os.PathLike):
            file = sys.stdin.buffer if os.fspath(source) == "-" else stack.enter_context(_open(source))
        if isinstance(file, np.ndarray):
            raise AudioError("an array needs its sample rate: pass (samples, rate)")
        if not hasattr(file, "read") or isinstance(file, io.TextIOBase) or getattr(file, "closed", False):
            raise AudioError("expected a path, bytes, an open binary file or (samples, rate)")

        if hasattr(file, "seekable") and file.seekable():
            origin = file.tell()
            stack.callback(file.seek, origin)
            content = Content(file, origin)
            yield content if content.size > 0 else Content(file)  # A buffer that was filled and not rewound.
        else:
            copy = stack.enter_context(tempfile.SpooledTemporaryFile(_PIPE_MEMORY))
            while chunk := file.read(1 << 20):
                copy.write(chunk)
                if copy.tell() > _PIPE_MEMORY + max_seconds * _PIPE_BYTES_PER_SECOND:
                    raise TooLong(f"the stream is too large for the limit of {max_seconds:g} s")
            yield Content(copy)


def rereadable(source: Source, max_seconds: float) -> Source:
    """`source`, or a copy of its bytes if it is a pipe."""
    if isinstance(source, Clip):
        return replace(source, source=rereadable(source.source, max_seconds))
    if isinstance(source, str | os.PathLike):
        exists = os.path.exists(source)  # noqa: PTH110  (Path's own raises for a long text, and quotes it.)
        is_pipe = os.fspath(source) == "-" or (exists and Path(source).is_fifo())
    else:
        is_pipe = isinstance(source, io.BufferedIOBase | io.RawIOBase) and not source.closed and not source.seekable()
    if not is_pipe:
        return source
    with content_of(source, max_seconds) as content:
        copy = io.BytesIO(content.at(0, content.size))
    copy.name = name_of(source)
    return copy


def _open(path: str | os.PathLike[str]) -> IO[bytes]:
    try:
        return Path(path).open("rb")
    except OSError as error:
        problem = _OPEN_PROBLEMS.get(error.errno) or error.strerror
    except ValueError:
        problem = "this is not a valid path"
    # Raised out here, with no cause, since the system's error quotes the whole path.
    raise AudioError("pass the recording's bytes, or a file's path" if _URL.match(os.fsdecode(path)) else problem)


def array_stream(pair: tuple[Any, ...]) -> Stream:
    """Return a stream of samples of any numeric type. Time runs along the longer axis."""
    try:
        values, given_rate = pair
        samples, rate = np.asarray(values), int(given_rate)
    except (TypeError, ValueError, OverflowError) as error:
        raise AudioError("expected (samples, rate): an array of numbers, then the sample rate in Hz") from error
    if samples.dtype.kind not in "iuf" or samples.ndim not in (1, 2):
        raise AudioError(f"expected integers or floats in 1 or 2 dimensions, got {samples.dtype} {samples.shape}")
    if not samples.size:
        raise AudioError("it holds no samples")
    frames = samples[:, None] if samples.ndim == 1 else samples.T if len(samples) < samples.shape[1] else samples

    peak = max(-float(frames.min()), float(frames.max()))
    if not math.isfinite(peak):
        raise AudioError("some samples are NaN or infinite")
    bits = 8 * frames.dtype.itemsize
    centre = 2.0 ** (bits - 1) if frames.dtype.kind == "u" else 0.0
    if frames.dtype.kind == "f":
        scale = max(1.0, peak)
    elif frames.dtype.kind == "u" or bits <= 16:
        scale = 2.0 ** (bits - 1)
    else:  # A wide integer type often holds 16- or 24-bit values.
        scale = next(full for full in (2.0**15, 2.0**23, 2.0**31, 2.0**63) if peak <= full)

    def blocks() -> Iterator[Samples]:
        for first in range(0, len(frames), BLOCK_FRAMES):
            yield ((frames[first : first + BLOCK_FRAMES].astype(np.float64) - centre) / scale).astype(np.float32)

    return Stream(rate, frames.shape[1], blocks(), frames=len(frames))
