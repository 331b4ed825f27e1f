"""What every request passes through: who is calling, limits on load, size and time, safe headers, a log and metrics."""

import asyncio
import secrets
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import anyio.to_thread
from fastapi.security.utils import get_authorization_scheme_param
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sayso.accounts import Store
from sayso.accounts.errors import Unauthenticated
from sayso.accounts.people import access
from sayso.accounts.people.access import Caller
from sayso.service import problems
from sayso.service.monitoring import Metrics, log
from sayso.service.problems import Refusal
from sayso.service.settings import Settings

BODY_LIMIT = "sayso.body_limit"  # In the scope. A request that takes audio raises it, once it knows the caller.
CALLER = "sayso.caller"  # In the scope, if the request has a valid key or token.
_JSON_BYTES = 64_000
# The page plays a take back from memory, and Swagger UI's style sheet holds its icons.
_POLICY = b"default-src 'self'; media-src blob:; img-src 'self' data:; base-uri 'none'; form-action 'none'"
_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"content-security-policy", _POLICY + b"; frame-ancestors 'none'"),
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
]


class Gate:
    """Only known callers hold the worker's places, and only their bodies are waited for."""

    def __init__(self, app: ASGIApp, settings: Settings, store: Store, metrics: Metrics) -> None:
        self._app, self._settings, self._store, self._metrics = app, settings, store, metrics
        self._open = 0
        self._open_by_link: Counter[str | None] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        began = time.perf_counter()
        fields: dict[str, Any] = {"request": secrets.token_hex(8)}
        # Routes match the path as it was sent, so that a name can hold a slash. `context.Name` decodes it.
        scope.update({"path": scope["raw_path"].decode("latin-1"), BODY_LIMIT: _JSON_BYTES, "sayso.log": fields})

        async def answer(message: Message) -> None:
            if message["type"] == "http.response.start":
                fields["status"] = message["status"]
                message["headers"] = [*message["headers"], *_HEADERS, (b"x-request-id", fields["request"].encode())]
            await send(message)

        try:
            if caller := await self._caller(scope):
                scope[CALLER], fields["caller"] = caller, caller.id
                with self._place(caller):
                    await self._app(scope, self._limited(scope, receive), answer)
            else:
                await self._app(scope, _without_body(receive), answer)
        except Exception as error:
            if "status" in fields:
                raise
            refusal = problems.as_refusal(error)
            fields["code"] = refusal.code
            await problems.response(refusal)(scope, receive, answer)
        finally:
            self._note(scope, fields, time.perf_counter() - began)

    async def _caller(self, scope: Scope) -> Caller | None:
        scheme, secret = get_authorization_scheme_param(Headers(scope=scope).get("authorization"))
        if scheme.lower() == "bearer":
            with suppress(Unauthenticated):
                # SQLite's readers never wait, and a change of thread costs more than the look-up.
                if self._store.database.is_sqlite:
                    return access.authenticate(self._store, secret)
                return await anyio.to_thread.run_sync(access.authenticate, self._store, secret)
        return None

    @contextmanager
    def _place(self, caller: Caller) -> Iterator[None]:
        """Hold one of the worker's places. The tokens of one profile, collection or call get only a share of them."""
        settings, token = self._settings, caller.token
        link = (token.collection_id or token.profile_id or token.call_id) if token else None
        share = max(2, min(settings.max_requests, settings.max_uploads) // 2)
        if self._open >= settings.max_requests or (link and self._open_by_link[link] >= share):
            raise problems.overloaded()
        self._open += 1
        self._open_by_link[link] += 1
        try:
            yield
        finally:
            self._open -= 1
            self._open_by_link -= Counter([link])

    def _limited(self, scope: Scope, receive: Receive) -> Receive:
        """Return a `receive` that refuses a body which is too large, by its header or as it arrives, or too slow."""
        deadline: float | None = asyncio.get_running_loop().time() + self._settings.upload_seconds
        stated, size = int(Headers(scope=scope).get("content-length", 0)), 0

        async def limited() -> Message:
            nonlocal deadline, size
            _require_within(stated, scope[BODY_LIMIT])
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                raise Refusal(408, "too_slow", "the body did not arrive in time", {"Connection": "close"}) from None
            size += len(message.get("body", b""))
            _require_within(size, scope[BODY_LIMIT])
            if not message.get("more_body"):
                deadline = None
            return message

        return limited

    def _note(self, scope: Scope, fields: dict[str, Any], seconds: float) -> None:
        """Count and log a request. The route is logged as its template, since the path itself holds a name."""
        route = scope.get("route")
        known = scope["method"] in (getattr(route, "methods", None) or ())
        label = f"{scope['method']} {getattr(route, 'path', '')}" if known else "other"
        self._metrics.requests.labels(label, fields.get("status", 0)).inc()
        self._metrics.seconds.labels(label).observe(seconds)
        client = (scope.get("client") or ("",))[0]
        log.info(
            "request", extra={"fields": {**fields, "route": label, "ms": round(seconds * 1000, 1), "client": client}}
        )


def _without_body(receive: Receive) -> Receive:
    """Return a `receive` that gives an empty body at once. FastAPI would read JSON before it asks who is calling."""
    pending: list[Message] = [{"type": "http.request", "body": b""}]

    async def bodiless() -> Message:
        if pending:
            return pending.pop()
        while (message := await receive())["type"] == "http.request":
            pass
        return message

    return bodiless


def _require_within(size: int, limit: int) -> None:
    if size > limit:
        raise Refusal(413, "too_large", f"this request takes a body of at most {limit:,} bytes")
