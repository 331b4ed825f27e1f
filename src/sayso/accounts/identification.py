"""Who is speaking, among everyone enrolled or among the members of a watchlist.

This is a search, not a login: it checks no replay and counts no failure, and it finds locked profiles too.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection, func, select

from sayso.accounts import changes, cohort, galleries, profiles, schema, takes, voiceprints
from sayso.accounts.errors import AccountError, NotFound
from sayso.accounts.names import checked_name
from sayso.accounts.profiles import Profile, State
from sayso.accounts.store import Store
from sayso.gallery import Shortlist
from sayso.recording import Recording, Sound
from sayso.recurrence import less_known
from sayso.results import BY_VOICE, Result, chances, odds_in_words
from sayso.verifier import Model, Voiceprint

FEW = 32  # So many people are all judged in full. Of more, a gallery picks the nearest.
SPARE = 5  # Those picked beyond the number asked for, since the full judgement may put them in another order.
_table = schema.watchlists

People = list[tuple[Profile, Voiceprint]]


@dataclass(frozen=True)
class Match:
    name: str
    state: State
    score: float
    id: str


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
    audio: Sound,
    *,
    watchlist: str | None = None,
    far: float | None = None,
    limit: int = 5,
    closed: bool = False,
) -> Identification:
    """A `search` that goes in the audit log, and keeps those it matches from expiring.

    A `closed` one takes the speaker to be one of those searched, so the nearest is its one match, stranger or not.
    """
    found = search(store, model, audio, watchlist=watchlist, far=far, limit=limit)
    proven = {match.id for match in found.matches}
    if closed and found.candidates:
        best = found.candidates[0]
        nearest = Match(best.name, best.state, best.score, best.id)
        found, proven = (
            replace(found, decision="accept", reason=None, advice="", matches=(nearest,)),
            proven & {best.id},
        )
    with store.database.writing() as connection:
        for profile_id in sorted(proven):  # One order, so that two calls cannot deadlock.
            connection.execute(schema.profiles.update().filter_by(id=profile_id), {"active_at": store.clock()})
            store.record(connection, "identify", profile_id, "accept")
        if not proven:
            named = found.matches[0].id if found.matches else None
            store.record(connection, "identify", named, found.reason or "nearest")
    return found


def search(
    store: Store, model: Model, audio: Sound, *, watchlist: str | None = None, far: float | None = None, limit: int = 5
) -> Identification:
    """`far` is the rate at which a stranger matches anyone at all."""
    watchlist = None if watchlist is None else require_watchlist(store, watchlist)
    among, sound = galleries.among(watchlist), takes.open_recording(store, audio, model.band)
    measuring = cohort.measuring(store, model)
    with store.database.reading() as connection:
        ids = list(connection.scalars(select(schema.profiles.c.id).where(among).limit(FEW + 1)))
    if len(ids) <= FEW:
        people, skipped = _opened(store, model, ids)
        results = measuring.identify([voiceprint for _, voiceprint in people], sound, None, far)
        return _outcome(people, results, limit, len(people), skipped, 0.0, far, model)

    held = galleries.current(store, model, watchlist)
    searched = len(held.gallery)

    def judged(heard: Recording) -> tuple[People, list[Result], float]:
        shortlist = Shortlist([], 0.0) if model.problem(heard, False) else held.gallery.nearest(heard, limit + SPARE)
        people, _ = _opened(store, model, shortlist.keys or ids)
        voices = [voiceprint for _, voiceprint in people]
        return people, measuring.identify(voices, sound, None, far, searched=searched), shortlist.rest

    people, results, rest = judged(sound)
    # A greeting that some enrolments hold may have filled the shortlist with them. Without it, others may be nearer.
    lengths = [result.speech_seconds for result in results]
    if lengths and min(lengths) < sound.quality.speech_seconds:
        cut = less_known(sound, people[lengths.index(min(lengths))][1])
        if not model.problem(cut, False):
            people, results, rest = judged(cut)
    return _outcome(people, results, limit, searched, len(held.skipped), rest, far, model)


def watch(store: Store, watchlist: str, name: str) -> None:
    """Put a profile on a watchlist, which exists for as long as it has members."""
    with profiles.holding(store, profiles.get(store, name).id) as (connection, profile):
        put_on(store, connection, watchlist, profile)


def put_on(store: Store, connection: Connection, watchlist: str, profile: Profile) -> None:
    """As `watch`, for a held profile."""
    row = {"name": checked_name(watchlist), "profile_id": profile.id}
    connection.execute(_table.delete().filter_by(**row))
    connection.execute(_table.insert(), row)
    changes.note(connection, profile.id)
    store.record(connection, "watch", profile.id)


def unwatch(store: Store, watchlist: str, name: str) -> None:
    with profiles.holding(store, profiles.get(store, name).id) as (connection, profile):
        if not connection.execute(
            _table.delete().filter_by(name=checked_name(watchlist), profile_id=profile.id)
        ).rowcount:
            raise NotFound("not_on_watchlist", f"{profile.name!r} is not on the watchlist {watchlist!r}")
        changes.note(connection, profile.id)
        store.record(connection, "unwatch", profile.id)


def watchlists(store: Store, profile: Profile | None = None) -> dict[str, int]:
    """The size of each watchlist, or the lists that one profile is on."""
    query = select(_table.c.name, func.count()).group_by(_table.c.name).order_by(_table.c.name)
    with store.database.reading() as connection:
        rows = connection.execute(query.where(_table.c.profile_id == profile.id) if profile else query)
        return {name: size for name, size in rows}  # noqa: C416


def members(store: Store, watchlist: str, after: str = "", limit: int = 100) -> list[Profile]:
    listed = select(_table.c.profile_id).filter_by(name=require_watchlist(store, watchlist))
    return profiles.page(store, after, limit, schema.profiles.c.id.in_(listed))


def require_watchlist(store: Store, watchlist: str) -> str:
    """Its name as stored. A mistyped list must not look like one that nobody matched, so an unknown one is an error."""
    name = checked_name(watchlist)
    with store.database.reading() as connection:
        if connection.execute(select(_table.c.name).filter_by(name=name).limit(1)).first() is None:
            raise NotFound("watchlist_not_found", f"there is no watchlist named {watchlist!r}")
    return name


def _opened(store: Store, model: Model, ids: Sequence[str]) -> tuple[People, int]:
    """Those who can be searched now, and how many of the others this model cannot use."""
    people, skipped = [], 0
    for profile in profiles.every(store, voiceprints.ENROLLED & schema.profiles.c.id.in_(ids)):
        if profile.state != "expired":
            try:
                people.append((profile, voiceprints.get(store, model, profile)))
            except AccountError:
                skipped += 1
    return people, skipped


def _outcome(
    people: People,
    results: Sequence[Result],
    limit: int,
    searched: int,
    skipped: int,
    rest: float,
    far: float | None,
    model: Model,
) -> Identification:
    """`rest` is how likely those who were not judged are, over those who were."""
    matches, candidates = [], []
    for (who, _), result, chance in zip(people, results, chances(results), strict=True):
        if result.score is not None and result.reason in BY_VOICE:
            match = Match(who.name, who.state, result.score, who.id)
            matches += [match] if result.decision == "accept" else []
            candidates.append(Candidate(**vars(match), odds=odds_in_words(match.score), chance=chance / (1 + rest)))
    if matches:
        verdict: tuple[str, str | None, str] = ("accept", None, "")
    elif results and results[0].decision == "retry":
        verdict = ("retry", results[0].reason, results[0].advice)
    else:
        verdict = ("reject", "nobody", "no enrolled voice matches")
    best = max(results, key=lambda result: -math.inf if result.score is None else result.score, default=None)
    threshold, rate = (best.threshold, best.far) if best else (None, far)
    matched = tuple(sorted(matches, key=lambda each: -each.score)[:limit])
    nearest = tuple(sorted(candidates, key=lambda each: -each.score)[:limit])
    return Identification(*verdict, matched, searched, skipped, threshold, rate, model.id, nearest)
