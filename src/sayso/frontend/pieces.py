"""Cutting sound, as it arrives, into pieces that each hold about as much speech."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sayso.arrays import Floats
from sayso.audio.loading import RATES
from sayso.errors import AudioError
from sayso.frontend import speech

# In frames of 10 ms.
STEP = 10  # Sound is examined at these intervals, so no cut depends on the chunks in which it came.
PIECE = 180  # Of speech.
PAUSE, BEFORE_PAUSE = 80, 100  # So long a pause ends a piece early, after so much speech.
FEWEST = 20
LONGEST = 600
LEAD = 40  # Kept of the silence before speech.


class Cutter:
    """It goes by level alone, which costs next to nothing. So a piece may turn out to be music or a tone."""

    def __init__(self, rate: int) -> None:
        if rate not in RATES:
            raise AudioError(f"a sample rate is a whole number from {RATES[0]} to {RATES[-1]} Hz, not {rate!r}")
        self._hop = int(rate) // 100
        self._held = np.empty(LONGEST * self._hop, np.float32)
        self._count, self._due = 0, BEFORE_PAUSE + PAUSE
        self._level_db = np.empty(0)  # Of each frame that has been examined.
        self._odd_byte = b""

    @property
    def wanted(self) -> int:
        """The fewest samples that could complete a piece."""
        return self._due * self._hop - self._count

    def feed(self, chunk: Any) -> Iterator[Floats]:
        """Yield the pieces that this chunk completes. It is an array of samples, or bytes of 16-bit PCM."""
        samples = _checked(self._pcm(bytes(chunk)) if _is_bytes(chunk) else chunk)
        while len(samples):
            taken = samples[: self.wanted]
            self._held[self._count : self._count + len(taken)] = taken
            self._count, samples = self._count + len(taken), samples[len(taken) :]
            if self._count == self._due * self._hop:
                yield from self._examine(last=False)

    def finish(self) -> Iterator[Floats]:
        if self._count >= FEWEST * self._hop:
            yield from self._examine(last=True)

    def _pcm(self, data: bytes) -> NDArray[np.int16]:
        """Return the whole little-endian samples, and keep half of one for the next chunk."""
        data = self._odd_byte + data
        self._odd_byte = data[len(data) // 2 * 2 :]
        return np.frombuffer(data, "<i2", len(data) // 2)

    def _examine(self, last: bool) -> Iterator[Floats]:
        frames = self._count // self._hop
        power = self._held.reshape(LONGEST, -1)[len(self._level_db) : frames].var(axis=1, dtype=np.float64)
        self._level_db = np.append(self._level_db, 10 * np.log10(power + 1e-12))
        spoken = np.flatnonzero(speech.detect(self._level_db).speech)
        pause = frames - 1 - spoken[-1] if len(spoken) >= BEFORE_PAUSE else 0
        if not (last or frames == LONGEST or len(spoken) >= PIECE or pause >= PAUSE):
            soonest = min(PIECE - len(spoken), PAUSE - pause)
            self._due = min(frames + max(STEP, soonest), LONGEST)
            return
        count, self._count, self._due, self._level_db = self._count, 0, BEFORE_PAUSE + PAUSE, np.empty(0)
        if len(spoken) >= FEWEST:
            yield self._held[max(spoken[0] - LEAD, 0) * self._hop : min((spoken[-1] + LEAD) * self._hop, count)].copy()


def _is_bytes(chunk: Any) -> bool:
    """Tell raw bytes from samples. A view of wider items, such as floats, already says what its samples are."""
    return isinstance(chunk, bytes | bytearray) or (isinstance(chunk, memoryview) and chunk.itemsize == 1)


def _checked(chunk: Any) -> Floats:
    """Return a chunk as float32. Wide integers and floats keep their scale, which a single chunk cannot show."""
    samples = np.asarray(chunk)
    if samples.dtype.kind not in "iuf" or not samples.ndim or samples.size not in (0, *samples.shape):
        raise AudioError(f"expected an array of one channel's samples, got {samples.dtype} of shape {samples.shape}")
    is_narrow = samples.dtype.kind != "f" and samples.itemsize <= 2
    if not is_narrow and not np.abs(samples).max(initial=0) < 2.0**32:
        raise AudioError("some samples are NaN, infinite or far beyond full scale")
    half, floats = 2.0 ** (8 * samples.itemsize - 1), samples.ravel().astype(np.float32, copy=False)
    centred = floats - half if samples.dtype.kind == "u" else floats
    return centred / half if is_narrow else centred
