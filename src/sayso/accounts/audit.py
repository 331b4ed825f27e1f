"""Reading the audit log. `Store.record` writes it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from sqlalchemy import Double, func, literal_column, select

from sayso.accounts import schema
from sayso.accounts.policy import DAY
from sayso.accounts.store import Store

DECIDING = ("login", "call", "check", "identify", "take")  # The actions whose outcome is `accept` or a reason.
_UNDOING = ("outvoted", "taken_back")  # What befell a take after it was accepted.

_events = schema.events


@dataclass(frozen=True)
class Event:
    """`actor` is the id of a key or token, or `local`. `outcome` is a decision, a reason or an id."""

    id: str
    at: float
    actor: str
    action: str
    profile_id: str | None
    outcome: str


@dataclass(frozen=True)
class Tally:
    day: date
    action: str
    outcome: str
    count: int


def page(
    store: Store,
    after: str = "",
    limit: int = 100,
    profile_id: str | None = None,
    *,
    action: str | None = None,
    newest: bool = False,
) -> list[Event]:
    """Events, oldest first or `newest` first, from just past the id `after`."""
    equal = {name: value for name, value in {"profile_id": profile_id, "action": action}.items() if value}
    query = select(_events).filter_by(**equal).order_by(_events.c.id.desc() if newest else _events.c.id).limit(limit)
    if after:
        query = query.where(_events.c.id < after if newest else _events.c.id > after)
    with store.database.reading() as connection:
        return [Event(**row._asdict()) for row in connection.execute(query)]


def every(store: Store, profile_id: str | None = None) -> Iterator[Event]:
    after = ""
    while batch := page(store, after, 1000, profile_id):
        yield from batch
        after = batch[-1].id


def tallies(store: Store, days: int, utc_offset_minutes: int = 0) -> list[Tally]:
    """How often each decision was made on each of the last `days`, today among them."""
    shift = 60 * utc_offset_minutes
    since = ((store.clock() + shift) // DAY - days + 1) * DAY - shift
    groups = literal_column("day_number", Double), _events.c.action, _events.c.outcome
    query = (
        select(func.floor((_events.c.at + shift) / DAY).label("day_number"), *groups[1:], func.count())
        .where(_events.c.action.in_(DECIDING), _events.c.outcome.not_in(_UNDOING), _events.c.at >= since)
        .where(_events.c.id > schema.id_prefix(since))  # Only the ids have an index.
        .group_by(*groups)
        .order_by(*groups)
    )
    with store.database.reading() as connection:
        return [Tally(date(1970, 1, 1) + timedelta(row[0]), *row[1:]) for row in connection.execute(query)]


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds").replace("+00:00", "Z")
