"""The application, put together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

import anyio.to_thread
from fastapi import FastAPI

from sayso.accounts import Store, upkeep
from sayso.service import origins, pages, problems, routes, shapes
from sayso.service.context import Service
from sayso.service.gate import Gate
from sayso.service.monitoring import Metrics, log, log_failure
from sayso.service.settings import Settings
from sayso.verifier import Model

_SWEEP_SECONDS = 3600
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": shapes.Problem, "description": "Refused: see `code`"},
    503: {"model": shapes.Problem, "description": "Overloaded, or the store is away: see Retry-After"},
}


def create_app(settings: Settings, store: Store, model: Model) -> FastAPI:
    """The service for an open store, which it closes when it stops."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with store:
            sweeping = asyncio.create_task(_sweep_for_ever(store.acting_as("service")))
            yield
            sweeping.cancel()

    app = FastAPI(
        title="Sayso",
        version=version("sayso"),
        summary="Voice login: enrol, verify and identify speakers.",
        lifespan=lifespan,
        openapi_url=None,  # `pages` serves the document and its viewer: FastAPI's own loads from a CDN.
        redirect_slashes=False,
        responses=_PROBLEMS,
        generate_unique_id_function=lambda route: route.name,
        # FastAPI would hand paths, bodies and errors, which hold names, to any OpenTelemetry provider in the process.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    metrics = Metrics()
    app.state.service = Service(settings, store, model, metrics)
    app.add_middleware(Gate, settings=settings, store=store, metrics=metrics)
    origins.allow(app, settings.origins)
    problems.install(app)
    for router in routes.ROUTERS:
        app.include_router(router)
    pages.install(app)
    return app


async def _sweep_for_ever(store: Store) -> None:
    while True:
        try:
            if expired := await anyio.to_thread.run_sync(upkeep.sweep, store):
                log.info("profiles expired", extra={"fields": {"count": expired}})
        except Exception as error:
            log_failure("the hourly sweep failed", error)
        await asyncio.sleep(_SWEEP_SECONDS)
