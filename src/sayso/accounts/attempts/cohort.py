"""The store as its own cohort: each attempt is measured against the other people in it, too.

A process keeps their voiceprints open between attempts. It asks each time what has changed, so erasure is at once.
"""

from dataclasses import asdict
from typing import Any

from sqlalchemy import bindparam, func, select

from sayso.accounts import audit
from sayso.accounts.errors import AccountError
from sayso.accounts.people import profiles, staff, voiceprints
from sayso.accounts.storage import changes, schema
from sayso.accounts.storage.store import Store
from sayso.decision.cohort import MeasuredRate
from sayso.decision.policy import FEWEST_IN_COHORT, MOST_IN_COHORT
from sayso.systems.fused import Mode
from sayso.verifier import Model
from sayso.voiceprint import Voiceprint

_table = schema.voiceprints
# An id ends in random digits, so ordering by those draws a fair sample, which few enrolments or erasures change.
_SAMPLE = (
    select(_table.c.profile_id, schema.profiles.c.revision, func.length(_table.c.sealed).label("size"))
    .join_from(_table, schema.profiles)
    .where(_table.c.model == bindparam("model"))
    .order_by(func.substr(_table.c.profile_id, len(schema.id_prefix(0)) + 1))
    .limit(MOST_IN_COHORT)
)


def measuring(store: Store, model: Model) -> Model:
    """The same model, which leaves out this store's staff and holds the stated rate among its people."""
    model = staff.leaving_out(store, model)
    seen, known, measured = store.cohort.get(model, (None, {}, None))
    with store.database.reading() as connection:
        if (serial := changes.latest(connection)) == seen:
            return measured or model
        sample = [tuple(row) for row in connection.execute(_SAMPLE, {"model": model.id})]
    if sample != list(known) and (known or len(sample) >= FEWEST_IN_COHORT):
        known = {row: known[row] if row in known else _open(store, model, row[0]) for row in sample}
        measured = model.among(each for each in known.values() if each)
    store.cohort[model] = serial, known, measured
    return measured or model


def rates(store: Store, model: Model, far: float) -> dict[Mode, MeasuredRate]:
    """Return the false accepts by voice among the store's people, for each kind of trial that has enough of them."""
    cohorts = measuring(store, model).voice_check.cohorts
    return {mode: cohort.measured.measured_rate(far) for mode, cohort in cohorts.items()}


def report(store: Store, model: Model, far: float) -> dict[str, Any]:
    """Return both kinds of error as this store shows them, beside the stated rate, as data for JSON."""
    attempts = audit.voice_failures(store)
    share = attempts.rejected / attempts.decided if attempts.decided else None
    return {
        "model": model.id,
        "far": far,
        "between_profiles": {mode: asdict(each) for mode, each in rates(store, model, far).items()},
        "failed_by_voice": {"attempts": attempts.decided, "rejected": attempts.rejected, "share": share},
    }


def _open(store: Store, model: Model, profile_id: str) -> Voiceprint | None:
    try:
        return voiceprints.get(store, model, profiles.by_id(store, profile_id))
    except AccountError:  # Erased or reset meanwhile.
        return None
