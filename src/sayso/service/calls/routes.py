"""Opening a call, following it, and the sockets that carry its audio."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Annotated

import anyio.to_thread
from fastapi import APIRouter, FastAPI, Query, WebSocket
from fastapi.responses import StreamingResponse

from sayso.accounts.calls import control
from sayso.accounts.errors import NotFound, StoreError, Unauthenticated
from sayso.accounts.people import access, profiles
from sayso.service import problems
from sayso.service.calls import lines, shapes
from sayso.service.calls.switchboard import LATELY_SECONDS, TICK_SECONDS, Switchboard
from sayso.service.context import Admin, AnyKey, Far, Id
from sayso.service.monitoring import log
from sayso.service.shapes import Page

PLAIN, TWILIO = "/v1/sockets/audio", "/v1/sockets/twilio"
_QUIET_TICKS = 60  # After which a comment keeps proxies from closing a stream of events.
_UNKNOWN = {"decision": "retry", "advice": "this call can no longer be followed", "score": None, "threshold": None}
_LAST_TICKS = 12  # That a follower waits for its call to end, once the service is stopping.


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    app.state.switchboard = switchboard = Switchboard(app.state.service)

    async def audiosocket(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        lines.notice_a_dead_peer(writer.transport)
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
def open_call(request: AnyKey, new: shapes.NewCall) -> shapes.OpenedCall:
    """Open a live call, and get the secret that connects its audio. Scope: its `action`."""
    model, most = request.model.id, request.service.settings.max_calls
    opening = control.Opening(
        request.far_for_free_speech(new.far), model, new.profile, new.action, new.watchlists, new.reference, new.agent
    )
    opened, secret = control.begin(request.store, request.caller, opening, most)
    return shapes.OpenedCall(**vars(shapes.shown(request, opened)), secret=secret)


@router.get("/v1/calls")
def list_calls(request: AnyKey, query: Annotated[shapes.CallQuery, Query()]) -> Page[shapes.Call]:
    """List calls, newest first: those that this key opened, or with the scope `calls` every key's."""
    profile = None if query.profile is None else profiles.find(request.store, query.profile)
    whose = profile.id if profile else None if query.profile is None else "nobody"
    wanted = query.reference, whose, query.state, query.outcome, query.matched, query.reviewed
    found = control.page(
        request.store, request.caller, control.Filter(*wanted, **query.seconds), query.after or "", query.limit + 1
    )
    switchboard, items = request.http.app.state.switchboard, []
    for each in found[: query.limit]:
        with suppress(NotFound):  # It has been erased meanwhile.
            items.append(shapes.shown(request, switchboard.confirmed(each, within=LATELY_SECONDS)))
    items = [each for each in items if query.outcome in (None, each.outcome)]  # A stored accept may be withdrawn.
    return Page[shapes.Call](items=items, next=found[query.limit - 1].id if len(found) > query.limit else None)


@router.get("/v1/calls/{id}")
def read_call(request: AnyKey, id: Id, far: Far = None) -> shapes.Call:
    """Read how a call stands, at its own rate or at a stricter `far`. Scope: the key that opened it, or `calls`."""
    return _read(request, id, far, within=0)


def _read(request: AnyKey, call_id: str, far: float | None, within: float) -> shapes.Call:
    found = request.http.app.state.switchboard.confirmed(control.read(request.store, request.caller, call_id), within)
    return shapes.shown(request, found.at_rate(far and request.far_for_free_speech(far)))


@router.get(
    "/v1/calls/{id}/events", response_class=StreamingResponse, responses={200: {"content": {"text/event-stream": {}}}}
)
async def follow_call(request: AnyKey, id: Id, far: Far = None) -> StreamingResponse:
    """Be sent the call now and whenever it changes, as server-sent events, until it ends. Scope: as for reading it."""
    switchboard = request.http.app.state.switchboard
    if switchboard.followers >= max(1, request.service.settings.max_requests // 2):  # The rest are for logins.
        raise problems.overloaded()
    first = await anyio.to_thread.run_sync(read_call, request, id, far)

    def again() -> shapes.Call:
        access.authenticate(request.store, request.secret)
        return _read(request, id, far, LATELY_SECONDS)

    async def events() -> AsyncIterator[str]:
        switchboard.followers += 1
        try:
            now, sent, quiet, patience = first, None, 0, _LAST_TICKS
            while True:
                if now != sent or quiet == _QUIET_TICKS:
                    yield f"data: {now.model_dump_json()}\n\n" if now != sent else ":\n\n"
                    sent, quiet = now, 0
                patience -= switchboard.stopping and not switchboard.hears(id)
                if now.state == "ended" or not patience:
                    return
                await asyncio.sleep(TICK_SECONDS)
                now, quiet = await anyio.to_thread.run_sync(again), quiet + 1
        except (NotFound, Unauthenticated, StoreError) as error:  # The last word must not be an accept.
            if now.decision == "accept":
                reason = getattr(error, "code", "failed")
                last = now.model_copy(update=_UNKNOWN | {"reason": reason, "outcome": reason})
                yield f"data: {last.model_dump_json()}\n\n"
        finally:
            switchboard.followers -= 1

    return StreamingResponse(events(), media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})


@router.patch("/v1/calls/{id}")
def name_call(request: AnyKey, id: Id, naming: shapes.Naming) -> shapes.Call:
    """Say whose call it is, once, when the caller has identified themselves. Scope: the `action`."""
    request.caller.require(naming.action)
    call = control.own(request.store, request.caller, id)
    return shapes.shown(request, control.name(request.store, call, naming.profile, naming.action))


@router.post("/v1/calls/{id}/retry")
def retry_call(request: AnyKey, id: Id) -> shapes.Call:
    """Let a rejected caller try again on the same audio. Scope: `verify`, and the key that opened the call."""
    request.caller.require("verify")
    return shapes.shown(request, control.try_again(request.store, control.own(request.store, request.caller, id)))


@router.post("/v1/calls/{id}/review")
def review_call(request: Admin, id: Id, new: shapes.NewReview) -> shapes.Call:
    """Record whether a call that matched a watchlist was fraud. Scope: `admin`."""
    call = control.read(request.store, request.caller, id)
    return shapes.shown(request, control.review(request.store, call, new.verdict))


@router.delete("/v1/calls/{id}", status_code=202)
def close_call(request: AnyKey, id: Id) -> shapes.Call:
    """Stop listening. A live call ends a moment later, as if the caller had hung up. For the key that opened it."""
    return shapes.shown(request, control.close(request.store, control.own(request.store, request.caller, id)))


@router.websocket(PLAIN)
async def plain_socket(socket: WebSocket) -> None:
    await socket.accept()
    await socket.app.state.switchboard.serve(lines.Plain(socket))


@router.websocket(TWILIO)
async def twilio_socket(socket: WebSocket) -> None:
    settings, signature = socket.app.state.service.settings, socket.headers.get("x-twilio-signature", "")
    if settings.twilio_url and not lines.is_signed_by_twilio(
        signature, settings.twilio_auth_token, settings.twilio_url
    ):
        log.warning("a socket without Twilio's signature was refused: SAYSO_TWILIO_URL must be as in the TwiML")
        await socket.close(1008)
        return
    await socket.accept()
    await socket.app.state.switchboard.serve(lines.Twilio(socket))
