"""The sites that the operator lists: only their pages may call the service, and a token returns only to them."""

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from pydantic import HttpUrl, ValidationError
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware

from sayso.accounts.errors import Invalid
from sayso.service.monitoring import log


class _Cors(CORSMiddleware):
    def preflight_response(self, request_headers: Headers) -> Response:
        """Tell the operator of a refusal, since a browser tells the page nothing about it."""
        if not self.is_allowed_origin(origin := request_headers["origin"]):
            message = "a page was refused (CORS): if it is yours, add its origin to SAYSO_ORIGINS"
            log.warning(message, extra={"fields": {"origin": origin[:300]}})
        return super().preflight_response(request_headers)


def checked(listed: str) -> str:
    """Parse origins with commas or spaces between, and return them as a browser would send them, with commas."""
    return ",".join(map(_origin, listed.replace(",", " ").split()))


def allow(app: FastAPI, listed: str) -> None:
    """Let pages at the listed origins call the API. Call it after adding the gate, so they can read its refusals."""
    allowed = listed.split(",") if listed else []
    app.add_middleware(
        _Cors,
        allow_origins=allowed,
        allow_methods=("GET", "POST", "DELETE"),
        allow_headers=("Authorization",),
        expose_headers=("Retry-After",),
    )

    @app.get("/origin", include_in_schema=False)
    async def is_listed(request: Request) -> JSONResponse:
        """Tell any page whether its own origin is listed, so that an element can say why its calls fail."""
        answer = {"listed": request.headers.get("origin") in allowed}
        return JSONResponse(answer, headers={"Access-Control-Allow-Origin": "*"})


def require_listed(address: HttpUrl, listed: str) -> None:
    if _origin_of(address) not in listed.split(","):
        raise Invalid("invalid_return_to", f"{_origin_of(address)} is not among the service's SAYSO_ORIGINS")


def _origin(text: str) -> str:
    problem = f"{text!r} is not an origin such as https://app.example.com, with no path and no *"
    try:
        url = HttpUrl(text)
    except ValidationError:
        raise ValueError(problem) from None
    if "*" in text or str(url) != f"{_origin_of(url)}/":
        raise ValueError(problem)
    return _origin_of(url)


def _origin_of(url: HttpUrl) -> str:
    usual = url.port == {"http": 80, "https": 443}[url.scheme]
    return f"{url.scheme}://{url.host}" + ("" if usual else f":{url.port}")
