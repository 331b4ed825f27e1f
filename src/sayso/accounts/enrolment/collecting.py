"""Collecting a development set: colleagues follow one link, consent, and say a phrase a few times.

A contributor is a profile that belongs to a collection, so is encrypted, erased and expired like any other.
"""

import json
from collections import defaultdict
from dataclasses import dataclass
from itertools import islice
from typing import Any

from sqlalchemy import Connection, Row, exc, func, select

from sayso.accounts.enrolment import enrolment
from sayso.accounts.enrolment.agreement import TakeRefused, check_takes
from sayso.accounts.errors import Conflict, Invalid, NotFound
from sayso.accounts.names import checked_consent, checked_name, checked_new_phrase
from sayso.accounts.people import access, profiles, takes, voiceprints
from sayso.accounts.people.access import Token
from sayso.accounts.people.directory import folded
from sayso.accounts.people.profiles import Details, Profile
from sayso.accounts.people.takes import Take
from sayso.accounts.policy import DAY
from sayso.accounts.storage import Store, schema
from sayso.audio import Source
from sayso.jobs.labels import FEWEST_EXAMPLES, MOST_EXAMPLES, MOST_TAKES, SharedPhrase
from sayso.results import CLEARLY_NOT, advice_for
from sayso.runtime.erasure import empty_caches
from sayso.text import words
from sayso.verifier import Model

CONSENT = (
    "I agree that recordings of my voice are kept and used to train and test a speaker verification model. "
    "I can have them deleted at any time by asking whoever sent me this link."
)
MAX_LINK_DAYS = 90
SESSION_SECONDS = 4 * 3600  # One sitting, with its interruptions.

_table, _takes = schema.collections, schema.takes


@dataclass(frozen=True)
class Collection:
    id: str
    name: str
    phrase: str
    consent: str
    created_at: float


@dataclass(frozen=True)
class Session:
    """One sitting of one speaker."""

    id: str
    takes: int
    began_at: float


@dataclass(frozen=True)
class Speaker:
    """Someone who has answered. `session_list` holds their sessions that have a take, oldest first."""

    id: str
    name: str
    takes: int
    session_list: tuple[Session, ...]
    joined_at: float

    @property
    def sessions(self) -> int:
        return len(self.session_list)


def create(store: Store, name: str, phrase: str, consent: str = CONSENT) -> Collection:
    texts = [checked_name(name), checked_new_phrase(phrase), checked_consent(consent)]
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
    return [_collection(store, row) for row in store.database.rows(select(_table).order_by(_table.c.id))]


def size(store: Store, collection: Collection) -> tuple[int, int]:
    """Return the numbers of speakers and of takes."""
    counts = schema.profiles.c.takes
    query = select(func.count(), func.sum(counts)).where(schema.profiles.c.collection_id == collection.id, counts > 0)
    speakers, total = store.database.first(query)
    return speakers, total or 0


def checked_days(days: float) -> float:
    if not 0 < days <= MAX_LINK_DAYS:
        raise Invalid("invalid_days", f"a link lasts more than 0 days and up to {MAX_LINK_DAYS}")
    return days


def invite(store: Store, collection: Collection, days: float = 14, key_id: str | None = None) -> tuple[Token, str]:
    """Return the token and secret of a link that all the colleagues share. Any earlier link stops working."""
    token = Token(schema.new_id(), "invite", key_id, None, collection.id, store.clock() + checked_days(days) * DAY)
    with store.database.writing() as connection:
        connection.execute(schema.tokens.delete().filter_by(collection_id=collection.id, action="invite"))
        return token, access.insert_token(store, connection, token)


def link_expiry(store: Store, collection: Collection) -> float | None:
    """Return when the collection's link stops working, or None if it has none that works."""
    tokens = schema.tokens
    query = select(tokens.c.expires_at).filter_by(collection_id=collection.id, action="invite")
    link = store.database.first(query.where(tokens.c.expires_at > store.clock()))
    return link.expires_at if link else None


def join(store: Store, invitation: Token, name: str, returning: bool | None = None) -> tuple[Token, str]:
    """Record a colleague's consent and begin a session. Someone who returns under the same name stays one speaker.

    `returning` is what they say of themselves. If False, a name that has been given before is refused, so that they can
    be asked. If True, they go on with a session that they left unfinished.
    """
    collection = of_token(store, invitation)
    profile = next(iter(_namesakes(store, collection, name)), None)
    if profile and returning is False:
        raise Conflict("name_taken", "someone has answered under this name: if it was you, say that you are returning")
    with store.database.writing() as connection:
        if profile is None:
            consent = enrolment.consent_to(store, collection.consent)
            details = Details(checked_name(name), "global", (collection.phrase,), consent)
            profile = profiles.insert(store, connection, details, collection.id)
        profiles.hold(store, connection, profile.id).require_open()
        session = (_unfinished(store, connection, profile) if returning else None) or schema.new_id()
        expires_at = store.clock() + SESSION_SECONDS
        token = Token(session, "contribute", invitation.key_id, profile.id, collection.id, expires_at, upload=True)
        return token, access.insert_token(store, connection, token)


def remaining(store: Store, session: Token) -> int:
    """Return how many takes the session still asks for."""
    with store.database.reading() as connection:
        return max(0, store.policy.takes - _count(connection, session.profile_id, session.id))


def contribute(store: Store, model: Model, session: Token, audio: Source) -> int:
    """Add a take to the session, and return how many remain.

    It must agree with this session's takes as an enrolment's would. It must also not be clearly another voice than
    the speaker's first session, or other words than the colleagues say.
    """
    profile = profiles.by_id(store, session.profile_id or "")
    if not (wanted := remaining(store, session)):
        raise Conflict("session_complete", "this session has all its takes")
    if profile.takes >= store.policy.max_takes:
        raise Conflict("too_many_takes", f"a speaker gives at most {store.policy.max_takes} takes")
    take = Take(takes.decode(store, audio, model.rate), profile.details.phrase, session.id)
    kept = list(takes.kept(store, profile))
    new = check_takes(store, model, profile, [take], [other for other in kept if other.session == session.id])
    if reason := _unlike_first_session(model, take, kept) or _unlike_colleagues(store, model, profile, take):
        store.record_alone("take", profile.id, reason)
        raise TakeRefused(reason, advice_for(reason))
    with profiles.holding(store, profile.id) as (connection, now):
        voiceprints.require_unchanged(profile, now)
        enrolment.write_takes(store, connection, now, new, None)
    return wanted - 1


def start_again(store: Store, session: Token) -> None:
    """Erase the takes of an unfinished session. The speaker's other sessions stay."""
    with profiles.holding(store, session.profile_id or "") as (connection, profile):
        if not (dropped := _count(connection, profile.id, session.id)):
            return
        if dropped >= store.policy.takes:
            raise Conflict("session_complete", "this session has all its takes")
        _drop_takes(connection, profile, session.id)
        store.record(connection, "start_again", profile.id)
    store.database.scrub()


def erase_session(store: Store, collection: Collection, name: str, session_id: str) -> None:
    """Erase one session of a speaker, such as one that somebody else gave under their name. The others stay."""
    missing = NotFound("session_not_found", f"{name!r} has no session {session_id!r}")
    take = store.database.first(select(_takes.c.profile_id).filter_by(session=session_id).limit(1))
    owner = take.profile_id if take else None
    if owner not in [each.id for each in _namesakes(store, collection, name)]:
        raise missing
    empty_caches()
    with profiles.holding(store, str(owner)) as (connection, profile):
        if not _count(connection, profile.id, session_id):
            raise missing
        _drop_takes(connection, profile, session_id)
        connection.execute(schema.tokens.delete().filter_by(id=session_id))  # Or its browser could record it again.
        store.record(connection, "erase_session", profile.id)
    store.database.scrub()


def speakers(store: Store, collection: Collection) -> list[Speaker]:
    """Return everyone who has consented, in the order they came."""
    query = select(_takes.c.profile_id, _takes.c.session, func.count()).join(schema.profiles)
    query = query.where(schema.profiles.c.collection_id == collection.id).group_by(
        _takes.c.profile_id, _takes.c.session
    )
    sessions = defaultdict(list)
    for profile_id, session_id, count in store.database.rows(query.order_by(_takes.c.session)):
        # An id begins with the microsecond at which it was made.
        sessions[profile_id].append(Session(session_id, count, int(session_id[:14], 16) / 1e6))
    people = contributors(store, collection)
    return [Speaker(each.id, each.name, each.takes, tuple(sessions[each.id]), each.created_at) for each in people]


def withdraw(store: Store, collection: Collection, name: str) -> list[Profile]:
    """Erase a colleague, under each spelling of their name. Returns the profiles that were erased."""
    found = _namesakes(store, collection, name) or [profiles.get(store, name, collection.id)]
    for profile in found:
        profiles.delete(store, profile.name, collection.id)
    return found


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


def _unlike_first_session(model: Model, take: Take, kept: list[Take]) -> str | None:
    """Return why a returning speaker's take is refused, if it is.

    A voice is kept unless it is clearly another, since another day and microphone are what a development set is for.
    """
    if not kept or kept[0].session == take.session:
        return None
    first = [(each.recording(model.band), each.text) for each in kept if each.session == kept[0].session]
    result = model.check_take(take.recording(model.band), take.text, first[:MOST_TAKES])
    is_another = result.reason == "different_voice" and (result.score or 0) < CLEARLY_NOT
    return result.reason if is_another or result.reason == "wrong_words" else None


def _unlike_colleagues(store: Store, model: Model, profile: Profile, take: Take) -> str | None:
    """Return `wrong_words` if the take does not say what the first few colleagues said. It takes three to tell."""
    people = schema.profiles.c
    others = (people.collection_id == profile.collection_id) & (people.id != profile.id) & (people.takes > 0)
    colleagues = list(islice(profiles.every(store, others), MOST_EXAMPLES))
    if len(colleagues) < FEWEST_EXAMPLES:
        return None
    examples = [first.recording(model.band) for each in colleagues for first in islice(takes.kept(store, each), 1)]
    phrase = SharedPhrase(model, examples, words(take.text))
    return "wrong_words" if phrase.odds(take.recording(model.band)) < CLEARLY_NOT else None


def _drop_takes(connection: Connection, profile: Profile, session_id: str) -> None:
    connection.execute(_takes.delete().filter_by(profile_id=profile.id, session=session_id))
    left = connection.scalars(select(_takes.c.number).filter_by(profile_id=profile.id).order_by("number")).all()
    for place, number in enumerate(left):  # The next take is numbered by their count.
        connection.execute(_takes.update().filter_by(profile_id=profile.id, number=number).values(number=place))
    seconds = profile.speech_seconds * len(left) / profile.takes  # No take's own length is kept.
    profiles.update(connection, profile, takes=len(left), speech_seconds=seconds, revision=profile.revision + 1)


def _namesakes(store: Store, collection: Collection, name: str) -> list[Profile]:
    """Return those who gave this name, whatever its letter case, accents and spacing, with an exact match first."""
    name = checked_name(name)
    found = [each for each in contributors(store, collection) if folded(each.name) == folded(name)]
    return sorted(found, key=lambda each: each.name != name)


def _unfinished(store: Store, connection: Connection, profile: Profile) -> str | None:
    """Return the id of the speaker's latest session, if it is still open and lacks takes."""
    tokens = schema.tokens
    live = select(tokens.c.id).where(tokens.c.profile_id == profile.id, tokens.c.expires_at > store.clock())
    latest = connection.scalar(live.order_by(tokens.c.id.desc()).limit(1))
    return latest if latest and _count(connection, profile.id, latest) < store.policy.takes else None


def _count(connection: Connection, profile_id: str | None, session: str) -> int:
    query = select(func.count()).select_from(_takes).filter_by(profile_id=profile_id, session=session)
    return connection.execute(query).scalar_one()


def _one(store: Store, missing: str, **columns: object) -> Collection:
    row = store.database.first(select(_table).filter_by(**columns))
    if row is None:
        raise NotFound("collection_not_found", missing)
    return _collection(store, row)


def _collection(store: Store, row: Row[Any]) -> Collection:
    name, phrase, consent = json.loads(store.cipher.open("collection", row.sealed))
    return Collection(row.id, name, phrase, consent, row.created_at)
