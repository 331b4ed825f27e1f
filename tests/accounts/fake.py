"""A stand-in model, and recordings for it, so that tests of policy are quick and their decisions certain.

A recording is noise, new for each take, with one tone that names the speaker and one that names the text.
"""

import io
import itertools
import json
import secrets
import zlib
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import soundfile

from sayso.errors import SaysoError, UnusableAudio
from sayso.recording import Recording
from sayso.results import Result
from sayso.text import DIGITS, words

PHRASE = "open the garden gate"
_takes = itertools.count()


def text_tone(text):
    return 2600 + 2 * (zlib.crc32(repr(words(text)).encode()) % 500)


def wav(samples, rate=8000):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, "PCM_16", format="WAV")
    return file.getvalue()


def say(speaker, text=PHRASE, seconds=2, rate=8000):
    """A fresh take by speaker number `speaker`, as WAV bytes."""
    rng, time = np.random.default_rng(next(_takes)), np.arange(seconds * rate) / rate
    tones = np.sin(2 * np.pi * (1600 + 20 * speaker) * time) + np.sin(2 * np.pi * text_tone(text) * time)
    return wav(0.1 * tones + rng.normal(0, 0.05, len(time)), rate)


SILENCE = wav(np.zeros(16000))


@dataclass(frozen=True)
class Voiceprint:
    model: str
    voice: int
    phrase: str | None
    checksum: int
    identity = b"of today's format"

    def to_bytes(self):
        return json.dumps(["fake voiceprint", *vars(self).values()]).encode()

    @classmethod
    def from_bytes(cls, data, check=True):
        return cls(*json.loads(data)[1:])


@dataclass(frozen=True)
class Model:
    id: str = "fake-1"
    rate: int = 8000
    condition: str = "free"
    phrase: tuple = ()
    vocabulary: tuple = DIGITS
    default_far: float = 0.01
    strictest_far = 1e-6
    vetoes = staff = ()
    voice_check = SimpleNamespace(cohorts={})

    @property
    def band(self):
        return "wide" if self.rate > 8000 else "telephone"

    def threshold(self, far=None):
        if far and far < self.strictest_far:
            raise SaysoError("the model's data do not support that rate")
        return -float(np.log10(far or self.default_far))

    def among(self, voiceprints):
        return self

    def enrolment_prompts(self):
        return ["one two three", "four five six", "seven eight nine zero"]

    def prompt(self, voiceprint):
        return " ".join(secrets.choice(DIGITS) for _ in range(6))

    def enrol(self, takes, text=None):
        audio = [Recording.of(take, self.band).audio() for take in takes]
        if self.rate > 8000 and min(each.source_rate for each in audio) <= 8000:
            raise UnusableAudio("narrow_band", "This is telephone audio.")
        phrase = text[0] if text and len(set(text)) == 1 else None
        checksum = zlib.crc32(b"".join(each.samples.tobytes() for each in audio))
        return Voiceprint(self.id, self._hear(audio[0])[0], phrase, checksum)

    @property
    def enroller(self):
        return self

    def members_speech(self, takes, earlier=(), agents=tuple):
        return list(takes)

    def observe_all(self, takes, text=None):
        return {0: self.enrol(takes, text)}

    def voiceprint(self, observed):
        return observed[0]

    def verify(self, voiceprint, audio, text=None, far=None, looks=1):
        assert voiceprint.model == self.id
        return self._judge(audio, voiceprint.voice, text or voiceprint.phrase, far)

    def identify(self, voiceprints, audio, text=None, far=None):
        voices = [voiceprint.voice for voiceprint in voiceprints]
        return [self._judge(audio, voice, text, (far or self.default_far) / len(voices)) for voice in voices]

    def check_take(self, audio, text=None, earlier=(), is_own=False):
        return self._judge(audio, self._hear(earlier[0][0] if earlier else audio)[0], text, None)

    def _hear(self, audio):
        audio = Recording.of(audio, self.band).audio()
        spectrum = np.abs(np.fft.rfft(audio.samples[: audio.rate], audio.rate))
        return 1550 + int(spectrum[1550:2550].argmax()), 2550 + int(spectrum[2550:3700].argmax())

    def _judge(self, audio, voice, text, far):
        audio = Recording.of(audio, self.band).audio()
        heard, said = self._hear(audio)
        if np.abs(audio.samples).max() < 1e-3:
            decision, reason, score = "retry", "silence", None
        elif heard != voice:
            decision, reason, score = "reject", "different_voice", -7.25
        elif text and said != text_tone(text):
            decision, reason, score = "reject", "wrong_words", -3.5
        else:
            decision, reason, score = "accept", None, 9.125
        return Result(
            decision=decision,
            score=score,
            threshold=self.threshold(far),
            far=far or self.default_far,
            model=self.id,
            speech_seconds=audio.seconds,
            reason=reason,
            advice=f"Advice on {reason}.",
            systems={"fake": score},
            p_value=None if score is None else 0.9 if reason == "different_voice" else 1e-9,
        )
