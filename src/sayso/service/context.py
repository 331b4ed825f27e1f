"""What the routes share: the running service, the caller, and recordings on their way in."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar
from urllib.parse import unquote

import anyio.to_thread
from fastapi import Depends, Path, Query, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import AfterValidator
from starlette.requests import ClientDisconnect

from sayso.accounts import Store, access
from sayso.accounts.access import Action, Caller, Token
from sayso.accounts.errors import Forbidden, Invalid, TooSoon, Unauthenticated
from sayso.audio import Clip
from sayso.service import problems
from sayso.service.gate import BODY_LIMIT, CALLER
from sayso.service.monitoring import Metrics
from sayso.service.problems import Refusal
from sayso.service.settings import Settings
from sayso.verifier import Model

T = TypeVar("T")

ID = "^[0-9a-f]{24}$"
Name = Annotated[str, Path(description="Percent-encoded"), AfterValidator(lambda text: unquote(text, errors="strict"))]
Id = Annotated[str, Path(pattern=ID)]
After = Annotated[str | None, Query(pattern=ID, description="The `next` of the previous page")]
Limit = Annotated[int, Query(ge=1, le=1000)]
Far = Annotated[float | None, Query(gt=0, lt=1, description="A false-accept rate stricter than the service's own")]
Channel = Annotated[int | None, Query(ge=1, le=64, description="For a call with a talker on each channel, from 1")]
Format = Annotated[str | None, Query(max_length=32, description="For audio with no header: mulaw, alaw, s16le:8000…")]

AUDIO_BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "description": "The recording's own bytes, in any common format",
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


class Service:
    """One worker's state."""

    def __init__(self, settings: Settings, store: Store, model: Model, metrics: Metrics) -> None:
        self.settings, self.store, self.model, self.metrics = settings, store, model, metrics
        self.far = settings.far or model.default_far
        # Takes and searches are slow, so they have threads of their own, and no login queues behind them.
        self.login_threads = anyio.CapacityLimiter(settings.scoring_threads)
        self.other_threads = anyio.CapacityLimiter(settings.scoring_threads)
        self.uploaders: list[str] = []  # The caller of each recording in hand.


@dataclass(frozen=True)
class Call:
    """A request from a known caller. `store` names the caller in the audit log."""

    request: Request
    service: Service
    caller: Caller
    store: Store
    secret: str

    def far(self, asked: float | None) -> float:
        """A caller may tighten the rate. Loosening it would let any key pass any voice."""
        if asked is not None and asked > self.service.far:
            raise Invalid("invalid_far", f"far can be at most the service's own, {self.service.far:g}")
        return asked or self.service.far

    def token(self, action: Action) -> Token:
        if self.caller.token is None or self.caller.token.action != action:
            raise Forbidden("forbidden", f"this call needs a token for the action '{action}'")
        return self.caller.token

    async def require_for_profile(self, action: Action, name: str) -> None:
        if self.caller.token is None:
            self.caller.require(action)
        else:
            await anyio.to_thread.run_sync(access.require_for_profile, self.store, self.caller, action, name)

    def count(self, call: str, decision: str, reason: str | None) -> None:
        self.service.metrics.decisions.labels(call, decision, reason or "").inc()
        self.request.scope["sayso.log"].update(decision=decision, reason=reason)

    async def with_audio(
        self, channel: int | None, format: str | None, work: Callable[[Clip], T], *, login: bool = False
    ) -> T:
        """Read the body, into memory and never to disk, and run `work` on it when a scoring thread is free."""
        service = self.service
        threads = service.login_threads if login else service.other_threads
        if self.request.headers.get("content-type", "").lower().startswith("multipart/"):
            raise Refusal(415, "not_multipart", "send the recording itself as the body, as curl --data-binary does")
        if len(service.uploaders) >= service.settings.max_uploads:
            raise problems.overloaded()
        if self.caller.token and self.caller.id in service.uploaders:  # Or one browser could take every place.
            raise TooSoon("one_at_a_time", "this token is already sending a recording", 1)

        def when_free(body: bytes) -> T:
            if self.caller.token:  # It may have been used, or its profile reset, while the audio was on its way.
                access.authenticate(self.store, self.secret)
            return work(Clip(body, channel=channel, format=format))

        self.request.scope[BODY_LIMIT] = service.settings.max_upload_bytes
        service.uploaders.append(self.caller.id)
        try:
            with service.metrics.uploads.track_inprogress():
                return await anyio.to_thread.run_sync(when_free, await self.request.body(), limiter=threads)
        except ClientDisconnect:
            raise Refusal(400, "cut_off", "the connection closed before the recording had arrived") from None
        finally:
            service.uploaders.remove(self.caller.id)


_bearer = HTTPBearer(auto_error=False, description="An API key, or a browser's token")


async def _call(request: Request, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]) -> Call:
    if given is None:
        raise Unauthenticated("unauthenticated", "send an API key in the header 'Authorization: Bearer KEY'")
    if CALLER not in request.scope:
        raise access.unknown_secret()
    service, caller = request.app.state.service, request.scope[CALLER]
    return Call(request, service, caller, service.store.acting_as(caller.id), given.credentials)


Anyone = Annotated[Call, Depends(_call)]


def _any_token(request: Request, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]) -> Token:
    caller: Caller | None = request.scope.get(CALLER)
    if caller and not caller.token:
        raise Forbidden("forbidden", "this call needs a token, not a key")
    token = caller.token if caller else given and access.find_token(request.app.state.service.store, given.credentials)
    if not token:
        raise access.unknown_secret()
    return token


AnyToken = Annotated[Token, Depends(_any_token)]  # Even a used one, which to every other call is unknown.


def _needing(scope: str) -> Any:
    async def checked(call: Anyone) -> Call:
        call.caller.require(scope)
        return call

    return Depends(checked)


async def _any_key(call: Anyone) -> Call:
    if call.caller.token:
        raise Forbidden("forbidden", "this call needs an API key")
    return call


AnyKey = Annotated[Call, Depends(_any_key)]
Admin = Annotated[Call, _needing("admin")]
Enroller = Annotated[Call, _needing("enrol")]
Identifier = Annotated[Call, _needing("identify")]
Voucher = Annotated[Call, _needing("vouch")]
Monitor = Annotated[Call, _needing("metrics")]
