"""An enrolled voice."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from sayso import formats, storage
from sayso.decision.quality import Qualities
from sayso.errors import ModelError
from sayso.frontend.degradations import Degradations
from sayso.frontend.fingerprint import Codes
from sayso.text import Words


@storage.stored("take", degradations="flaws")
@dataclass(frozen=True, eq=False)
class EnrolledTake:
    """What a voiceprint keeps of one recording. None of it depends on the other takes.

    recognised: whether its words are ones that the model has learnt, said in the language that it learnt them in.
    fingerprint: by which a test's sound is known to recur. degradations: those of its speech. Format 1 kept neither.
    observations: what each check observed, by the check's name. A compact voiceprint has none.
    learnt: whether it is an attempt that only the voice check has learnt from. pitch_hz: None before format 3.
    """

    words: Words
    speech_seconds: float
    recognised: bool
    observations: dict[str, Any] = field(default_factory=dict, repr=False)
    fingerprint: Codes | None = field(default=None, repr=False)
    degradations: Degradations | None = None
    learnt: bool = False
    pitch_hz: float | None = None

    @property
    def qualities(self) -> Qualities:
        return Qualities.of_recording(self.speech_seconds, math.nan, self.pitch_hz, self.degradations, self.words)


@storage.stored("voiceprint")
@dataclass(frozen=True, eq=False)
class Voiceprint:
    """An enrolled voice, which only the model with the id `model` can use.

    references: each check's template, by the check's name. A trial needs these, and not the takes' observations.
    """

    model: str
    takes: tuple[EnrolledTake, ...]
    references: dict[str, Any] = field(repr=False)

    @cached_property
    def phrase(self) -> Words:
        """The words that every take said, if they all said the same."""
        return self.takes[0].words if len({take.words for take in self.takes}) == 1 else ()

    @cached_property
    def words(self) -> frozenset[str]:
        """Every word said."""
        return frozenset(word for take in self.takes for word in take.words)

    @cached_property
    def identity(self) -> bytes:
        """Equal for voiceprints of the same takes. Empty for format 1, which cannot say."""
        return b"".join(take.fingerprint.tobytes() for take in self.takes if take.fingerprint is not None)

    @cached_property
    def qualities(self) -> Qualities:
        return Qualities.stack([take.qualities for take in self.takes]).pooled()

    @property
    def speech_seconds(self) -> float:
        return sum(take.speech_seconds for take in self.takes)

    def compact(self) -> "Voiceprint":
        """Return the voiceprint without its takes' observations. It verifies alike, but its takes cannot be changed."""
        return replace(self, takes=tuple(replace(take, observations={}) for take in self.takes))

    def to_bytes(self, *, observations: bool = False) -> bytes:
        """Serialise it, with the `observations` only if asked: they are much larger, and hold a phrase's cepstra."""
        return formats.write(self if observations else self.compact())

    @staticmethod
    def from_bytes(data: bytes, *, check: bool = True) -> "Voiceprint":
        """Read what `to_bytes` wrote. Skip the `check` of its checksum only if the bytes are authenticated."""
        try:
            _, voiceprint = formats.read(data, check=check)
        except storage.Damaged as error:
            raise ModelError(f"not a usable voiceprint: {error}") from error
        if not isinstance(voiceprint, Voiceprint):
            raise ModelError("not a voiceprint")
        return voiceprint
