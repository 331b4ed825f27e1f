"""Choosing the channel that holds the speech. Channels are never mixed."""

from collections.abc import Iterable

import numpy as np

from sayso.arrays import Floats
from sayso.audio.values import Samples
from sayso.errors import AudioError

MAX_CHANNELS = 16

_BAND = (200, 3400)  # Hz: speech, without hum or a DC offset.
_FRAME_SECONDS = 0.064
_ABOVE_FLOOR = 10.0  # Power over the channel's own noise floor, for a frame to count as sound.
_LEAST_FRAMES = 4  # Fewer frames of sound than this are a click.
_FAINT = 1e-4  # Power relative to the main channel, below which a channel is leakage.
_SAME_SOUND = 0.4  # Correlation at the best delay.
_ASK = "choose one with --channel or a channel column"


def choose(blocks: Iterable[Samples], rate: int, channels: int) -> int:
    """Return the index of the channel to use, if every other one is silent, steady noise, or the same sound."""
    if channels > MAX_CHANNELS:
        raise AudioError(f"it has {channels} channels: {_ASK}")
    power, cross = _measure(blocks, rate, channels)
    if not len(power):
        return 0
    loud = power > _ABOVE_FLOOR * np.quantile(power, 0.1, axis=0)
    lively = loud.sum(axis=0) >= _LEAST_FRAMES
    strength = (power * loud).sum(axis=0) * lively if lively.any() else power.sum(axis=0)
    main = int(np.argmax(strength >= strength.max() / 2))  # The first of equals, so that rounding cannot decide.
    for other in np.flatnonzero(lively & (strength > _FAINT * strength[main])):
        if _correlation(cross, main, int(other)) < _SAME_SOUND:
            first, second = sorted((main + 1, int(other) + 1))
            raise AudioError(f"channels {first} and {second} hold different sounds, as in a call: {_ASK}")
    return main


def _measure(blocks: Iterable[Samples], rate: int, channels: int) -> tuple[Floats, np.typing.NDArray[np.complex128]]:
    """Return the speech band's power (frames, channels) and the summed cross-spectra (bins, channels, channels)."""
    size = 1 << round(np.log2(_FRAME_SECONDS * rate))
    low, high = (frequency * size // rate for frequency in _BAND)
    window = np.hanning(size)[:, None]
    power = [np.zeros((0, channels))]
    cross = np.zeros((high - low, channels, channels), np.complex128)
    for block in blocks:
        frames = block[: len(block) // size * size].reshape(-1, size, channels)
        spectra = np.fft.rfft((frames - frames.mean(axis=1, keepdims=True)) * window, axis=1)[:, low:high]
        power.append((np.abs(spectra) ** 2).sum(axis=1))
        cross += spectra.transpose(1, 2, 0) @ spectra.conj().transpose(1, 0, 2)
    return np.concatenate(power), cross


def _correlation(cross: np.typing.NDArray[np.complex128], first: int, second: int) -> float:
    """Return the peak of the envelope of the normalised cross-correlation, which ignores delay, gain and polarity."""
    envelope = np.abs(np.fft.fft(cross[:, first, second], 4 * len(cross)))
    return float(envelope.max() / np.sqrt(cross[:, first, first].real.sum() * cross[:, second, second].real.sum()))
