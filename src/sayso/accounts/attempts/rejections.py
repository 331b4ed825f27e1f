"""Rejected attempts, kept for some minutes: for the login's next try, and in case someone vouches for one.

What is kept is encrypted, and holds no audio.
"""

import json
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, select

from sayso.accounts.errors import NotFound
from sayso.accounts.people import Profile, additions, voiceprints
from sayso.accounts.storage import Store, schema
from sayso.decision.sequential import Margins
from sayso.voiceprint import EnrolledTake

_table = schema.attempts


@dataclass(frozen=True)
class Attempt:
    """One that can be vouched for. actor: the id of the key or token that made it, or `local`."""

    id: str
    at: float
    actor: str
    model: str
    expires_at: float


def add(
    store: Store, connection: Connection, profile: Profile, model: str, tries: Margins, take: EnrolledTake | None
) -> str:
    """Keep a held profile's rejected attempt, and return its id. `tries` count towards this actor's next try."""
    row = {"id": (attempt := schema.new_id()), "profile_id": profile.id, "actor": store.actor, "model": model}
    row |= {"call_id": call} if (call := store.about.get("call")) else {}
    voice = additions.sealed(profile, take) if take else None
    connection.execute(_table.insert(), {**row, "at": store.clock(), "sealed": _sealed(profile, tries), "voice": voice})
    return attempt


def earlier(store: Store, connection: Connection, profile: Profile, model: str) -> Margins:
    """Return the margins of the tries so far in the login that this actor is in the middle of."""
    if not profile.failures:
        return ()
    recent = _table.c.at > store.clock() - store.policy.login_seconds
    theirs = select(_table.c.sealed).filter_by(profile_id=profile.id, actor=store.actor, model=model).where(recent)
    sealed = connection.scalar(theirs.order_by(_table.c.id.desc()).limit(1))
    return tuple(json.loads(profile.cipher.open("tries", sealed))) if sealed else ()


def end_logins(connection: Connection, profile: Profile) -> None:
    """Stop the attempts so far from counting towards any later try."""
    connection.execute(_table.update().filter_by(profile_id=profile.id), {"sealed": _sealed(profile, ())})


def vouchable(store: Store, profile: Profile) -> list[Attempt]:
    """Return the attempts that can still be vouched for, oldest first."""
    query = select(_table.c.id, _table.c.at, _table.c.actor, _table.c.model).where(_vouchable(store, profile))
    rows = store.database.rows(query.order_by(_table.c.id))
    return [Attempt(**row._asdict(), expires_at=row.at + store.policy.vouch_seconds) for row in rows]


def sealed_take(store: Store, profile: Profile, model: str, attempt: str) -> tuple[bytes, str | None]:
    """Return what vouching for an attempt would add, still sealed, and the id of the call that it was made in."""
    query = select(_table.c.voice, _table.c.call_id).filter_by(id=attempt, model=model)
    if (row := store.database.first(query.where(_vouchable(store, profile)))) is None:
        raise _unknown(profile, attempt)
    return row.voice, row.call_id


def use(store: Store, connection: Connection, profile: Profile, attempt: str) -> None:
    """Remove an attempt that is being vouched for, or refuse if that is no longer possible."""
    if not connection.execute(_table.delete().filter_by(id=attempt).where(_vouchable(store, profile))).rowcount:
        raise _unknown(profile, attempt)


def disown_call(store: Store, connection: Connection, profile: Profile, call_id: str) -> None:
    """Keep the voice on a call out of a held profile, even if someone has vouched for it already."""
    connection.execute(_table.update().filter_by(profile_id=profile.id, call_id=call_id), {"voice": None})
    voiceprints.withdraw_additions(store, connection, profile, additions.where(connection, profile, call_id=call_id))


def drop_old(store: Store, connection: Connection) -> None:
    """Delete everyone's old attempts. One that another transaction holds is left, so that this waits for nobody."""
    old = _table.c.at <= store.clock() - max(store.policy.vouch_seconds, store.policy.login_seconds)
    free = select(_table.c.id).where(old).with_for_update(skip_locked=True)
    connection.execute(_table.delete().where(_table.c.id.in_(free)))


def _vouchable(store: Store, profile: Profile) -> ColumnElement[bool]:
    recent = _table.c.at > store.clock() - store.policy.vouch_seconds
    return (_table.c.profile_id == profile.id) & _table.c.voice.is_not(None) & recent


def _unknown(profile: Profile, attempt: str) -> NotFound:
    return NotFound("attempt_not_found", f"{profile.name!r} has no recent attempt {attempt!r} to learn from")


def _sealed(profile: Profile, tries: Margins) -> bytes:
    return profile.cipher.seal("tries", json.dumps(list(tries)).encode())
