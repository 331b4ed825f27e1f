"""A call as one attempt to log in, however often it is looked at."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from sayso.accounts.attempts import fingerprints, judging, path
from sayso.accounts.attempts.vetoes import noting_scores
from sayso.accounts.calls.state import BREAKS, Call, Outcome
from sayso.accounts.calls.stricter_rates import StricterRates
from sayso.accounts.errors import AccountError
from sayso.accounts.people import profiles, staff, voiceprints
from sayso.accounts.storage import Store
from sayso.frontend.fingerprint import fingerprint
from sayso.recording import Recording
from sayso.results import Result
from sayso.verifier import Model

_MOST_UNSEEN = 10  # Pieces that are held between two looks. There are more only while the sound is unusable.


class Verifying:
    """One try of a call. is_watchlisted: searches the watchlists, and tells whether the call has any match."""

    def __init__(self, store: Store, model: Model, call: Call, is_watchlisted: Callable[[], bool]) -> None:
        self._store, self._model, self._call, self._is_watchlisted = store, model, call, is_watchlisted
        self._profile = profiles.by_id(store, call.profile_id or "")
        self._profile.require_standing(call.generation)
        path.admit(store, path.CALL, self._profile)
        self._voiceprint = voiceprints.current(store, model, self._profile)
        self._watched: list[float] = []  # The detector's scores since the accept.
        self._held: Sequence[Recording] = ()  # Not used up yet, since they may be judged after all.
        self._test = noting_scores(staff.leaving_out(store, model), self._watched).sequential_test(
            self._voiceprint, self._look, call.far
        )
        self._restarts = 0  # Those of the hearing that have been acted on.
        self._latest: path.Finding | None = None  # Of the last look that could judge, until it is settled.
        self._since_look: list[Recording] = []
        self.stricter: StricterRates | None = None

    def hear(self, pieces: Sequence[Recording], outcome: Outcome) -> Outcome:
        if outcome.is_listening:
            self._since_look = [*self._since_look, *pieces][-_MOST_UNSEEN:]
            result, self._restarts = self._test.hear(pieces), self._test.restarts
            return self._decided(result, outcome).noting(*self._watched)
        unused = [*self._held, *pieces]
        if outcome.decision != "retry":
            result = self._test.hear(pieces)
            if self._test.restarts != self._restarts:
                return self._started_again(unused, result, outcome)
            if outcome.decision == "accept":
                outcome = outcome.showing(result).noting(*self._watched)
        self._held = [*self._test.undecided]
        self._use_up([piece for piece in unused if piece not in self._held], self._pool(outcome))
        if self.stricter and outcome.decision == "accept":
            self.stricter.add(pieces)
        return outcome

    def interrupt(self, outcome: Outcome) -> Outcome:
        """Withdraw an accept, because no audio has come for a while."""
        if outcome.decision != "accept":
            return outcome
        return replace(outcome.showing(self._test.interrupt()), tightening=False)

    def finish(self, ending: str, outcome: Outcome) -> Outcome:
        """End the try. A broken call gets no last look, but counts as a failure, or a guess could be withdrawn free."""
        if ending not in BREAKS and self._held and outcome.decision != "retry":
            result = self._test.finish()
            if self._test.restarts != self._restarts:
                return self._started_again(self._held, result, outcome)
        self._use_up(self._held, self._pool(outcome))
        if ending in BREAKS:
            if outcome.is_listening and self._latest and not outcome.settled:
                self._settle(replace(self._latest.result, decision="reject", reason=ending), outcome)
            return outcome
        if outcome.is_listening:
            result = self._test.finish()
            if result.decision == "retry" and self._latest:  # What came last was unusable, so the look before stands.
                result = self._latest.result
            outcome = self._decided(result, outcome)
        if self.stricter and outcome.decision == "accept":
            outcome = self.stricter.advance(outcome, last=True)
        return outcome

    def _started_again(self, unused: Sequence[Recording], result: Result, outcome: Outcome) -> Outcome:
        """Give up a decision that was made on a faint voice. A rejection stays counted until an accept."""
        self._restarts, self._held, self.stricter = self._test.restarts, (), None
        self._since_look = [] if self._latest else [*unused]
        return self._decided(result, replace(outcome, attempt=None, settled=False, stricter=[], tightening=False))

    @staticmethod
    def _pool(outcome: Outcome) -> fingerprints.Pool:
        return "rejected" if outcome.accepted_at is None or outcome.decision == "reject" else "conversation"

    def _prepare(self, speech: Recording, own_call: bool) -> judging.Trial:
        profile = profiles.by_id(self._store, self._profile.id)
        profile.require_standing(self._call.generation)
        return judging.prepare(self._store, self._model, profile, speech, own_call=own_call)

    def _look(self, speech: Recording, *, looks: float) -> Result:
        trial = self._prepare(speech, own_call=True)
        if (result := trial.result(self._call.far, looks)).decision != "retry":
            self._latest, self._since_look = path.Finding(trial.profile, result, trial), []
        return result

    def _decided(self, result: Result, outcome: Outcome) -> Outcome:
        if result.decision == "retry" or not (latest := self._latest):
            return outcome.showing(result)
        outcome = self._settle(result, outcome)
        if outcome.decision != "accept" or not latest.trial:
            return outcome
        prepare = partial(self._prepare, own_call=False)
        self.stricter = StricterRates(
            staff.leaving_out(self._store, self._model), self._voiceprint, self._call.far, prepare
        )
        outcome = replace(outcome, accepted_at=outcome.accepted_at or self._store.clock())
        self.stricter.add([latest.trial.fresh])
        return self.stricter.advance(outcome)

    def _settle(self, result: Result, outcome: Outcome) -> Outcome:
        """Settle the latest look, with this final result."""
        finding, self._latest = self._latest, None
        assert finding and finding.trial
        # Nobody may vouch for a voice that is on a watchlist, or for one that has taken over from the caller.
        may_adapt = not self._is_watchlisted() and outcome.accepted_at is None
        take = finding.trial.adaptation_take(result) if may_adapt else None
        finding = replace(finding, result=result, adaptation_take=take)
        try:
            login = path.settle(self._store, self._model, path.CALL, [finding])[self._profile.id]
        except AccountError as refusal:
            return outcome.refused(refusal)
        self._use_up(self._since_look, "rejected")
        self._since_look = []
        return replace(outcome.showing(login), attempt=login.attempt, settled=True)

    def _use_up(self, pieces: Sequence[Recording], pool: fingerprints.Pool) -> None:
        """Remember sound that no look has judged, or a recording of the call would pass again on that."""
        if not (codes := b"".join(fingerprint(piece.audio()).to_bytes() for piece in pieces)):
            return
        with profiles.holding(self._store, self._profile.id) as (connection, now):
            if now.generation == self._profile.generation:
                self._profile = now
            # A lock raises only the generation. With the revision too, the voice has been erased, and must stay so.
            if now.revision == self._profile.revision:
                fingerprints.add_to_call(self._store, connection, now, pool, codes)
