"""Frozen dataclasses of arrays, to and from safetensors bytes with JSON metadata. Nothing is pickled.

The names given to `stored` and the field names are the file format: changing one needs a migration.
"""

import dataclasses
import hashlib
import json
import marshal
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar, cast

import numpy as np
import safetensors
import safetensors.numpy

T = TypeVar("T")
Tensors = dict[str, np.ndarray[Any, Any]]
Hasher = Callable[[bytes], Any]  # Makes an object like those of `hashlib`, to name tensors with.
Makers = Mapping[str, Callable[..., object]]

UNSTORED = {"stored": False}  # The metadata of a field that is neither written nor hashed.

_TYPES: dict[str, type] = {}
_NAMES: dict[type, str] = {}
_FIELDS: dict[type, dict[str, str]] = {}  # For each class, the field that each name in a file stands for.
_NESTED = list, dict
_spelt = cache(str)  # numpy takes longer to name a type than SHA-256 takes to hash a small tensor.


class Damaged(ValueError):
    """Bytes that `dumps` did not write, or that have changed since."""


def stored(name: str, /, **written_as: str) -> Callable[[type[T]], type[T]]:
    """Let a dataclass be written under `name`. Only classes marked so can come out of a file.

    Its fields hold arrays, numbers, strings, None, tuples, string-keyed dicts and other stored classes.
    written_as: for each field that has another name in files, that name.
    """

    def register(kind: type[T]) -> type[T]:
        _TYPES[name], _NAMES[kind] = kind, name
        own = [each.name for each in dataclasses.fields(cast(Any, kind)) if each.metadata != UNSTORED]
        _FIELDS[kind] = {written_as.get(each, each): each for each in own}
        return kind

    return register


def make(name: str, /, **fields: Any) -> Any:
    """Return an object of the class that is stored under `name`, from its fields as a file names them."""
    kind = _TYPES[name]
    return kind(**{_FIELDS[kind][each]: value for each, value in fields.items()})


@dataclasses.dataclass(frozen=True)
class Flat:
    """A value taken apart: a JSON tree, and the arrays that it names."""

    tree: object
    tensors: Tensors

    @staticmethod
    def of(value: object, hasher: Hasher = hashlib.sha256) -> "Flat":
        tensors: Tensors = {}
        return Flat(_flatten(value, tensors, hasher), tensors)

    @staticmethod
    def from_bytes(data: bytes, *, check: bool = True) -> "Flat":
        """Read what `to_bytes` wrote, and `check` it against its digest."""
        description = header(data)
        try:
            tensors = safetensors.numpy.load(data)
        except safetensors.SafetensorError as error:
            raise Damaged("it is cut off or corrupt") from error
        intact = (name == tensor_name(tensor) for name, tensor in tensors.items())
        if check and not (all(intact) and _hash(description.get("value")) == description.get("digest")):
            raise Damaged("its contents do not match their checksum")
        return Flat(description.get("value"), tensors)

    def to_bytes(self, **header: object) -> bytes:
        description = {**header, "digest": _hash(self.tree), "value": self.tree}
        return safetensors.numpy.save(self.tensors, {"sayso": json.dumps(description)})

    def build(self, makers: Makers | None = None) -> Any:
        """Return the value, as new objects around the same arrays. Equal parts come back as one object.

        makers: by stored name, what to call in place of the class.
        """
        try:
            return _build(self.tree, self.tensors, makers or {}, {})
        except (KeyError, TypeError) as error:
            raise Damaged(f"it holds a part that this version does not know ({error})") from error


def dumps(value: object, **header: object) -> bytes:
    """Serialise `value`. The `header` entries can be read back without building it."""
    return Flat.of(value).to_bytes(**header)


def header(data: bytes) -> dict[str, Any]:
    """Return the entries given to `dumps`, and the value's `digest`."""
    try:
        size = int.from_bytes(data[:8], "little")
        return dict(json.loads(json.loads(data[8 : 8 + size])["__metadata__"]["sayso"]))
    except (ValueError, KeyError, TypeError) as error:
        raise Damaged("it has no Sayso header") from error


def loads(data: bytes) -> Any:
    """Rebuild what `dumps` wrote, after checking it against its digest. Equal parts come back as one object."""
    return Flat.from_bytes(data).build()


def digest(value: object, hasher: Hasher = hashlib.sha256) -> str:
    """Return a hash of the contents, equal for equal values in any process."""
    return _hash(_flatten(value, {}, hasher))


def _hash(tree: object) -> str:
    return hashlib.sha256(json.dumps(tree).encode()).hexdigest()[:32]


def tensor_name(tensor: np.ndarray[Any, Any], hasher: Hasher = hashlib.sha256) -> str:
    """Return a hash of a tensor, which names it in a file, so that one which several parts share is written once."""
    total = hasher(f"{_spelt(tensor.dtype)}{tensor.shape}".encode())
    total.update(tensor.data)
    return total.hexdigest()[:32]


def _flatten(value: Any, tensors: Tensors, hasher: Hasher) -> object:
    if type(value) in (str, int, float):  # Nearly all of a long list's key.
        return value
    if isinstance(value, np.ndarray):
        tensor = np.asarray(value, order="C")
        tensors[name := tensor_name(tensor, hasher)] = tensor
        return {"tensor": name}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, tuple | list):
        return [_flatten(item, tensors, hasher) for item in value]
    if isinstance(value, dict):
        return {"items": {key: _flatten(item, tensors, hasher) for key, item in value.items()}}
    if dataclasses.is_dataclass(value):
        fields = {name: _flatten(getattr(value, own), tensors, hasher) for name, own in _FIELDS[type(value)].items()}
        return {"type": _NAMES[type(value)], "fields": fields}
    return value


def _build(tree: Any, tensors: Tensors, makers: Makers, built: dict[bytes, object]) -> Any:
    if isinstance(tree, list):
        return tuple([_build(item, tensors, makers, built) if isinstance(item, _NESTED) else item for item in tree])
    if not isinstance(tree, dict):
        return tree
    if "tensor" in tree:
        return tensors[tree["tensor"]]
    if "items" in tree:
        return {key: _build(item, tensors, makers, built) for key, item in tree["items"].items()}
    if (key := marshal.dumps(tree, 2)) not in built:  # Ten times as quick as JSON. Later versions depend on sharing.
        fields = {name: _build(item, tensors, makers, built) for name, item in tree["fields"].items()}
        built[key] = makers[tree["type"]](**fields) if tree["type"] in makers else make(tree["type"], **fields)
    return built[key]
