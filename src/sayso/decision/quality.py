"""A trial's quality measures: how much speech it has, and what its two sides share other than a voice.

A hum, a thin microphone or a text that both sides have makes any two voices score higher. The measures only describe
that. How much each one matters is fitted, as the weights of a `Linear` function.
"""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from sayso.arrays import Floats, Ints
from sayso.frontend.degradations import Degradations
from sayso.frontend.detector import SHAPE
from sayso.frontend.quality import Quality
from sayso.storage import stored
from sayso.text import Words

Measures = Mapping[str, Floats]  # By name, with a value for each trial.

DEGRADATIONS = "intrusion", "masking", "thin", "gaps", "whisper", "slowed", "hurried"
BROAD = 9  # Of a spectral shape's cosines, those that a microphone's resonances move. Whistles move the rest.
SHARED_TEXT = "shared_text"
# What a calibration may weigh besides the non-target mean, since they change how far a true speaker stands out.
DURATIONS = "test_seconds", "enrolment_seconds"
LENGTHS = *DURATIONS, "takes"
ANY_TEXT = -1


@stored("linear")
@dataclass(frozen=True)
class Linear:
    """A weighted sum of quality measures. A measure that a trial does not have counts as 0."""

    offset: float
    weights: dict[str, float]

    def __call__(self, measures: Measures) -> Any:
        terms = (weight * measures[name] for name, weight in self.weights.items() if name in measures)
        return sum(terms, np.float32(self.offset))

    def plus(self, other: "Linear", times: float = 1.0) -> "Linear":
        """Return the function `self + times * other`."""
        added = {name: self.weights.get(name, 0.0) + times * weight for name, weight in other.weights.items()}
        return Linear(self.offset + times * other.offset, self.weights | added)


@stored("qualities", degradations="flaws")
@dataclass(frozen=True)
class Qualities:
    """The quality of one side of some trials, with a row for each voiceprint or each test recording.

    degradations: (rows, DEGRADATIONS). shape: (rows, cosines), the mean spectrum's departure from the usual one.
    These two and the pitch are NaN for an old voiceprint, which is then taken to share whatever the test has.
    text: a checksum of the words, or ANY_TEXT if they are not known.
    """

    seconds: Floats
    takes: Floats
    snr_db: Floats
    pitch_hz: Floats
    degradations: Floats
    shape: Floats
    text: Ints

    @staticmethod
    def of_recording(
        seconds: float, snr_db: float, pitch_hz: float | None, degradations: Degradations | None, words: Words = ()
    ) -> "Qualities":
        """Describe one recording, as a table of one row."""
        graded = [getattr(degradations, name, np.nan) for name in DEGRADATIONS]
        unknown = [0.0 if degradations else np.nan] * (SHAPE.stop - SHAPE.start)
        shape = (degradations and degradations.shape) or unknown
        columns: list[Any] = [np.array([each]) for each in (seconds, 1, snr_db, pitch_hz or np.nan, graded, shape)]
        columns.append(text_codes([words]))
        return Qualities(*columns).as_type(np.float32)

    @staticmethod
    def of(quality: Quality, words: Words = ()) -> "Qualities":
        return Qualities.of_recording(
            quality.speech_seconds, quality.snr_db, quality.pitch_hz, quality.degradations, words
        )

    @staticmethod
    def stack(parts: Sequence["Qualities"]) -> "Qualities":
        return Qualities(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(Qualities)))

    def __getitem__(self, rows: Ints | list[int]) -> "Qualities":
        return Qualities(*(getattr(self, each.name)[rows] for each in fields(Qualities)))

    def as_type(self, kind: type) -> "Qualities":
        """Return the same in another floating-point type."""
        return replace(self, **{name: value.astype(kind) for name, value in vars(self).items() if name != "text"})

    def pooled(self) -> "Qualities":
        """Describe the voiceprint that has these recordings as its takes."""
        snr, pitch, degradations, shape = (
            each.mean(axis=0, keepdims=True) for each in (self.snr_db, self.pitch_hz, self.degradations, self.shape)
        )
        text = self.text[:1] if (self.text == self.text[0]).all() else np.array([ANY_TEXT])
        return Qualities(
            self.seconds.sum(keepdims=True), self.takes.sum(keepdims=True), snr, pitch, degradations, shape, text
        )

    def saying(self, texts: Iterable[Words]) -> "Qualities":
        return replace(self, text=text_codes(texts))


def text_codes(texts: Iterable[Words]) -> Ints:
    return np.array([zlib.crc32(" ".join(words).encode()) if words else ANY_TEXT for words in texts], np.int64)


def measures(voices: Qualities, tests: Qualities, voice_of: Ints, test_of: Ints, overlap: Floats) -> dict[str, Floats]:
    """Return the measures of the trials in which test `test_of[n]` is tried against voiceprint `voice_of[n]`.

    Each is near 0 in an ordinary trial. The lengths and the noise are limited to the range that training data cover.
    overlap: each trial's phonetic overlap, from `systems.fused.PhoneticOverlap`.
    """

    def lesser(ours: Floats, theirs: Floats) -> Floats:
        return np.fmin(ours[voice_of], theirs[test_of])

    def shared_shape(part: slice) -> Floats:
        ours, theirs = voices.shape[:, part], tests.shape[:, part]
        return np.where(np.isnan(ours[:, :1]), np.vecdot(theirs, theirs), ours @ theirs.T)[voice_of, test_of]

    texts = voices.text[voice_of], tests.text[test_of]
    return {
        "test_seconds": np.log(np.clip(tests.seconds, 0.5, 6) / 2)[test_of],
        "enrolment_seconds": np.log(np.clip(voices.seconds, 1, 15) / 4)[voice_of],
        "takes": log_takes(voices.takes)[voice_of],
        "snr": ((np.clip(np.nan_to_num(tests.snr_db, nan=20), 5, 35) - 20) / 10)[test_of],
        "phonetic_overlap": np.square(np.maximum(overlap, 0)),
        SHARED_TEXT: ((texts[0] == texts[1]) | (np.minimum(*texts) == ANY_TEXT)).astype(np.float32),
        "high_pitch": 2 * np.maximum(np.log(np.nan_to_num(lesser(voices.pitch_hz, tests.pitch_hz), nan=200) / 200), 0),
        "resonances": shared_shape(slice(BROAD)) / 100,
        "spectral_lines": shared_shape(slice(BROAD, None)) / 50,
        **{
            name: lesser(voices.degradations[:, column], tests.degradations[:, column])
            for column, name in enumerate(DEGRADATIONS)
        },
    }


def log_takes(takes: Floats | Ints) -> Floats:
    """Return the measure of a voiceprint's number of takes, which is the only one that an embedding alone allows."""
    return np.log(np.clip(takes, 1, 4) / 2, dtype=np.float32)
