"""Verifying a claim: the model's decision, guarded against replays and guessing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace

from sqlalchemy import Connection

from sayso import learning, tries
from sayso.accounts import attempts, cohort, heard, profiles, prompts, takes, voiceprints
from sayso.accounts.errors import Conflict, Invalid, Locked, StoreError, TooSoon
from sayso.accounts.profiles import Profile
from sayso.accounts.replay import Reuse, replayed
from sayso.accounts.store import Store
from sayso.audio import Source
from sayso.frontend.fingerprint import Fingerprint, fingerprint
from sayso.recording import Recording
from sayso.verifier import Model, Result
from sayso.voiceprint import EnrolledTake


@dataclass(frozen=True)
class Login(Result):
    """attempt: the id by which a rejection can be vouched for, if it can. tries: how many were judged together.

    moved: how far the earlier tries have moved the threshold. It tells of their scores, so hide it wherever those are.
    """

    attempt: str | None = None
    tries: int = 1
    moved: float = 0.0

    @staticmethod
    def of(result: Result) -> "Login":
        return Login(**{field.name: getattr(result, field.name) for field in fields(Result)})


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
    """Judge one try at logging in. The recording is used up, and a rejection counts towards the wait and the lock.

    A prompted profile needs the id of a `prompt`, or a `text` that the caller chose and answers for.
    Up to three tries in a row by the store's actor are one login, for which `far` holds.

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
        judged = _judge(store, model, profile, sound, text, far, is_try=True)
        lesson = _lesson(store, model, profile, judged.result, judged.fresh, text)
        with profiles.holding(store, profile.id) as (connection, now):
            result, mark = _still_fresh(store, connection, profile, now, judged.result, judged.mark, judged.used)
            earlier = attempts.earlier(store, connection, now, model.id)
            result, height = tries.overtaken(model, result, judged.height, earlier)
            heights = tries.after(model, earlier, result, height)
            attempt = _count(store, connection, now, result, mark, "login", lesson, heights)
    later = height != tries.FIRST and result.score is not None
    moved = (height - tries.FIRST) * tries.halving(model, result.far) if later else 0.0
    return replace(Login.of(result), attempt=attempt, tries=len(earlier) + 1, moved=moved)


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
    with _refusals_recorded(store, profile, action):
        lesson = _lesson(store, model, profile, result, recording, None) if recording else None
        with profiles.holding(store, profile.id) as (connection, now):
            result, mark = _still_fresh(store, connection, profile, now, result, mark, used)
            earlier = attempts.earlier(store, connection, now, model.id)
            attempt = _count(store, connection, now, result, mark, action, lesson, earlier)
    return replace(Login.of(result), attempt=attempt)


def check(
    store: Store, model: Model, name: str, audio: Source, text: str | None = None, *, far: float | None = None
) -> Login:
    """A lone trial, for the store's owner: it uses nothing up, counts nothing and never waits.

    It still refuses a locked profile, and rejects a recording that has enrolled or logged in.
    """
    profile = profiles.get(store, name)
    profile.require_enrolled()
    _require_text(profile, text)
    sound = takes.open_recording(store, audio, model.band)
    result = _judge(store, model, profile, sound, text, far, is_try=False).result
    with profiles.holding(store, profile.id) as (connection, now):
        if result.decision == "accept":
            profiles.update(connection, now, active_at=store.clock())
        store.record(connection, "check", profile.id, result.reason or result.decision)
    return Login.of(result)


@dataclass(frozen=True)
class _Judged:
    """mark: the recording's fingerprint, if something fresh was judged. used: what in it had been heard before.

    fresh: the rest of it. height: what it had to reach, as `tries` counts.
    """

    result: Result
    mark: Fingerprint | None
    used: Reuse
    fresh: Recording
    height: float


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


@contextmanager
def _unless_reset(store: Store, profile: Profile) -> Iterator[None]:
    """A reset meanwhile changes the profile's key, and must not look like a damaged store."""
    try:
        yield
    except StoreError:
        voiceprints.require_unchanged(profile, profiles.by_id(store, profile.id))
        raise


def _judge(
    store: Store,
    model: Model,
    profile: Profile,
    recording: Recording,
    text: str | None,
    far: float | None,
    is_try: bool,
) -> _Judged:
    mark = fingerprint(recording.audio())
    with _unless_reset(store, profile):
        voiceprint = voiceprints.current(store, model, profile)
        with store.database.reading() as connection:
            used = heard.before(connection, profile, mark)
            height = tries.needed(attempts.earlier(store, connection, profile, model.id)) if is_try else 0.0
    if not used.stretches and recording.speech() is recording.audio():
        recording.derived(Fingerprint, lambda: mark)  # The model wants that of the speech, which is all of it.
    measuring, fresh = cohort.measuring(store, model), used.fresh_part(recording)
    result = used.verdict(measuring.verify(voiceprint, fresh, text, far, looks=2**height))
    return _Judged(result, None if result.decision == "retry" or used.nothing_fresh else mark, used, fresh, height)


def _lesson(
    store: Store, model: Model, profile: Profile, result: Result, recording: Recording, text: str | None
) -> EnrolledTake | None:
    if not learning.teaches(result):
        return None
    with _unless_reset(store, profile):
        return learning.lesson(model, voiceprints.get(store, model, profile), recording, text)


def _still_fresh(
    store: Store,
    connection: Connection,
    before: Profile,
    now: Profile,
    result: Result,
    mark: Fingerprint | None,
    used: Reuse | None,
) -> tuple[Result, Fingerprint | None]:
    """The result and the sound to use up, given what other attempts have done meanwhile."""
    voiceprints.require_unchanged(before, now)
    now.require_attempt(store)
    if mark and result.decision != "retry" and not (used and now.heard == before.heard):
        since = heard.before(connection, now, mark, first=before.heard if used else 0)
        if since.takes_from(used) if used else since.replays:
            return replayed(result), None
    return result, mark


def _count(
    store: Store,
    connection: Connection,
    profile: Profile,
    result: Result,
    mark: Fingerprint | None,
    action: str,
    lesson: EnrolledTake | None,
    heights: tries.Heights,
) -> str | None:
    """Returns the attempt's id, if it can be vouched for.

    Rejected recordings are remembered too, or one that nearly passed could be retouched until it did.
    """
    store.record(connection, action, profile.id, result.reason or result.decision)
    if result.decision == "retry":
        return None
    if mark:
        heard.add(connection, profile, profile.heard, mark)
    count = profile.heard + bool(mark)
    if result.decision == "accept":
        if profile.failures:
            attempts.end_logins(connection, profile)
        profiles.update(connection, profile, heard=count, failures=0, active_at=store.clock())
        return None
    failures = profile.failures + 1
    locked = failures >= store.policy.failures_before_lock
    profiles.update(connection, profile, heard=count, failures=failures, failed_at=store.clock(), locked=locked)
    if locked:
        store.record(connection, "lock", profile.id, "too_many_failures")
    lesson = lesson if learning.teaches(result) else None  # It may have turned out to be a replay.
    attempt = attempts.add(store, connection, profile, result.model, heights, lesson)
    attempts.drop_old(store, connection)
    return attempt if lesson else None
