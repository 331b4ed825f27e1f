"""The sites that the operator lists: only their pages may call the service, and a token returns only to them."""

from fastapi import FastAPI
from pydantic import HttpUrl, ValidationError
from starlette.middleware.cors import CORSMiddleware

from sayso.accounts.errors import Invalid


def checked(listed: str) -> str:
    """A list of origins with commas or spaces between, each rewritten as a browser would send it."""
    return ",".join(map(_origin, listed.replace(",", " ").split()))


def allow(app: FastAPI, listed: str) -> None:
    """Add it after the gate, so that a page can read the gate's refusals too."""
    if listed:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=listed.split(","),
            allow_methods=("GET", "POST", "DELETE"),
            allow_headers=("Authorization",),
            expose_headers=("Retry-After",),
        )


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
