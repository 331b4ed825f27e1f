"""Finding how strict a rate an accepted caller meets, so that each action can ask for its own."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace

from sayso.accounts.attempts.judging import Trial
from sayso.accounts.calls.state import Outcome
from sayso.recording import Recording
from sayso.results import Result
from sayso.verifier import Model
from sayso.voiceprint import Voiceprint

MOST_WAITING = 16  # Pieces, which hold more speech than the last look takes.


def rates_below(far: float, model: Model) -> list[float]:
    """Return the rates that are tried in turn: 0.002, 0.001, 0.0005 and so on, down to the model's strictest."""
    round_rates = {float(f"{digit}e-{power}") for power in range(1, 10) for digit in (1, 2, 5)}
    return sorted(
        (rate for rate in {*round_rates, model.strictest_far} if model.strictest_far <= rate < far), reverse=True
    )


class StricterRates:
    """A second sequential test of the same speech, whose looks come as the first one's would have.

    So each rate holds for the whole call, just as it would had the call been opened at that rate. It costs more than
    all the rest of a call and withdraws nothing, so pieces wait in `backlog` until the worker has time for them.
    """

    def __init__(self, model: Model, voiceprint: Voiceprint, far: float, prepare: Callable[[Recording], Trial]) -> None:
        self._prepare, self._rates = prepare, rates_below(far, model)
        self._met: list[Result] = []
        self._test = model.sequential_test(voiceprint, self._look, far)
        self.backlog = deque[Recording]()

    def add(self, pieces: Sequence[Recording]) -> None:
        """Put pieces in the backlog, if they can still matter and there is room."""
        if self._is_open():
            self.backlog += pieces[: MOST_WAITING - len(self.backlog)]

    def advance(self, outcome: Outcome, *, last: bool = False) -> Outcome:
        """Judge the oldest piece, or all of them if this is the `last` time, and return the outcome with the rates."""
        while self.backlog and self._is_open():
            self._test.hear([self.backlog.popleft()])
            if not last:
                break
        if last and self._is_open():
            self._test.finish()
        if not self._is_open():
            self.backlog.clear()
        stricter = [(each.far, each.score, each.threshold) for each in self._met]
        return replace(outcome, stricter=stricter, tightening=self._is_open() and not last)

    def _is_open(self) -> bool:
        return bool(self._rates) and self._test.result.decision == "retry"

    def _look(self, speech: Recording, *, looks: float) -> Result:
        trial = self._prepare(speech)
        while (result := trial.result(self._rates[0], looks)).decision == "accept":
            self._met.append(result)
            del self._rates[0]
            if not self._rates:
                break
        return result
