"""A call that is heard inside the application's own process, such as a voice agent's."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial

from sayso.accounts.calls import control, records
from sayso.accounts.calls.listening import Listener, Sound
from sayso.accounts.calls.state import HUNG_UP, Call
from sayso.accounts.errors import AccountError, Conflict
from sayso.accounts.people import directory
from sayso.accounts.storage import Store
from sayso.audio.frames import Coding
from sayso.errors import AudioError
from sayso.recording import Recording
from sayso.results import Decision
from sayso.verifier import Model

TICK_SECONDS = 1.0  # Between two visits to the store, which show that the call is alive and notice a lock.


@dataclass(frozen=True)
class Status:
    """How a call stands. `decision`, `reason` and `advice` are as for any live call.

    matches: the watchlist and name of each known fraudster whom the caller sounds like.
    attempt: after a rejection, the id by which to vouch for the caller.
    """

    decision: Decision
    reason: str | None
    advice: str
    far: float
    speech_seconds: float
    matches: Sequence[tuple[str, str]]
    attempt: str | None

    @property
    def verified(self) -> bool:
        """Whether the voice is accepted and on no watchlist."""
        return self.decision == "accept" and not self.matches


@asynccontextmanager
async def listen(
    store: Store,
    model: Model,
    name: str,
    rate: int,
    *,
    far: float | None = None,
    watchlists: Sequence[str] = (),
    reference: str | None = None,
    hold_seconds: float = 30,
) -> AsyncIterator["LiveCall"]:
    """Verify a stored person from their speech as it arrives, with replay detection, lockout and the audit log.

        async with accounts.listen(store, model, "alice", rate=16000) as call:
            async for frame in frames:
                status = await call.feed(frame)

    Leaving the block hangs up. It raises `AccountError` on entry for a name that is unknown, locked or waiting, unless
    there are `watchlists` to screen the caller against. After `hold_seconds` with no audio, the voice is checked again.
    """
    coding = Coding.of(f"s16le:{rate}")

    def answered() -> Call:
        model.threshold(far)  # It refuses a rate that the model cannot keep.
        opening = control.Opening(far or model.default_far, model.id, name, "verify", watchlists, reference)
        return records.answer(store, control.begin(store, None, opening)[1])

    call = LiveCall(store, model, await asyncio.to_thread(answered), coding, hold_seconds)
    ticking, ending = asyncio.create_task(call._tick_for_ever()), "dropped"
    try:
        yield call
        ending = HUNG_UP
    finally:
        ticking.cancel()
        await asyncio.shield(asyncio.to_thread(call._end, ending))  # Even if cancelled, so that a guess is counted.


class LiveCall:
    """What `listen` gives. All judging is done on other threads, so the event loop is never held up."""

    def __init__(self, store: Store, model: Model, call: Call, coding: Coding, hold_seconds: float) -> None:
        self.id = call.id
        self._store, self._model, self._coding, self._hold_seconds = store, model, coding, hold_seconds
        self._listener, self._sound = Listener(store, model, call), Sound(model.band)
        self._turn = threading.Lock()  # A thread goes on after its task is cancelled, so the lock is the threads'.
        self._fed_at, self._on_hold = store.clock(), False
        self._stopped: Exception | None = None  # Why no more can be heard.
        self._status = self._shown(call)

    async def feed(self, frame: bytes) -> Status:
        """Hear the caller's next 16-bit little-endian PCM, of one channel and any length.

        The status that it returns may be a second old. Read `status()` before a step that needs the caller's identity.
        """
        if not isinstance(frame, bytes | bytearray | memoryview):
            raise AudioError(f"a frame is bytes of 16-bit PCM, not {type(frame).__name__}")
        return await asyncio.to_thread(self._step, partial(self._hear, bytes(frame)))

    async def status(self, far: float | None = None) -> Status:
        """Return how the call stands now, at its own rate or at a stricter `far`. It works after the call too."""

        def read() -> Status:
            self._model.threshold(far)
            with self._turn:
                if (call := records.current(self._store, self.id)).state == "live" and self._stopped:
                    raise self._stopped
                return self._shown(call.at_rate(far))

        return await asyncio.to_thread(read)

    async def try_again(self) -> Status:
        """Let a caller who was rejected try again, on what they say from now on."""
        await asyncio.to_thread(lambda: control.try_again(self._store, records.current(self._store, self.id)))
        return await asyncio.to_thread(self._step, partial(self._pass_on, []))

    def _step(self, work: Callable[[], None]) -> Status:
        """Do one piece of work at a time. A failure stops the call for good, since some speech has gone unheard."""
        with self._turn:
            if self._stopped:
                raise self._stopped
            try:
                before = self._listener.call
                work()
                if self._listener.call != before:
                    self._status = self._shown(self._listener.call)
            except Exception as error:
                self._stopped = error
                raise
            return self._status

    def _hear(self, frame: bytes) -> None:
        if not frame:
            return
        if self._on_hold:
            self._listener.resume(self._sound.seconds)
        for piece in self._sound.add(self._coding, frame):
            self._pass_on([piece])
            records.keep_alive(self._store, [self.id])  # A long frame keeps the ticks waiting.
        self._fed_at, self._on_hold = self._store.clock(), False

    def _pass_on(self, pieces: Sequence[Recording]) -> None:
        self._listener.hear(pieces, self._sound.seconds)
        while self._listener.has_backlog:
            self._listener.work_on_backlog(self._sound.seconds)

    async def _tick_for_ever(self) -> None:
        with suppress(Exception):  # `_step` has kept it, for the application's next `feed` or `status`.
            while True:
                await asyncio.sleep(TICK_SECONDS)
                await asyncio.to_thread(self._step, self._tick)

    def _tick(self) -> None:
        records.keep_alive(self._store, [self.id])
        self._pass_on([])
        if self._listener.call.ending:
            raise Conflict("call_ended", "this call has been closed by an administrator")
        if not self._on_hold and self._store.clock() - self._fed_at >= self._hold_seconds:
            self._pass_on(self._sound.pieces(last=True))
            self._listener.hold(self._sound.seconds)
            self._on_hold = True

    def _end(self, ending: str) -> None:
        with self._turn, suppress(AccountError):  # It may have been erased, or given up for lost.
            ending = self._listener.call.ending or ("failed" if self._stopped else ending)
            self._stopped = Conflict("call_ended", "this call has ended")
            try:
                if ending == HUNG_UP:
                    self._pass_on(self._sound.pieces(last=True))
                self._listener.end(ending, self._sound.seconds)
            except Exception:
                records.end(self._store, self._listener.call, "failed")
                raise

    def _shown(self, call: Call) -> Status:
        outcome, found = call.outcome, call.outcome.matches or ()
        names = directory.names(self._store, [profile_id for _, profile_id, _ in found]) if found else {}
        matches = [(watchlist, names[profile_id]) for watchlist, profile_id, _ in found if profile_id in names]
        decided = outcome.decision, outcome.reason, outcome.advice
        return Status(*decided, call.far, outcome.speech_seconds, matches, outcome.attempt)
