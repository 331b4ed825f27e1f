"""Searching watchlists for the voice on a call."""

from collections.abc import Sequence

from sayso.accounts.attempts import identification
from sayso.accounts.attempts.vetoes import highest
from sayso.accounts.errors import NotFound
from sayso.accounts.people import staff
from sayso.accounts.storage import Store
from sayso.diarisation.live import CallerTracker
from sayso.recording import Recording
from sayso.verifier import Model
from sayso.verifier.stream import Speech

FIRST, LAST = 4, 12  # Seconds of speech at which a voice is searched for.


class WatchlistSearch:
    """The watchlist matches of one call. A match stays for the rest of it.

    matches: the watchlist, profile's id and score of each. None until there has been a search.
    refusal: the reason and the advice of a check that refused the voice, if one has.
    synthetic: the highest score that the detector has given in any search.
    """

    def __init__(self, store: Store, model: Model, watchlists: Sequence[str], far: float) -> None:
        self._store, self._model, self._watchlists, self._far = store, model, watchlists, far
        self._speech, self._searched = Speech(), 0.0
        self._tracker: CallerTracker | None = None
        self.matches: list[tuple[str, str, float]] | None = None
        self.refusal: tuple[str, str] | None = None
        self.synthetic: float | None = None

    def hear(self, pieces: Sequence[Recording]) -> None:
        if not self._watchlists:
            return
        self._tracker = self._tracker or staff.leaving_out(self._store, self._model).tracker()
        for piece in pieces:
            if (turn := self._tracker.hear(piece, find_staff=self._searched < LAST)).is_new:
                self._speech, self._searched = Speech(), 0.0
            if self._searched < LAST:
                self._speech.add(turn.pieces)
        if self._searched < LAST and self._speech.total >= (LAST if self._searched >= FIRST else FIRST):
            self.search()

    def start_again(self) -> None:
        """Search for whoever speaks from now on, who may be someone else."""
        self.search()
        self._speech, self._searched, self._tracker = Speech(), 0.0, None

    def search(self) -> bool:
        """Search with whatever speech there is, unless that has been done. Return whether the call has any match."""
        if self._speech.total > self._searched:
            self._searched, speech = self._speech.total, self._speech.recording()
            if not all([self._search(watchlist, speech) for watchlist in self._watchlists]):  # noqa: C419
                self._speech, self._searched = Speech(), 0.0
        return bool(self.matches)

    def _search(self, watchlist: str, speech: Recording) -> bool:
        """Search one list, and return whether the speech was usable."""
        try:
            found = identification.identify(self._store, self._model, speech, watchlist=watchlist, far=self._far)
        except NotFound:  # It has been deleted since the call began.
            return True
        if found.decision == "retry":
            return False
        self.synthetic = highest(self.synthetic, found.synthetic)
        if found.reason not in (None, identification.NOBODY[0]):
            self.refusal = str(found.reason), found.advice
        scores = {(name, who): score for name, who, score in self.matches or ()}
        scores |= {(watchlist, match.id): match.score for match in found.matches}
        self.matches = [(*match, score) for match, score in scores.items()]
        return True
