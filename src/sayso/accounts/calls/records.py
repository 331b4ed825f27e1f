"""A call's row in the store, which is all that workers share of it. It never holds audio."""

import hashlib
import json
import uuid
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, func, select

from sayso.accounts import identification, profiles, schema
from sayso.accounts.access import Caller
from sayso.accounts.errors import AccountError, Conflict, Invalid, NotFound, TooSoon, Unauthenticated
from sayso.accounts.names import checked_name
from sayso.accounts.policy import DAY
from sayso.accounts.store import Store
from sayso.results import Decision, Result
from sayso.stream import LISTENING

Action = Literal["verify", "enrol"]
State = Literal["waiting", "live", "ended"]

SECRET_SECONDS = 120
LOST_SECONDS = 10  # With no word from its worker.
HUNG_UP, CLOSED = "hung_up", "closed"  # By the caller, and by the application.
# The other endings, after which nobody can say who is on the line.
BREAKS = {
    "unused": "no audio was connected before the call's secret ran out",
    "dropped": "the connection broke before the call had ended",
    "malformed": "a frame was too large, or not as the protocol has it",
    "idle": "no audio came for too long",
    "over_time": "the call passed the limit on its length",
    "stopped": "the service was stopped during the call",
    "failed": "the service failed during the call: see its log",
    "lost": "the worker that was hearing the call has gone",
}

_table = schema.calls


@dataclass(frozen=True)
class Outcome:
    """What has been made of a call so far. seconds: of audio. recorded: whether the audit log has it yet.

    matches: the watchlist, profile's id and score of each. None until the voice has been searched for.
    """

    decision: Decision = "retry"
    reason: str | None = LISTENING[0]
    advice: str = LISTENING[1]
    score: float | None = None
    threshold: float | None = None
    speech_seconds: float = 0.0
    seconds: float = 0.0
    attempt: str | None = None
    matches: Sequence[tuple[str, str, float]] | None = None
    recorded: bool = False

    def showing(self, result: Result) -> "Outcome":
        shown = "decision", "reason", "advice", "score", "threshold", "speech_seconds"
        return replace(self, **{name: getattr(result, name) for name in shown})

    def undecided(self, reason: str, advice: str) -> "Outcome":
        return replace(self, decision="retry", reason=reason, advice=advice)

    def refused(self, refusal: AccountError) -> "Outcome":
        """The profile was locked, reset or the like during the call. Whoever is on the line is not told its name."""
        return replace(self.undecided(refusal.code, "this profile cannot be used now"), score=None, threshold=None)


@dataclass(frozen=True)
class Call:
    """ending: why it ended. While it is live, that the application has asked for its end."""

    id: str
    key_id: str
    profile_id: str | None
    action: Action
    state: State
    ending: str | None
    due_at: float
    far: float
    watchlists: Sequence[str]
    outcome: Outcome


def begin(
    store: Store, caller: Caller, name: str | None, action: Action, watchlists: Sequence[str], far: float, most: int
) -> tuple[Call, str]:
    """A call that waits for its audio, if fewer than `most` are open; and its secret, which cannot be had again.

    The secret is a random UUID, since AudioSocket can carry nothing else.
    """
    if name is not None or not watchlists:
        caller.require(action)
    lists = sorted(set(map(checked_name, watchlists)))
    for watchlist in lists:
        caller.require("identify")
        identification.require_watchlist(store, watchlist)
    profile_id, secret = None if name is None else profiles.get(store, name).id, str(uuid.uuid4())
    due_at = store.clock() + SECRET_SECONDS
    call = Call(schema.new_id(), caller.id, profile_id, action, "waiting", None, due_at, far, lists, Outcome())
    with store.database.writing() as connection:
        if connection.execute(select(func.count()).where(_open(store))).scalar_one() >= most:
            raise TooSoon("too_many_calls", f"the service has its limit of {most} calls open", 1)
        if profile_id:
            _admit(store, connection, profile_id, action)
        row = {column.name: getattr(call, column.name, None) for column in _table.c}
        connection.execute(_table.insert(), row | {"digest": _digest(secret), "sealed": _sealed(store, call)})
    return call, secret


def read(store: Store, caller: Caller, call_id: str) -> Call:
    """A call that this key began."""
    found = _select(store, _table.c.id == call_id)
    if not found or not (found[0].key_id == caller.id or caller.may("admin")):
        raise NotFound("call_not_found", f"this key has no call with the id {call_id!r}")
    return _unless_overdue(store, found[0])


def name(store: Store, caller: Caller, call_id: str, name: str, action: Action) -> Call:
    """Say whose call it is. That can be said once, or one call could try many profiles."""
    caller.require(action)
    call, profile_id = read(store, caller, call_id), profiles.get(store, name).id
    if (call.profile_id, call.action) == (profile_id, action):
        return call
    if call.profile_id:
        raise Conflict("already_named", "this call already has its profile: open another call")
    unnamed = _table.update().where(_open(store)).filter_by(id=call_id, profile_id=None, ending=None)
    with store.database.writing() as connection:
        _admit(store, connection, profile_id, action)
        if not connection.execute(unnamed, {"profile_id": profile_id, "action": action}).rowcount:
            raise Conflict("call_ended", "this call has ended, or has just been given another name")
    return replace(call, profile_id=profile_id, action=action)


def close(store: Store, caller: Caller, call_id: str) -> Call:
    """End a call that waits. One that is live is ended by its worker, a moment later."""
    if (call := read(store, caller, call_id)).state == "waiting":
        end(store, call, CLOSED)
    with store.database.writing() as connection:
        connection.execute(_table.update().filter_by(id=call_id, state="live"), {"ending": CLOSED})
    return read(store, caller, call_id)


def answer(store: Store, secret: str) -> Call:
    """Use up a secret, and make its call this worker's."""
    live_keys = select(schema.api_keys.c.id).filter_by(revoked_at=None)
    unused = (_table.c.digest == _digest(secret)) & _open(store) & _table.c.key_id.in_(live_keys)
    for call in _select(store, unused):  # Read first, so that a stranger's guess takes no lock.
        live = {"state": "live", "digest": None, "due_at": store.clock() + LOST_SECONDS}
        with store.database.writing() as connection:
            if connection.execute(_table.update().where(unused), live).rowcount:
                return replace(call, state="live")
    raise Unauthenticated("unauthenticated", "the call's secret is unknown, used or out of date")


def current(store: Store, call_id: str) -> Call:
    if not (found := _select(store, _table.c.id == call_id)):
        raise NotFound("call_not_found", "the call has been erased with its profile")
    return found[0]


def orders(store: Store, call_ids: Collection[str]) -> dict[str, tuple[str | None, str | None]]:
    """The profile and the ending of each that still exists."""
    query = select(_table.c.id, _table.c.profile_id, _table.c.ending).where(_table.c.id.in_(call_ids))
    with store.database.reading() as connection:
        return {row.id: (row.profile_id, row.ending) for row in connection.execute(query)}


def keep_alive(store: Store, call_ids: Collection[str]) -> None:
    live = _table.update().where(_table.c.id.in_(call_ids)).filter_by(state="live")
    with store.database.writing() as connection:
        connection.execute(live, {"due_at": store.clock() + LOST_SECONDS})


def report(store: Store, call: Call) -> None:
    """Publish its outcome. A call that was given up for lost stays so."""
    with store.database.writing() as connection:
        live = _table.update().filter_by(id=call.id, state="live")
        if not connection.execute(live, {"sealed": _sealed(store, call)}).rowcount:
            raise Conflict("call_ended", "this call has ended")


def end(store: Store, call: Call, ending: str) -> Call:
    """Unless another worker has moved it on meanwhile. A break takes back an accept, but not an enrolment."""
    outcome = call.outcome
    if outcome.reason == LISTENING[0] or (outcome.decision == "accept" and call.action == "verify"):
        if ending in BREAKS:
            outcome = outcome.undecided(ending, BREAKS[ending])
        elif outcome.reason:
            nothing = ("silence", "no speech was heard") if call.profile_id else ("unnamed", "no profile was named")
            outcome = outcome.undecided(*nothing)
    sealed = _sealed(store, replace(call, outcome=outcome))
    ended = {"state": "ended", "ending": ending, "digest": None, "due_at": store.clock(), "sealed": sealed}
    with store.database.writing() as connection:
        changed = connection.execute(_table.update().filter_by(id=call.id, state=call.state), ended).rowcount
        if changed and not outcome.recorded:
            profile_id = connection.scalar(select(_table.c.profile_id).filter_by(id=call.id))
            store.acting_as(call.key_id).record(connection, "call", profile_id, outcome.reason or "enrolled")
    return current(store, call.id)


def of_profile(store: Store, profile_id: str) -> list[Call]:
    return _select(store, _table.c.profile_id == profile_id)


def sweep(store: Store) -> None:
    """End the calls that are overdue, and forget those that ended a day ago."""
    for call in _select(store, (_table.c.state != "ended") & (_table.c.due_at < store.clock())):
        _unless_overdue(store, call)
    with store.database.writing() as connection:
        connection.execute(_table.delete().where(_table.c.due_at < store.clock() - DAY))


def _admit(store: Store, connection: Connection, profile_id: str, action: Action) -> None:
    """A call fails only when it is decided. So each undecided one counts ahead, or parallel guesses would be free."""
    profile = profiles.hold(store, connection, profile_id)
    if action == "enrol":
        profile.require_open()
        if profile.complete:
            raise Conflict("already_enrolled", f"{profile.name!r} is already enrolled")
        if profile.details.condition != "free":
            raise Invalid("not_free_speech", f"a call enrols free speech, and {profile.name!r} is to say a text")
        if profile.details.consent is None:
            raise Conflict("no_consent", f"{profile.name!r} has no record of consent")
        return
    profile.require_attempt(store)
    if profile.details.condition == "prompted":
        raise Invalid("prompt_required", f"{profile.name!r} is enrolled for prompts, which a call does not have")
    rows = connection.execute(select(_table).where(_open(store)).filter_by(profile_id=profile_id, action=action))
    undecided = sum(not _call(store, row).outcome.recorded for row in rows)
    if undecided >= max(1, store.policy.failures_before_wait - profile.failures):
        raise TooSoon("undecided_calls", f"{profile.name!r} has {undecided} undecided calls already", 5)


def _unless_overdue(store: Store, call: Call) -> Call:
    if call.state == "ended" or call.due_at >= store.clock():
        return call
    return end(store, call, "unused" if call.state == "waiting" else "lost")


def _open(store: Store) -> ColumnElement[bool]:
    return _table.c.state.in_(("waiting", "live")) & (_table.c.due_at >= store.clock())


def _select(store: Store, which: ColumnElement[bool]) -> list[Call]:
    with store.database.reading() as connection:
        return [_call(store, row) for row in connection.execute(select(_table).where(which).order_by(_table.c.id))]


def _call(store: Store, row: Any) -> Call:
    far, watchlists, outcome = json.loads(store.cipher.open(f"call {row.id}", row.sealed))
    plain = row.id, row.key_id, row.profile_id, row.action, row.state, row.ending, row.due_at
    return Call(*plain, far, watchlists, Outcome(**outcome))


def _sealed(store: Store, call: Call) -> bytes:
    return store.cipher.seal(f"call {call.id}", json.dumps([call.far, call.watchlists, asdict(call.outcome)]).encode())


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()
