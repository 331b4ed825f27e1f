"""One worker's live calls, and the limits on their sockets."""

import asyncio
import itertools

import anyio.to_thread

from sayso.accounts.calls import records
from sayso.accounts.calls.listening import Listener
from sayso.accounts.calls.records import BREAKS, Call
from sayso.accounts.errors import AccountError
from sayso.audio.frames import Coding
from sayso.errors import AudioError
from sayso.frontend.cepstra import BandName
from sayso.frontend.pieces import Cutter
from sayso.recording import Recording
from sayso.service import problems
from sayso.service.calls.lines import Ended, Frame, Line
from sayso.service.context import Service
from sayso.service.monitoring import log, log_failure

SECRET_SECONDS = 5  # For a socket to give its secret.
MOST_STRANGERS = 256  # Sockets that have not yet. One more puts out the oldest, so idle ones keep nobody out.
TICK_SECONDS, TICKS_TO_A_HEARTBEAT = 0.25, 8
_BATCH_SECONDS = 0.1  # Of audio that is decoded at once.


class Switchboard:
    def __init__(self, service: Service) -> None:
        self.service = service
        self.followers = 0
        self._threads = anyio.CapacityLimiter(service.settings.scoring_threads)  # No login queues behind a call.
        self._strangers: dict[asyncio.Timeout, None] = {}
        self._live: dict[str, _Live] = {}

    async def serve(self, line: Line) -> None:
        """Hear a line from its secret to its end, and close it."""
        refused: tuple[str, ...] = ()
        try:
            call = await anyio.to_thread.run_sync(records.answer, self.service.store, await self._secret(line))
            self._live[call.id] = live = _Live(self.service, self._threads, call, line)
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

    async def keep_in_touch(self) -> None:
        """Pass on what applications have told other workers, and show that this one is alive."""
        store = self.service.store
        for tick in itertools.count():
            await asyncio.sleep(TICK_SECONDS)
            if not (live := dict(self._live)):
                continue
            try:
                orders = await anyio.to_thread.run_sync(records.orders, store, list(live))
                for call_id, each in live.items():
                    each.order(*orders.get(call_id, (None, records.CLOSED)))
                if not tick % TICKS_TO_A_HEARTBEAT:
                    await anyio.to_thread.run_sync(records.keep_alive, store, list(live))
            except Exception as error:
                log_failure("live calls could not be kept up", error)

    async def stop(self) -> None:
        for live in self._live.values():
            live.order(None, "stopped")
        while self._live:
            await asyncio.sleep(0.01)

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

    def __init__(self, service: Service, threads: anyio.CapacityLimiter, call: Call, line: Line) -> None:
        self._service, self._threads, self._line = service, threads, line
        self._listener = Listener(service.store, service.model, call)
        self._work: asyncio.Queue[list[Recording] | str] = asyncio.Queue()  # Pieces, or an ending.
        self._named = call.profile_id is not None
        self._sound = _Sound(service.model.band)

    def order(self, profile_id: str | None, ending: str | None) -> None:
        if profile_id and not self._named:
            self._named = True
            self._work.put_nowait([])
        if ending:
            self._work.put_nowait(ending)

    async def run(self) -> None:
        listener = self._listener
        await self._line.tell(listener.call)
        try:
            ending = await self._hear()
        except AccountError:  # It was erased, or given up for lost.
            ending = "lost"
        except AudioError:
            ending = "malformed"
        except Exception as error:
            log_failure("a call failed", error)
            ending = "failed"
        await anyio.to_thread.run_sync(listener.end, ending, self._sound.seconds, limiter=self._threads)
        call, outcome = listener.call, listener.call.outcome
        self._service.metrics.decisions.labels("call", outcome.decision, outcome.reason or "").inc()
        fields = {"call": call.id, "caller": call.key_id, "ending": call.ending, "seconds": round(outcome.seconds, 1)}
        log.info("call", extra={"fields": fields | {"decision": outcome.decision, "reason": outcome.reason}})
        await self._line.tell(call)

    async def _hear(self) -> str:
        async def work_on(pieces: list[Recording]) -> None:
            await anyio.to_thread.run_sync(self._listener.hear, pieces, self._sound.seconds, limiter=self._threads)
            await self._line.tell(self._listener.call)

        reading = asyncio.create_task(self._read())
        try:
            while not isinstance(work := await self._work.get(), str):
                await work_on(work)
                self._work.task_done()
        finally:
            reading.cancel()
        for piece in [] if work in BREAKS else self._sound.pieces(last=True):
            await work_on([piece])
        return work

    async def _read(self) -> None:
        longest = self._service.settings.max_call_seconds
        try:
            async with asyncio.timeout(longest):
                while self._sound.seconds <= longest:
                    for piece in self._sound.add(*await self._audio()):
                        self._work.put_nowait([piece])
                    await self._work.join()
            ending = "over_time"
        except TimeoutError:
            ending = "over_time"
        except AudioError:
            ending = "malformed"
        except Ended as ended:
            ending = ended.ending
        self._work.put_nowait(ending)

    async def _audio(self) -> Frame:
        """Messages with none of the caller's audio do not keep a line open."""
        try:
            async with asyncio.timeout(self._service.settings.call_idle_seconds):
                while not (frame := await self._line.frame()) or not frame[1]:
                    pass
        except TimeoutError:
            raise Ended("idle") from None
        return frame


class _Sound:
    """Frames in, pieces out. The first frame says how all are coded."""

    def __init__(self, band: BandName) -> None:
        self._band, self._held, self.seconds = band, bytearray(), 0.0
        self._begun: tuple[Coding, Cutter] | None = None

    def add(self, coding: Coding, data: bytes) -> list[Recording]:
        self._begun = self._begun or (coding, Cutter(coding.rate))
        if len(data) % coding.width or coding != self._begun[0]:
            raise AudioError("a frame holds whole samples, in the format of the first")
        self._held += data
        self.seconds += len(data) / coding.width / coding.rate
        return self.pieces() if len(self._held) >= _BATCH_SECONDS * coding.rate * coding.width else []

    def pieces(self, last: bool = False) -> list[Recording]:
        if not self._begun:
            return []
        (coding, cutter), data, self._held = self._begun, bytes(self._held), bytearray()
        cut = [*cutter.feed(coding.decode(data)), *(cutter.finish() if last else ())]
        return [Recording.of((samples, coding.rate), self._band) for samples in cut]
