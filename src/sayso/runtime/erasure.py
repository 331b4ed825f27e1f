"""Emptying all of this user's caches when a person is erased, whichever process made them and wherever they are.

An entry does not say whose voice it came from, and a pass pools everybody's, so nothing less would do.
"""

import hashlib
import logging
import os
import secrets
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from sayso.errors import SaysoError
from sayso.files import whole
from sayso.runtime import entries

_STAMP = "last-erasure"


def default_folder() -> Path:
    return Path(os.environ.get("SAYSO_CACHE") or platformdirs.user_cache_dir("sayso")).expanduser()


def empty_caches() -> None:
    """Empty every cache of this user. One that cannot be emptied is logged, and does not stop the erasure."""
    register, folders = _register(), {default_folder(), platformdirs.user_cache_path("sayso")}
    if os.path.isdir(register):  # noqa: PTH112  (Path's own raises if the home folder is closed to us.)
        with _reporting(register):
            folders |= {Path(os.fsdecode(note.read_bytes())) for note in register.glob("*.folder")}
            (register / _STAMP).write_text(secrets.token_hex(16))
    for folder in folders:
        _empty(folder)


def watch(user: object, folder: Path) -> None:
    """Let erasures find `folder`. If one comes while `user` lives, empty it again at the end of that life.

    A job that is under way goes on writing what it derives from the recordings that it began with.
    """
    register, path = _register(), os.fsencode(folder)
    note = register / f"{hashlib.sha256(path).hexdigest()[:32]}.folder"
    with suppress(OSError, SaysoError):  # A user with no home folder can still train.
        if not note.exists():
            with whole(note, "wb", private=True) as file:
                file.write(path)
    weakref.finalize(user, _empty_if_erased, folder, register, _stamp(register))


def _empty_if_erased(folder: Path, register: Path, before: str | None) -> None:
    if _stamp(register) not in (before, None):
        _empty(folder)


def _empty(folder: Path) -> None:
    if os.path.isdir(folder):  # noqa: PTH112
        with _reporting(folder):
            os.scandir(folder).close()  # A glob would pass over a folder that it may not read.
            for _, _, path in entries.within(folder):
                Path(path).unlink(missing_ok=True)


@contextmanager
def _reporting(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = "A cache may still hold an erased voice (%s: %s): run `sayso cache --clear` as its owner"
        logging.getLogger("sayso").warning(message, folder, error.strerror)


def _register() -> Path:
    """Return the folder that lists the caches. It lies apart from them, since people and systems delete caches."""
    return platformdirs.user_data_path("sayso") / "caches"


def _stamp(register: Path) -> str | None:
    with suppress(OSError):
        return (register / _STAMP).read_text()
    return None
