"""Collecting a development set: colleagues follow one link, consent, and say a phrase a few times.

A contributor is a profile that belongs to a collection, so is encrypted, erased and expired like any other.
"""

import json
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Row, exc, func, select

from sayso.accounts import access, enrolment, profiles, schema, takes, voiceprints
from sayso.accounts.access import Token
from sayso.accounts.agreement import check_takes
from sayso.accounts.errors import Conflict, Invalid, NotFound
from sayso.accounts.names import checked_consent, checked_name, checked_phrase
from sayso.accounts.policy import DAY
from sayso.accounts.profiles import Details, Profile
from sayso.accounts.store import Store
from sayso.accounts.takes import Take
from sayso.audio import Source
from sayso.runtime.erasure import empty_caches
from sayso.verifier import Model

CONSENT = (
    "I agree that recordings of my voice are kept and used to train and test a speaker verification model. "
    "I can have them deleted at any time by asking whoever sent me this link."
)
MAX_LINK_DAYS = 90

_table = schema.collections


@dataclass(frozen=True)
class Collection:
    id: str
    name: str
    phrase: str
    consent: str
    created_at: float


def create(store: Store, name: str, phrase: str, consent: str = CONSENT) -> Collection:
    texts = [checked_name(name), checked_phrase(phrase), checked_consent(consent)]
    collection = Collection(schema.new_id(), texts[0], texts[1], texts[2], store.clock())
    row = {"id": collection.id, "tag": store.tag("collection", collection.name), "created_at": collection.created_at}
    try:
        with store.database.writing() as connection:
            row["sealed"] = store.cipher.seal("collection", json.dumps(texts).encode())
            connection.execute(_table.insert(), row)
            store.record(connection, "create_collection", outcome=collection.id)
    except exc.IntegrityError as error:
        raise Conflict("collection_exists", f"there is already a collection named {name!r}") from error
    return collection


def get(store: Store, name: str) -> Collection:
    return _one(store, f"there is no collection named {name!r}", tag=store.tag("collection", checked_name(name)))


def of_token(store: Store, token: Token) -> Collection:
    return _one(store, "the collection has been deleted", id=token.collection_id)


def every(store: Store) -> list[Collection]:
    with store.database.reading() as connection:
        return [_collection(store, row) for row in connection.execute(select(_table).order_by(_table.c.id))]


def size(store: Store, collection: Collection) -> tuple[int, int]:
    """The numbers of speakers and of takes."""
    counts = schema.profiles.c.takes
    query = select(func.count(), func.sum(counts)).where(schema.profiles.c.collection_id == collection.id, counts > 0)
    with store.database.reading() as connection:
        speakers, total = connection.execute(query).one()
    return speakers, total or 0


def invite(store: Store, collection: Collection, days: float = 14, key_id: str | None = None) -> tuple[Token, str]:
    """The token for a link that all the colleagues share. Any earlier link stops working."""
    if not 0 < days <= MAX_LINK_DAYS:
        raise Invalid("invalid_days", f"a link lasts up to {MAX_LINK_DAYS} days")
    token = Token(schema.new_id(), "invite", key_id, None, collection.id, store.clock() + days * DAY)
    with store.database.writing() as connection:
        connection.execute(schema.tokens.delete().filter_by(collection_id=collection.id, action="invite"))
        return token, access.insert_token(store, connection, token)


def join(store: Store, invitation: Token, name: str) -> tuple[Token, str]:
    """Record a colleague's consent and begin a session. Someone who returns under the same name stays one speaker."""
    collection = of_token(store, invitation)
    profile = profiles.find(store, name, collection.id)
    with store.database.writing() as connection:
        if profile is None:
            consent = enrolment.consent_to(store, collection.consent)
            details = Details(checked_name(name), "global", (collection.phrase,), consent)
            profile = profiles.insert(store, connection, details, collection.id)
        profiles.hold(store, connection, profile.id).require_open()
        expires_at = store.clock() + store.policy.token_seconds
        token = Token(schema.new_id(), "contribute", invitation.key_id, profile.id, collection.id, expires_at)
        return token, access.insert_token(store, connection, token)


def remaining(store: Store, session: Token) -> int:
    """How many takes the session still asks for."""
    query = select(func.count()).select_from(schema.takes).filter_by(profile_id=session.profile_id, session=session.id)
    with store.database.reading() as connection:
        return max(0, store.policy.takes - connection.execute(query).scalar_one())


def contribute(store: Store, model: Model, session: Token, audio: Source) -> int:
    """Add a take to the session, and return how many remain.

    It is compared with this session's takes only: another day and microphone are what a development set is for.
    """
    profile = profiles.by_id(store, session.profile_id or "")
    if not (wanted := remaining(store, session)):
        raise Conflict("session_complete", "this session has all its takes")
    if profile.takes >= store.policy.max_takes:
        raise Conflict("too_many_takes", f"a speaker gives at most {store.policy.max_takes} takes")
    take = Take(takes.decode(store, audio, model.rate), profile.details.phrase, session.id)
    earlier = [other for other in takes.kept(store, profile) if other.session == session.id]
    new = check_takes(store, model, profile, [take], earlier)
    with profiles.holding(store, profile.id) as (connection, now):
        voiceprints.require_unchanged(profile, now)
        enrolment.write_takes(store, connection, now, new, None)
    return wanted - 1


def contributors(store: Store, collection: Collection) -> list[Profile]:
    return list(profiles.every(store, schema.profiles.c.collection_id == collection.id))


def delete(store: Store, collection: Collection) -> int:
    """Erase a collection, and everyone in it. Returns how many people that was."""
    empty_caches()
    with store.database.writing() as connection:
        connection.execute(select(_table.c.id).filter_by(id=collection.id).with_for_update())
        people = connection.scalars(select(schema.profiles.c.id).filter_by(collection_id=collection.id)).all()
        for profile_id in people:
            profiles.erase(store, connection, profile_id)
        connection.execute(_table.delete().filter_by(id=collection.id))
        store.record(connection, "delete_collection", outcome=collection.id)
    store.database.scrub()
    return len(people)


def _one(store: Store, missing: str, **columns: object) -> Collection:
    with store.database.reading() as connection:
        row = connection.execute(select(_table).filter_by(**columns)).first()
    if row is None:
        raise NotFound("collection_not_found", missing)
    return _collection(store, row)


def _collection(store: Store, row: Row[Any]) -> Collection:
    name, phrase, consent = json.loads(store.cipher.open("collection", row.sealed))
    return Collection(row.id, name, phrase, consent, row.created_at)
