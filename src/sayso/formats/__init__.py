"""Model and voiceprint files. Beside this is a module of migrations for each earlier format.

A migration makes today's parts from an old part's fields. It names the parts as files do, and imports none of them.
"""

import pkgutil
from functools import cache
from importlib import import_module
from typing import Any

from sayso import storage
from sayso.formats import format1, format2

FORMAT = 3
PACKAGES = ("sayso.systems", "sayso.checks")  # Whatever these mark as `stored` can be in a file.


def write(value: object, identity: str = "", **header: object) -> bytes:
    """Return a file's bytes. `identity` is a model's id, which is kept since a migrated model hashes to another."""
    return storage.dumps((identity, value), format=FORMAT, **header)


def read(data: bytes, *, check: bool = True) -> tuple[str, Any]:
    """Return a file's identity and its value, migrated to today's format. Raises `storage.Damaged`."""
    _register_parts()
    header = storage.header(data)
    if header.get("format") in (2, FORMAT):
        value = storage.Flat.from_bytes(data, check=check).build(format2.MAKERS if header["format"] == 2 else None)
        return value if isinstance(value, tuple) and len(value) == 2 else ("", value)
    if header.get("format") == 1:
        value = storage.Flat.from_bytes(data, check=check).build({**format2.MAKERS, **format1.makers(header)})
        return header["digest"][:16], value
    raise storage.Damaged(f"it has format {header.get('format')}, and needs a newer Sayso")


@cache
def _register_parts() -> None:
    for package in PACKAGES:
        for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
            import_module(module.name)
