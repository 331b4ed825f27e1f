"""The store as its own cohort: each attempt is measured against the other people in it, too.

A process keeps their voiceprints open between attempts. It asks each time what has changed, so erasure is at once.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

from sqlalchemy import bindparam, func, select

from sayso.accounts import audit
from sayso.accounts.people import staff, voiceprints
from sayso.accounts.storage import Store, changes, schema
from sayso.accounts.storage.keyring import Cipher
from sayso.decision.cohort import MeasuredRate
from sayso.decision.policy import FEWEST_IN_COHORT, MOST_IN_COHORT
from sayso.systems.fused import Mode
from sayso.verifier import Model
from sayso.voiceprint import Voiceprint

_Sample = dict[tuple[Any, ...], Voiceprint | None]  # By their rows of _SAMPLE.

_table, _keys = schema.voiceprints, schema.data_keys
# An id ends in random digits, so ordering by those draws a fair sample, which few enrolments or erasures change.
_SAMPLE = (
    select(_table.c.profile_id, schema.profiles.c.revision, func.length(_table.c.sealed).label("size"))
    .join_from(_table, schema.profiles)
    .where(_table.c.model == bindparam("model"))
    .order_by(func.substr(_table.c.profile_id, len(schema.id_prefix(0)) + 1))
    .limit(MOST_IN_COHORT)
)
_SEALED = (
    select(_table.c.profile_id, _keys.c.master, _keys.c.wrapped, _table.c.sealed)
    .join_from(_table, _keys, _keys.c.id == _table.c.profile_id)
    .where(_table.c.model == bindparam("model"), _table.c.profile_id.in_(bindparam("ids", expanding=True)))
)


@dataclass
class _Cached:
    """One model's cohort as of the change numbered `serial`. It never refers to that model, which is its weak key.

    staff: those whom `model` leaves out. rates: the measured ones, for the stated rate that was last asked about.
    """

    serial: int | None = None
    voiceprints: _Sample = field(default_factory=dict)
    staff: tuple[Voiceprint, ...] = ()
    model: Model | None = None
    rates: dict[float, dict[Mode, MeasuredRate]] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)


def for_store(store: Store, model: Model) -> Model:
    """Return the same model, but leaving out this store's staff and holding the stated rate among its people."""
    with _current(store, model) as cached:
        return cached.model or model


def rates(store: Store, model: Model, far: float) -> dict[Mode, MeasuredRate]:
    """Return the false accepts by voice among the store's people, for each kind of trial that has enough of them."""
    with _current(store, model) as cached:
        if far not in cached.rates:
            cohorts = (cached.model or model).voice_check.cohorts
            cached.rates = {far: {mode: cohort.measured.measured_rate(far) for mode, cohort in cohorts.items()}}
        return cached.rates[far]


def forget_erased(store: Store) -> None:
    """Bring every cohort in memory up to date, for a process that has had no attempt lately."""
    for model in list(store.cohort):
        for_store(store, model)


def report(store: Store, model: Model, far: float) -> dict[str, Any]:
    """Return both kinds of error as this store shows them, beside the stated rate, as data for JSON."""
    return {
        "model": model.id,
        "far": far,
        "between_profiles": {mode: asdict(each) for mode, each in rates(store, model, far).items()},
        "failed_by_voice": audit.voice_failures(store),
    }


@contextmanager
def _current(store: Store, model: Model) -> Iterator[_Cached]:
    """Hold the model's cohort, brought up to date. Threads that find it stale wait while one of them renews it."""
    with store.database.reading() as connection:
        serial = changes.latest(connection)
    cached: _Cached = store.cohort.get(model) or store.cohort.setdefault(model, _Cached())
    with cached.lock:
        if serial != cached.serial:
            without_staff, known = staff.leaving_out(store, model), _sample(store, model, cached.voiceprints)
            if list(known.items()) != list(cached.voiceprints.items()) or without_staff.staff != cached.staff:
                made = without_staff.among(filter(None, known.values())) if known else without_staff
                cached.model, cached.rates = None if made is model else made, {}
            cached.serial, cached.voiceprints, cached.staff = serial, known, without_staff.staff
        yield cached


def _sample(store: Store, model: Model, known: _Sample) -> _Sample:
    """Draw the cohort, and open those of its voiceprints that are not `known`. One erased meanwhile is None."""
    with store.database.reading() as connection:
        sample = [tuple(row) for row in connection.execute(_SAMPLE, {"model": model.id})]
        if len(sample) < FEWEST_IN_COHORT:
            return {}
        missing = [row[0] for row in sample if not known.get(row)]
        rows = connection.execute(_SEALED, {"model": model.id, "ids": missing})
        new = {
            profile_id: voiceprints.opened(Cipher(store.keyring.unwrap(profile_id, master, wrapped)), sealed)
            for profile_id, master, wrapped, sealed in rows
        }
    return {row: known.get(row) or new.get(row[0]) for row in sample}
