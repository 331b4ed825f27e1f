"""Enrolling from conversation. Takes wait in memory until they make a whole enrolment, and are otherwise dropped."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace

from sayso.accounts.attempts.record import WATCHLIST_MATCH
from sayso.accounts.attempts.vetoes import synthetic_score
from sayso.accounts.calls.state import BREAKS, Call, Outcome
from sayso.accounts.enrolment import enrolment
from sayso.accounts.enrolment.agreement import TakeRefused
from sayso.accounts.errors import Conflict
from sayso.accounts.people import Profile, profiles, staff
from sayso.accounts.people.takes import WIDE_RATE
from sayso.accounts.storage import Store
from sayso.audio import Audio
from sayso.diarisation.live import Turn
from sayso.errors import UnusableAudio
from sayso.recording import Recording, joined
from sayso.verifier import Model
from sayso.verifier.stream import LISTENING, LONGEST, Speech

TAKES = 3  # The fewest in which another voice is outvoted.
SPARE = 2  # More takes that are held, in case some are left out.
MOST_TRIES = 6
TOO_LITTLE = "too_short", "the call ended before there was enough of one voice to enrol"


class Enrolling:
    """One try of a call. is_watchlisted: searches the watchlists, and tells whether the call has any match."""

    def __init__(self, store: Store, model: Model, call: Call, is_watchlisted: Callable[[], bool]) -> None:
        profile = profiles.by_id(store, call.profile_id or "")
        self._store, self._model, self._name, self._is_watchlisted = store, model, profile.name, is_watchlisted
        self._needed = profile.remaining_seconds or 0.0
        self._take_seconds = min(store.policy.free_speech_seconds / TAKES, LONGEST / 2)
        self._takes: deque[tuple[Audio, float]] = deque(maxlen=round(self._needed / self._take_seconds) + SPARE)
        self._speech, self._tries, self._problem = Speech(), 0, TOO_LITTLE
        self._judge, self._is_first = staff.leaving_out(store, model), not profile.takes
        self._tracker = self._judge.tracker()
        self._enrolled: Profile | None = None  # As this call left it, if all its takes are this call's.

    def hear(self, pieces: Sequence[Recording], outcome: Outcome) -> Outcome:
        for piece in pieces if outcome.is_listening or self._enrolled else ():
            outcome = self._with_turn(self._tracker.hear(piece, find_staff=outcome.is_listening), outcome)
        return self._with_take(outcome) if self._speech.total >= self._take_seconds else outcome

    def interrupt(self, outcome: Outcome) -> Outcome:
        """Return the outcome unchanged after a gap in the audio, since all the takes must agree in voice anyway."""
        return outcome

    def finish(self, ending: str, outcome: Outcome) -> Outcome:
        if (outcome.is_listening or self._enrolled) and (turn := self._tracker.settle()):
            outcome = self._with_turn(turn, outcome)
        if ending in BREAKS or not outcome.is_listening:
            return outcome
        if self._speech.total:
            outcome = self._with_take(outcome)
        return outcome.undecided(*self._problem) if outcome.is_listening else outcome

    def _with_turn(self, turn: Turn, outcome: Outcome) -> Outcome:
        """Add a turn's speech. A far louder voice shows that all before it was echo, which is dropped or unenrolled."""
        if turn.is_new:
            if self._enrolled:
                enrolment.withdraw(self._store, self._enrolled)
            self._takes.clear()
            self._speech, self._tries, self._enrolled = Speech(), 0, None
            outcome = replace(outcome.undecided(*LISTENING), speech_seconds=0.0, settled=False)
        self._speech.add(turn.pieces if outcome.is_listening else ())
        return outcome

    def _with_take(self, outcome: Outcome) -> Outcome:
        account, self._speech = self._judge.who_speaks(self._speech.recording()), Speech()
        take = account.speech
        if problem := self._model.problem(take, False, enrolling=True) or account.problem:
            self._problem = problem.reason, str(problem)
            return outcome
        audio = take.audio(max(self._model.rate, min(take.audio().source_rate, WIDE_RATE)))
        outcome = outcome.noting(synthetic_score(self._model, take))
        self._takes.append((audio, take.quality.speech_seconds))
        outcome = replace(outcome, speech_seconds=sum(seconds for _, seconds in self._takes))
        self._problem = TOO_LITTLE
        if outcome.speech_seconds < self._needed:
            return outcome
        if self._is_watchlisted():
            self._takes.clear()
            return replace(outcome.undecided(WATCHLIST_MATCH, "this call cannot make an enrolment"), settled=True)
        held, self._tries = [audio for audio, _ in self._takes], self._tries + 1
        try:
            self._require_one_voice(held)
            made = enrolment.enrol(self._store, self._model, self._name, held, existing="extend", only_complete=True)
        except (TakeRefused, UnusableAudio) as refusal:
            self._problem = refusal.args[0], "the call's speech does not make an enrolment: it must be of one voice"
        except Conflict as refusal:
            if refusal.code != "incomplete":
                raise
        else:
            self._takes.clear()
            self._enrolled = made if self._is_first else None
            return replace(outcome, decision="accept", reason=None, advice="", settled=True)
        return replace(outcome.undecided(*self._problem), settled=True) if self._tries == MOST_TRIES else outcome

    def _require_one_voice(self, held: Sequence[Audio]) -> None:
        """Refuse takes with two voices. A majority proves nothing, since the agent may talk more than the caller."""
        (own,) = self._judge.enroller.members_speech(
            [joined([Recording.of(audio, self._model.band) for audio in held])]
        )
        if isinstance(own, UnusableAudio):
            raise own
