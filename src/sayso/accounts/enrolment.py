"""Enrolling: take by take, as the service does, or from a set of recordings at once.

The slow work is done first, and one transaction then writes the takes, their fingerprints and the voiceprint.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from sqlalchemy import Connection

from sayso.accounts import heard, profiles, schema, takes, voiceprints
from sayso.accounts.errors import AccountError, Conflict, Invalid
from sayso.accounts.names import checked_consent, checked_name, checked_phrase
from sayso.accounts.profiles import Consent, Details, Profile
from sayso.accounts.replay import reuse
from sayso.accounts.store import Store
from sayso.accounts.takes import Take
from sayso.audio import Source
from sayso.errors import TextError, UnusableAudio
from sayso.frontend.fingerprint import Fingerprint, fingerprint
from sayso.text import words
from sayso.verifier import Condition, Model, Voiceprint

_CLOCK_SLACK_SECONDS = 300
_REFERENCE_TAKES = 3  # A new take is compared with the first few, so a chain of takes cannot drift to another voice.


class TakeRefused(AccountError):
    """A usable recording that cannot join an enrolment: `wrong_words`, `different_voice` or `replay`."""


@dataclass(frozen=True)
class Checked:
    """A take that is ready to be written."""

    session: str
    packed: bytes
    fingerprint: Fingerprint
    speech_seconds: float


def consent_to(store: Store, text: str, given_at: float | None = None) -> Consent:
    """A record that the person agreed to `text`, now or at an earlier time."""
    now = store.clock()
    if given_at is not None and not 0 <= given_at <= now + _CLOCK_SLACK_SECONDS:
        raise Invalid("invalid_consent", "the time of a consent lies between 1970 and now")
    return Consent(checked_consent(text), now if given_at is None else given_at)


def create(
    store: Store,
    model: Model,
    name: str,
    consent: Consent | None,
    condition: Condition | None = None,
    phrase: str | None = None,
) -> Profile:
    """An empty profile. With no `condition`, a phrase makes it `speaker`, and otherwise it is the model's own."""
    shared = " ".join(model.phrase)
    if condition is None:
        own_phrase = phrase is not None and words(phrase) != model.phrase
        condition = "speaker" if own_phrase else "global" if shared else model.condition
    texts: tuple[str, ...] = ()
    if condition in ("global", "speaker"):
        phrase = shared if phrase is None and condition == "global" else phrase
        if not phrase:
            raise Invalid("invalid_text", f"the {condition} condition needs a phrase")
        texts = (checked_phrase(phrase),)
    elif phrase is not None:
        raise Invalid("invalid_text", f"the {condition} condition has no phrase")
    elif condition == "prompted":
        texts = tuple(model.enrolment_prompts())
    with store.database.writing() as connection:
        return profiles.insert(store, connection, Details(checked_name(name), condition, texts, consent))


def add_take(store: Store, model: Model, name: str, audio: Source, *, extend: bool = False) -> Profile:
    """Add a recording of the profile's `next_text`. A finished enrolment takes more only if `extend` asks for it."""
    profile = profiles.get(store, name)
    profile.require_open()
    if profile.complete and not extend:
        raise Conflict("already_enrolled", f"{profile.name!r} is already enrolled")
    take = Take(takes.decode(store, audio, model.rate), profile.next_text)
    earlier = list(takes.kept(store, profile))
    new = check_takes(store, model, profile, [take], earlier)
    if profile.remaining_seconds is None:
        enough = (profile.remaining_takes or 0) <= 1
    else:
        enough = new[0].speech_seconds >= profile.remaining_seconds or len(earlier) + 1 >= store.policy.max_takes
    voiceprint = voiceprints.build(model, [*earlier, take]) if enough else None
    with profiles.holding(store, profile.id) as (connection, now):
        now.require_open()
        voiceprints.require_unchanged(profile, now)
        return write_takes(store, connection, now, new, voiceprint)


def enrol(
    store: Store,
    model: Model,
    name: str,
    recordings: Sequence[Source],
    text: str | Sequence[str] | None = None,
    *,
    consent: Consent | None = None,
    existing: Literal["refuse", "replace", "extend"] = "refuse",
) -> Profile:
    """Enrol from these recordings, however few: all of them are stored, or nothing changes.

    `text` is the phrase that all of them say, or one text for each, which enrols for prompts.
    """
    name = checked_name(name)
    profile = profiles.get(store, name) if existing == "extend" else profiles.find(store, name)
    if profile and existing == "refuse":
        raise Conflict("profile_exists", f"there is already a profile named {name!r}")
    extended = profile if existing == "extend" else None
    if profile and (extended or profile.state == "locked"):
        profile.require_open()
    texts = _texts(text, len(recordings), extended.details.phrase if extended else " ".join(model.phrase))
    details = extended.details if extended else _details(model, name, texts, profile)
    _require_fitting(details, texts)

    new_takes = [
        Take(takes.decode(store, audio, model.rate), said) for audio, said in zip(recordings, texts, strict=True)
    ]
    earlier = list(takes.kept(store, extended)) if extended else []
    new = check_takes(store, model, profile, new_takes, earlier, named=True)
    voiceprint = voiceprints.build(model, [*earlier, *new_takes])
    details = replace(details, consent=consent or details.consent)
    with store.database.writing() as connection:
        if profile is None:
            return write_takes(store, connection, profiles.insert(store, connection, details), new, voiceprint)
        voiceprints.require_unchanged(profile, profiles.hold(store, connection, profile.id))
        profiles.update(connection, profile, sealed=details.sealed(profile.cipher))
        if not extended:
            profiles.clear(connection, profile)
            store.record(connection, "reset", profile.id)
        enrolled = write_takes(store, connection, profiles.hold(store, connection, profile.id), new, voiceprint)
    store.database.scrub()
    return enrolled


def check_takes(
    store: Store,
    model: Model,
    profile: Profile | None,
    new: Sequence[Take],
    earlier: Sequence[Take],
    *,
    named: bool = False,
) -> list[Checked]:
    """Refuse the first take that may not join those before it. The message has its file's name if `named`."""
    if len(earlier) + len(new) > store.policy.max_takes:
        raise Conflict("too_many_takes", f"a profile holds at most {store.policy.max_takes} takes")
    before = [(take.recording(model.band), take.text) for take in earlier]
    marks, checked = [fingerprint(each.audio()).to_bytes() for each, _ in before], []
    for take in new:
        recording = take.recording(model.band)
        result = model.check_take(recording, take.text, before[:_REFERENCE_TAKES])
        if result.reason == "wrong_words" and not before and len(new) > 1:
            # Digits said in another language sound wrong to the model, unless the other takes say them the same way.
            others = [(other.recording(model.band), other.text) for other in new[1 : 1 + _REFERENCE_TAKES]]
            result = model.check_take(recording, take.text, others)
        mark = fingerprint(recording.audio())
        reason, advice = result.reason, result.advice
        # A copy is all sound that recurs, of which the model may say anything.
        if (original := reuse(mark, marks).copy_of) is not None:
            reason, advice = "replay", f"this recording has been used before, as take {original + 1}: speak again"
        if reason is not None:
            with store.database.writing() as connection:
                store.record(connection, "take", profile.id if profile else None, reason)
            message = f"{take.widest.name}: {advice}" if named else advice
            unusable = result.decision == "retry" and original is None
            raise UnusableAudio(reason, message) if unusable else TakeRefused(reason, message)
        before.append((recording, take.text))
        marks.append(mark.to_bytes())
        checked.append(Checked(take.session, takes.pack(take), mark, result.speech_seconds))
    return checked


def write_takes(
    store: Store, connection: Connection, profile: Profile, new: Sequence[Checked], voiceprint: Voiceprint | None
) -> Profile:
    """Store takes in a held profile. A `voiceprint` finishes the enrolment, and replaces those of every model."""
    for number, checked in enumerate(new):
        takes.insert(connection, profile, profile.takes + number, checked.session, checked.packed)
        heard.add(connection, profile, profile.heard + number, checked.fingerprint)
        store.record(connection, "take", profile.id, "accept")
    if voiceprint is not None:
        connection.execute(schema.voiceprints.delete().where(schema.voiceprints.c.profile_id == profile.id))
        voiceprints.put(connection, profile, voiceprint)
        store.record(connection, "enrol", profile.id, voiceprint.model)
    profiles.update(
        connection,
        profile,
        stage="enrolling" if voiceprint is None else "enrolled",
        takes=profile.takes + len(new),
        heard=profile.heard + len(new),
        speech_seconds=profile.speech_seconds + sum(checked.speech_seconds for checked in new),
        revision=profile.revision + 1,
        active_at=store.clock(),
    )
    return profiles.hold(store, connection, profile.id)


def _texts(text: str | Sequence[str] | None, count: int, default: str | None) -> list[str | None]:
    if not count:
        raise Invalid("no_audio", "enrolling needs at least one recording")
    given = [checked_phrase(said) for said in ([text] if isinstance(text, str) else text or ())]
    if len(given) not in (0, 1, count):
        raise TextError(f"give one text for all the recordings or one for each: got {len(given)} for {count}")
    return [*given] if len(given) == count else [given[0] if given else default or None] * count


def _details(model: Model, name: str, texts: Sequence[str | None], replaced: Profile | None) -> Details:
    consent = replaced.details.consent if replaced else None
    said = tuple(text for text in texts if text)
    if not said:
        return Details(name, "free", (), consent)
    if len(set(map(words, said))) > 1 or model.condition == "prompted":
        return Details(name, "prompted", said, consent)
    return Details(name, "global" if words(said[0]) == model.phrase else "speaker", said[:1], consent)


def _require_fitting(details: Details, texts: Sequence[str | None]) -> None:
    if details.condition == "prompted" and not all(texts):
        raise TextError(f"{details.name!r} is enrolled for prompts: give the text of each recording")
    if details.condition != "prompted" and any(words(text) != words(details.phrase) for text in texts):
        enrolled = "another phrase" if details.phrase else "free speech, which has no text"
        raise TextError(f"{details.name!r} is enrolled with {enrolled}")
