"""Who is speaking, among everyone enrolled or among the members of a watchlist.

This is a search, not a login: it checks no replay and counts no failure, and it finds locked profiles too.
A watchlist lasts until it is deleted, even with no members.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection, func, select

from sayso.accounts.attempts import cohort, path, record
from sayso.accounts.errors import AccountError, NotFound
from sayso.accounts.names import checked_name
from sayso.accounts.people import galleries, profiles, takes, voiceprints
from sayso.accounts.people.profiles import Profile, State
from sayso.accounts.storage import Store, changes, schema
from sayso.checks.synthetic import SYNTHETIC
from sayso.diarisation.recurrence import less_known
from sayso.recording import Recording, Sound
from sayso.results import BY_VOICE, Decision, Result, chances, odds_in_words
from sayso.verifier import Model
from sayso.verifier.gallery import Shortlist
from sayso.voiceprint import Voiceprint

FEW = 32  # So many people are all judged in full. Of more, a gallery picks the nearest.
SPARE = 5  # Those picked beyond the number asked for, since the full judgement may put them in another order.
NOBODY = "nobody", "no enrolled voice matches"
_table, _names = schema.watchlists, schema.watchlist_names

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

    `skipped` counts people whom this model cannot use. synthetic: the detector's score, if there is a detector.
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
    synthetic: float | None = None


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
    """Find who is speaking. The search goes in the audit log, and keeps those whom it matches from expiring.

    `far` is the rate at which a stranger matches anyone at all.
    A `closed` search takes the speaker to be one of those searched, so the nearest matches, stranger or not.
    """
    watchlist = None if watchlist is None else require_watchlist(store, watchlist)
    with store.recording_refusals(path.SEARCH.action, None):
        found, findings = _search(store, model, audio, watchlist, far, limit)
    nearest = found.candidates[0] if closed and found.candidates else None
    if nearest:
        findings = [each for each in findings if each.profile.id == nearest.id]
    cause = "nearest" if nearest else found.reason or NOBODY[0]
    decision: Decision = "retry" if found.decision == "retry" else "reject"
    unmatched = record.Summary(
        nearest.id if nearest else None, decision, cause, model.id, found.far, (), found.synthetic
    )
    standing = path.settle(store, model, path.SEARCH, findings, watchlist=watchlist, unmatched=unmatched)
    if nearest:
        match = Match(nearest.name, nearest.state, nearest.score, nearest.id)
        return replace(found, decision="accept", reason=None, advice="", matches=(match,))
    found = replace(found, matches=tuple(match for match in found.matches if match.id in standing))
    if found.decision == "accept" and not found.matches:  # They were erased or reset during the search.
        return replace(found, decision="reject", reason=NOBODY[0], advice=NOBODY[1])
    return found


def _search(
    store: Store, model: Model, audio: Sound, watchlist: str | None, far: float | None, limit: int
) -> tuple[Identification, list[path.Finding]]:
    among, sound = galleries.among(watchlist), takes.open_recording(store, audio, model.band)
    in_store = cohort.for_store(store, model)
    ids = [row.id for row in store.database.rows(select(schema.profiles.c.id).where(among).limit(FEW + 1))]
    if len(ids) <= FEW:
        people, skipped = _opened(store, model, ids)
        results = in_store.identify([voiceprint for _, voiceprint in people], sound, None, far)
        return _outcome(people, results, limit, len(people), skipped, 0.0, far, model, watchlist)

    stored = galleries.current(store, model, watchlist)
    searched = len(stored.gallery)

    def judged(heard: Recording) -> tuple[People, list[Result], float]:
        own = in_store.who_speaks(heard).speech
        shortlist = Shortlist([], 0.0) if model.problem(own, False) else stored.gallery.nearest(own, limit + SPARE)
        people, _ = _opened(store, model, shortlist.keys or ids)
        voices = [voiceprint for _, voiceprint in people]
        return people, in_store.identify(voices, sound, None, far, searched=searched), shortlist.rest

    people, results, rest = judged(sound)
    # A greeting that some enrolments hold may have filled the shortlist with them. Without it, others may be nearer.
    recurring = [result.left_out.get("recurring", 0.0) for result in results]
    if any(recurring):
        cut = less_known(sound, people[recurring.index(max(recurring))][1])
        if not model.problem(cut, False):
            people, results, rest = judged(cut)
    return _outcome(people, results, limit, searched, len(stored.skipped), rest, far, model, watchlist)


def watch(store: Store, watchlist: str, name: str) -> None:
    """Put a profile on a watchlist, which is made if it is new."""
    with profiles.holding(store, profiles.get(store, name).id) as (connection, profile):
        put_on(store, connection, watchlist, profile)


def put_on(store: Store, connection: Connection, watchlist: str, profile: Profile) -> None:
    """Put a held profile on a watchlist, which is made if it is new."""
    row = {"name": checked_name(watchlist), "profile_id": profile.id}
    changes.note(connection, profile.id)  # First, since it makes writers take turns, and two may name a new list.
    if not connection.execute(select(_names).filter_by(name=row["name"])).first():
        connection.execute(_names.insert(), {"name": row["name"]})
    connection.execute(_table.delete().filter_by(**row))
    connection.execute(_table.insert(), row)
    store.record(connection, "watch", profile.id)


def unwatch(store: Store, watchlist: str, name: str) -> None:
    with profiles.holding(store, profiles.get(store, name).id) as (connection, profile):
        removal = _table.delete().filter_by(name=checked_name(watchlist), profile_id=profile.id)
        if not connection.execute(removal).rowcount:
            raise NotFound("not_on_watchlist", f"{profile.name!r} is not on the watchlist {watchlist!r}")
        changes.note(connection, profile.id)
        store.record(connection, "unwatch", profile.id)


def delete_watchlist(store: Store, watchlist: str) -> None:
    """Remove a list. Its members keep their profiles."""
    name = require_watchlist(store, watchlist)
    with store.database.writing() as connection:
        for profile_id in connection.scalars(select(_table.c.profile_id).filter_by(name=name)).all():
            changes.note(connection, profile_id)
            store.record(connection, "unwatch", profile_id)
        for table in (_table, _names):
            connection.execute(table.delete().filter_by(name=name))


def watchlists(store: Store, profile: Profile | None = None) -> dict[str, int]:
    """Return the size of each watchlist, or only the lists that one profile is on."""
    query = select(_names.c.name, func.count(_table.c.profile_id)).outerjoin(_table, _table.c.name == _names.c.name)
    query = query.group_by(_names.c.name).order_by(_names.c.name)
    return dict(store.database.rows(query.where(_table.c.profile_id == profile.id) if profile else query))


def members(store: Store, watchlist: str, after: str = "", limit: int = 100) -> list[Profile]:
    listed = select(_table.c.profile_id).filter_by(name=require_watchlist(store, watchlist))
    return profiles.page(store, after, limit, schema.profiles.c.id.in_(listed))


def require_watchlist(store: Store, watchlist: str) -> str:
    """Return a list's name as stored. An unknown one is an error, or a mistyped name would look like no match."""
    name = checked_name(watchlist)
    if not store.database.first(select(_names).filter_by(name=name)):
        raise NotFound("watchlist_not_found", f"there is no watchlist named {watchlist!r}")
    return name


def _opened(store: Store, model: Model, ids: Sequence[str]) -> tuple[People, int]:
    """Return those of these people who can be searched now, and how many others this model cannot use."""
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
    watchlist: str | None,
) -> tuple[Identification, list[path.Finding]]:
    """Return the answer, and a finding for each match. `rest` is how likely those who were not judged are.

    A recording that a check refuses identifies nobody. On a watchlist a match is a warning, so there it still counts.
    """
    passed, candidates = [], []
    for (who, _), result, chance in zip(people, results, chances(results), strict=True):
        if result.score is None:
            continue
        match = Match(who.name, who.state, result.score, who.id)
        if result.reason in BY_VOICE:
            candidates.append(Candidate(**vars(match), odds=odds_in_words(match.score), chance=chance / (1 + rest)))
        if result.decision == "accept" or (watchlist and result.score >= result.threshold):
            passed.append((match, path.Finding(who, result)))
    passed = sorted(passed, key=lambda each: -each[0].score)[:limit]
    best = max(results, key=lambda result: -math.inf if result.score is None else result.score, default=None)
    if any(finding.result.decision == "accept" for _, finding in passed):
        verdict: tuple[str, str | None, str] = ("accept", None, "")
    elif best and best.reason not in BY_VOICE:
        verdict = (best.decision, best.reason, best.advice)
    else:
        verdict = ("reject", *NOBODY)
    threshold, rate = (best.threshold, best.far) if best else (None, far)
    matches = tuple(match for match, _ in passed)
    nearest = tuple(sorted(candidates, key=lambda each: -each.score)[:limit])
    synthetic = best.systems.get(SYNTHETIC) if best else None
    found = Identification(*verdict, matches, searched, skipped, threshold, rate, model.id, nearest, synthetic)
    return found, [finding for _, finding in passed]
