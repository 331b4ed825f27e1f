"""What a verification returns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

Decision = Literal["accept", "reject", "retry"]
Verdict = Literal["same", "different", "unsure"]

ADVICE = {
    "different_voice": "the voice is not close enough to the enrolled one",
    "unsure": "the voice is like the enrolled one, but not enough to be sure: speak again, somewhere quiet",
    "two_voices": "more than one voice was heard: record only the person who is speaking",
    "voice_changed": "another voice has taken over the call",
    "wrong_words": "these were not the words expected",
}
BY_VOICE = None, "different_voice", "unsure"  # The reasons of a result that no other check had a say in.
CLEARLY_NOT = -math.log(20)  # A policy: voices are called different only at odds of 20 to 1 against, or longer.
LONGEST_ODDS = 10_000  # No model is calibrated on enough voices to state longer ones.


def advice_for(reason: str | None) -> str:
    """Return the advice for a reason. For a user's own check, the speaker is not told what was wrong."""
    return ADVICE.get(reason, "this recording cannot be accepted") if reason else ""


@dataclass(frozen=True)
class Result:
    """The outcome of one trial: `accept`, `reject` or `retry`, and what it rests on.

    score: the natural-log likelihood ratio that this speaker said this text, or None if the audio is unusable.
    threshold: the score to reach for the false-accept rate `far`, in this trial and among the store's people.
    reason: a stable code, unless the decision is `accept`. advice: the same for people.
    systems: each system's normalised score, and the phrase check's log odds as `phrase`.
    p_value: the share of strangers whose voice would score as high in this trial.
    left_out: the seconds of speech that were not judged, by cause: `echo`, `staff` or `recurring`.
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
    p_value: float | None = None
    left_out: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Comparison(Result):
    """The result of comparing two recordings. `odds` is the score in words, or empty where there is no score."""

    verdict: Verdict = "unsure"
    odds: str = ""


def comparison(result: Result) -> Comparison:
    """Give a verdict: `same` for an accept with the odds in favour, and `different` only at long odds against."""
    if result.score is None:
        return Comparison(**vars(result))
    judged = Comparison(**vars(result), odds=odds_in_words(result.score))
    if result.decision == "accept":
        return replace(judged, verdict="same" if result.score > 0 else "unsure")
    if result.reason not in BY_VOICE:
        return judged
    if result.score < CLEARLY_NOT:
        return replace(judged, verdict="different", advice="these are two different voices")
    return replace(judged, reason="unsure", advice="these recordings do not settle it: try longer or cleaner ones")


def left_out_in_words(left_out: dict[str, float]) -> str:
    causes = {"echo": "echo or crosstalk", "staff": "a staff voice", "recurring": "sound heard before"}
    return " and ".join(f"{seconds:.1f} s of {causes[cause]}" for cause, seconds in left_out.items())


def odds_in_words(score: float) -> str:
    """Return a log-likelihood ratio as the odds on one speaker, where both answers were equally likely beforehand."""
    side = "in favour" if score > 0 else "against"
    if abs(score) > math.log(LONGEST_ODDS):
        return f"over {LONGEST_ODDS:,} to 1 {side}"
    odds = round(float(f"{math.exp(abs(score)):.2g}"))
    return "about even" if odds == 1 else f"{odds:,} to 1 {side}"


def chances(results: Sequence[Result]) -> list[float]:
    """Return the probability of each person in one search, given that the speaker is one of them.

    It is 0 where the audio was unusable, or a check other than the voice's failed.
    """
    scores = [each.score if each.score is not None and each.reason in BY_VOICE else -math.inf for each in results]
    if (best := max(scores, default=-math.inf)) == -math.inf:
        return [0.0] * len(scores)
    total = sum(ratios := [math.exp(score - best) for score in scores])
    return [ratio / total for ratio in ratios]
