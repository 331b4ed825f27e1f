"""The voices of agents and menus, which are left out of every take, login, call and search.

A process keeps their voiceprints open. It asks each time what has changed, so a new or erased one counts at once.
"""

from contextlib import suppress

from sqlalchemy import select

from sayso.accounts.errors import AccountError
from sayso.accounts.people import profiles, voiceprints
from sayso.accounts.storage import Store, changes, schema
from sayso.verifier import Model

_STAFF = select(schema.profiles.c.id, schema.profiles.c.revision).where(schema.profiles.c.staff, voiceprints.ENROLLED)


def leaving_out(store: Store, model: Model) -> Model:
    """Return the same model, but one that leaves this store's staff out of what it hears."""
    seen, known, staffed = store.staff.get(model, (None, {}, None))
    with store.database.reading() as connection:
        if (serial := changes.latest(connection)) == seen:
            return staffed or model
        rows = {tuple(row) for row in connection.execute(_STAFF)}
    if rows != known.keys():
        known = {row: known.get(row) for row in sorted(rows)}
        for row in [row for row, voiceprint in known.items() if not voiceprint]:
            with suppress(AccountError):  # Erased meanwhile, or of no use to this model, as `store rebuild` reports.
                known[row] = voiceprints.get(store, model, profiles.by_id(store, row[0]))
        staffed = model.with_staff(filter(None, known.values())) if known else None
    store.staff[model] = serial, known, staffed
    return staffed or model
