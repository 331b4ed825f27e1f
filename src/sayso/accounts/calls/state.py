"""What is known of a call. It never holds audio."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from sayso.accounts.attempts.record import Summary
from sayso.accounts.attempts.vetoes import highest
from sayso.accounts.errors import AccountError
from sayso.checks.synthetic import SYNTHETIC
from sayso.decision.verdicts import UNSURE
from sayso.results import Decision, Result
from sayso.verifier.stream import LISTENING

Action = Literal["verify", "enrol"]
State = Literal["waiting", "live", "ended"]
Review = Literal["fraud", "cleared"]

HUNG_UP, CLOSED = "hung_up", "closed"  # By the caller, and by the application.
# The other endings, after which nobody can say who is on the line.
BREAKS = {
    "unused": "no audio was connected before the call's secret ran out",
    "dropped": "the connection broke before the call had ended",
    "malformed": "a frame was too large, or not as the protocol has it",
    "over_time": "the call passed the limit on its length",
    "revoked": "the key that opened the call was revoked",
    "stopped": "the service was stopped during the call",
    "failed": "the service failed during the call: see its log",
    "lost": "the worker that was hearing the call has gone",
}
ON_HOLD = "on_hold", "no audio is coming: the voice will be checked when it returns"


@dataclass(frozen=True)
class Outcome:
    """What has been made of a call's present try so far.

    seconds: of audio. settled: the try has been decided or refused, and has been counted.
    matches: the watchlist, profile's id and score of each, over the whole call. None until there has been a search.
    accepted_at: when the caller was first accepted, even if that has been withdrawn since.
    stricter: the rate, score and threshold of each stricter rate that the accept has met too, loosest first.
    tightening: more speech may yet meet stricter ones.
    synthetic: the highest score that a detector of synthetic speech has given.
    """

    decision: Decision = "retry"
    reason: str | None = LISTENING[0]
    advice: str = LISTENING[1]
    score: float | None = None
    threshold: float | None = None
    speech_seconds: float = 0.0
    seconds: float = 0.0
    attempt: str | None = None
    matches: Sequence[tuple[str, str, float]] | None = None
    settled: bool = False
    accepted_at: float | None = None
    stricter: Sequence[tuple[float, float | None, float]] = field(default_factory=list)
    tightening: bool = False
    synthetic: float | None = None

    @property
    def is_listening(self) -> bool:
        return self.reason in (LISTENING[0], ON_HOLD[0])

    def showing(self, result: Result) -> "Outcome":
        shown = "decision", "reason", "advice", "score", "threshold", "speech_seconds"
        return replace(self, **{name: getattr(result, name) for name in shown}).noting(result.systems.get(SYNTHETIC))

    def noting(self, *synthetic: float | None) -> "Outcome":
        """Return it with more of the detector's scores taken into account."""
        return replace(self, synthetic=highest(self.synthetic, *synthetic))

    def undecided(self, reason: str, advice: str) -> "Outcome":
        return replace(self, decision="retry", reason=reason, advice=advice)

    def refused(self, refusal: AccountError) -> "Outcome":
        """Return it for a profile that is locked, reset or the like. Whoever is on the line is not told its name."""
        undecided = self.undecided(refusal.code, "this profile cannot be used now")
        return replace(undecided, score=None, threshold=None, settled=True)

    def anew(self) -> "Outcome":
        """Return the start of the call's next try."""
        return Outcome(seconds=self.seconds, matches=self.matches)


@dataclass(frozen=True)
class Call:
    """key_id: None for a call that is heard inside the application. generation: the profile's when this try began.

    ending: why it ended. While it is live, that the application has asked for its end.
    tries: how many have begun, which is none until the call is named. unknown_name: one that no profile has.
    """

    id: str
    key_id: str | None
    opened_at: float
    due_at: float
    far: float
    watchlists: Sequence[str] = ()
    model: str | None = None
    reference: str | None = None
    agent: str | None = None
    profile_id: str | None = None
    unknown_name: str | None = None
    generation: int = 0
    tries: int = 0
    action: Action = "verify"
    state: State = "waiting"
    ending: str | None = None
    review: Review | None = None
    outcome: Outcome = field(default_factory=Outcome)

    @property
    def about(self) -> dict[str, str | None]:
        """The details that every event of this call has in the audit log."""
        return {"call": self.id, "reference": self.reference, "agent": self.agent}

    @property
    def summary(self) -> Summary:
        outcome = self.outcome
        matches = [(watchlist, profile_id) for watchlist, profile_id, _ in outcome.matches or ()]
        return Summary(
            self.profile_id, outcome.decision, outcome.reason, self.model, self.far, matches, outcome.synthetic
        )

    def at_rate(self, far: float | None) -> "Call":
        """Return the call as it stands at a stricter false-accept rate. A looser one changes nothing."""
        if far is None or far >= self.far:
            return self
        outcome = self.outcome
        if outcome.decision == "accept" and self.action == "verify":
            if met := next((each for each in outcome.stricter if each[0] <= far), None):
                outcome = replace(outcome, score=met[1], threshold=met[2])
            elif outcome.tightening and self.state == "live":
                outcome = replace(outcome.undecided(*LISTENING), threshold=None)
            else:
                advice = "the voice is accepted at the call's own rate, but not at this stricter one"
                outcome = replace(outcome, decision=UNSURE[0], reason=UNSURE[1], advice=advice, threshold=None)
        return replace(self, far=far, outcome=outcome)
