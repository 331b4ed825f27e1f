"""What a profile's voiceprint has learnt from attempts that were vouched for.

No audio is kept, so each serves only the model that made it, and others with the same systems or the same network.
"""

from dataclasses import dataclass

from sqlalchemy import Connection, select

from sayso import formats
from sayso.accounts.people.profiles import Profile
from sayso.accounts.storage import Store, schema
from sayso.verifier import Model, adaptation
from sayso.voiceprint import EnrolledTake

_table = schema.additions
_PURPOSE = "lesson"  # Stored takes are sealed under this word.


@dataclass(frozen=True)
class Addition:
    """id: that of its attempt. actor: the id of the key that vouched, or `local`."""

    id: str
    at: float
    actor: str
    model: str


def of(store: Store, profile: Profile) -> list[Addition]:
    """Return a profile's additions, oldest first."""
    with store.database.reading() as connection:
        return where(connection, profile)


def adaptation_takes(store: Store, profile: Profile, model: Model) -> dict[str, EnrolledTake]:
    """Return the takes of those additions that this model can adapt to, by id, oldest first."""
    query = select(_table.c.id, _table.c.model, _table.c.sealed).filter_by(profile_id=profile.id).order_by(_table.c.id)
    found = [(row, opened(profile, row.sealed)) for row in store.database.rows(query)]
    return {row.id: take for row, take in found if row.model == model.id or adaptation.is_compatible(model, take)}


def sealed(profile: Profile, take: EnrolledTake) -> bytes:
    return profile.cipher.seal(_PURPOSE, formats.write(take))


def opened(profile: Profile, sealed: bytes) -> EnrolledTake:
    return formats.read(profile.cipher.open(_PURPOSE, sealed))[1]


def insert(connection: Connection, profile: Profile, addition: Addition, sealed: bytes, call_id: str | None) -> None:
    row = {**vars(addition), "profile_id": profile.id, "sealed": sealed, "call_id": call_id}
    connection.execute(_table.insert(), row)


def where(connection: Connection, profile: Profile, **equal: str) -> list[Addition]:
    """Return those of a profile's additions that have this `id` or `call_id`, oldest first."""
    query = select(_table.c.id, _table.c.at, _table.c.actor, _table.c.model).filter_by(profile_id=profile.id, **equal)
    return [Addition(**row._asdict()) for row in connection.execute(query.order_by(_table.c.id))]


def remove(connection: Connection, addition: str) -> None:
    connection.execute(_table.delete().filter_by(id=addition))
