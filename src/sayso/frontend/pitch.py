"""The pitch of each frame, how periodic the frame is, and the strength of its harmonics."""

from functools import cache

import numpy as np

from sayso.arrays import Floats
from sayso.frontend.cepstra import TINY, Band, padded_taper, transform, windows

CANDIDATES = np.geomspace(60, 450, 160).astype(np.float32)
BIN_HZ = 15.625
FIRST_BIN, LAST_BIN = 6, 103  # 100 to 1,600 Hz. Higher harmonics are weak, and smeared by any change of pitch.
HARMONICS = 10
HIGH_VOICE_HZ = 165


def long_windows(samples: Floats, band: Band) -> Floats:
    """Return the 50 ms around the centre of each frame, which is enough for three periods of the lowest voice."""
    return windows(np.pad(samples, band.window // 2), band, 2 * band.window)


def magnitudes(frames: Floats, band: Band) -> Floats:
    """Return each long window's magnitude spectrum, in bins of BIN_HZ."""
    window, size = frames.shape[1], round(band.rate / BIN_HZ)
    padded = np.empty((len(frames), size), np.float32)
    np.multiply(frames, _hanning(window, size)[:window], out=padded[:, :window])
    padded[:, window:] = 0
    return np.abs(transform(padded))


def pitch(spectra: Floats) -> tuple[Floats, Floats]:
    """Return each frame's pitch in hertz, and its periodicity from about 0 (noise) to 1.

    The autocorrelation is taken from the magnitude spectrum rather than the power, so that one strong formant does
    not outvote the other harmonics. A telephone line's missing fundamental does it no harm.
    """
    low = spectra[:, FIRST_BIN:LAST_BIN]
    correlation = low @ _lags()
    best = correlation.argmax(axis=1)
    return CANDIDATES[best], correlation[np.arange(len(best)), best] / (low.sum(axis=1) + TINY)


def harmonics(spectra: Floats, hertz: Floats) -> Floats:
    """Return the log amplitude of the first harmonics against their mean, then each against the valley above it."""
    places = np.outer(hertz / BIN_HZ, np.arange(2, 2 * HARMONICS + 2) / 2)
    bins = np.minimum(np.rint(places).astype(np.int64), spectra.shape[1] - 1)
    levels = np.log(spectra.take(bins + spectra.shape[1] * np.arange(len(bins))[:, None]) + 1)
    peaks, valleys = levels[:, ::2], levels[:, 1::2]
    return np.hstack([peaks - peaks.mean(axis=1, keepdims=True), peaks - valleys])


@cache
def _hanning(window: int, size: int) -> Floats:
    return padded_taper(np.hanning(window), size)


@cache
def _lags() -> Floats:
    hertz = BIN_HZ * np.arange(FIRST_BIN, LAST_BIN)
    taper = np.minimum(1, (BIN_HZ * LAST_BIN - hertz) / 600)
    return (np.cos(2 * np.pi * np.outer(hertz, 1 / CANDIDATES)) * taper[:, None]).astype(np.float32)
