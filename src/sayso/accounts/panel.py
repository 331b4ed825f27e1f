"""An agent's panel: a token that shows one call, and lets its holder take the actions that it was issued for."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Literal

from sayso.accounts import vouching
from sayso.accounts.attempts import rejections
from sayso.accounts.calls import control, records
from sayso.accounts.calls.state import Call
from sayso.accounts.enrolment import enrolment
from sayso.accounts.errors import AccountError, Conflict, Forbidden, Invalid
from sayso.accounts.names import checked_consent, checked_name
from sayso.accounts.people import Profile, access, additions, consent, profiles
from sayso.accounts.people.access import Caller, Token
from sayso.accounts.storage import Store, schema
from sayso.verifier import Model

Step = Literal["retry", "enrol", "vouch"]
SCOPES: dict[Step, str] = {"retry": "verify", "enrol": "enrol", "vouch": "vouch"}
_UNENROLLED = "enrolling", False, "free"  # The state, `usable` and condition of a profile that a call can enrol.


@dataclass(frozen=True)
class Grant:
    """agent: who holds the token. allow: what they may do. consent: what they read to a caller before enrolling."""

    agent: str | None = None
    allow: Sequence[Step] = ()
    consent: str | None = None


def issue(
    store: Store, caller: Caller, call: Call, grant: Grant, seconds: float, far: float | None = None
) -> tuple[Token, str]:
    """Return a token for a call that the caller can read, and its secret. A key passes on only what it may do itself.

    A call that is still open and has no agent gets this one.
    """
    for step in grant.allow:
        caller.require(SCOPES[step])
    if "enrol" in grant.allow and not grant.consent:
        raise Invalid("invalid_consent", "a panel that can enrol needs the text of the consent")
    grant = Grant(
        grant.agent and checked_name(grant.agent), grant.allow, grant.consent and checked_consent(grant.consent)
    )
    token = Token(schema.new_id(), "call", caller.id, None, None, store.clock() + seconds, call_id=call.id, far=far)
    token = replace(token, sealed=store.cipher.seal(f"panel {token.id}", json.dumps(asdict(grant)).encode()))
    with store.database.writing() as connection:
        held = records.hold(store, connection, call.id)
        if grant.agent and not held.agent and held.state != "ended":
            records.save(store, connection, replace(held, agent=grant.agent))
        return token, access.insert_token(store, connection, token, **call.about | {"agent": grant.agent})


class Panel:
    """One request by the holder of a panel's token. Whatever it does is logged under the call and the agent."""

    def __init__(self, store: Store, token: Token) -> None:
        self.grant = Grant(**json.loads(store.cipher.open(f"panel {token.id}", token.sealed or b"")))
        self.call = records.current(store, token.call_id or "")
        self._store = replace(store, about=self.call.about | {"agent": self.grant.agent})

    def steps(self) -> list[Step]:
        """Return what the agent may do now. After a watchlist match, that is nothing."""
        call, profile, possible = self.call, self._profile(), set()
        if profile and call.outcome.attempt in [each.id for each in rejections.vouchable(self._store, profile)]:
            possible.add("vouch")
        if call.state != "ended" and not call.ending and control.is_over(call):
            if profile is None or (profile.state, profile.usable, profile.details.condition) == _UNENROLLED:
                possible.add("enrol")
            elif profile.details.condition != "prompted":
                with suppress(AccountError):
                    profile.require_attempt(self._store)
                    possible.add("retry")
        return [step for step in SCOPES if step in possible and step in self.grant.allow and not call.outcome.matches]

    def has_vouched(self) -> bool:
        """Tell whether the voiceprint has learnt from the call's present try."""
        profile = self._profile()
        return bool(profile and self.call.outcome.attempt in [each.id for each in additions.of(self._store, profile)])

    def retry(self) -> None:
        name = self._require("retry", "claim")
        control.next_try(self._store, self.call, profiles.get(self._store, name).id, "verify")

    def enrol(self, model: Model) -> None:
        """Record the caller's consent, making their profile if they have none, and enrol what they say from now on."""
        name, agreed = self._require("enrol", "claim"), enrolment.consent_to(self._store, self.grant.consent or "")
        if profile := self._profile():
            consent.renew(self._store, profile.id, agreed)
        else:
            profile = enrolment.create(self._store, model, name, agreed, "free")
        control.next_try(self._store, self.call, profile.id, "enrol")

    def vouch(self, model: Model) -> None:
        vouching.vouch(self._store, model, self._require("vouch", "vouch"), self.call.outcome.attempt or "")

    def _profile(self) -> Profile | None:
        call = self.call
        if call.profile_id:
            return profiles.by_id(self._store, call.profile_id)
        return profiles.find(self._store, call.unknown_name) if call.unknown_name else None

    def _require(self, step: Step, action: str) -> str:
        """Refuse a step that cannot be taken now, logging that under this `action`, or return the caller's name."""
        if step not in self.grant.allow:
            raise Forbidden("forbidden", f"this token does not allow '{step}'")
        with self._store.recording_refusals(action, self.call.profile_id):
            if step not in self.steps():
                raise Conflict("not_now", f"'{step}' cannot be done as the call stands")
        return profile.name if (profile := self._profile()) else self.call.unknown_name or ""
