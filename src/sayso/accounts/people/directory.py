"""Finding people by what an administrator remembers of their name, and naming those in the audit log."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from sayso.accounts.audit import Event
from sayso.accounts.people import access, profiles
from sayso.accounts.people.profiles import Profile
from sayso.accounts.storage import Store, schema

# The accents of Latin, Greek and Cyrillic letters. Other scripts' marks are vowels or the like, and stay.
_WITHOUT_ACCENTS = dict.fromkeys(range(0x300, 0x370), "") | {
    ord(letter): plain for letter, plain in zip("øłđıħæœ", ("o", "l", "d", "i", "h", "ae", "oe"), strict=True)
}


def folded(name: str) -> str:
    """Return a form that is the same for names which differ only in letter case, accents, spacing or letter width."""
    plain = unicodedata.normalize("NFKD", unicodedata.normalize("NFKC", name).casefold()).translate(_WITHOUT_ACCENTS)
    return " ".join(unicodedata.normalize("NFC", plain).split())


def search(store: Store, part: str, after: str = "") -> Iterator[Profile]:
    """Yield the profiles whose name holds `part`, oldest first. Names are encrypted, so each one is opened in turn."""
    part, later = folded(part), profiles.IS_ACCOUNT & (schema.profiles.c.id > after)
    return (profile for profile in profiles.every(store, later) if part in folded(profile.name))


def names(store: Store, profile_ids: Iterable[str | None]) -> dict[str | None, str]:
    """Return the name for each of these ids, leaving out anyone who has been erased."""
    return {profile.id: profile.name for profile in profiles.every(store, schema.profiles.c.id.in_(set(profile_ids)))}


def with_names(store: Store, events: Sequence[Event]) -> list[Event]:
    """Return the events with the name of each person who has not been erased, and the label of each key."""
    matched = (match["profile_id"] for event in events for match in event.details.get("matches", ()))
    known = names(store, [*(event.profile_id for event in events), *matched])
    labels = {key.id: key.label for key in access.keys(store)}

    def named(event: Event) -> Event:
        details = {**event.details, "name": known.get(event.profile_id), "actor_label": labels.get(event.actor)}
        if "matches" in details:
            details["matches"] = [match | {"name": known.get(match["profile_id"])} for match in details["matches"]]
        return replace(event, details=details)

    return list(map(named, events))
