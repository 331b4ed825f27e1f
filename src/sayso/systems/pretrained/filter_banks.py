"""Kaldi's log mel filter banks, as the speaker networks of each toolkit were trained on them.

The tests hold these to kaldi-native-fbank's. That library is not used here, because it takes up to three times as long,
cannot leave out the frames that are not speech, and wants its samples as Python numbers.
"""

from functools import cache
from typing import Literal

import numpy as np

from sayso.arrays import Floats, Ints
from sayso.frontend.cepstra import PRE_EMPHASIS, TINY, padded_taper, sliding, transform

Toolkit = Literal["wespeaker", "3d-speaker"]

RATE = 16000
FILTERS = 80
WINDOW_SECONDS, HOP_SECONDS = 0.025, 0.01
LOWEST_HZ = 20


def filter_banks(samples: Floats, toolkit: Toolkit, rate: int = RATE, kept: Ints | None = None) -> Floats:
    """Return (frames, 80) banks less their mean, from at least one window of samples in [-1, 1]. `kept` picks frames.

    WeSpeaker uses a Hamming window on 16-bit sample values, and 3D-Speaker Povey's window on [-1, 1]. The scale
    survives mean removal only through the floor under the logarithm, which the empty bands of telephone audio reach.
    """
    size = window_size(rate)
    frames = sliding(np.ascontiguousarray(samples, np.float32), size, int(rate * HOP_SECONDS))
    frames = frames if kept is None else frames[np.minimum(kept, len(frames) - 1)]
    frames = frames - frames.mean(axis=1, keepdims=True)
    padded = np.zeros((len(frames), _fft_size(rate)), np.float32)
    padded[:, 0] = (1 - PRE_EMPHASIS) * frames[:, 0]
    np.subtract(frames[:, 1:], PRE_EMPHASIS * frames[:, :-1], out=padded[:, 1:size])
    padded *= _taper(toolkit, rate)
    banks = np.log(np.maximum(np.square(np.abs(transform(padded))) @ _triangles(rate), TINY))
    return banks - banks.mean(axis=0)


def window_size(rate: int) -> int:
    return int(rate * WINDOW_SECONDS)


def centres(rate: int) -> Floats:
    """Return each filter's centre in hertz."""
    return 700 * np.expm1(_mels(rate)[0])


def regridded(banks: Floats, rate: int) -> Floats:
    """Convert banks that were taken at 16 kHz to the filters of another rate. Any beyond 8 kHz are empty."""
    if rate == RATE:
        return banks
    shares = np.array([np.interp(centres(rate), centres(RATE), each) for each in np.eye(FILTERS)], np.float32)
    return banks @ (shares * (centres(rate) < RATE / 2))


def _fft_size(rate: int) -> int:
    return 1 << (window_size(rate) - 1).bit_length()


def _mels(rate: int) -> tuple[Floats, float]:
    """Return the filters' centres, and the distance between them."""
    edges, width = np.linspace(np.log1p(LOWEST_HZ / 700), np.log1p(rate / 2 / 700), FILTERS + 2, retstep=True)
    return edges[1:-1], float(width)


@cache
def _taper(toolkit: Toolkit, rate: int) -> Floats:
    size = window_size(rate)
    window = np.hamming(size) * 32768 if toolkit == "wespeaker" else np.hanning(size) ** 0.85
    return padded_taper(window, _fft_size(rate))


@cache
def _triangles(rate: int) -> Floats:
    middles, width = _mels(rate)
    mels = np.log1p(np.fft.rfftfreq(_fft_size(rate), 1 / rate) / 700)
    return np.maximum(0, 1 - np.abs(mels[:, None] - middles) / width).astype(np.float32)
