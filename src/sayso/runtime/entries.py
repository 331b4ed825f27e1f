"""A cache entry on disk: a checksum and a line of JSON, then the arrays' bytes.

Arrays go straight between their memory and the file, and are checked with XXH3. The copies and SHA-256 of a model's
format would take four times as long, which is a tenth of an EM pass.
"""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
from xxhash import xxh3_128

from sayso import storage
from sayso.storage import Flat

CHECKSUM = 32  # Hexadecimal digits.
ENTRY, PASS = ".entry", ".pass"

_FILE_NAME = re.compile(rf"[0-9a-f]{{32}}(\{ENTRY}|\{PASS})")


def within(cache: Path) -> list[tuple[float, int, str]]:
    """Return each entry's last use, size and path. A file that is not named as an entry is never touched."""
    found = []
    for folder in cache.glob("[0-9a-f][0-9a-f]/"):
        for file in os.scandir(folder):
            if _FILE_NAME.fullmatch(file.name):
                with suppress(FileNotFoundError):
                    status = file.stat()
                    found.append((status.st_mtime, status.st_size, file.path))
    return found


def name_of(key: object) -> str:
    return storage.digest(key, xxh3_128)


def flatten(value: object) -> Flat:
    return Flat.of(value, xxh3_128)


def encode(flat: Flat) -> list[memoryview]:
    """Return the parts of the file, in order."""
    layout = [(name, tensor.dtype.str, tensor.shape, tensor.nbytes) for name, tensor in flat.tensors.items()]
    head = json.dumps([flat.tree, layout]).encode() + b"\n"
    return [memoryview(xxh3_128(head).hexdigest().encode() + head), *(tensor.data for tensor in flat.tensors.values())]


def read(path: Path) -> tuple[Flat, int]:
    """Return the entry and its size in bytes. Raises `storage.Damaged` if it is not as it was written."""
    with path.open("rb") as file:
        checksum, head = file.read(CHECKSUM), file.readline()
        if xxh3_128(head).hexdigest().encode() != checksum:
            raise storage.Damaged("its header does not match its checksum")
        (tree, layout), tensors = json.loads(head), {}
        for name, dtype, shape, size in layout:
            data = np.empty(size, np.uint8)
            tensors[name] = data.view(dtype).reshape(shape)
            if file.readinto(data.data) < size or storage.tensor_name(tensors[name], xxh3_128) != name:
                raise storage.Damaged("it is cut off or corrupt")
        return Flat(tree, tensors), file.tell()
