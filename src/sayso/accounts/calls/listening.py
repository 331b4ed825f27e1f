"""One call, in the worker that hears it: `Sound` cuts its frames into pieces, and `Listener` judges those."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from sayso.accounts.attempts import rejections
from sayso.accounts.calls import records
from sayso.accounts.calls.enrolling import Enrolling
from sayso.accounts.calls.state import BREAKS, ON_HOLD, Call, Outcome
from sayso.accounts.calls.stricter_rates import StricterRates
from sayso.accounts.calls.verifying import Verifying
from sayso.accounts.calls.watchlist_search import WatchlistSearch
from sayso.accounts.errors import AccountError
from sayso.accounts.people import profiles
from sayso.accounts.storage import Store
from sayso.audio.frames import Coding
from sayso.errors import AudioError
from sayso.frontend.cepstra import BandName
from sayso.frontend.pieces import Cutter
from sayso.recording import Recording
from sayso.verifier import Model
from sayso.verifier.stream import LISTENING, Speech


class Listener:
    """It turns pieces of sound into the call's outcome, and publishes each change. For one thread at a time."""

    def __init__(self, store: Store, model: Model, call: Call) -> None:
        self._store, self._model, self.call = records.acting_for(store, call), model, call
        self._unnamed = Speech()  # What has been said, until it is known by whom.
        self._task: Verifying | Enrolling | None = None
        self._tries = 0  # The try that the task is for.
        self._watchlists = WatchlistSearch(self._store, model, call.watchlists, call.far)

    def hear(self, pieces: Sequence[Recording], seconds: float) -> None:
        """Take in the pieces that end after so many `seconds` of audio. With none, only catch up with the store."""
        self._step(seconds, lambda outcome: self._heard(pieces, outcome))

    @property
    def has_backlog(self) -> bool:
        """Whether an accepted caller has said something that has not yet been tried at stricter rates."""
        return bool(self._stricter and self._stricter.backlog)

    def work_on_backlog(self, seconds: float) -> None:
        """Try one more piece at stricter rates. Whatever is left is tried when the call ends."""
        self._step(seconds, lambda outcome: self._stricter.advance(outcome) if self._stricter else outcome)

    def hold(self, seconds: float) -> None:
        """Note that audio has stopped coming. Whoever speaks next is verified and screened afresh."""

        def held(outcome: Outcome) -> Outcome:
            outcome = self._task.interrupt(outcome) if self._task else outcome
            self._watchlists.start_again()
            return outcome.undecided(*ON_HOLD) if outcome.is_listening else outcome

        self._step(seconds, held)

    def resume(self, seconds: float) -> None:
        """Note that audio is coming again."""
        self._step(seconds, lambda outcome: outcome.undecided(*LISTENING) if outcome.is_listening else outcome)

    def end(self, ending: str, seconds: float) -> None:
        """Decide on what there is, unless the call was broken off, and write its record."""

        def finished(outcome: Outcome) -> Outcome:
            if ending not in BREAKS:
                outcome = self._heard([], outcome)
            self._watchlists.search()
            if self._task:
                return self._task.finish(ending, outcome)
            if outcome.is_listening and (refusal := self._watchlists.refusal):
                return replace(outcome.undecided(*refusal), decision="reject")
            return outcome

        with suppress(AccountError):  # It has been erased, or given up for lost.
            self._step(seconds, finished)
        self.call = records.end(self._store, self.call, ending)

    @property
    def _stricter(self) -> StricterRates | None:
        is_accepted = self.call.outcome.decision == "accept" and self.call.tries == self._tries
        return self._task.stricter if is_accepted and isinstance(self._task, Verifying) else None

    def _step(self, seconds: float, change: Callable[[Outcome], Outcome]) -> None:
        known, self.call = replace(self.call.outcome, seconds=seconds), records.as_heard(self._store, self.call.id)
        before = replace(self.call.outcome, seconds=seconds)
        try:
            outcome = change(before)
        except AccountError as refusal:  # The call goes on, for its watchlists.
            outcome = before.refused(refusal)
        if before.is_listening and not outcome.is_listening:  # No decision is shown before its matches.
            self._watchlists.search()
        matches = self._watchlists.matches
        outcome = replace(outcome, matches=matches, attempt=None if matches else outcome.attempt)
        outcome = outcome.noting(self._watchlists.synthetic)
        self.call = replace(self.call, outcome=outcome)
        if outcome != known:
            self._publish(newly_matched=bool(matches) and not before.matches)

    def _heard(self, pieces: Sequence[Recording], outcome: Outcome) -> Outcome:
        call, earlier = self.call, []
        if call.profile_id and call.tries != self._tries:
            # What was said before the person agreed to enrol is not used, and nor is that of an earlier try.
            earlier = self._unnamed.pieces if call.action == "verify" else []
            if not earlier:
                self._watchlists.start_again()
            self._unnamed, self._tries, self._task = Speech(), call.tries, None
        self._watchlists.hear(pieces)
        if not call.profile_id:
            self._unnamed.add(pieces)
            return outcome
        if not self._task and outcome.is_listening:
            task = Verifying if call.action == "verify" else Enrolling
            self._task = task(records.claiming_for(self._store, call), self._model, call, self._watchlists.search)
        if not self._task or not (earlier or pieces):
            return outcome
        after = self._task.hear([*earlier, *pieces], outcome)
        if outcome.decision == "accept" and after.decision != "accept":  # Another voice may have taken over.
            self._watchlists.start_again()
            self._watchlists.hear(pieces)
        return after

    def _publish(self, newly_matched: bool) -> None:
        with self._store.database.writing() as connection:
            if newly_matched and self.call.profile_id:
                profile = profiles.hold(self._store, connection, self.call.profile_id)
                rejections.disown_call(self._store, connection, profile, self.call.id)
            self.call = records.report(self._store, connection, self.call)


class Sound:
    """Frames in, pieces out. The first frame says how all are coded, and a sample may be split between two."""

    def __init__(self, band: BandName) -> None:
        self._band, self._held, self.seconds = band, bytearray(), 0.0
        self._begun: tuple[Coding, Cutter] | None = None

    def add(self, coding: Coding, data: bytes) -> list[Recording]:
        self._begun = self._begun or (coding, Cutter(coding.rate))
        if coding is not self._begun[0] and coding != self._begun[0]:
            raise AudioError("every frame is in the format of the first")
        self._held += data
        self.seconds += len(data) / coding.width / coding.rate
        return self.pieces() if len(self._held) >= self._begun[1].wanted * coding.width else []

    def pieces(self, last: bool = False) -> list[Recording]:
        if not self._begun:
            return []
        coding, cutter = self._begun
        whole = len(self._held) // coding.width * coding.width
        data, self._held = bytes(self._held[:whole]), self._held[whole:]
        cut = [*cutter.feed(coding.decode(data)), *(cutter.finish() if last else ())]
        return [Recording.of((samples, coding.rate), self._band) for samples in cut]
