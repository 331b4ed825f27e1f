"""How a token's login or enrolment ended. The application learns it here, since a browser's word cannot be trusted."""

from dataclasses import replace

from sqlalchemy import Connection, select

from sayso.accounts import access, profiles, schema
from sayso.accounts.access import Caller, Token
from sayso.accounts.errors import Conflict, NotFound
from sayso.accounts.profiles import Profile
from sayso.accounts.store import Store
from sayso.results import Result

GRACE_SECONDS = 120  # Past a token's end, so that a login in its last second can still be redeemed.
_SUCCESS = {"verify": "accept", "enrol": "enrolled"}

_tokens, _events = schema.tokens, schema.events


def note(store: Store, token: Token, result: Result) -> None:
    """Keep a login's decision with its token. Nothing replaces an accept."""
    change = {"outcome": result.decision, "reason": result.reason, "attempts": _tokens.c.attempts + 1}
    with store.database.writing() as connection:
        connection.execute(_tokens.update().where(_tokens.c.id == token.id, access.UNUSED).values(change))


def read(store: Store, caller: Caller, token_id: str) -> Token:
    """A token that the caller issued, with the outcome `enrolled` or `expired` where that is how it ended."""
    query = select(_tokens, schema.api_keys.c.revoked_at).outerjoin(schema.api_keys).where(_tokens.c.id == token_id)
    with store.database.reading() as connection:
        row = connection.execute(query).first()
        if row is None or not (row.key_id == caller.id or caller.may("admin")):
            raise NotFound("token_not_found", f"this key has issued no token with the id {token_id!r}")
        token = access.token_from(row)
        token = replace(token, expires_at=min(token.expires_at, row.revoked_at or token.expires_at))
        if token.action == "enrol" and _enrolled_during(connection, token):
            return replace(token, outcome="enrolled")
    ended = token.outcome != "accept" and token.expires_at <= store.clock()
    return replace(token, outcome="expired") if ended else token


def redeem(store: Store, caller: Caller, token_id: str, action: str) -> tuple[Token, Profile]:
    """The token and its person, if it succeeded at `action`. Of any number of calls at once, one gets them."""
    token, now = read(store, caller, token_id), store.clock()
    if token.action != action:
        raise Conflict("other_action", f"this token is for the action '{token.action}', not '{action}'")
    if token.outcome == "expired" or now >= token.expires_at + GRACE_SECONDS:
        raise Conflict("token_expired", "the token is out of date: issue a new one")
    if token.outcome != _SUCCESS[action]:
        raise Conflict("not_finished", "the person has not yet been accepted or enrolled with this token")
    with profiles.holding(store, token.profile_id or "") as (connection, profile):
        profile.require_open()
        fresh = _tokens.update().filter_by(id=token.id, redeemed_at=None)
        if not connection.execute(fresh, {"redeemed_at": now}).rowcount:
            raise Conflict("already_redeemed", "this outcome has been redeemed before")
        store.record(connection, "redeem", profile.id, action)
    return replace(token, redeemed_at=now), profile


def _enrolled_during(connection: Connection, token: Token) -> bool:
    """The audit log is written with the last take, so no crash can come between the two."""
    finished = select(_events.c.id).filter_by(profile_id=token.profile_id, action="enrol")
    during = finished.where(_events.c.id > token.id, _events.c.at <= token.expires_at)
    return connection.execute(during.limit(1)).first() is not None
