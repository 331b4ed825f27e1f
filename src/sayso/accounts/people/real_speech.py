"""The store's takes as a sample of real speech, from which a detector of synthetic speech gets its threshold."""

import math
from collections.abc import Iterator
from itertools import chain, islice

from sqlalchemy import true

from sayso.accounts import audit
from sayso.accounts.people import profiles, takes
from sayso.accounts.storage import Store
from sayso.checks.synthetic import SYNTHETIC
from sayso.recording import Recording

MOST_TAKES = 10  # Of one person, so that a few people cannot stand for everyone.
MOST_REFUSALS = 3  # Of one person, who may have been trying a clone.


def recordings(store: Store) -> Iterator[tuple[str, Recording]]:
    """Yield each take with its profile's id. Colleagues in a collection count. Fraudsters and staff do not."""
    for profile in profiles.every(store, true()):
        if profile.state not in ("fraudster", "staff"):
            for take in islice(takes.kept(store, profile), MOST_TAKES):
                yield profile.id, take.recording("telephone")


def refusals(store: Store, since: float) -> dict[str, list[float]]:
    """Return the scores of the takes that the detector has refused since some time, by profile id.

    The store kept none of them, so its takes alone would make the detector seem to raise no false alarm.
    A refusal whose score was not recorded is infinite.
    """
    scores: dict[str, list[float]] = {}
    for event in chain.from_iterable(audit.pages(store, audit.Filter(action="take", outcome=SYNTHETIC, since=since))):
        if event.profile_id:
            scores.setdefault(event.profile_id, []).append(event.details.get(SYNTHETIC, math.inf))
    return {person: own[:MOST_REFUSALS] for person, own in scores.items()}
