"""Every error as JSON: {"code": a stable word, "message": a sentence}."""

import json
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from sayso.accounts import errors
from sayso.audio import TooLong
from sayso.errors import AudioError, CheckError, ModelError, SaysoError, TextError, UnusableAudio
from sayso.service.monitoring import log, log_failure

_STATUS = {errors.Forbidden: 403, errors.NotFound: 404, errors.Conflict: 409, errors.Locked: 423}


class Refusal(HTTPException):
    """A refusal by the service itself, rather than by the accounts layer."""

    def __init__(self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(status, message, headers)
        self.code = code


def overloaded() -> Refusal:
    return Refusal(503, "overloaded", "the service is busy: try again in a moment", {"Retry-After": "1"})


def install(app: FastAPI) -> None:
    async def handle(request: Request, error: Exception) -> Response:
        refusal = as_refusal(error)
        request.scope["sayso.log"]["code"] = refusal.code
        return response(refusal)

    for kind in (SaysoError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, handle)


def response(refusal: Refusal) -> Response:
    body = json.dumps({"code": refusal.code, "message": refusal.detail})
    return Response(body, refusal.status_code, refusal.headers, "application/json")


def as_refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case HTTPException():
            code = "invalid_request" if error.status_code == 400 else HTTPStatus(error.status_code).name.lower()
            return Refusal(error.status_code, code, error.detail, error.headers)
        case RequestValidationError():  # The value itself is not sent back.
            problem = error.errors()[0]
            return Refusal(422, "invalid_request", f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}")
        case errors.TooSoon():
            return Refusal(429, error.code, str(error), {"Retry-After": str(error.seconds)})
        case errors.Unauthenticated():
            return Refusal(401, error.code, str(error), {"WWW-Authenticate": "Bearer"})
        case errors.AccountError():
            return Refusal(_STATUS.get(type(error), 422), error.code, str(error))
        case UnusableAudio():
            return Refusal(422, error.reason, str(error))
        case TooLong():
            return Refusal(413, "audio_too_long", str(error))
        case AudioError():
            return Refusal(422, "invalid_audio", str(error))
        case TextError():
            return Refusal(422, "invalid_text", str(error))
        case CheckError():
            log_failure(str(error), error)
            return Refusal(503, "check_failed", "a check could not be made: see the log", {"Retry-After": "5"})
        case errors.StoreError():
            log.error("%s", error)
            return Refusal(503, "store_unavailable", "the store cannot be used: see the log", {"Retry-After": "5"})
        case SaysoError() if not isinstance(error, ModelError):
            return Refusal(422, "invalid_request", str(error))
    log_failure("a request failed", error)
    return Refusal(500, "internal_error", "the service failed: see the log")
