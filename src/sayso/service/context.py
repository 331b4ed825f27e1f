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

from sayso.accounts import Store
from sayso.accounts.attempts import outcomes
from sayso.accounts.enrolment.agreement import TakeRefused
from sayso.accounts.errors import Forbidden, Invalid, TooSoon, Unauthenticated
from sayso.accounts.people import access
from sayso.accounts.people.access import Action, Caller, Token
from sayso.audio import Clip
from sayso.errors import UnusableAudio
from sayso.service import problems, shapes
from sayso.service.gate import BODY_LIMIT, CALLER
from sayso.service.monitoring import Metrics
from sayso.service.problems import Refusal
from sayso.service.settings import Settings
from sayso.verifier import Model

T = TypeVar("T")

_NAME = "Type it here as it is. In a URL that you make yourself, percent-encode it"
Name = Annotated[str, Path(description=_NAME), AfterValidator(lambda text: unquote(text, errors="strict"))]
Id = Annotated[str, Path(pattern=shapes.ID)]
After = Annotated[str | None, Query(pattern=shapes.ID, description="The `next` of the previous page")]
Limit = Annotated[int, Query(ge=1, le=1000)]
Far = Annotated[float | None, Query(ge=shapes.LEAST_FAR, lt=1, description=shapes.FAR)]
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
        self.loosest_far = max(self.far, settings.max_far or 0)
        # Takes and searches are slow, so they have threads of their own, and no login queues behind them.
        self.login_threads = anyio.CapacityLimiter(settings.scoring_threads)
        self.other_threads = anyio.CapacityLimiter(settings.scoring_threads)
        self.uploaders: list[str] = []  # The caller of each recording in hand.


@dataclass(frozen=True)
class KnownRequest:
    """A request from a known caller. `store` names the caller in the audit log."""

    http: Request
    service: Service
    caller: Caller
    store: Store
    secret: str

    @property
    def model(self) -> Model:
        return self.service.model

    def far(self, asked: float | None) -> float:
        """Return the rate to decide at. A key may loosen it up to the operator's ceiling, and a token not at all."""
        token = self.caller.token
        usual = (token and token.far) or self.service.far
        if asked is not None and asked > (loosest := usual if token else self.service.loosest_far):
            raise Invalid("invalid_far", f"far can be at most {loosest:g}")
        return asked or usual

    def far_for_free_speech(self, asked: float | None) -> float:
        """Return `far`, or refuse now a rate that the model cannot keep. With a phrase, it may keep a stricter one."""
        self.model.threshold(far := self.far(asked))
        return far

    def scored(self, score: float | None, threshold: float | None, far: float | None) -> dict[str, float | None]:
        """Return the score and the threshold as this caller may see them.

        A trial's own threshold moves with its score and with earlier tries. So whoever may not see scores gets the
        model's usual threshold for the rate, or for the strictest that has one.
        """
        if self.caller.may("scores") or threshold is None:
            return {"score": score if self.caller.may("scores") else None, "threshold": threshold}
        return {"score": None, "threshold": self.model.threshold(far and max(far, self.model.strictest_far))}

    def token(self, action: Action) -> Token:
        if self.caller.token is None or self.caller.token.action != action:
            raise Forbidden("forbidden", f"this request needs a token for the action '{action}'")
        return self.caller.token

    async def require_for_profile(self, action: Action, name: str) -> None:
        """Let a key with the scope `action` through, or a token for that action on this very profile."""
        if self.caller.token is None:
            self.caller.require(action)
        else:
            await anyio.to_thread.run_sync(access.require_token_for, self.store, self.caller.token, action, name)

    def count(self, action: str, decision: str, reason: str | None) -> None:
        self.service.metrics.decisions.labels(action, decision, reason or "").inc()
        self.http.scope["sayso.log"].update(decision=decision, reason=reason)

    async def with_audio(
        self, channel: int | None, format: str | None, work: Callable[[Clip], T], *, login: bool = False
    ) -> T:
        """Read the body, into memory and never to disk, and run `work` on it when a scoring thread is free."""
        service = self.service
        threads = service.login_threads if login else service.other_threads
        if self.http.headers.get("content-type", "").lower().startswith("multipart/"):
            raise Refusal(415, "not_multipart", "send the recording itself as the body, as curl --data-binary does")
        if len(service.uploaders) >= service.settings.max_uploads:
            raise problems.overloaded()
        if self.caller.token and self.caller.id in service.uploaders:  # Or one browser could take every place.
            raise TooSoon("one_at_a_time", "this token is already sending a recording", 1)

        def when_free(body: bytes) -> T:
            if self.caller.token:  # It may have been used, or its profile reset, while the audio was on its way.
                access.authenticate(self.store, self.secret)
            return work(Clip(body, channel=channel, format=format))

        self.http.scope[BODY_LIMIT] = service.settings.max_upload_bytes
        service.uploaders.append(self.caller.id)
        try:
            with service.metrics.uploads.track_inprogress():
                return await anyio.to_thread.run_sync(when_free, await self.http.body(), limiter=threads)
        except ClientDisconnect:
            raise Refusal(400, "cut_off", "the connection closed before the recording had arrived") from None
        finally:
            service.uploaders.remove(self.caller.id)

    async def with_take(self, channel: int | None, format: str | None, work: Callable[[Clip], T]) -> T:
        """Run `with_audio` for `work` that keeps an enrolment take or refuses it, and count either as a decision."""
        try:
            kept = await self.with_audio(channel, format, work)
        except TakeRefused as refusal:
            self.count("take", "reject", refusal.code)
            raise
        except UnusableAudio as problem:
            self.count("take", "retry", problem.reason)
            raise
        self.count("take", "accept", None)
        return kept


_bearer = HTTPBearer(auto_error=False, description="An API key, or a browser's token")
_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]


async def _known(request: Request, given: _Bearer) -> KnownRequest:
    if given is None:
        raise Unauthenticated("unauthenticated", "send an API key in the header 'Authorization: Bearer KEY'")
    if CALLER not in request.scope:
        raise access.unknown_secret()
    service, caller = request.app.state.service, request.scope[CALLER]
    return KnownRequest(request, service, caller, access.acting_for(service.store, caller), given.credentials)


Anyone = Annotated[KnownRequest, Depends(_known)]


def _any_token(request: Request, given: _Bearer) -> Token:
    caller: Caller | None = request.scope.get(CALLER)
    if caller and not caller.token:
        raise Forbidden("forbidden", "this request needs a token, not a key")
    store = request.app.state.service.store
    if not (token := caller.token if caller else given and access.find_token(store, given.credentials)):
        raise access.unknown_secret()
    outcomes.require_unspent(store, token)
    return token


AnyToken = Annotated[Token, Depends(_any_token)]  # Even an accepted one, until it is redeemed.


def _needing(scope: str) -> Any:
    async def checked(request: Anyone) -> KnownRequest:
        request.caller.require(scope)
        return request

    return Depends(checked)


async def _any_key(request: Anyone) -> KnownRequest:
    if request.caller.token:
        raise Forbidden("forbidden", "this request needs an API key")
    return request


AnyKey = Annotated[KnownRequest, Depends(_any_key)]
Admin = Annotated[KnownRequest, _needing("admin")]
Enroller = Annotated[KnownRequest, _needing("enrol")]
Identifier = Annotated[KnownRequest, _needing("identify")]
Voucher = Annotated[KnownRequest, _needing("vouch")]
Auditor = Annotated[KnownRequest, _needing("audit")]
Monitor = Annotated[KnownRequest, _needing("metrics")]
