"""An erased key is in none of the database's files, and erasing it holds nobody up."""

import random
import secrets
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from pathlib import Path

import pytest
import sqlalchemy
from alembic import command
from sqlalchemy import select

from sayso import accounts
from sayso.accounts import upkeep
from sayso.accounts.people import access, profiles, takes
from sayso.accounts.storage import schema, scrubbing
from sayso.accounts.storage.database import resolve
from tests.accounts.fake import PHRASE, say
from tests.accounts.fixtures import refusal
from tests.accounts.remains import data_key_of, files_of

on_postgresql = pytest.mark.parametrize("location", ["postgresql"], indirect=True)
on_sqlite = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


@pytest.fixture
def unmigrated(reopen, monkeypatch):
    """A store with today's tables, which has its second migration only when it is next opened."""

    def all_but_the_second(config, _, upgrade=command.upgrade):
        upgrade(config, "0001")
        command.stamp(config, "0002")
        upgrade(config, "head")
        command.stamp(config, "0001")

    def the_second(config, _, upgrade=command.upgrade):
        upgrade(config, "0002")
        command.stamp(config, "head")

    with monkeypatch.context() as patch:
        patch.setattr(schema, "REVISION", "0001")
        patch.setattr(command, "upgrade", all_but_the_second)
        store = reopen()
    monkeypatch.setattr(command, "upgrade", the_second)
    return store


def analyse(store):
    """Do as autovacuum does, and return the binary columns of which the planner then holds values."""
    with store.database.writing() as connection:
        connection.exec_driver_sql(f"ANALYZE {', '.join(schema.metadata.tables)}")
        found = connection.exec_driver_sql("SELECT tablename, attname FROM pg_stats WHERE schemaname = current_schema")
        return [row for row in found if schema.metadata.tables[row[0]].c[row[1]].type.python_type is bytes]


def churn(store, rounds):
    """Make and delete keys in one transaction, with no scrub. Returns those deleted."""
    rng, live, deleted = random.Random(1), {}, []
    with store.database.writing() as connection:
        for number in range(rounds):
            for _ in range(300):
                row = {"id": f"{number:04}{len(live):020}", "tag": rng.randbytes(32), "wrapped": rng.randbytes(60)}
                connection.execute(schema.data_keys.insert(), row | {"master": "0" * 12})
                live[row["id"]] = row["wrapped"]
            for key_id in rng.sample(sorted(live), int(0.8 * len(live))):
                connection.execute(schema.data_keys.delete().filter_by(id=key_id))
                deleted.append(live.pop(key_id))
    return deleted


@contextmanager
def connected(url):
    with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as connection:
        yield connection


@on_postgresql
def test_the_planner_copies_no_secret(store, model, alice):
    accounts.enrol(store, model, "bob", [say(2)], PHRASE)
    access.first_key(store)
    key = data_key_of(store, "alice")
    assert analyse(store) == []
    profiles.delete(store, "alice")
    assert key not in files_of(store)
    with store.database.reading() as connection:  # A later migration's columns too.
        ours = "SELECT oid FROM pg_class WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r'"
        targets = f"SELECT attstattarget FROM pg_attribute WHERE atttypid = 'bytea'::regtype AND attrelid IN ({ours})"
        assert set(connection.exec_driver_sql(targets).scalars()) == {0}


@on_postgresql
def test_an_upgrade_drops_the_keys_that_the_planner_has_copied(unmigrated, reopen, model):
    for name, speaker in [("alice", 1), ("bob", 2)]:
        accounts.enrol(unmigrated, model, name, [say(speaker)], PHRASE)
    key = data_key_of(unmigrated, "alice")
    assert ("data_keys", "wrapped") in analyse(unmigrated)
    profiles.delete(unmigrated, "alice")
    assert key in files_of(unmigrated)
    store = reopen()
    assert key not in files_of(store) and analyse(store) == []
    assert accounts.login(store, model, "bob", say(2)).decision == "accept"


@on_sqlite
@pytest.mark.parametrize("by", ["sweep", "upgrade"])
def test_no_key_is_left_in_the_unused_middle_of_a_page(unmigrated, reopen, model, by):
    accounts.enrol(unmigrated, model, "bob", [say(2)], PHRASE)
    deleted = churn(unmigrated, 12)

    def left():
        files = files_of(unmigrated)
        return sum(key in files for key in deleted)

    with unmigrated.database.reading() as connection:
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()
    assert left(), "secure_delete alone left nothing, so this test shows nothing"
    upkeep.sweep(unmigrated) if by == "sweep" else reopen()
    assert not left()
    assert accounts.login(reopen(), model, "bob", say(2)).decision == "accept"
    profiles.delete(unmigrated, "bob")
    with unmigrated.database.reading() as connection:
        assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
        assert connection.execute(select(schema.takes)).all() == []


def test_a_backup_of_the_first_schema_restores_into_postgresql(new_location):
    released, target = Path(__file__).parents[1] / "formats/1-with-store", new_location("postgresql")
    upkeep.restore(released / "backup.db", target, released / "keys")
    with accounts.open_store(target, key_file=released / "keys") as store:
        assert len(list(takes.kept(store, profiles.get(store, "alice")))) == 1


def test_a_reset_wipes_the_key_of_the_old_takes_and_keeps_the_fingerprints(store, model, alice):
    key = data_key_of(store, "alice")
    profiles.reset(store, "alice")
    assert key not in files_of(store)
    accounts.enrol(store, model, "alice", [say(1)], PHRASE, existing="replace")
    assert [accounts.login(store, model, "alice", audio).reason for audio in (alice[0], say(1))] == ["replay", None]


def test_a_login_that_a_reset_overtakes_is_told_so(store, model, alice, monkeypatch):
    verify = type(model).verify
    monkeypatch.setattr(type(model), "verify", lambda *given, **_: profiles.reset(store, "alice") and verify(*given))
    assert refusal(accounts.login, store, model, "alice", say(1)) == "enrolment_changed"


def test_an_erasure_during_a_backup_holds_nobody_up_and_ends_with_it(
    store, location, reopen, alice, monkeypatch, tmp_path
):
    key, copy, other = data_key_of(store, "alice"), upkeep._copy, reopen()

    def copy_slowly(source, target):
        copy(source, target)
        with ThreadPoolExecutor() as pool, connected(resolve(location)) as impatient:
            run = impatient.exec_driver_sql
            run("PRAGMA busy_timeout = 1000" if store.database.is_sqlite else "SET lock_timeout = 1000")
            impatient.commit()
            erasing = pool.submit(profiles.delete, other, "alice")
            while not erasing.done():  # A lock that is held or waited for too long makes this fail.
                run("UPDATE data_keys SET master = master WHERE id = 'root'")
                impatient.commit()
                wait([erasing], 0.05)
            erasing.result()

    monkeypatch.setattr(upkeep, "_copy", copy_slowly)
    upkeep.backup(store, tmp_path / "backup.db")
    assert key not in files_of(store)


@on_postgresql
def test_a_transaction_in_another_database_does_not_put_an_erasure_off(store, location, model, alice, monkeypatch):
    key, url, name = data_key_of(store, "alice"), resolve(location), f"other_{secrets.token_hex(6)}"

    def erase_as_a_reader_arrives():
        """Its snapshot is newer than the delete, yet as old as the idle transaction."""
        accounts.enrol(store, model, "bob", [say(2)], PHRASE)
        key, rewrote, readers = data_key_of(store, "bob"), scrubbing._rewrote, [store.database.snapshot()]

        def beside_a_reader(*given):
            with readers.pop() if readers else nullcontext() as reader:
                if reader:
                    reader.exec_driver_sql("SELECT 1")
                return rewrote(*given)

        monkeypatch.setattr(scrubbing, "_rewrote", beside_a_reader)
        profiles.delete(store, "bob")
        assert key not in files_of(store)

    with connected(url) as owner:
        owner.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql(f"CREATE DATABASE {name}")
        try:
            with connected(url.set(database=name)) as idle:
                idle.exec_driver_sql("SELECT pg_current_xact_id()")
                profiles.delete(store, "alice")
                assert key not in files_of(store)
                erase_as_a_reader_arrives()
        finally:
            owner.exec_driver_sql(f"DROP DATABASE {name}")


@on_sqlite
@pytest.mark.parametrize("statement", ["COMMIT", "wal_checkpoint"])
def test_no_other_process_writes_during_a_commit_or_a_checkpoint(store, alice, statement):
    """SQLite's WAL-reset bug needs a write at the moment when a checkpoint starts. Any commit may start one."""
    lock = f"import filelock; filelock.FileLock({store.database.name + '-lock'!r}).acquire(blocking=False)"
    refused = []

    def watch(sql):
        if statement in sql:
            refused.append(b"Timeout" in subprocess.run([sys.executable, "-c", lock], capture_output=True).stderr)

    sqlalchemy.event.listen(store.database._engine, "checkout", lambda driver, *_: driver.set_trace_callback(watch))
    profiles.delete(store, "alice")
    assert refused and all(refused)
