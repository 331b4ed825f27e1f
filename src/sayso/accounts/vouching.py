"""Learning a new device: someone who was rejected proves who they are another way, and that attempt is learnt from."""

from sayso.accounts.attempts import rejections
from sayso.accounts.calls import records
from sayso.accounts.errors import NotFound
from sayso.accounts.people import additions, profiles, takes, voiceprints
from sayso.accounts.people.additions import Addition
from sayso.accounts.storage import Store
from sayso.verifier import Model


def vouch(store: Store, model: Model, name: str, attempt: str) -> Addition:
    """Add a rejected attempt to the voiceprint, and forget the failures. Vouching again for it changes nothing.

    A profile that has as many additions as it may loses its oldest.
    """
    profile = profiles.get(store, name)
    profile.require_enrolled()
    if done := next((each for each in additions.of(store, profile) if each.id == attempt), None):
        return done
    sealed, call_id = rejections.sealed_take(store, profile, model.id, attempt)
    learnt = additions.adaptation_takes(store, profile, model)
    displaced = list(learnt)[: max(0, len(learnt) + 1 - store.policy.max_additions)]
    learnt[attempt] = additions.opened(profile, sealed)
    remaining = [learnt[each] for each in sorted(learnt) if each not in displaced]
    voiceprint = voiceprints.build(model, list(takes.kept(store, profile)), remaining)
    addition = Addition(attempt, store.clock(), store.actor, model.id)
    about = records.about(store, call_id) | dict(store.about) if call_id else {}
    with profiles.holding(store, profile.id) as (connection, now):
        now.require_enrolled()
        voiceprints.require_unchanged(profile, now)
        store.require_authority(connection, now.id)
        for each in displaced:
            additions.remove(connection, each)
            store.record(connection, "withdraw", now.id, each)
        rejections.use(store, connection, now, attempt)
        rejections.end_logins(connection, now)
        additions.insert(connection, now, addition, sealed, call_id)
        voiceprints.put(connection, now, voiceprint)
        profiles.update(connection, now, revision=now.revision + 1, failures=0, active_at=addition.at)
        store.record(connection, "vouch", now.id, attempt, **about)
    return addition


def withdraw(store: Store, model: Model, name: str, addition: str) -> None:
    """Make the voiceprint what it would be had nobody vouched for that attempt. A locked profile's too."""
    profile = profiles.get(store, name)
    if not (found := next((each for each in additions.of(store, profile) if each.id == addition), None)):
        raise NotFound("addition_not_found", f"{profile.name!r} has no addition {addition!r}")
    voiceprint = None
    if (learnt := additions.adaptation_takes(store, profile, model)).pop(addition, None):
        voiceprint = voiceprints.build(model, list(takes.kept(store, profile)), learnt.values())
    with profiles.holding(store, profile.id) as (connection, now):
        voiceprints.require_unchanged(profile, now)
        voiceprints.withdraw_additions(store, connection, now, [found])
        if voiceprint:
            voiceprints.put(connection, now, voiceprint)
    store.database.scrub()
