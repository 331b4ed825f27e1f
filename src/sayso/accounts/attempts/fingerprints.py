"""The fingerprints of the sound that a profile has enrolled with or been judged on.

They are kept in pools, each of which forgets its oldest once it is full. So a search has a largest cost, and no amount
of rejected sound can push out a recording that was accepted.
"""

from collections.abc import Sequence
from typing import Any, Literal

from sqlalchemy import Connection, bindparam, func, select

from sayso.accounts.attempts import replay
from sayso.accounts.people import Profile, profiles
from sayso.accounts.storage import Store, schema
from sayso.frontend.fingerprint import FRAME_SECONDS, Fingerprint

# Enrolment takes; the sound that an accept was given on; the rest of an accepted call; and whatever was rejected.
Pool = Literal["takes", "accepted", "conversation", "rejected"]
SHARES: dict[Pool, float] = {"takes": 0.25, "accepted": 1, "conversation": 1, "rejected": 0.25}  # Of `replay_minutes`.

BYTES_PER_SECOND = 4 / FRAME_SECONDS
_ROW_SECONDS = 20  # A call's pieces are joined up to this length, since a search finds more in longer recordings.

_table = schema.fingerprints
_THEIRS = _table.c.profile_id == bindparam("id")
_SINCE = select(_table.c.sealed, _table.c.call_id).where(_THEIRS, _table.c.number >= bindparam("first"))
_SIZES = (
    select(_table.c.number, func.sum(func.length(_table.c.sealed)).over(order_by=_table.c.number.desc()).label("size"))
    .where(_THEIRS, _table.c.pool == bindparam("pool"))
    .subquery()
)
_LAST_TOO_OLD = select(func.max(_SIZES.c.number)).where(_SIZES.c.size > bindparam("room"))
_INSERT = _table.insert()
_LAST_OF_CALL = (
    select(_table.c.number, _table.c.sealed)
    .where(_THEIRS, _table.c.pool == bindparam("pool"), _table.c.call_id == bindparam("call"))
    .order_by(_table.c.number.desc())
    .limit(1)
)
_DELETE = _table.delete().where(_THEIRS, _table.c.number == bindparam("number"))


def search(
    store: Store, connection: Connection, profile: Profile, new: Fingerprint, first: int = 0, own_call: bool = True
) -> replay.Reuse:
    """Return what `new` shares with the profile's recordings, counting from number `first`.

    own_call: whether to search the sound of the call that the store's actor is in, too.
    """
    call = store.about.get("call")
    rows: Sequence[Any] = connection.execute(_SINCE, {"id": profile.id, "first": first}).all()
    rows = [row for row in rows if own_call or row.call_id != call]
    unfinished = {place for place, row in enumerate(rows) if row.call_id not in (None, call)}
    return replay.in_attempt(new, [profile.cipher.open("fingerprint", row.sealed) for row in rows], unfinished)


def add(store: Store, connection: Connection, profile: Profile, pool: Pool, codes: Sequence[bytes]) -> None:
    """Remember these fingerprints for a held profile. Call it once for each time that the profile is held."""
    call = None if pool == "takes" else store.about.get("call")
    for number, each in enumerate(codes, profile.heard):
        row = {"profile_id": profile.id, "number": number, "pool": pool, "call_id": call}
        connection.execute(_INSERT, {**row, "sealed": profile.cipher.seal("fingerprint", each)})
    profiles.update(connection, profile, heard=profile.heard + len(codes))
    room = round(SHARES[pool] * store.policy.replay_minutes * 60 * BYTES_PER_SECOND)
    if (last := connection.scalar(_LAST_TOO_OLD, {"id": profile.id, "pool": pool, "room": room})) is not None:
        too_old = _table.c.number <= min(last, profile.heard - 1)
        connection.execute(_table.delete().filter_by(profile_id=profile.id, pool=pool).where(too_old))


def add_to_call(store: Store, connection: Connection, profile: Profile, pool: Pool, codes: bytes) -> None:
    """Remember the next piece of the call that the store's actor is in, joined to the last if that is short."""
    last = connection.execute(_LAST_OF_CALL, {"id": profile.id, "pool": pool, "call": store.about["call"]}).first()
    if last and len(last.sealed) < _ROW_SECONDS * BYTES_PER_SECOND:
        codes = profile.cipher.open("fingerprint", last.sealed) + codes
        connection.execute(_DELETE, {"id": profile.id, "number": last.number})
    add(store, connection, profile, pool, [codes])


def finish_call(connection: Connection, profile_id: str, call_id: str) -> None:
    """Note that all of a call's sound has been remembered."""
    connection.execute(_table.update().filter_by(profile_id=profile_id, call_id=call_id), {"call_id": None})
