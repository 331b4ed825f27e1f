"""One worker's live calls, and the limits on their sockets."""

import asyncio
import itertools
import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import anyio.to_thread

from sayso.accounts.calls import records
from sayso.accounts.calls.listening import Listener, Sound
from sayso.accounts.calls.records import Orders
from sayso.accounts.calls.state import BREAKS, CLOSED, Call
from sayso.accounts.errors import AccountError, NotFound
from sayso.errors import AudioError
from sayso.recording import Recording
from sayso.service import problems
from sayso.service.calls.lines import Ended, Frame, Line
from sayso.service.context import Service
from sayso.service.monitoring import log, log_failure

SECRET_SECONDS = 5  # For a socket to give its secret.
MOST_STRANGERS = 256  # Sockets that have not yet. One more puts out the oldest, so idle ones keep nobody out.
TICK_SECONDS, TICKS_TO_A_HEARTBEAT = 0.25, 8
TICKS_TO_A_SWEEP = 40  # For calls that are overdue, so that each soon has its record.
LATELY_SECONDS = 1.0  # For those who keep reading a call, a write so recent shows that the store works.
SLOW_SECONDS = 0.25  # After which a step, such as one that waits for a detector, no longer keeps other calls waiting.
STUCK_SECONDS = 50  # After which its worker stops answering for the call, so that it is given up for lost.


class Switchboard:
    def __init__(self, service: Service) -> None:
        self.service = service
        self.followers, self.stopping = 0, False
        self.turns = asyncio.Semaphore(service.settings.scoring_threads)  # No login queues behind a call.
        self._strangers: dict[asyncio.Timeout, None] = {}
        self._live: dict[str, _Live] = {}
        self.failed: dict[str, Call] = {}  # Calls that have stopped being heard, though the store does not know yet.

    async def serve(self, line: Line) -> None:
        """Hear a line from its secret to its end, and close it."""
        refused: tuple[str, ...] = ()
        try:
            call = await anyio.to_thread.run_sync(records.answer, self.service.store, await self._secret(line))
            self._live[call.id] = live = _Live(self, call, line)
            if self.stopping:
                live.end("stopped")
            try:
                await live.run()
            finally:
                del self._live[call.id]
        except Ended:
            refused = "malformed", f"a socket starts with its call's secret and format, within {SECRET_SECONDS} s"
        except Exception as error:
            refusal = problems.as_refusal(error)
            refused = refusal.code, refusal.detail
        if refused:
            log.info("socket refused", extra={"fields": {"code": refused[0]}})
        await line.close(*refused)

    def hears(self, call_id: str) -> bool:
        return call_id in self._live

    def has_time(self) -> bool:
        """Tell whether one of the worker's cores is free of calls just now."""
        working = sum(each.step_began < math.inf for each in self._live.values())
        return working < max(1, self.service.settings.scoring_threads - 1)

    def confirmed(self, call: Call, within: float) -> Call:
        """Return a call that is fit to show. A live accept is not, unless its worker could withdraw it.

        So this raises StoreError if the store has not been written to `within` so many seconds, and cannot be now.
        """
        if call.id in self.failed:
            self._end_failed()
            return records.current(self.service.store, call.id)
        if call.state == "live" and call.outcome.decision == "accept":
            self.service.store.database.require_writable(within)
        return call

    async def keep_in_touch(self) -> None:
        """Pass on what applications have told other workers, and show that this one is alive."""
        store = self.service.store
        for tick in itertools.count(1):
            await asyncio.sleep(TICK_SECONDS)
            try:
                if self.failed:
                    await anyio.to_thread.run_sync(self._end_failed)
                if live := dict(self._live):
                    orders = await anyio.to_thread.run_sync(records.orders, store, list(live))
                    for call_id, each in live.items():
                        each.obey(orders.get(call_id, Orders(0, None, CLOSED)))
                if live and not tick % TICKS_TO_A_HEARTBEAT:
                    heard = [call_id for call_id, each in live.items() if not each.is_stuck]
                    await anyio.to_thread.run_sync(records.keep_alive, store, heard)
                if not tick % TICKS_TO_A_SWEEP:
                    await anyio.to_thread.run_sync(records.end_overdue, store)
            except Exception as error:
                if not tick % TICKS_TO_A_HEARTBEAT:
                    log_failure("live calls could not be kept up", error)

    def begin_to_stop(self) -> None:
        self.stopping = True
        for live in self._live.values():
            live.end("stopped")

    async def stop(self) -> None:
        self.begin_to_stop()
        while self._live:
            await asyncio.sleep(0.01)

    def _end_failed(self) -> None:
        for call in list(self.failed.values()):
            with suppress(NotFound):
                records.end(self.service.store, call, "failed")
            self.failed.pop(call.id, None)

    async def _secret(self, line: Line) -> str:
        if len(self._strangers) >= MOST_STRANGERS:
            del self._strangers[oldest := next(iter(self._strangers))]
            if not oldest.expired():
                oldest.reschedule(0)
        try:
            async with asyncio.timeout(SECRET_SECONDS) as patience:
                self._strangers[patience] = None
                return await line.secret()
        except TimeoutError:
            raise Ended("idle") from None
        finally:
            self._strangers.pop(patience, None)


class _Live:
    """One task reads the line, and waits while another works on a piece: so a fast sender is held back, not queued."""

    def __init__(self, switchboard: Switchboard, call: Call, line: Line) -> None:
        service = switchboard.service
        self._service, self._switchboard, self._line = service, switchboard, line
        self._listener = Listener(service.store, service.model, call)
        # Each is a step for the listener, to be given the seconds of audio; or an ending.
        self._work: asyncio.Queue[Callable[[float], None] | str] = asyncio.Queue()
        self._orders = Orders(call.tries, call.generation if call.profile_id else None, None)
        self._sound = Sound(service.model.band)
        self._thread = anyio.CapacityLimiter(1)
        self.step_began = math.inf
        self._waiting_since, self._on_hold = math.inf, False  # For the next audio.

    @property
    def is_stuck(self) -> bool:
        return time.monotonic() - self.step_began > STUCK_SECONDS

    def obey(self, orders: Orders) -> None:
        if orders.ending:
            self.end(orders.ending)
        elif orders != self._orders:
            self._orders = orders
            self._work.put_nowait(partial(self._listener.hear, []))

    def end(self, ending: str) -> None:
        self._work.put_nowait(ending)

    async def run(self) -> None:
        listener = self._listener
        await self._line.tell(listener.call)
        try:
            try:
                ending = await self._hear()
            except AccountError:  # It was erased, or given up for lost.
                ending = "lost"
            except AudioError:
                ending = "malformed"
            await self._do(partial(listener.end, ending))
        except AccountError:
            raise
        except Exception as error:
            self._switchboard.failed[listener.call.id] = listener.call
            log_failure("a call failed", error)
            await self._do(partial(listener.end, "failed"))
        call, outcome = listener.call, listener.call.outcome
        self._count(call)
        fields = {"call": call.id, "caller": call.key_id, "ending": call.ending, "seconds": round(outcome.seconds, 1)}
        log.info("call", extra={"fields": fields | {"decision": outcome.decision, "reason": outcome.reason}})

    async def _do(self, step: Callable[[float], None]) -> None:
        before = self._listener.call
        async with self._switchboard.turns:
            self.step_began = time.monotonic()
            work = asyncio.ensure_future(anyio.to_thread.run_sync(step, self._sound.seconds, limiter=self._thread))
            await asyncio.wait([work], timeout=SLOW_SECONDS)
        try:
            await work
        finally:
            self.step_began = math.inf
        now = self._listener.call
        if before.tries not in (0, now.tries):
            self._count(before)
        if now.outcome.matches and not before.outcome.matches:
            self._service.metrics.watchlist_matches.labels("call").inc()
        if step != self._listener.work_on_backlog or now.outcome.decision != before.outcome.decision:
            await self._line.tell(now)

    def _count(self, call: Call) -> None:
        """Count a try that is over."""
        labels = records.ACTIONS[call.action], call.outcome.decision, call.outcome.reason or ""
        self._service.metrics.decisions.labels(*labels).inc()

    async def _hear(self) -> str:
        reading, watching = asyncio.create_task(self._read()), asyncio.create_task(self._watch_for_hold())
        try:
            while not isinstance(work := await self._work.get(), str):
                await self._do(work)
                for _ in range(2):  # This piece, and one that had to wait. More would hold up the call's next piece.
                    if self._listener.has_backlog and self._switchboard.has_time():
                        await self._do(self._listener.work_on_backlog)
                self._work.task_done()
        finally:
            reading.cancel()
            watching.cancel()
        for piece in [] if work in BREAKS else self._sound.pieces(last=True):
            await self._do(partial(self._listener.hear, [piece]))
        return work

    async def _read(self) -> None:
        longest = self._service.settings.max_call_seconds
        try:
            async with asyncio.timeout(longest):
                while self._sound.seconds <= longest:
                    self._queue(self._sound.add(*await self._audio()))
                    await self._work.join()
            ending = "over_time"
        except TimeoutError:
            ending = "over_time"
        except AudioError:
            ending = "malformed"
        except Ended as ended:
            ending = ended.ending
        self._waiting_since = math.inf
        self.end(ending)

    def _queue(self, pieces: list[Recording]) -> None:
        for piece in pieces:
            self._work.put_nowait(partial(self._listener.hear, [piece]))

    async def _audio(self) -> Frame:
        """Wait for the caller's next audio, which ends any hold."""
        self._waiting_since = time.monotonic()
        while not (frame := await self._line.frame()) or not frame[1]:
            pass
        if self._on_hold:
            self._work.put_nowait(self._listener.resume)
        self._waiting_since, self._on_hold = math.inf, False
        return frame

    async def _watch_for_hold(self) -> None:
        """Put the call on hold whenever its audio is long in coming. A timer for each frame would cost far more."""
        patience = self._service.settings.call_idle_seconds
        while True:
            await asyncio.sleep(min(patience, self._waiting_since + patience - time.monotonic()))
            if time.monotonic() >= self._waiting_since + patience:
                self._waiting_since, self._on_hold = math.inf, True
                try:
                    self._queue(self._sound.pieces(last=True))
                except AudioError:
                    self.end("malformed")
                self._work.put_nowait(self._listener.hold)
