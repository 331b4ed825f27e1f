"""Envelope encryption: each profile has a data key of its own, wrapped by a master key from a file."""

import base64
import errno
import hashlib
import os
import re
import secrets
from contextlib import suppress
from pathlib import Path

import platformdirs
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from filelock import FileLock

from sayso.accounts.errors import StoreError
from sayso.files import sync_folder, whole

KEY_BYTES = 32
_NONCE_BYTES = 12
_CUT_OFF = re.compile("[A-Za-z0-9+/]{0,43}")  # Less than a key, so nothing was ever wrapped with it.


class Cipher:
    """AES-256-GCM. A value opens only for the `purpose` that it was sealed for."""

    def __init__(self, key: bytes) -> None:
        self._aes = AESGCM(key)

    def seal(self, purpose: str, plain: bytes) -> bytes:
        nonce = secrets.token_bytes(_NONCE_BYTES)
        return nonce + self._aes.encrypt(nonce, plain, purpose.encode())

    def open(self, purpose: str, sealed: bytes) -> bytes:
        try:
            return self._aes.decrypt(sealed[:_NONCE_BYTES], memoryview(sealed)[_NONCE_BYTES:], purpose.encode())
        except (InvalidTag, ValueError) as error:
            raise StoreError(f"the store is damaged: its {purpose} does not decrypt") from error


class Keyring:
    """The master keys: one to a line, in base64. The last wraps new data keys, and the others still unwrap."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = Path(path or os.environ.get("SAYSO_KEY_FILE") or platformdirs.user_config_path("sayso") / "keys")
        self._masters: dict[str, Cipher] = {}

    def create(self) -> None:
        """Make the file unless it exists. Of several processes that try at once, one wins and all use its key."""
        if self.path.exists():
            return
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(lock := Path(f"{self.path}.lock")):
                if not self.path.exists():
                    with whole(self.path, "wb", private=True) as file:
                        file.write(_new_line())
            with suppress(OSError):  # Now that there is a key, it guards nothing.
                lock.unlink()
            sync_folder(self.path.parent)
        except OSError as error:
            raise StoreError(f"cannot make the key file {self.path}: {error.strerror}") from error

    def add(self) -> str:
        """Append a new master key, and return its id.

        It is written as a comment, and once that is on disk a change of one byte makes it count. So neither a full
        disk, a crash nor a parallel call can harm the file, and it keeps its owner, links and mounts.
        """
        self._read()
        comment = b"\n#" + _new_line()
        try:
            with self.path.open("ab", buffering=0) as end, self.path.open("r+b", buffering=0) as file:
                if end.write(comment) < len(comment):
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                os.fsync(end.fileno())
                file.seek(end.tell() - len(comment) + 1)
                file.write(b"\n")
                os.fsync(file.fileno())
        except OSError as error:
            raise StoreError(f"cannot add to {self.path} ({error.strerror}): the store keeps its key") from error
        return self.current()

    def current(self) -> str:
        return list(self._read())[-1]

    def wrap(self, owner: str, key: bytes) -> dict[str, object]:
        """Return the `master` and `wrapped` columns for a data key. The file is read afresh, to follow a rotation."""
        master, cipher = list(self._read().items())[-1]
        return {"master": master, "wrapped": cipher.seal(f"data key {owner}", key)}

    def unwrap(self, owner: str, master: str, wrapped: bytes) -> bytes:
        cipher = self._masters.get(master) or self._read().get(master)
        if cipher is None:
            raise StoreError(f"the store is encrypted with key {master}, which is not in {self.path}")
        return cipher.open(f"data key {owner}", wrapped)

    def _read(self) -> dict[str, Cipher]:
        try:
            lines = [line.partition("#")[0].strip() for line in self.path.read_text("utf-8-sig").splitlines()]
            keys = [base64.b64decode(line, validate=True) for line in lines if not _CUT_OFF.fullmatch(line.strip("\0"))]
        except OSError as error:
            advice = "set SAYSO_KEY_FILE to the file that this store was made with"
            raise StoreError(f"cannot read the key file {self.path} ({error.strerror}): {advice}") from error
        except ValueError:
            keys = []
        if {len(key) for key in keys} != {KEY_BYTES}:
            raise StoreError(f"the key file {self.path} must hold keys of {KEY_BYTES} bytes in base64, one to a line")
        self._masters = masters = {_id(key): Cipher(key) for key in keys}
        return masters


def _id(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()[:12]


def _new_line() -> bytes:
    key = secrets.token_bytes(KEY_BYTES)
    return f"{base64.b64encode(key).decode()}  # Sayso master key {_id(key)}\n".encode()
