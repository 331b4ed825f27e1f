"""Training examples: one person's speech with other sounds and degradations, over a simulated line, with labels."""

from dataclasses import dataclass

import numpy as np
import sounds
from scipy import ndimage, signal
from sounds import Random, between

from sayso.frontend import augment, detector, speech
from sayso.frontend.detector import DEGRADATIONS, HOP, RATE

FRAMES = 250
LENGTH = FRAMES * HOP
UNKNOWN = -1.0  # A label that teaches nothing.
SIZE = 49152  # For filtering by Fourier transform.
HERTZ = np.fft.rfftfreq(SIZE, 1 / RATE).astype(np.float32)


@dataclass(frozen=True)
class Setting:
    """What a group of examples shares, so that only the voice tells them apart."""

    speed: float
    response: np.ndarray
    hiss: np.ndarray
    lost: float
    codec: str
    degradations: dict[str, float]


def draw_setting(random: Random) -> Setting:
    degradation = random.choice([*DEGRADATIONS, ""], p=[0.08, 0.05, 0.04, 0.13, 0.08, 0.62])
    degradations = {name: float(name == degradation) for name in DEGRADATIONS}
    speed = between(random, *{"slowed": (0.42, 0.64), "hurried": (1.7, 2.3)}.get(degradation, (1, 1)))
    response = augment.handset(HERTZ, random) if random.random() < 0.7 else np.ones_like(HERTZ)
    if random.random() < 0.3:
        response = response * (1 + HERTZ / 500) ** random.uniform(-1.3, 1)
    if degradation == "thin":
        low, high = between(random, 200, 1000), between(random, 1300, 3900)
        order = 2 * random.choice([2, 3, 4, 6, 10])
        gain = 1 / np.sqrt(1 + (low / (HERTZ + 1.0).astype(float)) ** order + (HERTZ.astype(float) / high) ** order)
        response = (response * gain).astype(np.float32)
        mels = np.log1p(np.array([300, max(low, 300), min(high, 3400), 3400]) / 700)
        degradations["thin"] = min((1 - (mels[2] - mels[1]) / (mels[3] - mels[0])) / 0.4, 1)
    hiss = augment.noise(HERTZ, response if random.random() < 0.7 else np.ones_like(HERTZ), random)
    hiss *= 10 ** (-random.uniform(5, 45) / 20) / hiss.std() * (random.random() < 0.75)
    if random.random() < 0.2:
        rumble = augment.noise(HERTZ, 1 / (1 + (HERTZ / between(random, 80, 350)) ** random.uniform(1.5, 4)), random)
        hiss += rumble * 10 ** (random.uniform(-20, 6) / 20) / rumble.std()
    if random.random() < 0.5:
        room = augment.room(RATE, random)
        room[0] *= random.choice([1, 1, random.uniform(0.1, 1)])  # Far from the microphone.
        response = response * np.fft.rfft(room, SIZE)
    lost = random.uniform(0.03, 0.5) if degradation == "gaps" else 0.0
    degradations["gaps"] = min(lost / 0.25, 1)
    return Setting(speed, response, hiss, lost, str(random.choice(["GSM610", "ULAW", "", ""])), degradations)


def example(
    clips: list[np.ndarray], music: np.ndarray, setting: Setting, random: Random
) -> tuple[np.ndarray, np.ndarray]:
    """The detector's input, and labels for speech, intrusion and each degradation. `clips` are at twice its rate."""
    voice, spoken, other = np.zeros(LENGTH, np.float32), np.zeros(FRAMES, bool), np.zeros(LENGTH, np.float32)
    layout = random.choice(["clean", "beside", "under", "alone"], p=[0.33, 0.37, 0.2, 0.1])
    start, end = 0, FRAMES
    if layout != "clean":
        sound, length = _other_sound(music, random), round(between(random, 5, 150)) if layout == "beside" else FRAMES
        gap = random.choice([0, random.integers(25)])
        first = random.choice([0, FRAMES - length, random.integers(FRAMES - length + 1)])
        other[first * HOP :][: length * HOP] = sound[: length * HOP]
        if layout == "beside" and random.random() < 0.9:
            start, end = (first + length + gap, FRAMES) if 2 * first + length < FRAMES else (0, first - gap)
        other = _filtered(other, setting.response if random.random() < 0.5 else 1)
        decibels = random.uniform(-28, 0) if layout == "under" else random.uniform(-18, 18)
        other *= 10 ** (decibels / 20) / (other[first * HOP :][: length * HOP].std() + 1e-9)
    if layout != "alone":
        said, marks = _speech(clips, end - start, setting, random)
        voice[start * HOP :][: len(said)], spoken[start:][: len(marks)] = said, marks
        voice = _filtered(voice, setting.response)
        voice /= np.sqrt(_power(voice)[spoken].mean() + 1e-12) if spoken.any() else np.inf
    hiss = np.roll(setting.hiss, random.integers(SIZE))[:LENGTH]
    mixed = voice + other + hiss
    if setting.lost:
        packet = random.choice([80, 160, 160, 160, 240, 320, 480])
        kept = np.repeat(random.random(LENGTH // packet + 2) > setting.lost, packet)[random.integers(packet) :]
        mixed = mixed * kept[:LENGTH] + hiss * random.choice([0, 0, 0.2])
    mixed = (mixed / (np.abs(mixed).max() + 1e-9) * between(random, 0.05, 1.6)).clip(-1, 1).astype(np.float32)
    if setting.codec:
        mixed = augment.through_codec(mixed * 0.99, setting.codec)
    other_db = 10 * np.log10(ndimage.maximum_filter1d(_power(other), 3) + 1e-12)
    audible = other_db - max(10 * np.log10(hiss.var() + 1e-12), -28)
    spoken &= ndimage.uniform_filter1d(other_db, 5) < 8
    labels = [
        spoken,
        np.where(audible > 2, 1, np.where(audible < -6, 0, UNKNOWN)),
        *(np.where(spoken, setting.degradations[name], UNKNOWN) for name in DEGRADATIONS),
    ]
    return detector.measure(detector.frames_of(mixed))[0].astype(np.float16), np.column_stack(labels).astype(np.float16)


def _speech(clips: list[np.ndarray], frames: int, setting: Setting, random: Random) -> tuple[np.ndarray, np.ndarray]:
    """Some of the clips one after another, and which frames are speech. Short stops within a word count as speech."""
    speed = setting.speed * (between(random, 0.86, 1.22) if setting.speed == 1 else 1)
    call = random.random() < 0.3  # Slowed down, a call leaves the upper band empty, and a wide-band recording fills it.
    parts, marks = [np.zeros(HOP * (lead := random.choice([0, random.integers(30)])))], [np.zeros(lead, bool)]
    for place in random.permutation(len(clips)):
        clip = clips[place][: int(2 * LENGTH * speed)]
        clip = augment.at_speed(augment.at_speed(clip, 2), speed) if call else augment.at_speed(clip, 2 * speed)
        clip = np.pad(clip, (0, -len(clip) % HOP + HOP * random.choice([0, random.integers(25)])))
        level = 10 * np.log10(_power(clip) + 1e-10)
        floor, peak = speech.percentile(level[level > -95], 5) if (level > -95).any() else 0, level.max()
        marked = level > np.clip(floor + 8, peak - 32, peak - 18)
        marks.append(marked | ndimage.binary_closing(marked, np.ones(6)))
        parts.append(whispered(clip, random) if setting.degradations["whisper"] else clip)
        if sum(map(len, marks)) > frames:
            break
    return np.concatenate(parts)[: frames * HOP], np.concatenate(marks)[:frames]


def whispered(clip: np.ndarray, random: Random) -> np.ndarray:
    """Noise in the shape of each frame's spectral envelope, often with less of the low end."""
    size = random.choice([128, 192, 256])
    spectra, noise = (signal.stft(each, nperseg=size)[2] for each in (clip, random.normal(size=len(clip))))
    if random.random() < 0.4:
        cepstrum, kept = np.fft.irfft(np.log(np.abs(spectra) + 1e-7), axis=0), random.integers(12, 26)
        cepstrum[kept : 1 - kept] = 0
        envelope = np.exp(np.fft.rfft(cepstrum, axis=0).real)
    else:  # An all-pole fit, whose resonances are sharper.
        order = np.arange(random.integers(9, 22))
        lags = np.fft.irfft(np.abs(spectra.T) ** 2 + 1e-14)[:, np.abs(order[:, None] - order)]
        inverse = np.linalg.inv(lags * (1 + 1e-6 * np.eye(len(order))))[:, 0]
        envelope = (np.sqrt(inverse[:, :1]) / np.abs(np.fft.rfft(inverse, size))).T
    tilt = np.linspace(0.02, 1, len(spectra))[:, None] ** random.choice([0, random.random()])
    return signal.istft(noise * envelope * tilt, nperseg=size)[1][: len(clip)]


def _other_sound(music: np.ndarray, random: Random) -> np.ndarray:
    if random.random() < 0.45:
        return random.choice([sounds.signal, sounds.hum, sounds.bursts], p=[0.65, 0.2, 0.15])(LENGTH, random)
    pieces = music[random.integers(len(music), size=random.choice([1, 1, 2]))]
    sound = augment.at_speed(
        (pieces / (pieces.std(axis=1, keepdims=True) + 1e-9)).sum(axis=0), between(random, 0.7, 1.4)
    )
    sound = sound[random.integers(len(sound) - LENGTH) :][:LENGTH]
    return np.tanh(sound * between(random, 0.1, 2)) if random.random() < 0.3 else sound


def _filtered(samples: np.ndarray, response: np.ndarray | float) -> np.ndarray:
    return np.fft.irfft(np.fft.rfft(samples, SIZE) * response)[:LENGTH]


def _power(samples: np.ndarray) -> np.ndarray:
    return np.square(samples).reshape(-1, HOP).mean(axis=1)
