"""Telling telephone speech from wide-band speech, whatever rate it is stored at."""

import numpy as np

from sayso.arrays import Floats
from sayso.audio.values import Audio

_WIDE_RATE = 16_000
_FRAME_SECONDS = 0.032
_MAX_FRAMES = 2000
_CLIFF_DB = 20.0
_STEP_DB = 10.0
_WHITE_DB = 2.0
_MIRRORED = 0.5


def is_narrow(audio: Audio) -> bool:
    """Tell whether the audio has nothing of its own above the telephone band. Load it at 16 kHz or more to ask.

    A good resampler leaves a cliff at 4 kHz in nearly every frame, where a wide-band vowel has one only now and then.
    Coarse quantisation fills it in part, with white noise. A crude resampler leaves a mirror image of the band below.
    """
    if min(audio.rate, audio.source_rate) < _WIDE_RATE:
        return True
    power = _loud_spectra(audio)
    if len(power) < 2:
        return False
    drop = _level(power, 3000, 3600) - _level(power, 4400, 5000)
    average = power.mean(axis=0, keepdims=True)
    unevenness = np.ptp([_level(average, low, low + 500) for low in range(4400, 7400, 500)])
    return bool(
        np.quantile(drop, 0.25) > _CLIFF_DB
        or (drop.mean() > _STEP_DB and unevenness < _WHITE_DB)
        or _mirroring(power) > _MIRRORED
    )


def _loud_spectra(audio: Audio) -> Floats:
    """Return power spectra (frames, bins) of the frames within 30 dB of the loudest. Bins are 31.25 Hz apart."""
    size = round(_FRAME_SECONDS * audio.rate)
    frames = audio.samples[: len(audio.samples) // size * size].reshape(-1, size)
    energy = np.concatenate([frames[first : first + 4096].var(axis=1) for first in range(0, len(frames) + 1, 4096)])
    loud = np.flatnonzero(energy > energy.max(initial=0) / 1000)
    chosen = frames[loud[:: 1 + len(loud) // _MAX_FRAMES]].astype(np.float64)
    return np.abs(np.fft.rfft((chosen - chosen.mean(axis=1, keepdims=True)) * np.hanning(size))) ** 2 + 1e-30


def _bins(low: int, high: int) -> slice:
    return slice(round(low * _FRAME_SECONDS), round(high * _FRAME_SECONDS))


def _level(power: Floats, low: int, high: int) -> Floats:
    """Return each frame's level in decibels, between `low` and `high` Hz."""
    return 10 * np.log10(power[:, _bins(low, high)].mean(axis=1))


def _mirroring(power: Floats) -> float:
    """Return the correlation between the fine detail of the spectrum at f and at 8 kHz - f."""
    below = np.arange(power.shape[1])[_bins(2100, 3400)]
    sides = [np.diff(np.log(power[:, bins]), axis=1) for bins in (below, round(8000 * _FRAME_SECONDS) - below)]
    lower, upper = (side - side.mean(axis=0) for side in sides)
    return float((lower * upper).sum() / (np.sqrt((lower**2).sum() * (upper**2).sum()) + 1e-9))
