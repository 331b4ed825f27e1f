"""An open store: the database, its keys, and who is acting on it."""

import hmac
import json
import os
import secrets
import time
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, exc, select

from sayso.accounts.errors import Conflict, Locked, TooSoon
from sayso.accounts.policy import Policy
from sayso.accounts.storage import schema
from sayso.accounts.storage.database import Database, resolve
from sayso.accounts.storage.keyring import KEY_BYTES, Cipher, Keyring
from sayso.errors import CheckError

ROOT = "root"  # The id of the store's own data key.
_ADD_EVENT = schema.events.insert()

# Raises an AccountError unless the actor may still act on the profile with this id. It is asked inside the
# transaction, since a key can be revoked, or a person reset, while their audio is being judged.
Authority = Callable[[Connection, str], None]


@dataclass(frozen=True)
class Store:
    """Safe to share between threads. Several processes may open the same one."""

    database: Database
    keyring: Keyring
    root_key: bytes = field(repr=False)
    policy: Policy
    clock: Callable[[], float] = time.time
    actor: str = "local"
    authority: Authority | None = field(default=None, repr=False, compare=False)
    # Details that every event gets: the `call` that the actor is in, its `reference`, and the `agent`.
    about: Mapping[str, str | None] = field(default_factory=dict, repr=False, compare=False)
    announces: bool = False  # Whether decisions also go into the outbox, to be sent as webhooks.
    # For each model in use, what `cohort.py` keeps open between attempts.
    cohort: MutableMapping[Any, Any] = field(default_factory=WeakKeyDictionary, repr=False, compare=False)
    # For each model in use, what `staff.py` keeps open.
    staff: MutableMapping[Any, Any] = field(default_factory=WeakKeyDictionary, repr=False, compare=False)
    # For each model and watchlist, what `galleries.py` keeps between searches.
    galleries: dict[Any, Any] = field(default_factory=dict, repr=False, compare=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def acting_as(self, actor: str, authority: Authority | None = None, **about: str | None) -> Self:
        """Return the same store, with `actor` named in the events that it records."""
        return replace(self, actor=actor, authority=authority, about=about)

    def require_authority(self, connection: Connection, profile_id: str) -> None:
        """Refuse unless the actor may still have a voice judged against this profile, or added to it."""
        if self.authority:
            self.authority(connection, profile_id)

    def tag(self, kind: str, name: str) -> bytes:
        """Return the keyed hash by which a name is looked up, so that the name itself can be encrypted."""
        return hmac.digest(self.root_key, f"{kind}/{name}".encode(), "sha256")

    @cached_property
    def cipher(self) -> Cipher:
        """The cipher for whatever belongs to no one person."""
        return Cipher(self.tag("cipher", ""))

    def record(
        self, connection: Connection, action: str, profile_id: str | None = None, outcome: str = "", **details: object
    ) -> None:
        """Add to the audit log, in the transaction that does the thing. Pass no name, phrase or score of a voice."""
        given = {name: value for name, value in {**self.about, **details}.items() if value is not None}
        event = {"id": schema.new_id(), "at": self.clock(), "actor": self.actor, "action": action}
        event |= {"profile_id": profile_id, "outcome": outcome, "call_id": given.pop("call", None)}
        tag = self.tag("reference", str(given["reference"])) if "reference" in given else None
        sealed = self.cipher.seal(f"event {event['id']}", json.dumps(given).encode()) if given else None
        connection.execute(_ADD_EVENT, {**event, "tag": tag, "sealed": sealed})

    def record_alone(self, action: str, profile_id: str | None = None, outcome: str = "", **details: object) -> None:
        """Add to the audit log in a transaction of its own, for an event that changes nothing else in the store."""
        with self.database.writing() as connection:
            self.record(connection, action, profile_id, outcome, **details)

    @contextmanager
    def recording_refusals(self, action: str, profile_id: str | None) -> Iterator[None]:
        """Log it if the block is refused for the profile's state, or a check breaks. Use it outside transactions."""
        try:
            yield
        except (TooSoon, Locked, Conflict, CheckError) as refusal:
            self.record_alone(action, profile_id, getattr(refusal, "code", "check_failed"))
            raise


def open_store(
    location: str | os.PathLike[str] | None = None,
    *,
    key_file: str | os.PathLike[str] | None = None,
    policy: Policy | None = None,
    create: bool = True,
) -> Store:
    """Open the store at a URL or path, making it and its key file on first use, and migrating it if it is behind."""
    policy = policy or Policy().with_environment()
    database, keyring = Database(resolve(location), create=create), Keyring(key_file)
    try:
        key = root_key(database, keyring) or _make_root_key(database, keyring)
    except BaseException:
        database.close()
        raise
    return Store(database, keyring, key, policy)


def root_key(database: Database, keyring: Keyring) -> bytes | None:
    """Return the store's own data key, or None if the store has never been used."""
    row = database.first(select(schema.data_keys).where(schema.data_keys.c.id == ROOT))
    return keyring.unwrap(ROOT, row.master, row.wrapped) if row else None


def _make_root_key(database: Database, keyring: Keyring) -> bytes:
    keyring.create()
    row = {"id": ROOT, "tag": b"", **keyring.wrap(ROOT, secrets.token_bytes(KEY_BYTES))}
    with suppress(exc.IntegrityError):  # Another process may get there first.
        database.write(schema.data_keys.insert(), row)
    key = root_key(database, keyring)
    assert key is not None
    return key
