"""The application, put together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import anyio.to_thread
from fastapi import FastAPI, Request
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.middleware.cors import CORSMiddleware

from sayso.accounts import Store, upkeep
from sayso.service import origins, problems, shapes, webhooks
from sayso.service.calls import panel
from sayso.service.calls import routes as calls
from sayso.service.context import Service
from sayso.service.gate import Gate
from sayso.service.monitoring import Metrics, log, log_failure
from sayso.service.routes import access, collections, history, operations, people, profiles, sessions, voices
from sayso.service.settings import Settings
from sayso.verifier import Model

STATIC = Path(__file__).parent / "static"
_PAGES = {"/": "index.html", "/console": "console.html", "/docs": "docs.html"}
_SWEEP_SECONDS = 3600
# Swagger UI shows an answer as "Undocumented" unless its very status is listed.
_PROBLEMS: dict[int | str, str] = {
    401: "The key or token is missing, unknown or out of date. Press Authorize, and paste a key",
    403: "The key lacks the scope, or the token is for something else",
    404: "Nothing has that name or id",
    409: "It does not fit the present state: see `code`",
    422: "Something that was sent cannot be used: see `message`",
    423: "The profile is locked",
    429: "Too soon: see Retry-After",
    "4XX": "Refused: see `code`",
    503: "Overloaded, or the store is away: see Retry-After",
}


def create_app(settings: Settings, store: Store, model: Model) -> FastAPI:
    """Return the service for an open store, which it closes when it stops."""
    store, metrics = replace(store, announces=bool(settings.webhook_url)), Metrics()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with store:
            chores = [asyncio.create_task(_sweep_for_ever(store.acting_as("service")))]
            if store.announces:
                chores.append(asyncio.create_task(webhooks.Sender(store, settings, metrics).run()))
            yield
            for chore in chores:
                chore.cancel()

    app = FastAPI(
        title="Sayso",
        version=version("sayso"),
        summary="Voice login: enrol, verify and identify speakers.",
        lifespan=lifespan,
        openapi_url=None,  # `_add_pages` serves the document and its viewer: FastAPI's own loads from a CDN.
        redirect_slashes=False,
        responses={status: {"model": shapes.Problem, "description": text} for status, text in _PROBLEMS.items()},
        generate_unique_id_function=lambda route: route.name,
        # FastAPI would hand paths, bodies and errors, which hold names, to any OpenTelemetry provider in the process.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.service = Service(settings, store, model, metrics)
    app.add_middleware(Gate, settings=settings, store=store, metrics=metrics)
    origins.allow(app, settings.origins)
    problems.install(app)
    for group in (voices, calls, panel, profiles, people, access, sessions, collections, history, operations):
        app.include_router(group.router)
    _add_pages(app)
    return app


def _add_pages(app: FastAPI) -> None:
    """Serve what a browser loads, and the API's description. None of it needs a key."""
    app.description = Path(__file__).with_name("introduction.md").read_text("utf-8")

    @app.get("/openapi.json", include_in_schema=False)
    async def document() -> dict[str, Any]:
        return app.openapi()

    async def page(request: Request) -> FileResponse:
        return FileResponse(STATIC / _PAGES[request.scope["route"].path])

    for path in _PAGES:
        app.add_api_route(path, page, include_in_schema=False)
    # Any site may load the scripts, so that an element at an unlisted origin can say what is wrong.
    app.mount("/static", CORSMiddleware(StaticFiles(directory=STATIC), allow_origins=["*"]))
    app.mount("/swagger", StaticFiles(packages=[("fastapi_swagger", "resources")]))


async def _sweep_for_ever(store: Store) -> None:
    while True:
        try:
            if expired := await anyio.to_thread.run_sync(upkeep.sweep, store):
                log.info("profiles expired", extra={"fields": {"count": expired}})
        except Exception as error:
            log_failure("the hourly sweep failed", error)
        await asyncio.sleep(_SWEEP_SECONDS)
