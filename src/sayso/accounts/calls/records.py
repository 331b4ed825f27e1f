"""A call's row in the store, which is all that workers share of it."""

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, func, select

from sayso.accounts.attempts import fingerprints, record
from sayso.accounts.calls.state import BREAKS, Call, Outcome
from sayso.accounts.errors import AccountError, Conflict, NotFound, Unauthenticated
from sayso.accounts.people import access, profiles
from sayso.accounts.policy import DAY
from sayso.accounts.storage import Store, schema
from sayso.diarisation.live import VOICE_CHANGED

LOST_SECONDS = 10  # With no word from its worker.

_table, _keys = schema.calls, schema.api_keys
_PLAIN = "id key_id opened_at due_at profile_id generation tries action state ending review".split()  # noqa: SIM905
_SEALED = "model", "reference", "agent", "unknown_name"
_BY_ID = select(_table).where(_table.c.id == bindparam("id"))
_HELD = _BY_ID.with_for_update()
_UPDATE = _table.update().where(_table.c.id == bindparam("which"))
_LIVE = (
    select(_table.c.id)
    .outerjoin(_keys)
    .where(_table.c.id == bindparam("id"), _table.c.state == "live", _keys.c.revoked_at.is_(None))
)
ACTIONS = {"verify": "call", "enrol": "enrol_call"}  # The audit log's action for each of a call's.


@dataclass(frozen=True)
class Orders:
    """What a worker must learn of its call from the store: when either count changes, it has to catch up."""

    tries: int
    generation: int | None
    ending: str | None


def acting_for(store: Store, call: Call) -> Store:
    """Return the store as a call's worker uses it, to search watchlists and to write the call's record."""
    return store.acting_as(call.key_id or "local", None, **call.about)


def claiming_for(store: Store, call: Call) -> Store:
    """Return the store as the call's present try uses it. Nothing is written once its grounds have gone."""

    def authority(connection: Connection, profile_id: str) -> None:
        if profile_id != call.profile_id or not connection.scalar(_LIVE, {"id": call.id}):
            raise Conflict("call_ended", "this call has ended, or its key has been revoked")
        profiles.read(store, connection, profile_id).require_standing(call.generation)

    return replace(acting_for(store, call), authority=authority)


def about(store: Store, call_id: str) -> dict[str, str | None]:
    """Return the details for an event that concerns a call, as far as they are still known."""
    return next((call.about for call in select_calls(store, _table.c.id == call_id)), {"call": call_id})


def insert(store: Store, connection: Connection, call: Call, secret: str) -> None:
    tag = None if call.reference is None else store.tag("reference", call.reference)
    connection.execute(_table.insert(), {**_row(store, call), "digest": access.digest(secret), "tag": tag})


def hold(store: Store, connection: Connection, call_id: str) -> Call:
    """Return the call as stored, and keep it so until the commit. A profile that is to be held too comes first."""
    return _call(store, connection.execute(_HELD, {"id": call_id}).first())


def save(store: Store, connection: Connection, call: Call) -> None:
    """Write a held call."""
    over = {"digest": None} if call.state != "waiting" else {}
    connection.execute(_UPDATE, _row(store, call) | over | {"which": call.id})


def current(store: Store, call_id: str) -> Call:
    """Return the call as it stands now."""
    call = _call(store, store.database.first(_BY_ID, {"id": call_id}))
    return presently(store, call)


def as_heard(store: Store, call_id: str) -> Call:
    """Return a call for the worker that is hearing it, or refuse if it has been given up for lost."""
    with store.database.reading() as connection:
        if (call := _call(store, connection.execute(_BY_ID, {"id": call_id}).first())).state != "live":
            raise Conflict("call_ended", "this call has ended")
        return with_standing(store, connection, call)


def presently(store: Store, call: Call) -> Call:
    """Return a stored call as it stands now. It may be overdue, and its accept may have lost its grounds."""
    if call.state != "ended" and call.due_at < store.clock():
        call = end(store, call, "unused" if call.state == "waiting" else "lost", only_overdue=True)
    with store.database.reading() as connection:
        return with_standing(store, connection, call)


def with_standing(store: Store, connection: Connection, call: Call) -> Call:
    """Withdraw an accept, or the hope of one, if the person has been locked, reset or the like since the try began."""
    if call.profile_id and (call.outcome.decision == "accept" or call.outcome.is_listening):
        try:
            profiles.read(store, connection, call.profile_id).require_standing(call.generation)
        except AccountError as refusal:
            return replace(call, outcome=call.outcome.refused(refusal))
    return call


def answer(store: Store, secret: str) -> Call:
    """Use up a secret, and make its call this worker's."""
    revoked = select(_keys.c.id).where(_keys.c.id == _table.c.key_id, _keys.c.revoked_at.is_not(None)).exists()
    unused = (_table.c.digest == access.digest(secret)) & is_open(store) & ~revoked
    for call in select_calls(store, unused):  # Read first, so that a stranger's guess takes no lock.
        live = {"state": "live", "digest": None, "due_at": store.clock() + LOST_SECONDS}
        with store.database.writing() as connection:
            if connection.execute(_table.update().where(unused), live).rowcount:
                return hold(store, connection, call.id)
    raise Unauthenticated("unauthenticated", "the call's secret is unknown, used or out of date")


def orders(store: Store, call_ids: Collection[str]) -> dict[str, Orders]:
    """Return those of each call that still exists."""
    columns = _table.c.id, _table.c.tries, schema.profiles.c.generation, _table.c.ending, _keys.c.revoked_at
    query = select(*columns).select_from(_table.outerjoin(_keys).outerjoin(schema.profiles))
    rows = store.database.rows(query.where(_table.c.id.in_(call_ids)))
    return {row.id: Orders(row.tries, row.generation, "revoked" if row.revoked_at else row.ending) for row in rows}


def keep_alive(store: Store, call_ids: Collection[str]) -> None:
    live = _table.update().where(_table.c.id.in_(call_ids)).filter_by(state="live")
    store.database.write(live, {"due_at": store.clock() + LOST_SECONDS})


def report(store: Store, connection: Connection, call: Call) -> Call:
    """Publish a worker's outcome, and return the call as it is then stored. One that was given up for lost stays so."""
    if (stored := hold(store, connection, call.id)).state != "live":
        raise Conflict("call_ended", "this call has ended")
    save(store, connection, now := with_standing(store, connection, _joined(stored, call)))
    _announce(store, connection, stored, now)
    return now


def end(store: Store, call: Call, ending: str, *, only_overdue: bool = False) -> Call:
    """End a call and write its record, unless another worker has moved it on meanwhile.

    A break takes back an accept, but not an enrolment.
    """
    with store.database.writing() as connection:
        try:
            if call.profile_id:
                profiles.hold(store, connection, call.profile_id)
            stored = hold(store, connection, call.id)
        except NotFound:  # The audit log outlives the person.
            logged = select(func.count()).where(schema.events.c.action.in_(ACTIONS.values()))
            if connection.execute(logged.where(schema.events.c.call_id == call.id)).scalar_one() < call.tries:
                write_record(store, connection, _ended(store, with_standing(store, connection, call), ending))
            now = None
        else:
            if stored.state != call.state or call.state == "ended" or (only_overdue and stored.due_at >= store.clock()):
                return stored
            latest = stored if only_overdue else _joined(stored, call)
            save(store, connection, now := _ended(store, with_standing(store, connection, latest), ending))
            write_record(store, connection, now)
            _announce(store, connection, stored, now)
            if now.profile_id and ending not in BREAKS:
                fingerprints.finish_call(connection, now.profile_id, now.id)
    if now is None:
        raise _erased()
    return now


def write_record(store: Store, connection: Connection, call: Call) -> None:
    """Put the call's present try in the audit log. That is done once, when nothing more can change it."""
    outcome = call.outcome
    more = {"opened_at": call.opened_at, "accepted_at": outcome.accepted_at, "ending": call.ending}
    more["strictest_far"] = outcome.stricter[-1][0] if outcome.stricter else None
    record.write(acting_for(store, call), connection, ACTIONS[call.action], call.summary, **more)


def of_profile(store: Store, profile_id: str) -> list[Call]:
    return [presently(store, call) for call in select_calls(store, _table.c.profile_id == profile_id)]


def end_overdue(store: Store) -> None:
    """End the calls that no audio came for, and those whose worker has gone."""
    for call in select_calls(store, _table.c.state.in_(("waiting", "live")) & (_table.c.due_at < store.clock())):
        with suppress(NotFound):
            presently(store, call)


def sweep(store: Store) -> None:
    """Forget the calls that ended a day ago. A watchlist match waits for its review, for as long as the audit log."""
    end_overdue(store)
    awaiting_review = _table.c.matched & _table.c.review.is_(None)
    awaiting_review &= _table.c.due_at >= max(0, store.clock() - store.policy.audit_days * DAY)
    store.database.write(_table.delete().where(_table.c.due_at < store.clock() - DAY, ~awaiting_review))


def is_open(store: Store) -> ColumnElement[bool]:
    return _table.c.state.in_(("waiting", "live")) & (_table.c.due_at >= store.clock())


def select_calls(store: Store, *which: ColumnElement[bool], limit: int | None = None) -> list[Call]:
    """Return calls as they are stored, newest first."""
    with store.database.reading() as connection:
        return selected(store, connection, *which, limit=limit)


def selected(store: Store, connection: Connection, *which: ColumnElement[bool], limit: int | None = None) -> list[Call]:
    rows = connection.execute(select(_table).where(*which).order_by(_table.c.id.desc()).limit(limit))
    return [_call(store, row) for row in rows]


def _announce(store: Store, connection: Connection, before: Call, now: Call) -> None:
    """Queue a webhook for a new match, and one for a new decision."""
    was, outcome, kinds = before.outcome, now.outcome, []
    if len(outcome.matches or ()) > len(was.matches or ()):
        kinds.append("call.watchlist_match")
    if (was.decision, was.reason) != (outcome.decision, outcome.reason):
        if outcome.reason == VOICE_CHANGED:
            kinds.append("call.voice_changed")
        elif was.decision == "accept":
            kinds.append(f"{ACTIONS[now.action]}.withdrawn")
        elif not outcome.is_listening:
            kinds.append(f"{ACTIONS[now.action]}.decided")
    for kind in kinds:
        record.announce(acting_for(store, now), connection, kind, now.summary)


def _joined(stored: Call, heard_as: Call) -> Call:
    """Return the stored call with its worker's outcome. If a new try has begun, only the matches carry over."""
    if stored.tries == heard_as.tries:
        return replace(stored, outcome=heard_as.outcome)
    return replace(stored, outcome=replace(stored.outcome, matches=heard_as.outcome.matches))


def _ended(store: Store, call: Call, ending: str) -> Call:
    outcome = call.outcome
    if ending in BREAKS and (outcome.is_listening or (outcome.decision == "accept" and call.action == "verify")):
        outcome = outcome.undecided(ending, BREAKS[ending])
    elif outcome.is_listening:
        nothing = ("silence", "no speech was heard") if call.profile_id else ("unnamed", "no profile was named")
        outcome = outcome.undecided(*nothing)
    return replace(call, state="ended", ending=ending, due_at=store.clock(), outcome=outcome)


def _erased() -> NotFound:
    return NotFound("call_not_found", "the call has been erased with its profile")


def _call(store: Store, row: Any) -> Call:
    if row is None:
        raise _erased()
    far, watchlists, outcome, *more = json.loads(store.cipher.open(f"call {row.id}", row.sealed))
    outcome["settled"] = outcome.pop("recorded", outcome.get("settled"))  # As schema 0003 called it.
    for name in ("matches", "stricter"):  # JSON has no tuples.
        if outcome.get(name) is not None:
            outcome[name] = [tuple(each) for each in outcome[name]]
    plain = {name: getattr(row, name) for name in _PLAIN}
    return Call(**plain, **dict(*more), far=far, watchlists=watchlists, outcome=Outcome(**outcome))


def _row(store: Store, call: Call) -> dict[str, Any]:
    private = [call.far, call.watchlists, vars(call.outcome), {name: getattr(call, name) for name in _SEALED}]
    row = {name: getattr(call, name) for name in _PLAIN}
    row |= {"outcome": call.summary.outcome, "matched": bool(call.outcome.matches)}
    return row | {"sealed": store.cipher.seal(f"call {call.id}", json.dumps(private).encode())}
