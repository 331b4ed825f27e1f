"""What an application can ask for: to open a call, to find and read it, to say whose it is, and to close it."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection, func, select

from sayso.accounts.attempts import identification, path
from sayso.accounts.calls import records
from sayso.accounts.calls.state import CLOSED, Action, Call, Review, State
from sayso.accounts.errors import AccountError, Conflict, Invalid, NotFound, TooSoon
from sayso.accounts.names import checked_name
from sayso.accounts.people import Profile, profiles
from sayso.accounts.people.access import Caller
from sayso.accounts.storage import Store, schema
from sayso.accounts.storage.database import take_turns

SECRET_SECONDS = 120

_table = schema.calls
_LOCK = 0x5A752


@dataclass(frozen=True)
class Opening:
    """What a new call is for. reference: the application's own id for it. agent: who is answering it."""

    far: float
    model: str
    name: str | None = None
    action: Action = "verify"
    watchlists: Sequence[str] = ()
    reference: str | None = None
    agent: str | None = None


@dataclass(frozen=True)
class Filter:
    """Which calls to list. `since` and `until` are of the time at which a call was opened."""

    reference: str | None = None
    profile_id: str | None = None
    state: State | None = None
    outcome: str | None = None
    matched: bool | None = None
    reviewed: bool | None = None
    since: float | None = None
    until: float | None = None


def begin(store: Store, caller: Caller | None, opening: Opening, most: int | None = None) -> tuple[Call, str]:
    """Open a call that waits for its audio, if fewer than `most` are open. With no caller, it is the store owner's.

    Returns the call and its secret, which is a random UUID, since AudioSocket can carry nothing else.
    A call with watchlists is opened even if its claim is refused, since those are the calls that most need screening.
    """
    if caller and (opening.name is not None or not opening.watchlists):
        caller.require(opening.action)
    if caller and opening.watchlists:
        caller.require("identify")
    lists = sorted({identification.require_watchlist(store, each) for each in opening.watchlists})
    now, secret = store.clock(), str(uuid.uuid4())
    call = Call(schema.new_id(), caller.id if caller else None, now, now + SECRET_SECONDS, opening.far, lists)
    call = replace(call, model=opening.model, action=opening.action, reference=opening.reference, agent=opening.agent)
    profile = None if opening.name is None else (profiles.find if lists else profiles.get)(store, opening.name)
    profile_id = profile.id if profile else None
    store = replace(store, about=call.about | {"call": None})  # A call that is refused never gets its id.
    with store.recording_refusals(records.ACTIONS[call.action], profile_id), store.database.writing() as connection:
        if most is not None:
            take_turns(connection, _LOCK)
            if connection.execute(select(func.count()).where(records.is_open(store))).scalar_one() >= most:
                raise TooSoon("too_many_calls", f"the service has its limit of {most} calls open", 1)
        if opening.name is not None:
            call = _first_try(store, connection, call, opening.name, profile)
        records.insert(store, connection, call, secret)
    return call, secret


def read(store: Store, caller: Caller, call_id: str) -> Call:
    """Return a call that this key opened, or any call if the key has the scope `calls`."""
    found = records.select_calls(store, _table.c.id == call_id)
    if not found or not (found[0].key_id == caller.id or caller.may("calls")):
        raise NotFound("call_not_found", f"this key has no call with the id {call_id!r}")
    return records.presently(store, found[0])


def own(store: Store, caller: Caller, call_id: str) -> Call:
    """Return a call that this key may change: one that it opened, or any if it is an administrator's."""
    if (call := read(store, caller, call_id)).key_id != caller.id:
        caller.require("admin")
    return call


def page(store: Store, caller: Caller, which: Filter, after: str = "", limit: int = 100) -> list[Call]:
    """Return the calls that this key may read, newest first, from just past the id `after`."""
    records.end_overdue(store)
    equal = {name: getattr(which, name) for name in ("profile_id", "state", "outcome", "matched")}
    equal["tag"] = None if which.reference is None else store.tag("reference", which.reference)
    equal["key_id"] = None if caller.may("calls") else caller.id
    conditions = [_table.c[name] == value for name, value in equal.items() if value is not None]
    if which.reviewed is not None:
        conditions.append(_table.c.review.is_not(None) if which.reviewed else _table.c.review.is_(None))
    if which.since is not None:
        conditions.append(_table.c.opened_at >= which.since)
    if which.until is not None:
        conditions.append(_table.c.opened_at < which.until)
    if after:
        conditions.append(_table.c.id < after)
    return [records.presently(store, call) for call in records.select_calls(store, *conditions, limit=limit)]


def name(store: Store, call: Call, name: str, action: Action) -> Call:
    """Say whose call it is. It can be one person's only, or a single call could try many profiles."""
    profile = profiles.get(store, name)
    if (call.profile_id, call.action) == (profile.id, action):
        return call
    if call.profile_id and not is_over(call):
        raise Conflict("already_named", "this call already has its profile: open another call")
    return next_try(store, call, profile.id, action)


def try_again(store: Store, call: Call) -> Call:
    """Let a caller who was rejected or refused try again, on what they say from now on."""
    if call.profile_id is None:
        raise Conflict("not_now", "this call has no profile to try again: name one")
    return next_try(store, call, call.profile_id, "verify")


def next_try(store: Store, call: Call, profile_id: str, action: Action) -> Call:
    """Begin a try on an open call, once any earlier one is over, and write that one's record."""
    store = replace(store, about=call.about | dict(store.about))
    with store.recording_refusals("claim", profile_id), profiles.holding(store, profile_id) as (connection, profile):
        store.require_authority(connection, profile.id)
        before = records.with_standing(store, connection, records.hold(store, connection, call.id))
        if before.profile_id not in (None, profile.id):
            raise Conflict("already_named", "this call already has its profile: open another call")
        if before.state == "ended" or before.ending:
            raise Conflict("call_ended", "this call has ended")
        if before.tries and not is_over(before):
            raise Conflict("not_now", "the call's present try is still going on, or has succeeded")
        now = replace(before, profile_id=profile.id, unknown_name=None, generation=profile.generation, action=action)
        now = replace(now, tries=before.tries + 1, outcome=before.outcome.anew())
        _admit(store, connection, now, profile)
        if before.tries:
            records.write_record(store, connection, before)
        records.save(store, connection, now)
        store.record(connection, "claim", profile.id, action)
    return now


def close(store: Store, call: Call) -> Call:
    """End a call that waits. One that is live is ended by its worker, a moment later."""
    if call.state == "waiting":
        records.end(store, call, CLOSED)
    store.database.write(_table.update().filter_by(id=call.id, state="live"), {"ending": CLOSED})
    return records.current(store, call.id)


def review(store: Store, call: Call, verdict: Review) -> Call:
    """Record what the fraud team made of a call, which takes it off their queue."""
    with store.database.writing() as connection:
        records.save(store, connection, replace(records.hold(store, connection, call.id), review=verdict))
        store.record(connection, "review", call.profile_id, verdict, call=call.id, reference=call.reference)
    return records.current(store, call.id)


def is_over(call: Call) -> bool:
    """Tell whether the present try can give way to another: it has ended, and not in an accept.

    So a caller who has just been enrolled cannot go on to be verified, which would prove nothing.
    """
    return call.outcome.settled and not call.outcome.is_listening and call.outcome.decision != "accept"


def _first_try(store: Store, connection: Connection, call: Call, name: str, profile: Profile | None) -> Call:
    call = replace(call, tries=1)
    if profile is None:
        unknown = NotFound("profile_not_found", "there is no such profile")
        return replace(call, unknown_name=checked_name(name), outcome=call.outcome.refused(unknown))
    profile = profiles.hold(store, connection, profile.id)
    call = replace(call, profile_id=profile.id, generation=profile.generation)
    try:
        _admit(store, connection, call, profile)
    except AccountError as refusal:
        if not call.watchlists:
            raise
        return replace(call, outcome=call.outcome.refused(refusal))
    return call


def _admit(store: Store, connection: Connection, call: Call, profile: Profile) -> None:
    """Refuse a try that the held profile may not make."""
    if call.action == "enrol":
        profile.require_open()
        if call.outcome.matches:
            raise Conflict("watchlist_match", "the voice on this call is on a watchlist, and cannot be enrolled")
        if profile.complete:
            raise Conflict("already_enrolled", f"{profile.name!r} is already enrolled")
        if profile.details.condition != "free":
            raise Invalid("not_free_speech", f"a call enrols free speech, and {profile.name!r} is to say a text")
        if profile.details.consent is None:
            raise Conflict("no_consent", f"{profile.name!r} has no record of consent")
        return
    path.admit(store, path.CALL, profile)
    if profile.details.condition == "prompted":
        raise Invalid("prompt_required", f"{profile.name!r} is enrolled for prompts, which a call does not have")
    # A call fails only when it is decided. So each undecided one counts ahead, or parallel guesses would be free.
    theirs = _table.c.profile_id == profile.id, _table.c.action == "verify", _table.c.generation == profile.generation
    undecided = sum(
        not each.outcome.settled for each in records.selected(store, connection, records.is_open(store), *theirs)
    )
    if undecided >= max(1, store.policy.failures_before_wait - profile.failures):
        raise TooSoon("undecided_calls", f"{profile.name!r} has {undecided} undecided calls already", 5)
