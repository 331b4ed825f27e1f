"""What a verification returns."""

from dataclasses import dataclass, field
from typing import Literal

from sayso.frontend.flaws import TWO_VOICES

Decision = Literal["accept", "reject", "retry"]

ADVICE = {
    "different_voice": "the voice is not close enough to the enrolled one",
    "two_voices": TWO_VOICES,
    "wrong_words": "these were not the words expected",
}


def advice_for(reason: str | None) -> str:
    """A reason that is not Sayso's own is a user's check, of which the speaker is told nothing."""
    return ADVICE.get(reason, "this recording cannot be accepted") if reason else ""


@dataclass(frozen=True)
class Result:
    """score: the natural-log likelihood ratio that this speaker said this text, or None if the audio is unusable.

    threshold: the score to reach for the false-accept rate `far`, given this trial's length, noise and takes.
    reason: a stable code, unless the decision is `accept`. advice: the same for people.
    systems: each system's normalised score, and the phrase check's log odds as `phrase`.
    """

    decision: Decision
    score: float | None
    threshold: float
    far: float
    model: str
    speech_seconds: float
    reason: str | None = None
    advice: str = ""
    systems: dict[str, float] = field(default_factory=dict)
