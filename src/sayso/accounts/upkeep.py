"""Looking after a store: expiry, key rotation, backup and restore."""

import os
import shutil
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from sqlalchemy import Connection, func, select

from sayso.accounts import audit
from sayso.accounts.attempts import cohort, rejections
from sayso.accounts.calls import records as calls
from sayso.accounts.errors import StoreError
from sayso.accounts.people import access, additions, consent, galleries, profiles, voiceprints
from sayso.accounts.policy import DAY, Policy
from sayso.accounts.storage import erasures, outbox, schema
from sayso.accounts.storage.database import Database, resolve
from sayso.accounts.storage.keyring import Keyring
from sayso.accounts.storage.store import Store, root_key
from sayso.files import sync_folder

_keys = schema.data_keys


def sweep(store: Store) -> int:
    """Expire idle profiles, drop whatever has outlived its use, and finish erasures. Returns how many expired."""
    expired, now = profiles.expire_idle(store), store.clock()
    cohort.forget_erased(store)
    calls.sweep(store)
    galleries.forget_erased(store)
    audit.drop_old(store)
    with store.database.writing() as connection:
        rejections.drop_old(store, connection)
        outbox.drop_old(store, connection)
        connection.execute(schema.prompts.delete().where(schema.prompts.c.expires_at < now))
        connection.execute(schema.tokens.delete().where(schema.tokens.c.expires_at < now - DAY))
    store.database.scrub()
    return expired


def rotate_key(store: Store) -> str:
    """Wrap every data key with a new master key, and return its id. The service may keep running.

    The old keys stay in the file, so an interruption loses nothing, and backups and other stores still open.
    """
    store.keyring.add()
    while True:
        master = store.keyring.current()
        with store.database.writing() as connection:
            rows = connection.execute(select(_keys).where(_keys.c.master != master).limit(200).with_for_update()).all()
            for row in rows:
                key = store.keyring.unwrap(row.id, row.master, row.wrapped)
                connection.execute(_keys.update().filter_by(id=row.id), store.keyring.wrap(row.id, key))
            if not rows:
                store.record(connection, "rotate_key", outcome=master)
                break
    store.database.scrub()
    return master


def status(store: Store) -> dict[str, dict[str, int]]:
    """Count profiles by stage, voiceprints by model, and data keys by master key."""
    stage, model = schema.profiles.c.stage, schema.voiceprints.c.model
    queries = {
        "profiles": select(stage, func.count()).where(profiles.IS_ACCOUNT).group_by(stage),
        "voiceprints": select(model, func.count()).group_by(model),
        "master_keys": select(_keys.c.master, func.count()).group_by(_keys.c.master),
    }
    return {name: dict(store.database.rows(query)) for name, query in queries.items()}


def backup(store: Store, path: str | os.PathLike[str]) -> None:
    """Copy the store, as of one moment and still encrypted, to a new SQLite file. The key file is not in it."""
    path = Path(path)
    if path.exists():
        raise StoreError(f"{path} already exists, and a backup replaces nothing")
    path.parent.mkdir(parents=True, exist_ok=True)
    store.record_alone("backup")
    with tempfile.TemporaryDirectory(prefix=".sayso-", dir=path.parent) as folder:
        draft = Path(folder) / "backup.db"
        with closing(Database(resolve(draft))) as copy:
            with store.database.snapshot() as source, copy.writing() as target:
                _copy(source, target)
            copy.scrub()  # This moves the log into the file. So would closing, but on a full disk it fails in silence.
        draft.replace(path)
        sync_folder(path.parent)
    store.database.scrub()  # The snapshot has put off any erasure made meanwhile.


def restore(
    path: str | os.PathLike[str],
    location: str | os.PathLike[str] | None = None,
    key_file: str | os.PathLike[str] | None = None,
) -> int:
    """Fill a store that has never been used from a backup. Either kind of store can be restored into the other.

    Whatever has been erased or revoked since the backup is left so. Returns how many such erasures there were.
    """
    with tempfile.TemporaryDirectory(prefix="sayso-") as folder:
        draft = shutil.copyfile(path, Path(folder) / Path(path).name)  # An old backup is migrated on a copy.
        with closing(Database(resolve(draft))) as saved:
            if (key := root_key(saved, keyring := Keyring(key_file))) is None:
                raise StoreError(f"{path} is not a backup of a store")
            with closing(Database(resolve(location))) as database, database.writing() as target:
                if target.execute(select(_keys.c.id).limit(1)).first():
                    raise StoreError(f"the store {database.name} is in use: restore into a new one")
                copy = Store(saved, keyring, key, Policy(), actor="restore")
                with saved.writing() as source:
                    repeated = sum(_erase_again(copy, source, each) for each in erasures.read(keyring))
                    _copy(source, target)
    return repeated


def _erase_again(store: Store, connection: Connection, erasure: erasures.Erasure) -> bool:
    """Repeat an erasure, unless it had been made by the time of the backup. Return whether it was repeated."""
    if erasure.kind == "revoke_key":
        return access.revoke_if_live(store, connection, erasure.id)
    whose = select(schema.additions.c.profile_id) if erasure.kind == "withdraw" else select(schema.profiles.c.id)
    if (profile_id := connection.scalar(whose.filter_by(id=erasure.id))) is None:
        return False
    profile = profiles.hold(store, connection, profile_id)
    if erasure.kind == "delete":
        profiles.erase(store, connection, profile.id)
    elif erasure.kind == "withdraw":
        voiceprints.withdraw_additions(store, connection, profile, additions.where(connection, profile, id=erasure.id))
    elif erasure.kind in ("reset", "opt_out") and profile.revision <= erasure.revision:
        # The revision moves past the entry's, so that an enrolment made after this restore is safe from the next.
        erase_voice = consent.opt_out_held if erasure.kind == "opt_out" else profiles.start_afresh
        erase_voice(store, connection, replace(profile, revision=erasure.revision))
    else:
        return False
    return True


def _copy(source: Connection, target: Connection) -> None:
    for table in schema.metadata.sorted_tables:
        if table in (schema.pulse, schema.deliveries):  # Every store has its own, and old news is not sent again.
            continue
        batch = 16 if table in (schema.takes, schema.voiceprints) else 1000
        for rows in source.execute(select(table).execution_options(yield_per=batch)).mappings().partitions():
            target.execute(table.insert(), [dict(row) for row in rows])
