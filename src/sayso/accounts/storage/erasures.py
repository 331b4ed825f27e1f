"""A list of what has been erased or revoked, kept beside the key file so that a restore can do it again.

It holds only ids, one entry to a line. Their order does not matter, so the lists of several machines can be joined.
"""

import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sayso.accounts.errors import StoreError
from sayso.accounts.storage.keyring import Keyring

Kind = Literal["delete", "opt_out", "reset", "withdraw", "revoke_key"]


@dataclass(frozen=True)
class Erasure:
    """id: of the profile, addition or key. revision: for a reset or an opt-out, that of the enrolment that went."""

    kind: str
    id: str
    revision: int


def path_beside(keyring: Keyring) -> Path:
    return Path(f"{keyring.path}.erased")


def note(keyring: Keyring, kind: Kind, erased_id: str, revision: int = 0) -> None:
    """Add an entry, before the erasure commits. A list that cannot be written to must not stop the erasure itself."""
    path = path_beside(keyring)
    try:
        is_new, owner = not path.exists(), keyring.path.stat()
        with path.open("ab", buffering=0) as file:
            if is_new:  # It is the key file's owner's, so that a command run as root locks the service out of nothing.
                path.chmod(owner.st_mode & 0o666 | 0o200)
                if path.stat().st_uid != owner.st_uid:
                    os.chown(path, owner.st_uid, owner.st_gid)
            file.write(f"\n{kind} {erased_id} {revision}".encode())  # It starts a line, even after one cut short.
            os.fsync(file.fileno())
    except OSError as error:
        message = "cannot add to %s (%s): a restore from an earlier backup would undo this %s of %s"
        logging.getLogger("sayso").error(message, path, error.strerror, kind, erased_id)


def read(keyring: Keyring) -> list[Erasure]:
    """Return every entry, with each profile's in order. A line that a crash cut short is left out."""
    path = path_beside(keyring)
    try:
        lines = [line.split() for line in path.read_text("utf-8-sig", "replace").splitlines()]
    except FileNotFoundError:
        return []
    except OSError as error:
        raise StoreError(f"cannot read the list of erasures {path}: {error.strerror}") from error
    found = {Erasure(each[0], each[1], int(each[2])) for each in lines if len(each) == 3 and each[2].isdecimal()}
    return sorted(found, key=lambda each: each.revision)
