"""Who is speaking, among everyone enrolled or among the members of a watchlist.

This is a search, not a login: it checks no replay and counts no failure, and it finds locked profiles too.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, select

from sayso.accounts import cohort, profiles, schema, takes, voiceprints
from sayso.accounts.errors import AccountError, NotFound
from sayso.accounts.names import checked_name
from sayso.accounts.profiles import Profile, State
from sayso.accounts.store import Store
from sayso.audio import Source
from sayso.results import BY_VOICE, chances, odds_in_words
from sayso.verifier import Model, Voiceprint

_table = schema.watchlists


@dataclass(frozen=True)
class Match:
    name: str
    state: State
    score: float


@dataclass(frozen=True)
class Candidate(Match):
    """odds: the score in words. chance: that it is this person, given that it is one of those searched."""

    odds: str
    chance: float


@dataclass(frozen=True)
class Identification:
    """`matches` are those over the threshold, and `candidates` the nearest whether or not they are, both best first.

    `skipped` counts people whom this model cannot use.
    """

    decision: str
    reason: str | None
    advice: str
    matches: tuple[Match, ...]
    searched: int
    skipped: int
    threshold: float | None
    far: float | None
    model: str
    candidates: tuple[Candidate, ...] = ()


def identify(
    store: Store,
    model: Model,
    audio: Source,
    *,
    watchlist: str | None = None,
    far: float | None = None,
    limit: int = 5,
    closed: bool = False,
) -> Identification:
    """`far` is the rate at which a stranger matches anyone at all.

    A `closed` search takes the speaker to be one of those searched, so the nearest is its one match, stranger or not.
    """
    among = voiceprints.ENROLLED if watchlist is None else voiceprints.ENROLLED & _on(store, watchlist)
    sound = takes.open_recording(store, audio, model.band)
    searched: list[tuple[str, str, State]] = []
    skipped = 0

    def enrolled() -> Iterator[Voiceprint]:
        nonlocal skipped
        for profile in profiles.every(store, among):
            if profile.state != "expired":
                try:
                    voiceprint = voiceprints.get(store, model, profile)
                except AccountError:
                    skipped += 1
                    continue
                searched.append((profile.id, profile.name, profile.state))
                yield voiceprint

    results = cohort.measuring(store, model).identify(enrolled(), sound, None, far)
    scored = zip(results, searched, strict=True)
    found = sorted(((result.score or 0.0, *who) for result, who in scored if result.decision == "accept"), reverse=True)
    matches = tuple(Match(name, state, score) for score, _, name, state in found[:limit])
    nearest = sorted(
        (
            Candidate(name, state, result.score, odds_in_words(result.score), chance)
            for result, chance, (_, name, state) in zip(results, chances(results), searched, strict=True)
            if result.score is not None and result.reason in BY_VOICE
        ),
        key=lambda candidate: -candidate.score,
    )[:limit]
    if closed:
        matches = tuple(Match(best.name, best.state, best.score) for best in nearest[:1])
        found = [match for match in found if match[2] == nearest[0].name]  # Only a proven voice keeps a profile alive.
    if matches:
        verdict: tuple[str, str | None, str] = ("accept", None, "")
    elif results and results[0].decision == "retry":
        verdict = ("retry", results[0].reason, results[0].advice)
    else:
        verdict = ("reject", "nobody", "no enrolled voice matches")
    with store.database.writing() as connection:
        for profile_id in sorted(match[1] for match in found[:limit]):  # One order, so that two calls cannot deadlock.
            connection.execute(schema.profiles.update().filter_by(id=profile_id), {"active_at": store.clock()})
            store.record(connection, "identify", profile_id, "accept")
        if not found:
            named = next((who for who, name, _ in searched if matches and name == matches[0].name), None)
            store.record(connection, "identify", named, verdict[1] or "nearest")
    threshold, rate = (results[0].threshold, results[0].far) if results else (None, far)
    return Identification(*verdict, matches, len(searched), skipped, threshold, rate, model.id, tuple(nearest))


def watch(store: Store, watchlist: str, name: str) -> None:
    """Put a profile on a watchlist, which exists for as long as it has members."""
    watchlist = checked_name(watchlist)
    with profiles.holding(store, profiles.get(store, name).id) as (connection, profile):
        connection.execute(_table.delete().filter_by(name=watchlist, profile_id=profile.id))
        connection.execute(_table.insert(), {"name": watchlist, "profile_id": profile.id})
        store.record(connection, "watch", profile.id)


def unwatch(store: Store, watchlist: str, name: str) -> None:
    with profiles.holding(store, profiles.get(store, name).id) as (connection, profile):
        if not connection.execute(
            _table.delete().filter_by(name=checked_name(watchlist), profile_id=profile.id)
        ).rowcount:
            raise NotFound("not_on_watchlist", f"{profile.name!r} is not on the watchlist {watchlist!r}")
        store.record(connection, "unwatch", profile.id)


def watchlists(store: Store, profile: Profile | None = None) -> dict[str, int]:
    """The size of each watchlist, or the lists that one profile is on."""
    query = select(_table.c.name, func.count()).group_by(_table.c.name).order_by(_table.c.name)
    with store.database.reading() as connection:
        rows = connection.execute(query.where(_table.c.profile_id == profile.id) if profile else query)
        return {name: size for name, size in rows}  # noqa: C416


def members(store: Store, watchlist: str, after: str = "", limit: int = 100) -> list[Profile]:
    return profiles.page(store, after, limit, _on(store, watchlist))


def _on(store: Store, watchlist: str) -> ColumnElement[bool]:
    """A mistyped list must not look like one that nobody matched, so an unknown name is an error."""
    listed = select(_table.c.profile_id).where(_table.c.name == checked_name(watchlist))
    with store.database.reading() as connection:
        if connection.execute(listed.limit(1)).first() is None:
            raise NotFound("watchlist_not_found", f"there is no watchlist named {watchlist!r}")
    return schema.profiles.c.id.in_(listed)
