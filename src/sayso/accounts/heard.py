"""The fingerprints of every recording that a profile has enrolled with or been judged on."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, bindparam, select

from sayso.accounts import schema
from sayso.accounts.profiles import Profile
from sayso.accounts.replay import Reuse, reuse
from sayso.frontend.fingerprint import Fingerprint

_table = schema.fingerprints
_SINCE = select(_table.c.sealed).where(_table.c.profile_id == bindparam("id"), _table.c.number >= bindparam("first"))
_INSERT = _table.insert()


def before(connection: Connection, profile: Profile, new: Fingerprint, first: int = 0) -> Reuse:
    """What `new` shares with the profile's recordings, counting from number `first`."""
    rows: Iterable[Any] = (
        connection.execute(_SINCE, {"id": profile.id, "first": first}) if first < profile.heard else []
    )
    return reuse(new, [profile.cipher.open("fingerprint", row.sealed) for row in rows])


def add(connection: Connection, profile: Profile, number: int, new: Fingerprint) -> None:
    """The caller holds the profile, and raises its `heard` count to match."""
    sealed = profile.cipher.seal("fingerprint", new.to_bytes())
    connection.execute(_INSERT, {"profile_id": profile.id, "number": number, "sealed": sealed})
