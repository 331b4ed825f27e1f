"""API keys for servers, and short-lived tokens for browsers. Only a hash of either is stored.

Both are 256 random bits, so a plain SHA-256 is enough: there is no password to guess.
"""

import hashlib
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any, Literal, get_args

from sqlalchemy import Connection, Row, bindparam, or_, select

from sayso.accounts.errors import Forbidden, Invalid, NotFound, Unauthenticated
from sayso.accounts.names import checked_name
from sayso.accounts.people import profiles
from sayso.accounts.people.profiles import Profile
from sayso.accounts.storage import erasures, schema
from sayso.accounts.storage.store import ROOT, Store

Scope = Literal["verify", "enrol", "identify", "scores", "vouch", "calls", "audit", "metrics", "admin"]
Action = Literal["verify", "enrol", "invite", "contribute", "call"]
SCOPES: tuple[Scope, ...] = get_args(Scope)

_KEY_PREFIX, _TOKEN_PREFIX = "sayso_key_", "sayso_token_"
_keys, _tokens = schema.api_keys, schema.tokens
_KEY = select(_keys.c.id, _keys.c.scopes).where(_keys.c.digest == bindparam("digest"), _keys.c.revoked_at.is_(None))
UNUSED = or_(_tokens.c.outcome.is_(None), _tokens.c.outcome != "accept")
_TOKEN = (
    select(_tokens)
    .outerjoin(_keys)
    .where(_tokens.c.digest == bindparam("digest"), _tokens.c.expires_at > bindparam("now"))
    .where(_keys.c.revoked_at.is_(None))
)
_LIVE_KEY = select(_keys.c.id).where(_keys.c.id == bindparam("id"), _keys.c.revoked_at.is_(None))
_LIVE_TOKEN = (
    select(_tokens.c.id)
    .outerjoin(_keys)
    .where(_tokens.c.id == bindparam("id"), UNUSED, _keys.c.revoked_at.is_(None))
    .where(_tokens.c.profile_id.is_(None) | (_tokens.c.profile_id == bindparam("profile")))
)


@dataclass(frozen=True)
class ApiKey:
    id: str
    label: str
    scopes: tuple[str, ...]
    created_at: float
    revoked_at: float | None


@dataclass(frozen=True)
class Token:
    """`outcome` and `reason` are of the last of the `attempts` that were decided under the token. An `accept` ends it.

    upload: whether the page offers to send a file. sealed: the address to return to, or what a panel may do.
    generation: the profile's at the accept. far: the false-accept rate that the token was issued for, if any.
    """

    id: str
    action: Action
    key_id: str | None
    profile_id: str | None
    collection_id: str | None
    expires_at: float
    outcome: str | None = None
    reason: str | None = None
    attempts: int = 0
    upload: bool = False
    sealed: bytes | None = field(default=None, repr=False)
    redeemed_at: float | None = None
    call_id: str | None = None
    generation: int = 0
    far: float | None = None

    def return_to(self, profile: Profile) -> str | None:
        return profile.cipher.open("address", self.sealed).decode() if self.sealed else None


@dataclass(frozen=True)
class Caller:
    """The holder of a key, with its scopes, or of a token, which has none."""

    id: str
    scopes: tuple[str, ...] = ()
    token: Token | None = None

    def may(self, scope: str) -> bool:
        return scope in self.scopes or "admin" in self.scopes

    def require(self, scope: str) -> None:
        if not self.may(scope):
            raise Forbidden("forbidden", f"this request needs an API key with the scope '{scope}'")


def authenticate(store: Store, secret: str) -> Caller:
    if secret.startswith(_TOKEN_PREFIX):
        if (token := find_token(store, secret)) and token.outcome != "accept" and not token.redeemed_at:
            return Caller(token.id, token=token)
    elif row := store.database.first(_KEY, {"digest": digest(secret)}):
        return Caller(row.id, tuple(row.scopes.split()))
    raise unknown_secret()


def acting_for(store: Store, caller: Caller) -> Store:
    """Return the store as this caller uses it: once their key or token has ended, their work in hand is refused."""

    def authority(connection: Connection, profile_id: str) -> None:
        if not connection.scalar(_LIVE_TOKEN if caller.token else _LIVE_KEY, {"id": caller.id, "profile": profile_id}):
            raise unknown_secret()

    return store.acting_as(caller.id, authority)


def find_token(store: Store, secret: str) -> Token | None:
    """Return the token with this secret, even a used one, whose holder may only learn that it has been used."""
    row = store.database.first(_TOKEN, {"digest": digest(secret), "now": store.clock()})
    return token_from(row) if row else None


def unknown_secret() -> Unauthenticated:
    return Unauthenticated("unauthenticated", "the key or token is unknown, revoked, used or out of date")


def require_token_for(store: Store, token: Token, action: Action, name: str) -> None:
    """Refuse a token unless it is for that action on this very profile."""
    profile = profiles.find(store, name) if token.action == action else None
    if profile is None or profile.id != token.profile_id:
        raise Forbidden("forbidden", "this token is for another profile or another action")


def create_key(store: Store, label: str, scopes: Iterable[str]) -> tuple[ApiKey, str]:
    """Make an API key, and return it with its secret, which cannot be had again."""
    chosen = tuple(sorted(set(scopes)))
    if not chosen or not set(chosen) <= set(SCOPES):
        raise Invalid("invalid_scope", f"a key needs one or more of the scopes {', '.join(SCOPES)}")
    with store.database.writing() as connection:
        return _insert_key(store, connection, checked_name(label), chosen)


def first_key(store: Store) -> str | None:
    """Make an administrator's key and return its secret, but only if the store has never had a key."""
    with store.database.writing() as connection:
        connection.execute(select(schema.data_keys.c.id).filter_by(id=ROOT).with_for_update())
        if connection.execute(select(_keys.c.id).limit(1)).first():
            return None
        return _insert_key(store, connection, "first start", ("admin",))[1]


def keys(store: Store) -> list[ApiKey]:
    rows = store.database.rows(select(_keys).order_by(_keys.c.id))
    return [ApiKey(row.id, row.label, tuple(row.scopes.split()), row.created_at, row.revoked_at) for row in rows]


def revoke_key(store: Store, key_id: str) -> None:
    """End a key, and every token issued and call opened with it."""
    with store.database.writing() as connection:
        if not revoke_if_live(store, connection, key_id):
            raise NotFound("key_not_found", f"there is no live key with the id {key_id!r}")


def revoke_if_live(store: Store, connection: Connection, key_id: str) -> bool:
    """Revoke a key in this transaction, and return whether it was live."""
    live = _keys.update().filter_by(id=key_id, revoked_at=None)
    if not connection.execute(live, {"revoked_at": store.clock()}).rowcount:
        return False
    erasures.note(store.keyring, "revoke_key", key_id)
    store.record(connection, "revoke_key", outcome=key_id)
    return True


def issue_token(
    store: Store,
    caller: Caller,
    action: Literal["verify", "enrol"],
    name: str,
    *,
    upload: bool | None = None,
    return_to: str | None = None,
    far: float | None = None,
) -> tuple[Token, str]:
    """Return a token for one action on one profile, and its secret. A key passes on only what it may do itself.

    A file is the easiest way in for a recording or a clone, so a login offers no `upload` unless asked to.
    """
    caller.require(action)
    found = profiles.get(store, name)
    with store.recording_refusals("token", found.id), profiles.holding(store, found.id) as (connection, profile):
        profile.require_open()
        if action == "verify":
            profile.require_enrolled()
        else:
            profile.require_unfinished()
        token = Token(
            schema.new_id(),
            action,
            caller.id,
            profile.id,
            None,
            store.clock() + store.policy.token_seconds,
            upload=action == "enrol" if upload is None else upload,
            sealed=profile.cipher.seal("address", return_to.encode()) if return_to else None,
            far=far,
        )
        return token, insert_token(store, connection, token)


def insert_token(store: Store, connection: Connection, token: Token, **details: object) -> str:
    """Store a token and return its secret. One that is stored already gets a new secret, and the old stops working."""
    secret = _TOKEN_PREFIX + secrets.token_urlsafe(32)
    row = {**vars(token), "digest": digest(secret)}
    if not connection.execute(_tokens.update().filter_by(id=token.id), row).rowcount:
        connection.execute(_tokens.insert(), row)
    store.record(connection, "token", token.profile_id, token.action, **details)
    return secret


def token_from(row: Row[Any]) -> Token:
    return Token(**{each.name: getattr(row, each.name) for each in fields(Token)})


def _insert_key(store: Store, connection: Connection, label: str, scopes: tuple[str, ...]) -> tuple[ApiKey, str]:
    key, secret = ApiKey(schema.new_id(), label, scopes, store.clock(), None), _KEY_PREFIX + secrets.token_urlsafe(32)
    connection.execute(_keys.insert(), {**vars(key), "scopes": " ".join(scopes), "digest": digest(secret)})
    store.record(connection, "create_key", outcome=key.id)
    return key, secret


def digest(secret: str) -> bytes:
    """Return the hash by which a secret is stored and looked up."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()
