"""A call as one attempt to log in, however often it is looked at."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sayso.accounts import cohort, heard, logins, profiles, replay, voiceprints
from sayso.accounts.calls.records import BREAKS, Outcome
from sayso.accounts.errors import AccountError
from sayso.accounts.profiles import Profile
from sayso.accounts.store import Store
from sayso.frontend.fingerprint import FRAME_SECONDS, Fingerprint, fingerprint
from sayso.recording import Recording
from sayso.verifier import Model, Result

LEAST_FRESH = 1 / 3  # Of a look's sound. What a search misses of a long replay would be enough to pass on.
# Seconds of the sound after the decision that are used up: at a time, and in all, since every login searches them.
USED_AT_ONCE, MOST_USED = 20, 300


class Verifying:
    def __init__(self, store: Store, model: Model, profile: Profile, far: float) -> None:
        profile.require_attempt(store)
        self._store, self._model, self._profile, self._far = store, model, profile, far
        self._voiceprint = voiceprints.current(store, model, profile)
        self._judged: tuple[Result, Recording, Fingerprint, replay.Reuse] | None = None
        self._hearing = model.hearing(self._voiceprint, self._look, far)
        self._marks: list[Fingerprint] = []
        self._frames_left = MOST_USED / FRAME_SECONDS

    def hear(self, pieces: Sequence[Recording], outcome: Outcome) -> Outcome:
        if not outcome.recorded:
            result = self._hearing.hear(pieces)
            return outcome.showing(result) if result.decision == "retry" else self._settle(result, outcome)
        if self._frames_left > 0:
            self._marks += [fingerprint(piece.audio()) for piece in pieces]
            self._use_up(at_least=USED_AT_ONCE)
        return self._watched(self._hearing.hear(pieces), outcome) if outcome.decision == "accept" else outcome

    def finish(self, ending: str, outcome: Outcome) -> Outcome:
        """A break gets no last look. It still counts as a failure, or a guess could be withdrawn for nothing."""
        if outcome.recorded:
            self._use_up(at_least=0)
            return outcome
        if ending not in BREAKS:
            result = self._hearing.finish()
            if result.decision != "retry" or not self._judged:
                return self._settle(result, outcome)
            return self._settle(self._judged[0], outcome)
        if not self._judged:
            return outcome
        self._settle(replace(self._judged[0], decision="reject", reason=ending), outcome)
        return replace(outcome, recorded=True)

    def _look(self, speech: Recording, *, looks: float) -> Result:
        store, mark = self._store, fingerprint(speech.audio())
        voiceprints.require_unchanged(self._profile, profiles.by_id(store, self._profile.id))
        with store.database.reading() as connection:
            used = heard.before(connection, self._profile, mark)
        sound = int(np.sum((mark.codes != 0) & mark.audible))
        if used.stretches and used.fresh.sum() < LEAST_FRESH * sound:
            used = replace(used, fresh=np.zeros_like(used.fresh))
        model, fresh = cohort.measuring(store, self._model), used.fresh_part(speech)
        result = used.verdict(model.verify(self._voiceprint, fresh, far=self._far, looks=looks))
        if result.decision != "retry":
            self._judged = result, fresh, mark, used
        return result

    def _settle(self, result: Result, outcome: Outcome) -> Outcome:
        _, speech, mark, used = self._judged or (None,) * 4
        fresh = mark if used and not used.nothing_fresh else None
        self._judged = None
        try:
            login = logins.settle(
                self._store, self._model, self._profile, result, mark=fresh, used=used, recording=speech, action="call"
            )
        except AccountError as refusal:
            return replace(outcome.refused(refusal), recorded=True)
        return replace(outcome.showing(login), attempt=login.attempt, recorded=True)

    def _watched(self, result: Result, outcome: Outcome) -> Outcome:
        if result.decision == "accept":
            return outcome
        with self._store.database.writing() as connection:
            self._store.record(connection, "takeover", self._profile.id, str(result.reason))
        return outcome.showing(result)

    def _use_up(self, at_least: float) -> None:
        """Otherwise a recording of the call would pass again, on what came after the decision."""
        frames = sum(len(mark.codes) for mark in self._marks)
        if frames * FRAME_SECONDS > at_least:
            joined = replace(self._marks[0], codes=np.concatenate([mark.codes for mark in self._marks]))
            self._marks, self._frames_left = [], self._frames_left - frames
            with profiles.holding(self._store, self._profile.id) as (connection, now):
                if now.usable:
                    heard.add(connection, now, now.heard, joined)
                    profiles.update(connection, now, heard=now.heard + 1)
