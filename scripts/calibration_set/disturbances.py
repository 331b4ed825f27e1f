"""What a group of speakers can share other than a voice: a sound under the speech, a poor device, a wrong rate.

Each function draws one disturbance at random, and returns it as a function of a clip's samples at 8 kHz. A failure that
is found in use belongs here, as one more disturbance. None of this is the code or the music of
`benchmarks/disturbances.py`, which tests the result.
"""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from scipy import ndimage, signal

from sayso.frontend import augment

sys.path.append(str(Path(__file__).parents[1] / "speech_detector"))
import sounds
from sounds import Random, between

from examples import whispered

RATE = 8000
SOUND_FONT = Path("/usr/share/sounds/sf2/FluidR3_GM.sf2")  # From Debian's fluid-soundfont-gm.
PIECES = 24

Disturbance = Callable[[np.ndarray, Random], np.ndarray]


def hum(random: Random) -> Disturbance:
    return _under(sounds.hum(8 * RATE, random), random.uniform(-22, -6), from_the_start=False)


def whistle(random: Random) -> Disturbance:
    steady = sounds.wave(np.full(8 * RATE, between(random, 300, 3000)), random)
    return _under(steady, random.uniform(-22, -8), from_the_start=False)


def music(random: Random) -> Disturbance:
    return _under(_music()[random.integers(PIECES)], random.uniform(-20, -4), from_the_start=random.random() < 0.5)


def noise(random: Random) -> Disturbance:
    hertz = np.fft.rfftfreq(65536, 1 / RATE).astype(np.float32)
    sound = augment.noise(hertz, augment.handset(hertz, random), random)
    return _under(sound, random.uniform(-14, -4), from_the_start=False)


def thin_microphone(random: Random) -> Disturbance:
    band = between(random, 350, 900), between(random, 1900, 3600)
    sections = signal.butter(random.integers(2, 7), band, "bandpass", fs=RATE, output="sos")
    return lambda speech, _: signal.sosfilt(sections, speech)


def resonant_microphone(random: Random) -> Disturbance:
    peaks = [signal.iirpeak(between(random, 400, 3200), between(random, 3, 12), RATE) for _ in range(2)]
    direct = between(random, 0.06, 0.4)
    return lambda speech, _: direct * speech + sum(signal.lfilter(*peak, speech) for peak in peaks)


def one_room(random: Random) -> Disturbance:
    """Everybody speaks into the same microphone, in the same room."""
    hertz = np.fft.rfftfreq(131072, 1 / RATE).astype(np.float32)
    response = np.fft.rfft(augment.room(RATE, random), 131072) * augment.handset(hertz, random) ** 2
    return lambda speech, _: np.fft.irfft(np.fft.rfft(speech, 131072) * response)[: len(speech)]


def automatic_gain(random: Random) -> Disturbance:
    frames, strength = round(between(random, 0.05, 0.4) * RATE), random.uniform(0.5, 0.9)

    def apply(speech: np.ndarray, _: Random) -> np.ndarray:
        power = ndimage.uniform_filter1d(np.square(speech, dtype=np.float64), frames)
        return speech * np.maximum(power, power.max() / 3000) ** (-strength / 2)

    return apply


def lost_packets(random: Random) -> Disturbance:
    share, size = random.uniform(0.05, 0.35), random.choice([80, 160, 160, 240])
    return lambda speech, each: speech * np.repeat(each.random(len(speech)) > share, size)[: len(speech)]


def slowed(random: Random) -> Disturbance:
    """A header states too low a rate."""
    return _at_speed(between(random, 0.6, 0.85))


def raised(random: Random) -> Disturbance:
    """Shorter vocal tracts and higher pitches, as far as a child's."""
    return _at_speed(between(random, 1.14, 1.45))


def breathy(random: Random) -> Disturbance:
    voice = random.uniform(0.8, 2.0)

    def apply(speech: np.ndarray, each: Random) -> np.ndarray:
        breath = whispered(speech, each)
        return voice * speech + breath * speech.std() / breath.std()

    return apply


def backwards(random: Random) -> Disturbance:
    """A stand-in for an unknown language: real voices, in sequences of sounds that no system has learnt."""
    return lambda speech, _: speech[::-1]


# How many groups get each.
DISTURBANCES: dict[Callable[[Random], Disturbance], int] = {
    hum: 10,
    whistle: 4,
    music: 12,
    noise: 4,
    thin_microphone: 9,
    resonant_microphone: 5,
    one_room: 6,
    automatic_gain: 2,
    lost_packets: 5,
    slowed: 8,
    raised: 8,
    breathy: 3,
    backwards: 6,
}


def _under(sound: np.ndarray, decibels: float, from_the_start: bool) -> Disturbance:
    def apply(speech: np.ndarray, random: Random) -> np.ndarray:
        start = 0 if from_the_start else random.integers(len(sound))
        part = sound.take(start + np.arange(len(speech)), mode="wrap")
        return speech + part * speech.std() / (part.std() + 1e-9) * 10 ** (decibels / 20)

    return apply


def _at_speed(speed: float) -> Disturbance:
    return lambda speech, _: augment.at_speed(speech, speed)


@cache
def _music() -> np.ndarray:
    return sounds.music(PIECES, SOUND_FONT, np.random.default_rng(1))
