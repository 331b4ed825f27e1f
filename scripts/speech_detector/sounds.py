"""Sounds that are not speech, drawn at random: signals, hum, bursts of noise, and music composed for a synthesiser."""

import subprocess
import tempfile
from pathlib import Path

import mido
import numpy as np
import soxr

from sayso.frontend import augment
from sayso.frontend.detector import RATE

Random = np.random.Generator

PIECE = 8  # Seconds.
PLAYED_RATE = 12000
SCALES = [0, 2, 4, 5, 7, 9, 11], [0, 2, 3, 5, 7, 8, 10], [0, 3, 5, 6, 7, 10, 12]
DRUMS = 9  # General MIDI's channel for them.


def between(random: Random, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def wave(hertz: np.ndarray, random: Random) -> np.ndarray:
    """A sine, or a square, a sawtooth or a bell made by frequency modulation."""
    phase = (2 * np.pi * (np.cumsum(hertz / RATE) % 1000)).astype(np.float32)
    match random.integers(7):
        case 0:
            return np.tanh(between(random, 2, 30) * np.sin(phase))
        case 1:
            orders = range(1, int(np.clip(3900 / hertz.max(), 2, 20)))
            return sum(np.sin(n * phase) * random.uniform(0.3, 1) / n for n in orders)
        case 2:
            return np.sin(phase + random.uniform(0.3, 3) * np.sin(random.choice([1, 2, 3, 1.41, 3.5]) * phase))
    return np.sin(phase)


def signal(length: int, random: Random) -> np.ndarray:
    """A beep, keys, a ring, a siren or a jingle: up to four waves that hold, step, warble or sweep."""
    time, step = np.arange(length) / RATE, between(random, 0.06, 1.5)
    beat, within = np.divmod(time / step, 1)
    manner, sound = random.integers(7), np.zeros(length, np.float32)
    for _ in range(random.choice([1, 1, 2, 2, 3, 4])):
        octaves = [
            lambda: random.integers(-8, 9, 200)[beat.astype(int)] / 12,
            lambda: random.integers(-4, 5, 200)[beat.astype(int)] / 12,
            lambda: random.uniform(0.01, 0.5) * np.sin(2 * np.pi * between(random, 0.5, 25) * time),
            lambda: random.uniform(-2, 2) * (within - 0.5),
            lambda: 0 * time,
        ][min(manner, 4)]()
        sound += wave(between(random, 180, 3000) * 2**octaves, random) * random.uniform(0.4, 1)
    if random.random() < 0.15:
        sound *= 1 + np.sin(2 * np.pi * between(random, 4, 40) * time)
    if random.random() < 0.3:
        sound *= np.exp(-within * random.uniform(1, 6))
    elif random.random() < 0.2:
        sound *= np.sin(np.pi * within) ** random.uniform(0.3, 2)
    return sound * (within < random.choice([1, random.uniform(0.4, 0.9)]))


def hum(length: int, random: Random) -> np.ndarray:
    """Mains, a motor or a buzzer: steady harmonics of any strengths."""
    period = round(RATE / random.choice([50, 60, 100, 120, 217, between(random, 50, 350)]))
    orders = np.arange(period // 2 + 1)
    strengths = (orders > 0) * (orders < between(random, 3, 80)) * np.maximum(orders, 1) ** -random.uniform(0, 1.5)
    cycle = np.fft.irfft(strengths * random.uniform(0.1, 1, len(orders)) * np.exp(7j * random.random(len(orders))))
    on = np.arange(length) / RATE / between(random, 0.25, 2) % 1 < random.choice([1, 1, random.uniform(0.4, 0.8)])
    return np.resize(cycle, length) * on


def bursts(length: int, random: Random) -> np.ndarray:
    """Static, knocks and clicks."""
    hertz = np.fft.rfftfreq(1 << length.bit_length(), 1 / RATE).astype(np.float32)
    sound = augment.noise(hertz, augment.handset(hertz, random), random)[:length]
    within = np.arange(length) / RATE / between(random, 0.1, 3) % 1
    return sound * (np.exp(-within * between(random, 3, 100)) if random.random() < 0.5 else within < random.random())


def music(pieces: int, sound_font: Path, random: Random) -> np.ndarray:
    """(pieces, samples), played by FluidSynth."""
    events = [(PIECE * n + at, message) for n in range(pieces) for at, message in _compose(random)]
    track, now = mido.MidiTrack(), 0
    for seconds, message in sorted(events, key=lambda event: event[0]):
        tick = round(960 * seconds)  # At the default tempo and resolution.
        track.append(message.copy(time=tick - now, skip_checks=True))
        now = tick
    with tempfile.NamedTemporaryFile(suffix=".mid") as score:
        mido.MidiFile(tracks=[track]).save(score.name)
        options = "-niq", "-r", str(PLAYED_RATE), "-T", "raw", "-O", "float", "-C", "0", "-F", "-"
        with subprocess.Popen(["fluidsynth", *options, sound_font, score.name], stdout=subprocess.PIPE) as player:
            played = np.frombuffer(player.stdout.read(pieces * PIECE * PLAYED_RATE * 8), np.float32)
            player.kill()  # It plays on for as long as any note rings, and some ring for ever.
    return np.resize(soxr.resample(played[::2] + played[1::2], PLAYED_RATE, RATE), (pieces, PIECE * RATE))


def _compose(random: Random) -> list[tuple[float, mido.Message]]:
    """One to four of General MIDI's instruments on a scale, often with drums."""
    scale, key, beat = SCALES[random.integers(3)], random.integers(12), between(random, 0.3, 1)
    events = []

    def add(at: float, kind: str, **values: float) -> None:
        events.append((min(at, PIECE - 0.01), mido.Message(kind, **{name: int(v) for name, v in values.items()})))

    for channel in [*range(random.integers(1, 5)), *[DRUMS] * (random.random() < 0.55)]:
        drums, kit = channel == DRUMS, random.integers(35, 82, 4)
        program = random.choice([0, 8, 16, 24, 25, 32, 40]) if drums else random.integers(120)
        add(0, "program_change", channel=channel, program=program)
        add(0, "control_change", channel=channel, control=1, value=random.choice([0, 0, 60, 127]))  # Vibrato.
        add(0, "control_change", channel=channel, control=91, value=random.integers(128))  # Reverberation.
        pace = beat * random.choice([0.25, 0.5] if drums else [0.25, 0.5, 0.5, 1, 2])
        degree, chord, held = random.integers(17, 45), random.choice([1, 1, 2, 3]), random.uniform(0.4, 1.2)
        at, slides = 0.0, not drums and random.random() < 0.2
        while at < PIECE:
            length, degree = pace * random.choice([1, 1, 1, 2, 3]), np.clip(degree + random.integers(-3, 4), 14, 50)
            notes = [key + 12 * (n // 7) + scale[n % 7] for n in range(degree, degree + 2 * chord, 2)]
            for note in random.choice([36, 38, 42, *kit], chord) if drums else notes:
                add(at, "note_on", channel=channel, note=note, velocity=random.integers(55, 120))
                add(at + held * length, "note_off", channel=channel, note=note)
            for part, bend in enumerate(np.linspace(slides * random.uniform(-8000, 8000), 0, 8 if slides else 1)):
                add(at + part * min(length / 8, 0.02), "pitchwheel", channel=channel, pitch=bend)
            at += length
        add(PIECE, "control_change", channel=channel, control=120, value=0)  # All sound off.
    return events
