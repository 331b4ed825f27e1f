"""Enrolling: take by take, as the service does, or from a set of recordings at once.

Either way it is complete once `Policy.lacking` says so. One that is short gets a voiceprint only when asked: by
`finish`, or by being given all its recordings at once.

The slow work is done first, and one transaction then writes the takes, their fingerprints and the voiceprint.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from sqlalchemy import Connection

from sayso.accounts import audit
from sayso.accounts.attempts import fingerprints, identification
from sayso.accounts.enrolment.agreement import ODD, Checked, TakeRefused, agreeing_pair, check_takes
from sayso.accounts.errors import Conflict, Invalid
from sayso.accounts.names import checked_consent, checked_name, checked_new_phrase, checked_phrase
from sayso.accounts.people import profiles, takes, voiceprints
from sayso.accounts.people.profiles import Consent, Details, Profile
from sayso.accounts.people.staff import leaving_out
from sayso.accounts.people.takes import Take
from sayso.accounts.storage import Store
from sayso.audio import Source
from sayso.diarisation.member import Agents
from sayso.errors import AudioError, TextError
from sayso.systems.fused import Condition
from sayso.text import words
from sayso.verifier import Model
from sayso.voiceprint import Voiceprint

_CLOCK_SLACK_SECONDS = 300

Existing = Literal["refuse", "replace", "extend"]  # What to do where the name has a profile.


def consent_to(store: Store, text: str, given_at: float | None = None) -> Consent:
    """Return a record that the person agreed to `text`, now or at an earlier time."""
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
    *,
    restart: bool = False,
) -> Profile:
    """Make an empty profile. With no `condition`, a phrase makes it `speaker`, and otherwise it is the model's own.

    With `restart`, one of that name that cannot log in yet loses its takes and tokens, and gets these details.
    """
    shared = " ".join(model.phrase)
    if condition is None:
        own_phrase = phrase is not None and words(phrase) != model.phrase
        condition = "speaker" if own_phrase else "global" if shared else model.condition
    texts: tuple[str, ...] = ()
    if condition in ("global", "speaker"):
        phrase = shared if phrase is None and condition == "global" else phrase
        if not phrase:
            raise Invalid("invalid_text", f"the {condition} condition needs a phrase")
        texts = (checked_phrase(phrase) if words(phrase) == model.phrase else checked_new_phrase(phrase),)
    elif phrase is not None:
        raise Invalid("invalid_text", f"the {condition} condition has no phrase")
    elif condition == "prompted":
        texts = tuple(model.enrolment_prompts())
    details, found = Details(checked_name(name), condition, texts, consent), profiles.find(store, name)
    if found and found.state == "opted_out":
        found.require_open()
    if found and restart:
        with profiles.holding(store, found.id) as (connection, profile):
            profile.require_unfinished()
            profiles.clear(store, connection, profile, sealed=details.sealed(profile.cipher))
            store.record(connection, "reset", profile.id)
        store.database.scrub()
        return profiles.by_id(store, profile.id)
    with store.database.writing() as connection:
        return profiles.insert(store, connection, details)


def create_staff(store: Store, name: str, consent: Consent) -> Profile:
    """Create an empty profile for an agent or a menu. `enrol`, with `staff`, gives it its voice."""
    with store.database.writing() as connection:
        return profiles.insert(store, connection, Details(checked_name(name), "free", (), consent, staff=True))


def add_take(store: Store, model: Model, name: str, audio: Source, *, extend: bool = False) -> Profile:
    """Add a recording of the profile's `next_text`. A finished enrolment takes more only if `extend` asks for it.

    Where the second take disagrees with the first, either may be the odd one. The second is refused but held, and if
    the next agrees with it instead, those two replace the first.
    """
    profile = profiles.get(store, name)
    profile.require_open()
    if profile.complete and not extend:
        raise Conflict("already_enrolled", f"{profile.name!r} is already enrolled")
    take = Take(takes.decode(store, audio, model.rate), profile.next_text, store.actor)
    earlier = list(takes.kept(store, profile))
    judge = leaving_out(store, model)
    in_doubt = not profile.usable and len(earlier) == 1

    def with_held_take(reason: str) -> list[Checked]:
        held = takes.doubted(store, profile) if in_doubt and reason in ODD else None
        return agreeing_pair(judge, held, take) if held else []

    try:
        new = check_takes(store, judge, profile, [take], earlier, instead=with_held_take)
    except TakeRefused as refusal:
        if in_doubt and refusal.code in ODD:
            _hold(store, profile, take)
        raise
    if outvoted := len(new) > 1:
        earlier = []
    every = [*earlier, *(checked.take for checked in new)]
    seconds = sum(checked.speech_seconds for checked in new) + (0 if outvoted else profile.speech_seconds)
    lacking = store.policy.lacking(len(profile.details.texts), len(every), seconds)
    voiceprint = voiceprints.extended(store, model, profile, every) if profile.usable or not lacking else None
    return _commit(store, profile, new, voiceprint, outvoted=outvoted)


def finish(store: Store, model: Model, name: str) -> Profile:
    """Let a short enrolment log in with the takes that it has. It stays `enrolling` until it has the rest."""
    profile = profiles.get(store, name)
    profile.require_open()
    if profile.usable:
        return profile
    if not (kept := list(takes.kept(store, profile))):
        raise Conflict("no_takes", f"{profile.name!r} has no takes yet")
    return _commit(store, profile, [], voiceprints.serving(store, model, profile, kept))


def start_again(store: Store, name: str) -> Profile:
    """Take back every take of an enrolment that cannot log in yet. Unlike a reset, it leaves tokens alive."""
    with profiles.holding(store, profiles.get(store, name).id) as (connection, profile):
        profile.require_unfinished()
        store.require_authority(connection, profile.id)
        for number in (takes.DOUBTED, *range(profile.takes)):
            takes.drop(connection, profile, number)
        profiles.update(connection, profile, takes=0, speech_seconds=0, revision=profile.revision + 1)
        store.record(connection, "start_again", profile.id)
    store.database.scrub()
    return profiles.by_id(store, profile.id)


def withdraw(store: Store, enrolled: Profile) -> Profile:
    """Undo an enrolment that turns out to be of the wrong voice, unless it has changed since. Calls stay alive."""
    with profiles.holding(store, enrolled.id) as (connection, profile):
        voiceprints.require_unchanged(enrolled, profile)
        profiles.clear(store, connection, profile, stage="enrolling")
        profiles.update(connection, profile, generation=profile.generation)
        store.record(connection, "start_again", profile.id, "echo")
    store.database.scrub()
    return profiles.by_id(store, profile.id)


def enrol(
    store: Store,
    model: Model,
    name: str,
    recordings: Sequence[Source],
    text: str | Sequence[str] | None = None,
    *,
    consent: Consent | None = None,
    existing: Existing = "refuse",
    left_out: list[str] | None = None,
    lenient: bool = False,
    only_complete: bool = False,
    fraudster_on: str | None = None,
    staff: bool = False,
    agents: Agents = tuple,
) -> Profile:
    """Enrol from these recordings: however few, unless `only_complete`. Unless it succeeds, nothing changes.

    If most of them agree in voice and words, the others are left out, and a list given as `left_out` gets a line for
    each. Recordings that extend an enrolment must all agree with it.
    text: the phrase that all of them say, or one text for each, which enrols for prompts.
    lenient: leave out any that cannot be used, too.
    fraudster_on: a watchlist. The speaker is put on it with no consent, and can never log in.
    staff: the speaker is an agent or a menu, whose voice is left out of all other recordings from now on.
    agents: gives more voices to leave out as if they were staff. It is asked only if a recording has two voices.
    """
    name, left_out = checked_name(name), [] if left_out is None else left_out
    if fraudster_on is not None and checked_name(fraudster_on) and consent:
        raise Invalid("invalid_consent", "a fraudster is held without consent: give none")
    if staff and (fraudster_on is not None or text):
        raise Invalid("invalid_request", "a staff voice has no text and is on no watchlist")
    if staff and model.phrase:
        raise Invalid("not_free_speech", "this model hears only its own phrase, so it cannot know a staff voice")
    wanted = Details(name, "free", (), consent, fraudster_on is not None, staff)
    profile = profiles.get(store, name) if existing == "extend" else profiles.find(store, name)
    if profile:
        _require_changeable(profile, existing, wanted)
    if staff and not (consent or (profile and profile.details.consent)):
        raise Invalid("invalid_consent", "a staff voice needs consent: give the words that the person has agreed to")
    extended = profile if existing == "extend" else None
    texts = _texts(text, len(recordings), extended.details.phrase if extended else " ".join(model.phrase))
    details = extended.details if extended else _details(model, name, texts, profile)
    _require_fitting(details, texts)

    earlier = list(takes.kept(store, extended)) if extended else []
    given = _decoded(store, model, recordings, texts, left_out if lenient else None)
    judge = model if staff else leaving_out(store, model)
    new = check_takes(store, judge, profile, given, earlier, left_out=left_out, lenient=lenient, agents=agents)
    details = replace(details, consent=consent or details.consent, fraudster=wanted.fraudster, staff=staff)
    if details.condition == "prompted" and not extended:  # Or the texts that were left out would be asked for.
        details = replace(details, texts=tuple(checked.take.text or "" for checked in new))
    seconds = sum(checked.speech_seconds for checked in new) + (extended.speech_seconds if extended else 0)
    if only_complete and store.policy.lacking(len(details.texts), len(earlier) + len(new), seconds):
        raise Conflict("incomplete", f"these recordings are too little to complete the enrolment of {name!r}")
    every = [*earlier, *(checked.take for checked in new)]
    voiceprint = voiceprints.extended(store, model, extended, every) if extended else voiceprints.build(model, every)
    with store.database.writing() as connection:
        if profile is None:
            held = profiles.insert(store, connection, details)
        else:
            voiceprints.require_unchanged(profile, now := profiles.hold(store, connection, profile.id))
            _require_changeable(now, existing, wanted)
            profiles.update(connection, profile, sealed=details.sealed(profile.cipher))
            takes.drop(connection, profile, takes.DOUBTED)
            if not extended:
                profiles.clear(store, connection, profile, stage="enrolling")
                store.record(connection, "reset", profile.id)
            held = profiles.hold(store, connection, profile.id)
        enrolled = write_takes(store, connection, held, new, voiceprint)
        if fraudster_on is not None:
            identification.put_on(store, connection, fraudster_on, enrolled)
    if profile and profile.takes:
        store.database.scrub()
    return enrolled


def write_takes(
    store: Store,
    connection: Connection,
    profile: Profile,
    new: Sequence[Checked],
    voiceprint: Voiceprint | None,
    *,
    recorded: int = 0,
) -> Profile:
    """Store takes in a held profile. A `voiceprint` lets it log in, and replaces those of every model.

    recorded: how many of the takes, from the first, are in the audit log already.
    """
    store.require_authority(connection, profile.id)
    count, seconds = profile.takes + len(new), profile.speech_seconds + sum(each.speech_seconds for each in new)
    complete = profile.complete or not store.policy.lacking(len(profile.details.texts), count, seconds)
    for number, checked in enumerate(new):
        takes.insert(connection, profile, profile.takes + number, checked.take.session, checked.packed)
        if number >= recorded:
            store.record(connection, "take", profile.id, "accept", synthetic=checked.synthetic)
    fingerprints.add(store, connection, profile, "takes", [checked.fingerprint.to_bytes() for checked in new])
    if voiceprint is not None:
        voiceprints.drop(connection, profile)
        voiceprints.put(connection, profile, voiceprint)
        store.record(connection, "enrol", profile.id, voiceprint.model)
    profiles.update(
        connection,
        profile,
        stage="enrolling" if voiceprint is None else "enrolled" if complete else "provisional",
        takes=count,
        speech_seconds=seconds,
        revision=profile.revision + 1,
        active_at=store.clock(),
    )
    return profiles.hold(store, connection, profile.id)


def _commit(
    store: Store, profile: Profile, new: Sequence[Checked], voiceprint: Voiceprint | None, *, outvoted: bool = False
) -> Profile:
    """Write the takes unless the profile has changed. Any doubted take is dropped, and the first too if `outvoted`."""
    with profiles.holding(store, profile.id) as (connection, now):
        now.require_open()
        voiceprints.require_unchanged(profile, now)
        if outvoted:
            takes.drop(connection, now, 0)
            audit.amend_take(connection, now.id, ["accept"], "outvoted")
            audit.amend_take(connection, now.id, ODD, "accept")
            now = replace(now, takes=0, speech_seconds=0)
        erased = takes.drop(connection, now, takes.DOUBTED)
        profile = write_takes(store, connection, now, new, voiceprint, recorded=int(outvoted))
    if erased:
        store.database.scrub()
    return profile


def _require_changeable(profile: Profile, existing: Existing, wanted: Details) -> None:
    if profile.state == "opted_out":
        profile.require_open()
    if existing == "refuse":
        raise Conflict("profile_exists", f"there is already a profile named {profile.name!r}")
    if profile.details.staff != wanted.staff:
        advice = f"{profile.name!r} is {profile.details.role}, and cannot be {wanted.role} too"
        raise Conflict("staff" if profile.details.staff else "not_staff", advice)
    if profile.details.fraudster != wanted.fraudster:
        kind = "held as a fraudster" if profile.details.fraudster else "a customer: give the fraudster another name"
        raise Conflict("fraudster" if profile.details.fraudster else "not_a_fraudster", f"{profile.name!r} is {kind}")
    if profile.state == "locked" or (profile.state == "expired" and existing == "extend"):
        profile.require_open()


def _decoded(
    store: Store, model: Model, recordings: Sequence[Source], texts: Sequence[str | None], left_out: list[str] | None
) -> list[Take]:
    """Decode the recordings. Given `left_out`, an unreadable one only gets a line there, unless all are unreadable."""
    decoded, errors = [], []
    for audio, said in zip(recordings, texts, strict=True):
        try:
            decoded.append(Take(takes.decode(store, audio, model.rate), said))
        except AudioError as error:
            errors.append(error)
            if left_out is None or len(errors) == len(recordings):
                raise
    if left_out is not None:
        left_out += map(str, errors)
    return decoded


def _hold(store: Store, profile: Profile, take: Take) -> None:
    packed = takes.pack(take)
    with profiles.holding(store, profile.id) as (connection, now):
        voiceprints.require_unchanged(profile, now)
        store.require_authority(connection, now.id)
        takes.drop(connection, now, takes.DOUBTED)
        takes.insert(connection, now, takes.DOUBTED, take.session, packed)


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
