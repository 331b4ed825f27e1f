"""What a browser loads. None of it needs a key."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

_STATIC = Path(__file__).parent / "static"


def install(app: FastAPI) -> None:
    for path, file in {"/": "index.html", "/docs": "docs.html"}.items():
        _add_page(app, path, file)
    app.mount("/static", StaticFiles(directory=_STATIC))


def _add_page(app: FastAPI, path: str, file: str) -> None:
    @app.get(path, include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_STATIC / file)
