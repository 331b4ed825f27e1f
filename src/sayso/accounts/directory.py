"""Finding people by what an administrator remembers of their name, and naming those in the audit log."""

import unicodedata
from collections.abc import Iterable, Iterator

from sayso.accounts import profiles, schema
from sayso.accounts.profiles import Profile
from sayso.accounts.store import Store


def folded(name: str) -> str:
    """The same for names that differ only in letter case, spacing or the width of their letters."""
    return " ".join(unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold()).split())


def search(store: Store, part: str, after: str = "") -> Iterator[Profile]:
    """Those whose name holds `part`, oldest first. Names are encrypted, so each profile is opened in turn."""
    part, later = folded(part), profiles.IS_ACCOUNT & (schema.profiles.c.id > after)
    return (profile for profile in profiles.every(store, later) if part in folded(profile.name))


def names(store: Store, profile_ids: Iterable[str | None]) -> dict[str | None, str]:
    """Of those who have not been erased."""
    return {profile.id: profile.name for profile in profiles.every(store, schema.profiles.c.id.in_(set(profile_ids)))}
