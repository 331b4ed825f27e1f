"""Settling an attempt: standing, freshness, the checks' verdict, counting and the record, in one transaction.

Attempts are scored in parallel and settled one at a time, under each profile's lock. One that would then break a rule
raises, and its result is told to nobody: so parallel guesses gain nothing over serial ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

from sqlalchemy import Connection

from sayso.accounts.attempts import fingerprints, outcomes, record, rejections
from sayso.accounts.attempts.judging import Trial
from sayso.accounts.attempts.replay import replayed
from sayso.accounts.errors import NotFound
from sayso.accounts.people import Profile, profiles, voiceprints
from sayso.accounts.storage import Store
from sayso.decision import sequential
from sayso.results import Result
from sayso.verifier import Model, adaptation
from sayso.voiceprint import EnrolledTake


@dataclass(frozen=True)
class Kind:
    """All that differs between the kinds of attempt.

    action: its name in the audit log.
    claims: the speaker says who they are, so a lock refuses them. A search finds locked people too.
    counts: the sound is used up, a rejection is a failure, and too many of those bring a wait.
    adds_tries: it is judged together with the same actor's earlier tries.
    """

    action: str
    claims: bool
    counts: bool = False
    adds_tries: bool = False


LOGIN = Kind("login", claims=True, counts=True, adds_tries=True)
CALL = Kind("call", claims=True, counts=True)
CHECK = Kind("check", claims=True)
SEARCH = Kind("identify", claims=False)


@dataclass(frozen=True)
class Finding:
    """The model's result for one person, as their `profile` was when judging began.

    trial: what a claim was judged on. adaptation_take: what vouching for a rejection would add to the voiceprint.
    """

    profile: Profile
    result: Result
    trial: Trial | None = None
    adaptation_take: EnrolledTake | None = None


@dataclass(frozen=True)
class Login(Result):
    """attempt: the id by which a rejection can be vouched for, if it can. tries: how many were judged together."""

    attempt: str | None = None
    tries: int = 1


def admit(store: Store, kind: Kind, profile: Profile) -> None:
    """Refuse a claim that could not be settled now, before any work is spent on it."""
    if kind.counts:
        profile.require_attempt(store)
    else:
        profile.require_enrolled()


def settle(
    store: Store,
    model: Model,
    kind: Kind,
    findings: Sequence[Finding],
    *,
    watchlist: str | None = None,
    unmatched: record.Summary | None = None,
) -> dict[str, Login]:
    """Make the findings one attempt, and return the final result for each profile's id, best first.

    A claim has one finding, and raises if the person may not make it. A search has one for each match, and leaves out
    whoever has gone meanwhile. `unmatched` is what a search records if nobody is left.
    A call may settle several times, so its one record is left until it ends.
    """
    settled = {}
    with store.database.writing() as connection:
        for finding in sorted(findings, key=lambda each: each.profile.id):  # One order, so that none can deadlock.
            if now := _standing(store, connection, kind, finding.profile):
                fresh = _still_fresh(store, connection, now, finding)
                settled[now.id] = _counted(store, connection, model, kind, now, fresh)
        settled = dict(sorted(settled.items(), key=lambda each: -(each[1].score or 0)))
        if "call" not in store.about and (summary := record.Summary.of(settled, kind.claims, watchlist) or unmatched):
            record.write(store, connection, kind.action, summary)
            if summary.outcome == record.WATCHLIST_MATCH:
                record.announce(store, connection, "identify.watchlist_match", summary)
            elif kind is LOGIN and summary.decision != "retry":
                record.announce(store, connection, "login.decided", summary)
    return settled


def _standing(store: Store, connection: Connection, kind: Kind, before: Profile) -> Profile | None:
    """Hold the profile, and return it as it is now if the finding still applies to it."""
    try:
        now = profiles.hold(store, connection, before.id)
    except NotFound:
        if kind.claims:
            raise
        return None
    if kind.claims:
        now.require_standing(before.generation)
        voiceprints.require_unchanged(before, now)
        admit(store, kind, now)
    elif not now.usable or now.state == "expired":
        return None
    store.require_authority(connection, now.id)
    return now


def _still_fresh(store: Store, connection: Connection, now: Profile, finding: Finding) -> Finding:
    """Return the finding, or a rejection if another attempt has used the same sound meanwhile."""
    trial, result = finding.trial, finding.result
    if trial and result.decision != "retry" and now.heard != trial.profile.heard:
        since = fingerprints.search(store, connection, now, trial.fingerprint, first=trial.profile.heard)
        if since.takes_from(trial.used):
            return replace(finding, result=replayed(result), trial=replace(trial, used=since))
    return finding


def _counted(store: Store, connection: Connection, model: Model, kind: Kind, now: Profile, finding: Finding) -> Login:
    """Apply a result to the held profile, and return it in its final form."""
    result, trial, attempt = finding.result, finding.trial, None
    earlier = later = rejections.earlier(store, connection, now, model.id) if kind.counts else ()
    if kind.adds_tries and trial:
        result = sequential.overtaken(result, earlier)
        later = sequential.after(earlier, result)
        outcomes.note(store, connection, now, result)
    if result.decision == "accept" or not kind.claims:
        profiles.update(connection, now, active_at=store.clock())
    if kind.counts and result.decision != "retry":
        # Rejected recordings are remembered too, or one that nearly passed could be retouched until it did.
        if trial and not trial.used.nothing_fresh:
            pool: fingerprints.Pool = "accepted" if result.decision == "accept" else "rejected"
            fingerprints.add(store, connection, now, pool, [trial.fingerprint.to_bytes()])
        if result.decision == "reject":
            attempt = _fail(store, connection, now, replace(finding, result=result), later)
        elif now.failures:
            rejections.end_logins(connection, now)
            profiles.update(connection, now, failures=0)
    plain = {field.name: getattr(result, field.name) for field in fields(Result)}
    return Login(**plain, attempt=attempt, tries=len(earlier) + 1 if kind.adds_tries else 1)


def _fail(
    store: Store, connection: Connection, now: Profile, finding: Finding, later: sequential.Margins
) -> str | None:
    """Count a failure, and return the attempt's id if it can be vouched for."""
    profiles.update(connection, now, failures=now.failures + 1, failed_at=store.clock())
    if now.failures + 1 >= store.policy.failures_before_lock:
        profiles.lock_held(store, connection, now, "too_many_failures")
    take = finding.adaptation_take if adaptation.can_adapt(finding.result) else None  # Not if it proved a replay.
    attempt = rejections.add(store, connection, now, finding.result.model, later, take)
    rejections.drop_old(store, connection)
    return attempt if take else None
