"""Enrolling from conversation. Takes wait in memory until they make a whole enrolment, and are otherwise dropped."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from sayso.accounts import enrolment
from sayso.accounts.agreement import TakeRefused
from sayso.accounts.calls.records import BREAKS, Outcome
from sayso.accounts.errors import Conflict
from sayso.accounts.profiles import Profile
from sayso.accounts.store import Store
from sayso.accounts.takes import WIDE_RATE
from sayso.audio import Audio
from sayso.errors import UnusableAudio
from sayso.recording import Recording
from sayso.stream import LONGEST, Speech
from sayso.verifier import Model

TAKES = 3  # The fewest in which another voice is outvoted.
SPARE = 2  # More takes that are held, in case some are left out.
MOST_TRIES = 6
TOO_LITTLE = "too_short", "the call ended before there was enough of one voice to enrol"


class Enrolling:
    def __init__(self, store: Store, model: Model, profile: Profile) -> None:
        self._store, self._model, self._name = store, model, profile.name
        self._needed = profile.remaining_seconds or 0.0
        self._take_seconds = min(store.policy.free_speech_seconds / TAKES, LONGEST / 2)
        self._takes: deque[tuple[Audio, float]] = deque(maxlen=round(self._needed / self._take_seconds) + SPARE)
        self._speech, self._tries, self._problem = Speech(model.band), 0, TOO_LITTLE

    def hear(self, pieces: Sequence[Recording], outcome: Outcome) -> Outcome:
        if outcome.decision == "accept" or self._tries == MOST_TRIES:
            return outcome
        self._speech.add(pieces)
        return self._with_take(outcome) if self._speech.total >= self._take_seconds else outcome

    def finish(self, ending: str, outcome: Outcome) -> Outcome:
        if ending in BREAKS:
            return outcome
        if self._speech.total:
            outcome = self._with_take(outcome)
        return outcome if outcome.decision == "accept" else outcome.undecided(*self._problem)

    def _with_take(self, outcome: Outcome) -> Outcome:
        take, self._speech = self._speech.recording(), Speech(self._model.band)
        if problem := self._model.problem(take, False, enrolling=True):
            self._problem = problem.reason, str(problem)
            return outcome
        audio = take.audio(max(self._model.rate, min(take.audio().source_rate, WIDE_RATE)))
        self._takes.append((audio, take.quality.speech_seconds))
        outcome = replace(outcome, speech_seconds=sum(seconds for _, seconds in self._takes))
        self._problem = TOO_LITTLE
        if outcome.speech_seconds < self._needed:
            return outcome
        held, self._tries = [audio for audio, _ in self._takes], self._tries + 1
        try:
            enrolment.enrol(self._store, self._model, self._name, held, existing="extend", only_complete=True)
        except (TakeRefused, UnusableAudio) as refusal:
            self._problem = refusal.args[0], "the call's speech does not make an enrolment: it must be of one voice"
        except Conflict as refusal:
            if refusal.code != "incomplete":
                raise
        else:
            self._takes.clear()
            return replace(outcome, decision="accept", reason=None, advice="")
        return outcome.undecided(*self._problem) if self._tries == MOST_TRIES else outcome
