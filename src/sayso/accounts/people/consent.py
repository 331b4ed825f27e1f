"""Opting out: a person's refusal to be known by their voice, which is kept so that nobody enrols them again."""

from dataclasses import replace

from sqlalchemy import Connection

from sayso.accounts.errors import Conflict
from sayso.accounts.names import checked_name
from sayso.accounts.people import profiles
from sayso.accounts.people.profiles import Consent, Details, Profile
from sayso.accounts.storage import Store, schema
from sayso.runtime.erasure import empty_caches


def opt_out(store: Store, name: str) -> Profile:
    """Erase the person's voice and their consent. Someone who never enrolled gets a profile that only says so."""
    if found := profiles.find(store, name):
        if found.details.fraudster:
            raise Conflict("fraudster", f"{found.name!r} gave no consent that could be withdrawn: delete the profile")
        empty_caches()
    with store.database.writing() as connection:
        if found:
            profile = profiles.hold(store, connection, found.id)
        else:
            profile = profiles.insert(store, connection, Details(checked_name(name), "free", (), None))
        opt_out_held(store, connection, profile)
    if found:
        store.database.scrub()
    return profiles.by_id(store, profile.id)


def opt_out_held(store: Store, connection: Connection, profile: Profile) -> None:
    """Opt a held profile out."""
    connection.execute(schema.watchlists.delete().filter_by(profile_id=profile.id))
    withdrawn = replace(profile, details=replace(profile.details, consent=None))
    profiles.forget_voice(store, connection, withdrawn, "opted_out")
    store.record(connection, "opt_out", profile.id)


def opt_in(store: Store, name: str, consent: Consent) -> Profile:
    """End an opt-out, so that the person can enrol."""
    with profiles.holding(store, profiles.get(store, name).id) as (connection, profile):
        if profile.state != "opted_out":
            raise Conflict("not_opted_out", f"{profile.name!r} has not opted out")
        sealed = replace(profile.details, consent=consent).sealed(profile.cipher)
        profiles.update(connection, profile, sealed=sealed, stage="enrolling", active_at=store.clock())
        store.record(connection, "opt_in", profile.id, "with_consent")
    return profiles.by_id(store, profile.id)


def renew(store: Store, profile_id: str, consent: Consent) -> None:
    """Record the consent of someone who has a profile and is about to enrol."""
    with profiles.holding(store, profile_id) as (connection, profile):
        profile.require_unfinished()
        profiles.update(connection, profile, sealed=replace(profile.details, consent=consent).sealed(profile.cipher))
        store.record(connection, "consent", profile.id)
