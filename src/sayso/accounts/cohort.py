"""The store as its own cohort: each attempt is measured against the people who enrolled last, too.

A process keeps their voiceprints open between attempts. It asks each time what has changed, so erasure is at once.
"""

from dataclasses import dataclass, replace

import numpy as np
from sqlalchemy import bindparam, func, select

from sayso.accounts import changes, profiles, schema, voiceprints
from sayso.accounts.errors import AccountError
from sayso.accounts.store import Store
from sayso.checks.peers import FEWEST_PEERS, MOST_PEERS
from sayso.decision import decide
from sayso.systems.panel import Mode
from sayso.verifier import Model, Voiceprint

_table = schema.voiceprints
_LATEST = (
    select(_table.c.profile_id, schema.profiles.c.revision, func.length(_table.c.sealed).label("size"))
    .join_from(_table, schema.profiles)
    .where(_table.c.model == bindparam("model"))
    .order_by(_table.c.profile_id.desc())
    .limit(MOST_PEERS)
)


def measuring(store: Store, model: Model) -> Model:
    """The same model, with thresholds that hold the stated rate among the people in this store."""
    seen, known, measured = store.cohort.get(model, (None, {}, None))
    with store.database.reading() as connection:
        if (serial := changes.latest(connection)) == seen:
            return measured or model
        latest = [tuple(row) for row in connection.execute(_LATEST, {"model": model.id})]
    if latest != list(known) and (known or len(latest) >= FEWEST_PEERS):
        known = {row: known[row] if row in known else _open(store, model, row[0]) for row in latest}
        measured = model.among(each for each in known.values() if each)
    store.cohort[model] = serial, known, measured
    return measured or model


@dataclass(frozen=True)
class Rate:
    """Of trials between so many people's enrolments, the share accepted: in the store, and by the model alone."""

    people: int
    false_accepts: float
    model_alone: float


def rates(store: Store, model: Model, far: float) -> dict[Mode, Rate]:
    """For each kind of trial that enough people have enrolled for. The words are not checked."""
    if (measured := measuring(store, model)) is model:
        return {}
    check, found = measured.voice_check, {}
    for mode, peers in check.peers.items():
        evidence = check.between_peers(mode)
        alone = replace(evidence, panels=[each._replace(among_peers=None) for each in evidence.panels])
        shares = (float(np.mean(decide(each, [], far).outcome_of == 0)) for each in (evidence, alone))
        found[mode] = Rate(len(peers.voiceprints), *shares)
    return found


def _open(store: Store, model: Model, profile_id: str) -> Voiceprint | None:
    try:
        return voiceprints.get(store, model, profiles.by_id(store, profile_id))
    except AccountError:  # Erased or reset meanwhile.
        return None
