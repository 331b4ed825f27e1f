"""Voiceprints are filed under the model that made them. One that a model lacks is rebuilt from the kept audio."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from sqlalchemy import ColumnElement, Connection, Table, bindparam, exists, func, select

from sayso.accounts.errors import AccountError, Conflict
from sayso.accounts.people import additions, profiles, takes
from sayso.accounts.people.additions import Addition
from sayso.accounts.people.profiles import Profile
from sayso.accounts.people.takes import Take
from sayso.accounts.storage import Store, changes, erasures, schema
from sayso.accounts.storage.keyring import Cipher
from sayso.errors import AudioError, TextError, UnusableAudio
from sayso.verifier import Model, adaptation
from sayso.verifier.gallery import sketch
from sayso.voiceprint import EnrolledTake, Voiceprint

_table = schema.voiceprints
_THIS = (_table.c.profile_id == bindparam("profile")) & (_table.c.model == bindparam("model"))
_SEALED = select(_table.c.sealed).where(_THIS)
_UNUSABLE = UnusableAudio, TextError, AudioError
ENROLLED = profiles.IS_ACCOUNT & schema.profiles.c.stage.in_(profiles.USABLE)


def build(model: Model, kept: Sequence[Take], learnt: Iterable[EnrolledTake] = ()) -> Voiceprint:
    texts = [take.text or "" for take in kept]
    # The takes were checked against each other as they came, and another model must not turn the person out now.
    observed = model.enroller.observe_all([take.recording(model.band) for take in kept], texts if any(texts) else None)
    return adaptation.adapted(model, model.enroller.voiceprint(list(observed.values())), list(learnt))


def extended(store: Store, model: Model, profile: Profile, kept: Sequence[Take]) -> Voiceprint:
    """Build a voiceprint from these takes and the profile's additions."""
    return build(model, kept, additions.adaptation_takes(store, profile, model).values())


def serving(store: Store, model: Model, profile: Profile, kept: Sequence[Take]) -> Voiceprint:
    """Build the `extended` voiceprint, and raise an error unless the person could log in with it."""
    voiceprint = extended(store, model, profile, kept)
    _require_serving(model, profile, voiceprint, kept)
    return voiceprint


def put(connection: Connection, profile: Profile, voiceprint: Voiceprint) -> None:
    _replace(connection, _table, profile, voiceprint.model, profile.cipher.seal("voiceprint", voiceprint.to_bytes()))
    if small := sketch(voiceprint):
        put_sketch(connection, profile, voiceprint.model, small)
    changes.note(connection, profile.id)


def put_sketch(connection: Connection, profile: Profile, model: str, small: bytes) -> None:
    _replace(connection, schema.sketches, profile, model, profile.cipher.seal("sketch", small))


def drop(connection: Connection, profile: Profile, models: Sequence[str] | None = None) -> None:
    """Delete a held profile's voiceprints for these models, or for all. Each is rebuilt if its model needs it."""
    for table in (_table, schema.sketches):
        theirs = table.delete().where(table.c.profile_id == profile.id)
        connection.execute(theirs if models is None else theirs.where(table.c.model.in_(models)))
    changes.note(connection, profile.id)


def withdraw_additions(store: Store, connection: Connection, profile: Profile, withdrawn: Sequence[Addition]) -> None:
    """Take additions out of a held profile, whose voiceprint is rebuilt when it is next needed.

    Any accept so far may have rested on them, so those are withdrawn too.
    """
    for addition in withdrawn:
        additions.remove(connection, addition.id)
        drop(connection, profile)
        erasures.note(store.keyring, "withdraw", addition.id)
        store.record(connection, "withdraw", profile.id, addition.id)
    if withdrawn:
        profiles.update(connection, profile, revision=profile.revision + 1, generation=profile.generation + 1)


def get(store: Store, model: Model, profile: Profile) -> Voiceprint:
    row = store.database.first(_SEALED, {"profile": profile.id, "model": model.id})
    if row is None:
        return _rebuild(store, model, profile)
    return opened(profile.cipher, row.sealed)


def opened(cipher: Cipher, sealed: bytes) -> Voiceprint:
    """Decrypt a stored voiceprint. That authenticates it, so its own checksum need not be checked."""
    return Voiceprint.from_bytes(cipher.open("voiceprint", sealed), check=False)


def current(store: Store, model: Model, profile: Profile) -> Voiceprint:
    """Return the voiceprint. One of format 1 is rebuilt if it can be, since it may hold a greeting as the voice."""
    voiceprint = get(store, model, profile)
    if not voiceprint.identity:
        with suppress(Conflict):
            return _rebuild(store, model, profile)
    return voiceprint


def models_of(store: Store, profile: Profile) -> list[str]:
    """Return the ids of the models that have a voiceprint of this person."""
    return sorted(row.model for row in store.database.rows(select(_table.c.model).filter_by(profile_id=profile.id)))


def rebuild_all(store: Store, model: Model) -> Iterator[tuple[Profile, AccountError | None]]:
    """Give `model` a voiceprint of everyone who lacks one, yielding each with what went wrong, if anything.

    Each is committed alone, so a second run goes on from where the first stopped. Other models' voiceprints stay.
    """
    for profile in profiles.every(store, _lacking(model)):
        if profile.state == "expired":
            continue
        try:
            _rebuild(store, model, profile)
        except AccountError as error:
            yield profile, error
        else:
            yield profile, None


def count_missing(store: Store, model: Model) -> int:
    return store.database.first(select(func.count()).select_from(schema.profiles).where(_lacking(model)))[0]


def prune(store: Store, model: Model) -> int:
    """Drop other models' voiceprints of everyone whom `model` can serve. Returns how many.

    Its own voiceprint is tried first, and if that cannot serve the person, it is the one to go.
    """
    theirs = _table.c.profile_id == schema.profiles.c.id
    both = exists().where(theirs, _table.c.model == model.id) & exists().where(theirs, _table.c.model != model.id)
    count = 0
    for profile in profiles.every(store, ENROLLED & both):
        with suppress(AccountError):  # Reset or erased meanwhile.
            try:
                _require_serving(model, profile, get(store, model, profile), list(takes.kept(store, profile)))
            except _UNUSABLE:
                _drop(store, profile, [model.id])
            else:
                count += _drop(store, profile, [each for each in models_of(store, profile) if each != model.id])
    store.record_alone("prune", outcome=model.id)
    return count


def require_unchanged(before: Profile, now: Profile) -> None:
    if now.revision != before.revision:
        raise Conflict("enrolment_changed", f"the enrolment of {before.name!r} changed meanwhile: try again")


def _drop(store: Store, profile: Profile, models: Sequence[str]) -> int:
    with profiles.holding(store, profile.id) as (connection, now):
        require_unchanged(profile, now)
        drop(connection, profile, models)
    return len(models)


def _replace(connection: Connection, table: Table, profile: Profile, model: str, sealed: bytes) -> None:
    connection.execute(table.delete().filter_by(profile_id=profile.id, model=model))
    connection.execute(table.insert(), {"profile_id": profile.id, "model": model, "sealed": sealed})


def _require_serving(model: Model, profile: Profile, voiceprint: Voiceprint, kept: Sequence[Take]) -> None:
    """Raise TextError unless the person can log in as they did before. A model may enrol takes that it cannot serve."""
    if profile.details.condition == "free" and voiceprint.phrase:
        raise TextError("it verifies only its own phrase, and these are free speech")
    if profile.details.condition == "prompted":
        model.prompt(voiceprint)
    if all(model.verify(voiceprint, take.recording(model.band), take.text).reason == "wrong_words" for take in kept):
        raise TextError("it hears other words in them than it expects")


def _lacking(model: Model) -> ColumnElement[bool]:
    return ENROLLED & ~exists().where(_table.c.profile_id == schema.profiles.c.id, _table.c.model == model.id)


def _rebuild(store: Store, model: Model, profile: Profile) -> Voiceprint:
    kept = list(takes.kept(store, profile))
    require_unchanged(profile, profiles.by_id(store, profile.id))
    try:
        voiceprint = serving(store, model, profile, kept)
    except _UNUSABLE as error:
        message = f"{profile.name!r} was enrolled with another model, and model {model.id} cannot use the takes"
        raise Conflict("other_model", f"{message}: {error}") from error
    with profiles.holding(store, profile.id) as (connection, now):
        require_unchanged(profile, now)
        put(connection, profile, voiceprint)
        store.record(connection, "rebuild", profile.id, model.id)
    return voiceprint
