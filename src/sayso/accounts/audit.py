"""Reading the audit log. `Store.record` writes it."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from itertools import chain
from typing import Any

from sqlalchemy import Connection, Double, func, literal_column, select

from sayso.accounts.policy import DAY
from sayso.accounts.storage import Store, schema

DECIDING = ("login", "call", "enrol_call", "check", "identify", "take")  # Their outcome is `accept` or a reason.
BY_VOICE = ("different_voice", "unsure")

_events = schema.events


@dataclass(frozen=True)
class Event:
    """`actor` is the id of a key or token, or `local`. `outcome` is a decision, a reason or an id.

    details: whatever else is known, such as the `call`, its `reference`, the `agent`, the `model` and the `matches`.
    """

    id: str
    at: float
    actor: str
    action: str
    profile_id: str | None
    outcome: str
    details: Mapping[str, Any] = field(default_factory=dict)

    def as_json(self) -> dict[str, Any]:
        """Return it as one flat object, with its times in words."""
        plain = {name: value for name, value in vars(self).items() if name != "details"}
        flat = {**plain, **self.details}
        return flat | {name: timestamp(flat[name]) for name in ("at", "opened_at", "accepted_at") if name in flat}


@dataclass(frozen=True)
class Filter:
    """Which events to read. `since` is the first moment that counts, and `until` the first that does not."""

    profile_id: str | None = None
    action: str | None = None
    outcome: str | None = None
    call_id: str | None = None
    reference: str | None = None
    since: float | None = None
    until: float | None = None


@dataclass(frozen=True)
class Tally:
    day: date
    action: str
    outcome: str
    count: int


def page(store: Store, which: Filter, after: str = "", limit: int = 100, *, newest: bool = False) -> list[Event]:
    """Return events, oldest first or `newest` first, from just past the id `after`."""
    equal = {name: getattr(which, name) for name in ("profile_id", "action", "outcome", "call_id")}
    equal["tag"] = None if which.reference is None else store.tag("reference", which.reference)
    query = select(_events).filter_by(**{name: value for name, value in equal.items() if value})
    if after:
        query = query.where(_events.c.id < after if newest else _events.c.id > after)
    if which.since is not None:
        query = query.where(_events.c.at >= which.since)
    if which.until is not None:
        query = query.where(_events.c.at < which.until)
    rows = store.database.rows(query.order_by(_events.c.id.desc() if newest else _events.c.id).limit(limit))
    return [_event(store, row) for row in rows]


def pages(store: Store, which: Filter) -> Iterator[list[Event]]:
    """Yield all of a filter's events, oldest first, with no connection held between pages."""
    after = ""
    while batch := page(store, which, after, 1000):
        yield batch
        after = batch[-1].id


def every(store: Store, profile_id: str | None = None) -> Iterator[Event]:
    """Yield all the events, or all of one person's, oldest first."""
    return chain.from_iterable(pages(store, Filter(profile_id=profile_id)))


def amend_take(connection: Connection, profile_id: str, outcomes: Sequence[str], final: str) -> None:
    """Give its final outcome to a person's latest take with one of these `outcomes`, once a later take settles it."""
    theirs = select(func.max(_events.c.id)).filter_by(profile_id=profile_id, action="take")
    latest = connection.scalar(theirs.where(_events.c.outcome.in_(outcomes)))
    connection.execute(_events.update().filter_by(id=latest), {"outcome": final})


def drop_old(store: Store) -> None:
    """Delete the events that are older than the policy's `audit_days`. Tokens need the last day's, which stay."""
    if (oldest := store.clock() - max(store.policy.audit_days, 1) * DAY) > 0:
        store.database.write(_events.delete().where(_events.c.at < oldest))


def voice_failures(store: Store) -> dict[str, float | None]:
    """Count the last 30 days' logins and calls that were accepted, or rejected as another voice or `unsure`."""
    claims = [each for each in tallies(store, 30) if each.action in ("login", "call")]
    rejected = sum(each.count for each in claims if each.outcome in BY_VOICE)
    attempts = rejected + sum(each.count for each in claims if each.outcome == "accept")
    return {"attempts": attempts, "rejected": rejected, "share": rejected / attempts if attempts else None}


def tallies(store: Store, days: int, utc_offset_minutes: int = 0) -> list[Tally]:
    """Count each kind of decision on each of the last `days`, today among them."""
    shift = 60 * utc_offset_minutes
    since = ((store.clock() + shift) // DAY - days + 1) * DAY - shift
    groups = literal_column("day_number", Double), _events.c.action, _events.c.outcome
    query = (  # Earlier releases logged a take once more when it was taken back.
        select(func.floor((_events.c.at + shift) / DAY).label("day_number"), *groups[1:], func.count())
        .where(_events.c.action.in_(DECIDING), _events.c.outcome != "taken_back", _events.c.at >= since)
        .where(_events.c.id > schema.id_prefix(since))  # Only the ids have an index.
        .group_by(*groups)
        .order_by(*groups)
    )
    return [Tally(date(1970, 1, 1) + timedelta(row[0]), *row[1:]) for row in store.database.rows(query)]


def seconds_at(moment: datetime) -> float:
    """Return a moment as the store keeps it. One with no offset is in UTC, as the log's own times are."""
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def timestamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def _event(store: Store, row: Any) -> Event:
    event_id, at, actor, action, profile_id, outcome, call_id, _, sealed = row  # Far quicker than by name.
    details = json.loads(store.cipher.open(f"event {event_id}", sealed).decode()) if sealed else {}
    return Event(event_id, at, actor, action, profile_id, outcome, details | {"call": call_id} if call_id else details)
