"""Searching watchlists for the voice on a call."""

from collections.abc import Sequence
from dataclasses import replace

from sayso.accounts import identification
from sayso.accounts.calls.records import Outcome
from sayso.accounts.errors import NotFound
from sayso.accounts.store import Store
from sayso.recording import Recording
from sayso.stream import Speech
from sayso.verifier import Model

FIRST, LAST = 4, 12  # Seconds of speech at which a voice is searched for.


class Screening:
    """Of one voice. A match stays for the rest of the call."""

    def __init__(self, store: Store, model: Model, watchlists: Sequence[str], far: float) -> None:
        self._store, self._model, self._watchlists, self._far = store, model, watchlists, far
        self._speech, self._searched = Speech(model.band), 0.0

    def hear(self, pieces: Sequence[Recording], outcome: Outcome, *, now: bool) -> Outcome:
        """`now` searches with whatever there is, so that no decision is shown before its matches."""
        if not self._watchlists or self._searched >= LAST:
            return outcome
        self._speech.add(pieces)
        seconds = self._speech.total
        if seconds <= self._searched or not (now or seconds >= (LAST if self._searched >= FIRST else FIRST)):
            return outcome
        matches, usable = {(name, who): score for name, who, score in outcome.matches or ()}, True
        for name in self._watchlists:
            try:
                found = identification.identify(
                    self._store, self._model, self._speech.recording(), watchlist=name, far=self._far
                )
            except NotFound:  # Its last member has left since the call began.
                continue
            usable &= found.decision != "retry"
            matches |= {(name, match.id): match.score for match in found.matches}
        if not usable:
            self._speech, self._searched = Speech(self._model.band), 0.0
            return outcome
        self._searched = seconds
        return replace(outcome, matches=[(*match, score) for match, score in matches.items()])
