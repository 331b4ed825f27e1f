"""Random texts for prompted logins: each is for one profile, one use and a short time."""

from dataclasses import dataclass

from sqlalchemy import select

from sayso.accounts.errors import Conflict, TooSoon
from sayso.accounts.people import Profile, profiles, voiceprints
from sayso.accounts.storage import Store, schema
from sayso.verifier import Model

_table = schema.prompts
_TIME_TO_SPEAK = 20  # Seconds. A prompt with less left is not given out again.


@dataclass(frozen=True)
class Prompt:
    id: str
    text: str
    expires_at: float


def issue(store: Store, model: Model, name: str, *, shared: bool = False) -> Prompt:
    """Return a new prompt. A `shared` one is given again until it is used, so that reloading a page draws no other."""
    profile = profiles.get(store, name)
    with store.recording_refusals("prompt", profile.id):
        profile.require_attempt(store)
    if profile.details.condition != "prompted":
        raise Conflict("not_prompted", f"{profile.name!r} is not enrolled for prompts")
    text = model.prompt(voiceprints.get(store, model, profile))
    with profiles.holding(store, profile.id) as (connection, held):
        voiceprints.require_unchanged(profile, held)
        now = store.clock()
        live = select(_table).where(_table.c.profile_id == profile.id, _table.c.expires_at > now)
        rows = connection.execute(live).all()
        for row in rows if shared else ():
            if row.shared and row.expires_at - now >= min(_TIME_TO_SPEAK, store.policy.prompt_seconds / 2):
                return Prompt(row.id, profile.cipher.open("prompt", row.sealed).decode(), row.expires_at)
        if len(rows) >= store.policy.max_open_prompts:
            wait = min(row.expires_at for row in rows) - now
            raise TooSoon("too_many_prompts", f"{profile.name!r} has {len(rows)} unused prompts", wait)
        prompt = Prompt(schema.new_id(), text, now + store.policy.prompt_seconds)
        new = {"id": prompt.id, "profile_id": profile.id, "expires_at": prompt.expires_at, "shared": shared}
        connection.execute(_table.insert(), {**new, "sealed": profile.cipher.seal("prompt", text.encode())})
        store.record(connection, "prompt", profile.id)
    return prompt


def use(store: Store, profile: Profile, prompt_id: str) -> str:
    """Use a prompt up and return its text. Of parallel requests, only the one that deletes the row gets it."""
    this = (_table.c.id == prompt_id) & (_table.c.profile_id == profile.id) & (_table.c.expires_at > store.clock())
    with store.database.writing() as connection:
        sealed = connection.execute(_table.delete().where(this).returning(_table.c.sealed)).scalar()
    if sealed is None:
        raise Conflict("invalid_prompt", "the prompt is unknown, used or out of date: ask for a new one")
    return profile.cipher.open("prompt", sealed).decode()
