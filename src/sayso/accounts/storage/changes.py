"""A numbered log of whose voiceprints have changed, by which each process keeps those that it holds current."""

from sqlalchemy import Connection, bindparam, func, select

from sayso.accounts.storage import schema
from sayso.accounts.storage.database import take_turns

_table = schema.changes
_LOCK = 0x5A751
_LATEST = select(func.coalesce(func.max(_table.c.serial), 0))
_SINCE = select(_table.c.profile_id).where(_table.c.serial > bindparam("serial"))


def note(connection: Connection, profile_id: str) -> None:
    """Log a change to a profile. Writers commit in turn, so a reader who has seen one number has seen all before it."""
    take_turns(connection, _LOCK)
    row = {"profile_id": profile_id, "serial": latest(connection) + 1}
    connection.execute(_table.delete().filter_by(profile_id=profile_id))
    connection.execute(_table.insert(), row)


def latest(connection: Connection) -> int:
    return connection.execute(_LATEST).scalar_one()


def since(connection: Connection, serial: int) -> list[str]:
    """Return the ids of the profiles that have changed since that number, some of which may have been erased."""
    return list(connection.scalars(_SINCE, {"serial": serial}))
