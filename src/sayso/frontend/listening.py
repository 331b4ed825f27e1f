"""From any audio to features, as recorded or as simulated."""

import zlib
from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np

from sayso.arrays import Floats
from sayso.audio import Audio, Source, is_narrow, load
from sayso.frontend.augment import at_speed, new_session
from sayso.frontend.cepstra import BANDS, BandName
from sayso.frontend.features import Features, extract
from sayso.frontend.voices import Periods, find_periods

LONGEST_SIMULATION = 30  # Seconds. A simulated session is made from the loudest stretch of a longer recording.

# Gives the features of a recording, then those of as many simulated sessions of it as are asked for.
Listener = Callable[[Source, BandName, int], list[Features]]

_periods: WeakKeyDictionary[Audio, Periods] = WeakKeyDictionary()


def listen(source: Source, band: BandName, copies: int = 0) -> list[Features]:
    """The plain `Listener`. A recording that cannot be judged gets no copies."""
    audio = load(source, BANDS[band].rate)
    original = simulate(audio, band)
    wanted = 0 if original.quality.problem else copies
    return [original, *(simulate(audio, band, copy=copy + 1) for copy in range(wanted))]


def simulate(
    audio: Audio, band: BandName, speed: float = 1.0, copy: int = 0, seed: int = 0, pitch: float = 1.0
) -> Features:
    """The features of audio at the band's rate, played at `speed`, in simulated session number `copy` (0 for none).

    `pitch` multiplies the pitch once more, after the speed has. The session depends on the recording's length and
    not on its samples, so that a change of format or level does not draw another.
    """
    if speed == pitch == 1 and not copy:
        return extract(audio.samples, BANDS[band], audio.clipped, band == "wide" and is_narrow(audio))
    samples = at_speed(_at_pitch(audio, band, pitch), speed)
    if copy:
        length = zlib.crc32(f"{round(100 * len(samples) / audio.rate)}".encode())
        samples = new_session(samples, audio.rate, np.random.default_rng([seed, copy, length]))
    return extract(samples, BANDS[band])


def _at_pitch(audio: Audio, band: BandName, pitch: float) -> Floats:
    """A recording is remade at many pitches, so its periods are kept for as long as it is."""
    if pitch == 1:
        return _loudest(audio) - audio.samples.mean()
    if audio not in _periods:
        _periods[audio] = find_periods(_at_pitch(audio, band, 1), BANDS[band])
    return _periods[audio].at_pitch(pitch)


def _loudest(audio: Audio) -> np.ndarray[tuple[int], np.dtype[np.float32]]:
    seconds = len(audio.samples) // audio.rate
    if seconds <= LONGEST_SIMULATION:
        return audio.samples
    levels = audio.samples[: seconds * audio.rate].reshape(seconds, -1).std(axis=1)
    start = int(np.convolve(levels, np.ones(LONGEST_SIMULATION), "valid").argmax())
    return audio.samples[start * audio.rate : (start + LONGEST_SIMULATION) * audio.rate]
