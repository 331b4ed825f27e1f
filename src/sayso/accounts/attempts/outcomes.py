"""How a token's login or enrolment ended. The application learns it here, since a browser's word cannot be trusted."""

from dataclasses import replace

from sqlalchemy import Connection, bindparam, select

from sayso.accounts.errors import AccountError, Conflict, NotFound, Unauthenticated
from sayso.accounts.people import Profile, access, profiles
from sayso.accounts.people.access import Caller, Token
from sayso.accounts.storage import Store, schema
from sayso.results import Result

GRACE_SECONDS = 120  # Past a token's end, so that a login in its last second can still be redeemed.
_SUCCESS = {"verify": "accept", "enrol": "enrolled"}

_tokens, _events = schema.tokens, schema.events
_NOTE = (
    _tokens.update().where(_tokens.c.id == bindparam("actor"), access.UNUSED).values(attempts=_tokens.c.attempts + 1)
)


def note(store: Store, connection: Connection, profile: Profile, result: Result) -> None:
    """Keep a login's decision with the token that made it, if the store's actor is one. Nothing replaces an accept."""
    decided = {"outcome": result.decision, "reason": result.reason, "generation": profile.generation}
    connection.execute(_NOTE, {"actor": store.actor, **decided})


def read(store: Store, caller: Caller, token_id: str) -> Token:
    """Return a token that the caller issued, with the outcome `enrolled` or `expired` where that is how it ended.

    An accept that has been withdrawn is `expired` too, and its reason says why.
    """
    query = select(_tokens, schema.api_keys.c.revoked_at).outerjoin(schema.api_keys).where(_tokens.c.id == token_id)
    row = store.database.first(query)
    if row is None or not (row.key_id == caller.id or caller.may("admin")):
        raise NotFound("token_not_found", f"this key has issued no token with the id {token_id!r}")
    token = access.token_from(row)
    token = replace(token, expires_at=min(token.expires_at, row.revoked_at or token.expires_at))
    if row.revoked_at and not token.redeemed_at:
        return replace(token, outcome="expired", reason="revoked")
    if token.action == "enrol" and has_enrolled(store, token):
        return replace(token, outcome="enrolled")
    if token.outcome == "accept":
        return replace(token, outcome="expired", reason=cause) if (cause := _withdrawn(store, token)) else token
    return replace(token, outcome="expired") if token.expires_at <= store.clock() else token


def require_unspent(store: Store, token: Token) -> None:
    """Refuse a token whose success has been redeemed or withdrawn, so that an old link tells nobody anything."""
    if token.redeemed_at or (token.outcome == "accept" and _withdrawn(store, token)):
        raise Unauthenticated("token_used", "this token has been used: ask for a new one")


def redeem(store: Store, caller: Caller, token_id: str, action: str) -> tuple[Token, Profile]:
    """Return the token and its person, if it succeeded at `action`. This works once, even for parallel requests."""
    token, now = read(store, caller, token_id), store.clock()
    if token.action != action:
        raise Conflict("other_action", f"this token is for the action '{token.action}', not '{action}'")
    if token.outcome == "expired" and token.reason == "locked" and now < token.expires_at + GRACE_SECONDS:
        profiles.by_id(store, token.profile_id or "").require_open()
    if token.outcome == "expired" or now >= token.expires_at + GRACE_SECONDS:
        raise Conflict("token_expired", "the token is out of date: issue a new one")
    if token.outcome != _SUCCESS[action]:
        raise Conflict("not_finished", "the person has not yet been accepted or enrolled with this token")
    with profiles.holding(store, token.profile_id or "") as (connection, profile):
        profile.require_standing(token.generation if action == "verify" else profile.generation)
        fresh = _tokens.update().filter_by(id=token.id, redeemed_at=None)
        if not connection.execute(fresh, {"redeemed_at": now}).rowcount:
            raise Conflict("already_redeemed", "this outcome has been redeemed before")
        store.record(connection, "redeem", profile.id, action)
    return replace(token, redeemed_at=now), profile


def has_enrolled(store: Store, token: Token) -> bool:
    """Tell whether the enrolment was finished in the token's life, and holds a take that was sent with it."""
    finished = select(_events.c.id).filter_by(profile_id=token.profile_id, action="enrol")
    during = finished.where(_events.c.id > token.id, _events.c.at <= token.expires_at)
    gave = select(schema.takes.c.number).filter_by(profile_id=token.profile_id, session=token.id).exists()
    return store.database.first(during.where(gave | (_events.c.actor == token.id)).limit(1)) is not None


def _withdrawn(store: Store, token: Token) -> str | None:
    """Return the code of whatever has withdrawn the token's accept, if anything has."""
    try:
        profiles.by_id(store, token.profile_id or "").require_standing(token.generation)
    except AccountError as refusal:
        return refusal.code
    return None
