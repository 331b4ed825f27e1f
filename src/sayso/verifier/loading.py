"""Finding and reading model files."""

from importlib.resources import files
from os import PathLike
from pathlib import Path

import platformdirs

from sayso import formats, storage
from sayso.errors import ModelError
from sayso.verifier.model import Model

BUNDLED = "bundled"


def load(path: str | PathLike[str] | None = None) -> Model:
    """Load a model's file, or with "bundled" the package's own. The default is the pulled model, if there is one."""
    if path is None and pulled_path().exists():
        try:
            return load(pulled_path())
        except ModelError as error:
            raise ModelError(f"{error}. Run `sayso pull` again") from error
    file = files("sayso") / "data" / "bundled.sayso" if path is None or str(path) == BUNDLED else Path(path)
    if not file.is_file():
        raise ModelError(f"{file}: no such model file")
    return from_bytes(file.read_bytes(), str(file))


def is_model(path: str | PathLike[str]) -> bool:
    """Tell whether a file is a model, by whether it begins with eight bytes of length and a JSON header."""
    with Path(path).open("rb") as file:
        return file.read(10)[5:] == b'\0\0\0{"'


def pulled_path() -> Path:
    """Return where `sayso pull` keeps the model that it has fitted."""
    return platformdirs.user_data_path("sayso") / "pulled.sayso"


def from_bytes(data: bytes, name: str) -> Model:
    try:
        identity, model = formats.read(data)
    except storage.Damaged as error:
        raise ModelError(f"{name} is not a usable model: {error}") from error
    if not isinstance(model, Model):
        for_vectors = " for audio: use it with --vectors" if "vectors" in storage.header(data) else ""
        raise ModelError(f"{name} is not a model{for_vectors}")
    return model.with_id(identity)
