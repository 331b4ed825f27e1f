"""Opening a call, following it, and the sockets that carry its audio."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio.to_thread
from fastapi import APIRouter, FastAPI, WebSocket
from fastapi.responses import StreamingResponse

from sayso.accounts.calls import records
from sayso.accounts.errors import NotFound
from sayso.service import problems
from sayso.service.calls import lines, shapes
from sayso.service.calls.switchboard import TICK_SECONDS, Switchboard
from sayso.service.context import AnyKey, Id

PLAIN, TWILIO = "/v1/sockets/audio", "/v1/sockets/twilio"
_QUIET_TICKS = 60  # After which a comment keeps proxies from closing a stream of events.


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    app.state.switchboard = switchboard = Switchboard(app.state.service)

    async def audiosocket(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await switchboard.serve(lines.AudioSocket(reader, writer, app.state.service.settings.max_frame_bytes))

    listener = getattr(app.state, "audiosocket", None)
    server = listener and await asyncio.start_server(audiosocket, sock=listener)
    in_touch = asyncio.create_task(switchboard.keep_in_touch())
    yield
    if server:
        server.close()
    await switchboard.stop()
    in_touch.cancel()


router = APIRouter(tags=["Calls"], lifespan=_lifespan)


@router.post("/v1/calls", status_code=201)
def open_call(call: AnyKey, new: shapes.NewCall) -> shapes.OpenedCall:
    """Open a live call, and get the secret that connects its audio. Scope: its `action`."""
    call.service.model.threshold(far := call.far(new.far))  # A rate that it cannot keep is refused now.
    wanted = new.profile, new.action, new.watchlists, far
    opened, secret = records.begin(call.store, call.caller, *wanted, call.service.settings.max_calls)
    return shapes.OpenedCall(**vars(shapes.shown(call.store, call.caller, opened)), secret=secret)


@router.get("/v1/calls/{id}")
def read_call(call: AnyKey, id: Id) -> shapes.Call:
    """Read how a call stands. Scope: the key that opened it, or `admin`."""
    return shapes.shown(call.store, call.caller, records.read(call.store, call.caller, id))


@router.get(
    "/v1/calls/{id}/events", response_class=StreamingResponse, responses={200: {"content": {"text/event-stream": {}}}}
)
async def follow_call(call: AnyKey, id: Id) -> StreamingResponse:
    """Be sent the call now and whenever it changes, as server-sent events, until it ends. Scope: as for reading it."""
    switchboard = call.request.app.state.switchboard
    if switchboard.followers >= max(1, call.service.settings.max_requests // 2):  # The rest are for logins.
        raise problems.overloaded()
    first = await anyio.to_thread.run_sync(read_call, call, id)

    async def events() -> AsyncIterator[str]:
        switchboard.followers += 1
        try:
            now, sent, quiet = first, None, 0
            while True:
                if now != sent or quiet == _QUIET_TICKS:
                    yield f"data: {now.model_dump_json()}\n\n" if now != sent else ":\n\n"
                    sent, quiet = now, 0
                if now.state == "ended":
                    return
                await asyncio.sleep(TICK_SECONDS)
                now, quiet = await anyio.to_thread.run_sync(read_call, call, id), quiet + 1
        except NotFound:  # It was erased with its profile.
            return
        finally:
            switchboard.followers -= 1

    return StreamingResponse(events(), media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})


@router.patch("/v1/calls/{id}")
def name_call(call: AnyKey, id: Id, naming: shapes.Naming) -> shapes.Call:
    """Say whose call it is, once, when the caller has identified themselves. Scope: the `action`."""
    named = records.name(call.store, call.caller, id, naming.profile, naming.action)
    return shapes.shown(call.store, call.caller, named)


@router.delete("/v1/calls/{id}", status_code=202)
def close_call(call: AnyKey, id: Id) -> shapes.Call:
    """Stop listening. A live call ends a moment later, as if the caller had hung up. Scope: as for reading it."""
    return shapes.shown(call.store, call.caller, records.close(call.store, call.caller, id))


@router.websocket(PLAIN)
async def plain_socket(socket: WebSocket) -> None:
    await socket.accept()
    await socket.app.state.switchboard.serve(lines.Plain(socket))


@router.websocket(TWILIO)
async def twilio_socket(socket: WebSocket) -> None:
    await socket.accept()
    await socket.app.state.switchboard.serve(lines.Twilio(socket))
