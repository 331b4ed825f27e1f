"""Verifying a claim: the model's decision, guarded against replays and guessing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields

from sqlalchemy import Connection

from sayso.accounts import cohort, heard, profiles, prompts, takes, voiceprints
from sayso.accounts.errors import Conflict, Invalid, Locked, StoreError, TooSoon
from sayso.accounts.profiles import Profile
from sayso.accounts.replay import Reuse, judged, replayed
from sayso.accounts.store import Store
from sayso.audio import Source
from sayso.frontend.fingerprint import Fingerprint, fingerprint
from sayso.recording import Recording
from sayso.verifier import Model, Result


@dataclass(frozen=True)
class Login(Result):
    """attempt: the id by which a rejection can be vouched for, if it can. tries: how many were judged together."""

    attempt: str | None = None
    tries: int = 1

    @staticmethod
    def of(result: Result, attempt: str | None = None, tries: int = 1) -> "Login":
        shared = {field.name: getattr(result, field.name) for field in fields(Result)}
        return Login(**shared, attempt=attempt, tries=tries)


def login(
    store: Store,
    model: Model,
    name: str,
    audio: Source,
    text: str | None = None,
    *,
    prompt: str | None = None,
    far: float | None = None,
) -> Login:
    """Judge one attempt to log in. The recording is used up, and a rejection counts towards the wait and the lock.

    A prompted profile needs the id of a `prompt`, or a `text` that the caller chose and answers for.

    Attempts are scored in parallel and settled one at a time, under the profile's lock. One that would then break
    the limits raises, and its result is told to nobody: so parallel guesses gain nothing over serial ones.
    """
    profile = profiles.get(store, name)
    with _refusals_recorded(store, profile, "login"):
        profile.require_attempt(store)
        if prompt is None:
            _require_text(profile, text)
        sound = takes.open_recording(store, audio, model.band)
        text = text if prompt is None else prompts.use(store, profile, prompt)
        result, mark, used = _judge(store, model, profile, sound, text, far)
    return settle(store, model, profile, result, mark=mark, used=used, recording=sound)


def settle(
    store: Store,
    model: Model,
    profile: Profile,
    result: Result,
    *,
    mark: Fingerprint | None = None,
    used: Reuse | None = None,
    recording: Recording | None = None,
    action: str = "login",
) -> Login:
    """Make a result one attempt, for lockout, replay and the audit log. `profile` is as it was when judging began.

    mark: the sound to use up. used: what in it had been heard by then, unless that is yet to be searched.
    recording: the speech that the voiceprint may learn from, if a rejection is vouched for.
    """
    with _refusals_recorded(store, profile, action), profiles.holding(store, profile.id) as (connection, now):
        voiceprints.require_unchanged(profile, now)
        now.require_attempt(store)
        if mark and result.decision != "retry":
            since = heard.before(connection, now, mark, first=profile.heard if used else 0)
            if since.takes_from(used) if used else since.replays:
                result, mark = replayed(result), None
        store.record(connection, action, profile.id, result.reason or result.decision)
        _count(store, connection, now, result, mark)
    return Login.of(result)


def check(
    store: Store, model: Model, name: str, audio: Source, text: str | None = None, *, far: float | None = None
) -> Login:
    """What `login` would decide, for the store's owner: it uses nothing up, counts nothing and never waits.

    It still refuses a locked profile, and rejects a recording that has enrolled or logged in.
    """
    profile = profiles.get(store, name)
    profile.require_enrolled()
    _require_text(profile, text)
    sound = takes.open_recording(store, audio, model.band)
    result, *_ = _judge(store, model, profile, sound, text, far)
    with profiles.holding(store, profile.id) as (connection, now):
        if result.decision == "accept":
            profiles.update(connection, now, active_at=store.clock())
        store.record(connection, "check", profile.id, result.reason or result.decision)
    return Login.of(result)


@contextmanager
def _refusals_recorded(store: Store, profile: Profile, action: str) -> Iterator[None]:
    try:
        yield
    except (TooSoon, Locked, Conflict) as refusal:
        with store.database.writing() as connection:
            store.record(connection, action, profile.id, refusal.code)
        raise


def _require_text(profile: Profile, text: str | None) -> None:
    if text is None and profile.details.condition == "prompted":
        raise Invalid("prompt_required", f"{profile.name!r} is enrolled for prompts: say which one was given")


def _judge(
    store: Store, model: Model, profile: Profile, recording: Recording, text: str | None, far: float | None
) -> tuple[Result, Fingerprint | None, Reuse]:
    """The result, the recording's fingerprint if something fresh was judged, and what in it was heard before."""
    voiceprint, mark = voiceprints.current(store, model, profile), fingerprint(recording.audio())
    try:
        with store.database.reading() as connection:
            used = heard.before(connection, profile, mark)
    except StoreError:  # A reset meanwhile has changed the profile's key.
        voiceprints.require_unchanged(profile, profiles.by_id(store, profile.id))
        raise
    measuring = cohort.measuring(store, model)
    result = judged(lambda sound: measuring.verify(voiceprint, sound, text, far), recording, used)
    return result, None if result.decision == "retry" or used.nothing_fresh else mark, used


def _count(store: Store, connection: Connection, profile: Profile, result: Result, mark: Fingerprint | None) -> None:
    """Rejected recordings are remembered too, or one that nearly passed could be retouched until it did."""
    if result.decision == "retry":
        return
    if mark:
        heard.add(connection, profile, profile.heard, mark)
    count = profile.heard + bool(mark)
    if result.decision == "accept":
        profiles.update(connection, profile, heard=count, failures=0, active_at=store.clock())
        return
    failures = profile.failures + 1
    locked = failures >= store.policy.failures_before_lock
    profiles.update(connection, profile, heard=count, failures=failures, failed_at=store.clock(), locked=locked)
    if locked:
        store.record(connection, "lock", profile.id, "too_many_failures")
