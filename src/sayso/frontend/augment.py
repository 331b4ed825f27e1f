"""Simulated sessions: the same speech in another room, through another handset, noise and codec."""

import io
from typing import cast

import numpy as np
import soxr

from sayso.arrays import Floats

Random = np.random.Generator

DECODERS = {"GSM610": "gsm", "ULAW": "pcm_mulaw"}


def at_speed(samples: Floats, speed: float) -> Floats:
    """Play faster or slower. Pitch and formants move together, so the result passes for another speaker."""
    return samples if speed == 1 else soxr.resample(samples, speed, 1.0, quality="MQ")


def new_session(samples: Floats, rate: int, random: Random) -> Floats:
    """Return the recording as if made on another day, with every part of the channel drawn at random."""
    size = _fast_size(len(samples) + rate // 2)
    hertz = np.fft.rfftfreq(size, 1 / rate).astype(np.float32)
    spectrum = np.fft.rfft(samples, size)
    if random.random() < 0.6:
        spectrum *= np.fft.rfft(room(rate, random), size)
    response = handset(hertz, random)
    heard = np.fft.irfft(spectrum * response, size)[: len(samples)]
    if random.random() < 0.8:
        hiss = noise(hertz, response, random)[: len(samples)]
        heard += hiss * np.float32(heard.std() / hiss.std() * 10 ** (-random.uniform(8, 28) / 20))
    heard *= np.float32(0.5 / max(float(np.abs(heard).max()), 1e-9))
    codec = random.choice(["GSM610", "ULAW", ""], p=[0.4, 0.1, 0.5])
    return through_codec(heard, str(codec)) if codec and rate == 8000 else heard


def room(rate: int, random: Random) -> Floats:
    """Return a room's impulse response: the direct sound, a few reflections, and an exponential tail."""
    seconds = np.arange(rate // 2) / rate
    echoes = random.standard_normal(len(seconds))
    echoes[random.integers(rate // 1000, rate // 30, 6)] *= 6
    echoes *= 10 ** (-3 * seconds / random.uniform(0.1, 0.7))
    echoes *= 10 ** (-random.uniform(0, 16) / 20) / np.linalg.norm(echoes)
    echoes[0] = 1
    return echoes.astype(np.float32)


def handset(hertz: Floats, random: Random) -> Floats:
    """Return a microphone's gain at each frequency: a smooth random curve, most often within the telephone band."""
    knots = np.linspace(0, hertz[-1], 129)
    decibels = _curve(knots / knots[-1], 2.5, random)
    gain = 10 ** (decibels / 20)
    if random.random() < 0.75:
        gain /= np.sqrt(1 + _power(random.uniform(120, 380) / (knots + 1), 6))
        gain /= np.sqrt(1 + _power(knots / (knots[-1] * random.uniform(0.82, 0.98)), 40))
    return np.interp(hertz, knots, gain).astype(np.float32)


def noise(hertz: Floats, response: Floats, random: Random) -> Floats:
    """Noise from white to brown, with bumps in its spectrum; half the time it swells and fades like a crowd."""
    knots = np.linspace(0, hertz[-1], 129)
    colour = _power(1 + knots / 300, -random.uniform(0, 1.3)) * 10 ** (_curve(knots / knots[-1], 3, random) / 20)
    white = random.standard_normal(2 * len(hertz), dtype=np.float32).view(np.complex64)
    sound = np.fft.irfft(white * np.interp(hertz, knots, colour).astype(np.float32) * response)
    if random.random() < 0.5:
        swells = np.exp(random.normal(0, 0.5, 2 + int(3 * len(sound) / hertz[-1])))
        sound *= np.interp(np.linspace(0, len(swells) - 1, len(sound)), np.arange(len(swells)), swells)
    return sound


def through_codec(samples: Floats, codec: str) -> Floats:
    """Encode 8 kHz samples with one of libsndfile's telephone codecs, and decode them again."""
    import av
    import soundfile

    coded = io.BytesIO()
    soundfile.write(coded, samples, 8000, codec, format="RAW")
    decoder = cast(av.AudioCodecContext, av.CodecContext.create(DECODERS[codec], "r"))  # Quicker than libsndfile.
    decoder.sample_rate, decoder.layout = 8000, "mono"
    decoded = b"".join(
        bytes(part.planes[0])[: 2 * part.samples] for part in decoder.decode(av.Packet(coded.getvalue()))
    )
    return np.frombuffer(decoded, np.int16)[: len(samples)] / np.float32(32768)


def _curve(places: Floats, decibels: float, random: Random) -> Floats:
    """Return a smooth random function on [0, 1]: eight cosines, the slower ones larger."""
    orders = np.arange(1, 9)
    return np.cos(np.pi * np.outer(places, orders)) @ random.normal(0, decibels / (1 + (orders / 4.5) ** 4))


def _power(bases: Floats, exponent: float) -> Floats:
    """Return a float32 power that is the same on every processor.

    The last bit of numpy's own differs with AVX-512, and GSM turns one changed sample into another waveform.
    """
    return np.power(bases, np.float32(exponent), dtype=np.float64).astype(np.float32)


def _fast_size(size: int) -> int:
    """Return the next even length that is 4, 5 or 6 times a power of two."""
    return min(factor << max(1, (-(-size // factor) - 1).bit_length()) for factor in (4, 5, 6))
