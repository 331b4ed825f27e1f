"""A person's record: finding it, and the steps of its life that need no model."""

import json
import math
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, bindparam, exc, select

from sayso.accounts.errors import Conflict, Locked, NotFound, TooSoon
from sayso.accounts.names import checked_name
from sayso.accounts.policy import DAY
from sayso.accounts.storage import Store, changes, erasures, schema
from sayso.accounts.storage.keyring import KEY_BYTES, Cipher
from sayso.runtime.erasure import empty_caches
from sayso.systems.fused import Condition

State = Literal["enrolling", "enrolled", "locked", "expired", "opted_out", "fraudster", "staff"]
USABLE = "provisional", "enrolled"  # The stages that have a voiceprint. The first still lacks takes.
VOICELESS = "expired", "opted_out"

_keys, _profiles = schema.data_keys, schema.profiles
_ROWS = select(_profiles, _keys.c.master, _keys.c.wrapped).join_from(_profiles, _keys)
_BY_TAG = _ROWS.where(_keys.c.tag == bindparam("tag"))
_BY_ID = _ROWS.where(_profiles.c.id == bindparam("id"))
_HELD = _ROWS.where(_profiles.c.id == bindparam("id")).with_for_update(of=_profiles)
_UPDATE = _profiles.update().where(_profiles.c.id == bindparam("which"))
IS_ACCOUNT = _profiles.c.collection_id.is_(None)


@dataclass(frozen=True)
class Consent:
    """What the person agreed to, and when."""

    text: str
    given_at: float


@dataclass(frozen=True)
class Details:
    """The encrypted part of a profile. `texts` are what its takes say, in turn: none for free speech.

    A `fraudster` is held with no consent, to be searched for, and can never log in. Nor can `staff`: an agent or
    a menu, whose voice is left out of everyone else's recordings.
    """

    name: str
    condition: Condition
    texts: tuple[str, ...]
    consent: Consent | None
    fraudster: bool = False
    staff: bool = False

    @property
    def role(self) -> str:
        """What the person is to the store, in words."""
        return "a fraudster" if self.fraudster else "a staff voice" if self.staff else "a customer"

    @property
    def phrase(self) -> str | None:
        return self.texts[0] if self.condition in ("global", "speaker") else None

    def sealed(self, cipher: Cipher) -> bytes:
        return cipher.seal("profile", json.dumps(asdict(self)).encode())


@dataclass(frozen=True)
class Profile:
    """A profile as it was when read. `revision` counts changes to its takes, and `heard` its fingerprints.

    complete: it has all the takes that the policy asks for. usable: it has a voiceprint, complete or not.
    generation: rises with whatever withdraws the accepts given so far, such as a lock, a reset or an opt-out.
    """

    id: str
    details: Details
    state: State
    complete: bool
    usable: bool
    takes: int
    speech_seconds: float
    remaining_takes: int | None
    remaining_seconds: float | None
    failures: int
    failed_at: float
    created_at: float
    expires_at: float
    revision: int
    heard: int
    generation: int
    collection_id: str | None
    cipher: Cipher = field(repr=False, compare=False)

    @property
    def name(self) -> str:
        return self.details.name

    @property
    def next_text(self) -> str | None:
        """What the next enrolment take should say."""
        texts = self.details.texts
        return texts[self.takes % len(texts)] if texts else None

    @property
    def holdings(self) -> str:
        return f"{self.takes} take{'s' * (self.takes != 1)}, with {self.speech_seconds:.1f} s of speech"

    @property
    def shortfall(self) -> str:
        """What an incomplete enrolment lacks, in words."""
        if self.remaining_takes is None:
            return f"needs {math.ceil(self.remaining_seconds or 0)} s more of speech"
        return f"needs {self.remaining_takes} more take{'s' * (self.remaining_takes != 1)}"

    def require_open(self) -> None:
        if self.state == "opted_out":
            raise Conflict("opted_out", f"{self.name!r} has opted out: record their consent before enrolling them")
        if self.state == "fraudster":
            raise Conflict("fraudster", f"{self.name!r} is held only to be searched for")
        if self.state == "staff":
            raise Conflict("staff", f"{self.name!r} is a staff voice, which is held only to be left out")
        if self.state == "locked":
            raise Locked("locked", f"{self.name!r} is locked until an administrator unlocks it")
        if self.state == "expired":
            raise Conflict("expired", f"{self.name!r} has expired through disuse: reset it and enrol again")

    def require_enrolled(self) -> None:
        self.require_open()
        if not self.usable:
            raise Conflict("not_enrolled", f"{self.name!r} has not finished enrolling")

    def require_standing(self, generation: int) -> None:
        """Refuse unless what was granted to the profile at that `generation` still holds."""
        self.require_open()
        if generation != self.generation:
            raise Conflict("enrolment_changed", f"{self.name!r} has been locked, reset or changed meanwhile")

    def require_unfinished(self) -> None:
        """Refuse to undo takes that someone already logs in with."""
        self.require_open()
        if self.usable:
            raise Conflict("already_enrolled", f"{self.name!r} is already enrolled")

    def wait_seconds(self, store: Store) -> float:
        """Return how long failures keep the profile from trying again."""
        waits = self.failures >= store.policy.failures_before_wait
        return max(0.0, self.failed_at + store.policy.wait_seconds - store.clock()) if waits else 0.0

    def require_attempt(self, store: Store) -> None:
        """Refuse unless the profile may try to log in now."""
        self.require_enrolled()
        if wait := self.wait_seconds(store):
            raise TooSoon("too_many_failures", f"{self.name!r} has failed {self.failures} times in a row", wait)


def get(store: Store, name: str, collection_id: str = "") -> Profile:
    profile = find(store, name, collection_id)
    if profile is None:
        raise NotFound("profile_not_found", f"there is no profile named {name!r}")
    return profile


def find(store: Store, name: str, collection_id: str = "") -> Profile | None:
    row = store.database.first(_BY_TAG, {"tag": _tag(store, name, collection_id)})
    return _profile(store, row) if row else None


def by_id(store: Store, profile_id: str) -> Profile:
    return _still_there(store, store.database.first(_BY_ID, {"id": profile_id}))


def read(store: Store, connection: Connection, profile_id: str) -> Profile:
    """Return the profile as this connection sees it, without holding it."""
    return _still_there(store, connection.execute(_BY_ID, {"id": profile_id}).first())


def page(store: Store, after: str = "", limit: int = 100, where: ColumnElement[bool] = IS_ACCOUNT) -> list[Profile]:
    """Return profiles in the order they were made, from just after the id `after`."""
    query = _ROWS.where(where, _profiles.c.id > after).order_by(_profiles.c.id).limit(limit)
    return [_profile(store, row) for row in store.database.rows(query)]


def every(store: Store, where: ColumnElement[bool] = IS_ACCOUNT) -> Iterator[Profile]:
    """Yield all the profiles that meet a condition, with no connection held between pages."""
    after = ""
    while batch := page(store, after, 500, where):
        yield from batch
        after = batch[-1].id


@contextmanager
def holding(store: Store, profile_id: str) -> Iterator[tuple[Connection, Profile]]:
    """Begin a transaction and hold the profile: give it as it is now, and let nobody else change it meanwhile."""
    with store.database.writing() as connection:
        yield connection, hold(store, connection, profile_id)


def hold(store: Store, connection: Connection, profile_id: str) -> Profile:
    return _still_there(store, connection.execute(_HELD, {"id": profile_id}).first())


def insert(store: Store, connection: Connection, details: Details, collection_id: str = "") -> Profile:
    profile_id, key, now = schema.new_id(), secrets.token_bytes(KEY_BYTES), store.clock()
    tag = _tag(store, details.name, collection_id)
    try:
        connection.execute(_keys.insert(), {"id": profile_id, "tag": tag, **store.keyring.wrap(profile_id, key)})
    except exc.IntegrityError as error:
        raise Conflict("profile_exists", f"there is already a profile named {details.name!r}") from error
    counts = dict.fromkeys(("revision", "takes", "speech_seconds", "heard", "failures", "failed_at"), 0)
    row = {"id": profile_id, "collection_id": collection_id or None, "sealed": details.sealed(Cipher(key))}
    start = {"stage": "enrolling", "locked": False, "staff": details.staff, "created_at": now, "active_at": now}
    connection.execute(_profiles.insert(), {**row, **counts, **start})
    basis = "fraudster" if details.fraudster else "with_consent" if details.consent else ""
    store.record(connection, "create", profile_id, basis)
    return hold(store, connection, profile_id)


def update(connection: Connection, profile: Profile, **columns: object) -> None:
    connection.execute(_UPDATE, {"which": profile.id, **columns})


def clear(store: Store, connection: Connection, profile: Profile, **columns: object) -> None:
    """Drop the enrolment, with its failures and whatever was issued on the strength of it."""
    voice = schema.takes, schema.voiceprints, schema.sketches, schema.attempts, schema.additions
    for table in (*voice, schema.prompts, schema.tokens):
        connection.execute(table.delete().where(table.c.profile_id == profile.id))
    if profile.usable:
        changes.note(connection, profile.id)
    if columns.get("stage") == "opted_out":
        erasures.note(store.keyring, "opt_out", profile.id, profile.revision)
    elif profile.takes:
        erasures.note(store.keyring, "reset", profile.id, profile.revision)
    later = {"revision": profile.revision + 1, "generation": profile.generation + 1}
    update(connection, profile, takes=0, speech_seconds=0, failures=0, **later, **columns)


def reset(store: Store, name: str) -> Profile:
    """Start the enrolment again. A lock or an opt-out stays, and so do the fingerprints of old recordings."""
    found = get(store, name)
    empty_caches()
    with holding(store, found.id) as (connection, profile):
        start_afresh(store, connection, profile)
    store.database.scrub()
    return by_id(store, profile.id)


def start_afresh(store: Store, connection: Connection, profile: Profile) -> None:
    """Reset a held profile."""
    stage = "opted_out" if profile.state == "opted_out" else "enrolling"
    clear(store, connection, profile, stage=stage, active_at=store.clock())
    _change_key(store, connection, profile)
    store.record(connection, "reset", profile.id)


def lock(store: Store, name: str) -> Profile:
    with holding(store, get(store, name).id) as (connection, profile):
        lock_held(store, connection, profile)
    return by_id(store, profile.id)


def lock_held(store: Store, connection: Connection, profile: Profile, cause: str = "") -> None:
    """Lock a held profile. Its accepts are withdrawn, and an unlock does not give them back."""
    update(connection, profile, locked=True, generation=profile.generation + 1)
    store.record(connection, "lock", profile.id, cause)


def unlock(store: Store, name: str) -> Profile:
    """Lift a lock, and forget the failures."""
    with holding(store, get(store, name).id) as (connection, profile):
        update(connection, profile, locked=False, failures=0)
        store.record(connection, "unlock", profile.id)
    return by_id(store, profile.id)


def delete(store: Store, name: str, collection_id: str = "") -> str:
    """Erase a person. Returns the id under which the audit log still shows that it was done."""
    found = get(store, name, collection_id)
    empty_caches()  # First, so that after a crash the person is still there to be erased again.
    with holding(store, found.id) as (connection, profile):
        erase(store, connection, profile.id)
    store.database.scrub()
    return profile.id


def erase(store: Store, connection: Connection, profile_id: str) -> None:
    if connection.scalar(select(_profiles.c.stage).filter_by(id=profile_id)) in USABLE:
        changes.note(connection, profile_id)
    connection.execute(_keys.delete().where(_keys.c.id == profile_id))  # Everything else hangs from the key.
    erasures.note(store.keyring, "delete", profile_id)
    store.record(connection, "delete", profile_id)


def expire_idle(store: Store) -> int:
    """Erase the voice of everyone idle for too long, keeping their name and consent. Returns how many."""
    idle = _profiles.c.active_at <= store.clock() - store.policy.idle_days * DAY
    count = 0
    for found in every(store, idle & _profiles.c.stage.not_in(VOICELESS)):
        if not count:
            empty_caches()
        with store.database.writing() as connection:
            row = connection.execute(_HELD, {"id": found.id}).first()
            if row is None or row.stage == "expired" or (profile := _profile(store, row)).state != "expired":
                continue
            forget_voice(store, connection, profile, "expired")
            store.record(connection, "expire", profile.id)
            count += 1
    return count


def forget_voice(store: Store, connection: Connection, profile: Profile, stage: str) -> None:
    """Erase all of a held profile but its `details`."""
    connection.execute(schema.fingerprints.delete().where(schema.fingerprints.c.profile_id == profile.id))
    clear(store, connection, profile, stage=stage)
    _change_key(store, connection, profile)


def _change_key(store: Store, connection: Connection, profile: Profile) -> None:
    """Move what a cleared profile keeps to a new key, so that no remnant under the old one can be read."""
    key, table = secrets.token_bytes(KEY_BYTES), schema.fingerprints
    cipher, theirs = Cipher(key), table.c.profile_id == profile.id
    connection.execute(_keys.update().where(_keys.c.id == profile.id), store.keyring.wrap(profile.id, key))
    update(connection, profile, sealed=profile.details.sealed(cipher))
    for row in connection.execute(select(table).where(theirs)).all():
        sealed = cipher.seal("fingerprint", profile.cipher.open("fingerprint", row.sealed))
        connection.execute(table.update().where(theirs, table.c.number == row.number), {"sealed": sealed})


def _tag(store: Store, name: str, collection_id: str) -> bytes:
    return store.tag(f"profile:{collection_id}", checked_name(name))


def _still_there(store: Store, row: Any) -> Profile:
    if row is None:
        raise NotFound("profile_not_found", "the profile has been deleted")
    return _profile(store, row)


def _profile(store: Store, row: Any) -> Profile:
    cipher = Cipher(store.keyring.unwrap(row.id, row.master, row.wrapped))
    plain = json.loads(cipher.open("profile", row.sealed))
    consent = Consent(**plain["consent"]) if plain["consent"] else None
    details = Details(**plain | {"texts": tuple(plain["texts"]), "consent": consent})
    policy, complete = store.policy, row.stage == "enrolled"
    expires_at = row.active_at + policy.idle_days * DAY
    lacking = 0 if complete else policy.lacking(len(details.texts), row.takes, row.speech_seconds)
    return Profile(
        id=row.id,
        details=details,
        state=_state(row, details, idle=store.clock() >= expires_at),
        complete=complete,
        usable=row.stage in USABLE,
        takes=row.takes,
        speech_seconds=row.speech_seconds,
        remaining_takes=max(int(lacking), int(not complete)) if details.texts else None,
        remaining_seconds=None if details.texts else float(lacking),
        failures=row.failures,
        failed_at=row.failed_at,
        created_at=row.created_at,
        expires_at=expires_at,
        revision=row.revision,
        heard=row.heard,
        generation=row.generation,
        collection_id=row.collection_id,
        cipher=cipher,
    )


def _state(row: Any, details: Details, idle: bool) -> State:
    if row.stage in VOICELESS:
        return row.stage
    if idle:
        return "expired"
    if details.fraudster:
        return "fraudster"
    if details.staff:
        return "staff"
    return "locked" if row.locked else "enrolled" if row.stage == "enrolled" else "enrolling"
