"""One call, in the worker that hears it."""

from collections.abc import Sequence
from dataclasses import replace

from sayso.accounts import profiles
from sayso.accounts.calls import records
from sayso.accounts.calls.enrolling import Enrolling
from sayso.accounts.calls.records import BREAKS, Call, Outcome
from sayso.accounts.calls.screening import Screening
from sayso.accounts.calls.verifying import Verifying
from sayso.accounts.errors import AccountError
from sayso.accounts.store import Store
from sayso.recording import Recording
from sayso.stream import Speech
from sayso.verifier import Model


class Listener:
    """For one thread at a time."""

    def __init__(self, store: Store, model: Model, call: Call) -> None:
        self._store, self._model, self.call = store.acting_as(call.key_id), model, call
        self._unnamed: Speech | None = Speech(model.band)  # What has been said, until it is known by whom.
        self._task: Verifying | Enrolling | None = None
        self._screening = self._new_screening()

    def hear(self, pieces: Sequence[Recording], seconds: float) -> None:
        """Take in the pieces that end after so many `seconds` of audio. With none, only look for a name."""
        before = replace(self.call.outcome, seconds=seconds)
        outcome = self._advance(pieces, before)
        self.call = replace(self.call, outcome=outcome)
        if before.decision == "accept" and outcome.decision == "reject":
            self._screening = self._new_screening()  # For the voice that has taken over.
        decided = before.decision == "retry" and outcome.decision != "retry"
        self.call = replace(self.call, outcome=self._screening.hear(pieces, outcome, now=decided))
        if self.call.outcome != before:
            records.report(self._store, self.call)

    def end(self, ending: str, seconds: float) -> None:
        outcome = replace(self.call.outcome, seconds=seconds)
        if ending not in BREAKS:
            outcome = self._screening.hear([], self._advance([], outcome), now=True)
        if self._task:
            try:
                outcome = self._task.finish(ending, outcome)
            except AccountError as refusal:
                outcome = outcome.refused(refusal)
        self.call = records.end(self._store, replace(self.call, outcome=outcome), ending)

    def _advance(self, pieces: Sequence[Recording], outcome: Outcome) -> Outcome:
        try:
            if self._unnamed is not None:
                now = records.current(self._store, self.call.id)
                if now.profile_id is None:
                    self._unnamed.add(pieces)
                    return outcome
                earlier, self._unnamed = self._unnamed.pieces, None
                self.call = replace(self.call, profile_id=now.profile_id, action=now.action)
                profile = profiles.by_id(self._store, now.profile_id)
                if now.action == "enrol":  # What was said before the person agreed is not used.
                    self._task = Enrolling(self._store, self._model, profile)
                else:
                    self._task, pieces = Verifying(self._store, self._model, profile, now.far), [*earlier, *pieces]
            return self._task.hear(pieces, outcome) if self._task else outcome
        except AccountError as refusal:
            self._task = None  # The call goes on, for its watchlists.
            return outcome.refused(refusal)

    def _new_screening(self) -> Screening:
        return Screening(self._store, self._model, self.call.watchlists, self.call.far)
