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
    """The model in a file, or with "bundled" the one in the package. The default is the pulled one, if there is one."""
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
    """Told by its content: a model's header is JSON, after eight bytes of length."""
    with Path(path).open("rb") as file:
        return file.read(10)[5:] == b'\0\0\0{"'


def pulled_path() -> Path:
    """Where `sayso pull` keeps the model that it has fitted."""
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
