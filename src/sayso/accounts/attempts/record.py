"""An attempt's one record in the audit log, and the webhooks that tell of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from sayso.accounts.storage import Store, outbox
from sayso.checks.synthetic import SYNTHETIC
from sayso.results import Decision, Result

WATCHLIST_MATCH = "watchlist_match"


@dataclass(frozen=True)
class Summary:
    """How an attempt ended. profile_id: who was claimed, or a search's best match.

    matches: the watchlist, if one was searched, and the profile's id of each person who was found.
    synthetic: the highest score that a detector of synthetic speech gave it.
    """

    profile_id: str | None
    decision: Decision
    reason: str | None
    model: str | None
    far: float | None
    matches: Sequence[tuple[str | None, str]] = ()
    synthetic: float | None = None

    @staticmethod
    def of(settled: Mapping[str, Result], is_claim: bool, watchlist: str | None) -> "Summary | None":
        """Sum up the results for each profile's id, of which the first is the best. There may be none."""
        matches = [] if is_claim else [(watchlist, profile_id) for profile_id in settled]
        for profile_id, best in settled.items():
            synthetic = best.systems.get(SYNTHETIC)
            return Summary(profile_id, best.decision, best.reason, best.model, best.far, matches, synthetic)
        return None

    @property
    def outcome(self) -> str:
        """The one word for it. A voice on a watchlist is never filed as an accept."""
        return WATCHLIST_MATCH if any(watchlist for watchlist, _ in self.matches) else self.reason or self.decision

    @property
    def details(self) -> dict[str, Any]:
        """What the audit log and the webhooks say of it, besides the person and the outcome."""
        matches = [{"watchlist": watchlist, "profile_id": profile_id} for watchlist, profile_id in self.matches]
        plain = {name: getattr(self, name) for name in ("decision", "reason", "model", "far", "synthetic")}
        return plain | {"matches": matches or None}


def write(store: Store, connection: Connection, action: str, summary: Summary, **more: object) -> None:
    """Add the record. `more` holds the details that only some kinds of attempt have."""
    store.record(connection, action, summary.profile_id, summary.outcome, **summary.details, **more)


def announce(store: Store, connection: Connection, kind: str, summary: Summary) -> None:
    """Queue a webhook of this kind, if the operator has asked for them. It is sent only if the transaction commits."""
    if store.announces:
        about = {name: store.about.get(name) for name in ("call", "reference", "agent")}
        facts = {"actor": store.actor, "profile_id": summary.profile_id, "outcome": summary.outcome}
        outbox.add(store, connection, kind, facts | about | summary.details)
