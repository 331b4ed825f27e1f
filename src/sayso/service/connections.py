"""Connections that are closed when their client stalls. uvicorn by itself only times the pause after an answer."""

import asyncio
from functools import cache

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from sayso.service import settings
from sayso.service.calls.lines import notice_a_dead_peer
from sayso.service.calls.routes import PLAIN, TWILIO
from sayso.service.gate import CALLER

_CHECK_SECONDS = 1.0
_HEADER_SECONDS = 10.0
_CROWD = 512  # Past this many connections, stalled ones go at the next check, before file descriptors run out.
_FEW = 8  # Connections. With more, a call's socket rests between reads: so long for each of them, up to a limit.
_GATHER_EACH, _GATHER_SECONDS = 0.004, 0.2
_FULL_READ = 65_536  # Bytes. Whoever sends so much at once is not waited for.
_settings = cache(settings.read)


class Connection(H11Protocol):
    """On h11, since httptools, which uvicorn prefers if it is installed, puts no limit on the size of headers.

    It makes progress while the service works on its request, or while an answer drains. Bytes that trickle in are no
    progress. `Gate` times the body of a request.
    """

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._check(None, 0.0)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def shutdown(self) -> None:
        """End the calls now. uvicorn would first wait for every answer, and a call's events end only with the call."""
        if self.cycle and (app := self.cycle.scope.get("app")):
            app.state.switchboard.begin_to_stop()  # type: ignore[attr-defined]
        super().shutdown()

    def handle_websocket_upgrade(self, event: h11.Request) -> None:
        self._timer.cancel()
        super().handle_websocket_upgrade(event)

    def _should_upgrade(self) -> bool:
        """Upgrade only the calls' own addresses. uvicorn logs a WebSocket's address, which could hold a secret."""
        plain = self.scope["path"] in (PLAIN, TWILIO) and not self.scope["query_string"]
        return plain and super()._should_upgrade()

    def _check(self, before: object, stalled_seconds: float) -> None:
        unsent = self.transport.get_write_buffer_size()
        in_hand = self.cycle is not None and not self.cycle.response_complete
        now = (self.cycle, in_hand, unsent)
        if now != before or (in_hand and not unsent):
            stalled_seconds = 0.0
        self._timer = self.loop.call_later(_CHECK_SECONDS, self._check, now, stalled_seconds + _CHECK_SECONDS)
        if stalled_seconds >= self._patience(answering=unsent > 0):
            self.transport.abort()  # Closing would wait for the unsent bytes.

    def _patience(self, answering: bool) -> float:
        if len(self.connections) > _CROWD and not (answering and CALLER in self.scope):
            return _CHECK_SECONDS
        seconds = _settings().upload_seconds
        return seconds if answering else min(seconds, _HEADER_SECONDS)


class Socket(WebSocketsSansIOProtocol):
    """The switchboard times what comes in. This bounds what a client can leave unread, such as answers to its pings."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.close_timeout = _CHECK_SECONDS
        notice_a_dead_peer(transport)

    def data_received(self, data: bytes) -> None:
        """On a busy worker, let frames gather between reads: waking for each one costs more than hearing it."""
        super().data_received(data)
        if self.read_paused and len(data) < _FULL_READ and len(self.connections) > _FEW:
            self.read_paused = False  # Or uvicorn would read again as soon as these messages have been taken.
            self.loop.call_later(min(_GATHER_SECONDS, _GATHER_EACH * len(self.connections)), self._read_again)

    def _read_again(self) -> None:
        if self.queue.empty() or self.close_sent:
            self.transport.resume_reading()
        else:
            self.read_paused = True

    def pause_writing(self) -> None:
        self.transport.abort()
