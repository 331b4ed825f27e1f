"""Short-time spectra, mel cepstra and deltas, following Kaldi's conventions."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from sayso.arrays import Floats

BandName = Literal["telephone", "wide"]

FRAMES_PER_SECOND = 100
CEPSTRA = 20  # Log energy and 19 MFCCs.
PRE_EMPHASIS = 0.97
STRETCH = 1536
TINY, HUGE = np.finfo(np.float32).eps, np.finfo(np.float32).max


@dataclass(frozen=True)
class Band:
    """The part of the spectrum that a model hears."""

    rate: int
    low_hz: float
    high_hz: float
    filters: int

    @property
    def window(self) -> int:
        return self.rate // 40

    @property
    def hop(self) -> int:
        return self.rate // FRAMES_PER_SECOND

    @property
    def fft(self) -> int:
        return 1 << (self.window - 1).bit_length()

    @cached_property
    def hertz(self) -> Floats:
        """The frequency of each bin of a spectrum."""
        return np.fft.rfftfreq(self.fft, 1 / self.rate)


BANDS: dict[BandName, Band] = {"telephone": Band(8000, 120, 3800, 30), "wide": Band(16000, 40, 7600, 40)}


def windows(samples: Floats, band: Band, size: int = 0) -> Floats:
    """Return a view of `size` contiguous samples, by default 25 ms, every 10 ms: (frames, size)."""
    return sliding(samples, size or band.window, band.hop)


def sliding(samples: Floats, size: int, hop: int) -> Floats:
    """Return the view that `sliding_window_view` would, without its checks, which take ten times as long."""
    count, step = max(0, (len(samples) - size) // hop + 1), samples.itemsize
    view: Floats = np.ndarray((count, size), samples.dtype, samples, 0, (hop * step, step))
    view.flags.writeable = False
    return view


def stretches(samples: Floats, band: Band) -> Iterator[Floats]:
    """Yield the samples of up to STRETCH frames at a time, which bounds the memory that a long recording needs."""
    for start in range(0, len(samples) - band.window + 1, STRETCH * band.hop):
        yield samples[start : start + (STRETCH - 1) * band.hop + band.window]


def spectra(samples: Floats, band: Band) -> tuple[Floats, Floats]:
    """Return each frame's power spectrum, after pre-emphasis and a Hamming window, and its energy before them.

    Frames overlap, so pre-emphasis is applied once to the samples, and then corrected for each frame's mean and start.
    """
    _reuse_memory()
    samples = np.ascontiguousarray(samples, np.float32)
    frames = windows(samples, band)
    means, energy = _means_and_energy(frames)
    emphasised = np.zeros(len(samples) + band.fft - band.window, np.float32)
    np.multiply(samples[:-1], -PRE_EMPHASIS, out=emphasised[1 : len(samples)])
    emphasised[: len(samples)] += samples
    padded = windows(emphasised, band, band.fft) - ((1 - PRE_EMPHASIS) * means)[:, None]
    padded[:, 0] = (1 - PRE_EMPHASIS) * (frames[:, 0] - means)
    padded *= _hamming(band.window, band.fft)
    parts = transform(padded).view(np.float32)
    parts *= parts
    return parts[:, ::2] + parts[:, 1::2], energy


def transform(tapered: Floats) -> NDArray[np.complexfloating[Any]]:
    """Return the Fourier transform of frames that were multiplied by a `padded_taper`."""
    return np.fft.rfft(tapered, norm="forward")


def padded_taper(taper: Floats, size: int) -> Floats:
    """Return the taper times `size`, then zeros up to that size.

    numpy transforms several frames at a time only if they are padded already, and stays in float32 only if it is asked
    to scale the result. So the taper makes up for that scaling.
    """
    return np.pad(taper.astype(np.float32) * size, (0, size - len(taper)))


def mfcc(power: Floats, energy: Floats, band: Band) -> Floats:
    """Return log energy and 19 mel cepstra for each frame."""
    banks = np.empty((len(power), band.filters), np.float32)
    for bins, filters, weights in _mel_filters(band):
        np.matmul(power[:, bins], weights, out=banks[:, filters])
    banks.clip(TINY, HUGE, out=banks)  # Several times as quick as np.maximum.
    cepstra = np.log(banks, out=banks) @ cosines(band.filters, CEPSTRA)
    cepstra[:, 0] = np.log(np.maximum(energy, TINY))
    return cepstra


def deltas(frames: Floats) -> Floats:
    """Return the slope of a line through five frames, with the first and last frames repeated at the ends."""
    padded = np.concatenate([frames[:1], frames[:1], frames, frames[-1:], frames[-1:]])
    return (padded[3:-1] - padded[1:-3]) * 0.1 + (padded[4:] - padded[:-4]) * 0.2


def with_deltas(frames: Floats) -> Floats:
    """Return each frame beside its deltas and double deltas."""
    slope = deltas(frames)
    return np.concatenate([frames, slope, deltas(slope)], axis=1)


@cache
def cosines(size: int, kept: int) -> Floats:
    """Return the first columns of the orthonormal type II discrete cosine transform."""
    basis = np.cos(np.pi / size * np.outer(np.arange(size) + 0.5, np.arange(kept))) * np.sqrt(2 / size)
    basis[:, 0] /= np.sqrt(2)
    return basis.astype(np.float32)


def _means_and_energy(frames: Floats) -> tuple[Floats, Floats]:
    """Return each frame's mean and energy, with no copy. Frames that are mostly offset are redone for precision."""
    size = frames.shape[1]
    means, squares = np.vecdot(frames, _average(size)), np.vecdot(frames, frames)
    energy = squares - size * means * means
    if len(offset := (energy < 0.1 * squares).nonzero()[0]):
        centred = frames[offset] - means[offset, None]
        energy[offset] = np.vecdot(centred, centred)
    return means, energy


@cache
def _reuse_memory() -> None:
    """Free one large block, never touched. glibc then keeps freed blocks up to that size: see mallopt(3).

    Otherwise it hands each temporary array back to the system, and page faults take longer than the arithmetic.
    """
    np.empty(30 << 20, np.uint8)


@cache
def _average(size: int) -> Floats:
    return np.full(size, 1 / size, np.float32)


@cache
def _hamming(window: int, size: int) -> Floats:
    return padded_taper(np.hamming(window), size)


@cache
def _mel_filters(band: Band) -> list[tuple[slice, slice, Floats]]:
    """Return the mel filters in groups of eight, each with only the bins that it covers, since the rest are zeros."""
    mels = np.log1p(band.hertz / 700)[:, None]
    edges = np.linspace(np.log1p(band.low_hz / 700), np.log1p(band.high_hz / 700), band.filters + 2)
    weights = np.maximum(0, 1 - np.abs(mels - edges[1:-1]) / (edges[1] - edges[0])).astype(np.float32)
    groups = []
    for end in range(band.filters, 0, -8):
        filters = slice(max(end - 8, 0), end)
        covered = np.flatnonzero(weights[:, filters].any(axis=1))
        bins = slice(covered[0], covered[-1] + 1)
        groups.append((bins, filters, weights[bins, filters].copy()))
    return groups
