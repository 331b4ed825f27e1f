import base64
import sqlite3
import stat
import threading
import time
from contextlib import closing
from functools import partial

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import func, select

from sayso import accounts
from sayso.accounts import StoreError, audit, upkeep
from sayso.accounts.attempts import identification
from sayso.accounts.enrolment import enrolment
from sayso.accounts.people import access, profiles
from sayso.accounts.policy import DAY
from sayso.accounts.storage import migrations, schema
from sayso.errors import SaysoError
from tests.accounts.fake import PHRASE, say
from tests.accounts.fixtures import at_once, refusal
from tests.accounts.remains import data_key_of, files_of

NAMES = ["007", "7", "Ann", "ann", "زينب", "a/b%2F..", "Robert'); DROP TABLE profiles;--", "<script>x</script>", "=1+1"]


def rows(store):
    with store.database.reading() as connection:
        tables = schema.metadata.tables.items()
        return {name: connection.scalar(select(func.count()).select_from(table)) for name, table in tables}


def test_the_migrations_build_the_schema_in_use(store):
    assert ScriptDirectory.from_config(migrations.configuration()).get_current_head() == schema.REVISION
    with store.database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE})
        assert compare_metadata(context, schema.metadata) == []


def test_a_store_from_a_newer_version_is_refused(store, reopen):
    with store.database.writing() as connection:
        connection.exec_driver_sql(f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(StoreError, match="newer Sayso"):
        reopen()


def test_workers_that_start_together_share_one_store_and_one_first_key(reopen):
    stores = at_once([reopen] * 6)
    assert len({store.root_key for store in stores}) == 1
    assert sum(key is not None for key in at_once([partial(access.first_key, store) for store in stores])) == 1


def test_names_stay_text_and_come_in_pages(store, model):
    for name in NAMES:
        enrolment.create(store, model, name, None)
    first = profiles.page(store, limit=4)
    assert [profile.name for profile in first + profiles.page(store, first[-1].id)] == NAMES
    enrolment.create(store, model, "Zo\u00eb", None)
    assert profiles.get(store, "Zoe\u0308 ").name == "Zo\u00eb"
    for name in ["", " ", "..", "a\nb", "a\x1b[31m", "\ud800", "x" * 201]:
        assert refusal(enrolment.create, store, model, name, None) == "invalid_name"


def test_the_files_hold_nothing_readable_and_erasure_takes_the_key(store, model, alice):
    take, consent = say(2, "my secret words"), enrolment.consent_to(store, "I, Wilhelmina, agree")
    accounts.enrol(store, model, "wilhelmina", [take], "my secret words", consent=consent)
    accounts.login(store, model, "wilhelmina", say(2, "my secret words"))
    identification.watch(store, "staff", "wilhelmina")
    secret = access.create_key(store, "a label", ["verify"])[1]
    key, before = data_key_of(store, "wilhelmina"), files_of(store)
    assert key in before and b"a label" in before
    for private in (b"ilhelmina", b"secret words", b"fake voiceprint", take[1000:1016], secret.encode()):
        assert private not in before

    erased = profiles.delete(store, "wilhelmina")
    assert key not in files_of(store) and data_key_of(store, "alice") in files_of(store)
    left = rows(store)
    assert [left[table] for table in ("profiles", "takes", "voiceprints", "fingerprints", "watchlists")] == [
        1,
        3,
        1,
        3,
        0,
    ]
    assert [event.action for event in audit.every(store, erased)] == [
        "create",
        "take",
        "enrol",
        "login",
        "watch",
        "delete",
    ]
    assert refusal(profiles.get, store, "wilhelmina") == "profile_not_found"


def test_erasure_outlasts_a_reader(store, reopen, alice):
    key, reading = data_key_of(store, "alice"), threading.Event()

    def read(other):
        with other.database.snapshot() as connection:
            connection.execute(select(schema.events)).all()
            reading.set()
            time.sleep(0.3)

    at_once([partial(read, reopen()), lambda: reading.wait() and profiles.delete(store, "alice")])
    assert key not in files_of(store)


def test_a_voiceprint_moved_to_another_profile_does_not_open(store, model, alice):
    mallory = accounts.enrol(store, model, "mallory", [say(2)], PHRASE)
    with store.database.writing() as connection:
        sealed = connection.scalar(select(schema.voiceprints.c.sealed).filter_by(profile_id=mallory.id))
        connection.execute(schema.voiceprints.update(), {"sealed": sealed})
    with pytest.raises(StoreError, match="does not decrypt"):
        accounts.login(store, model, "alice", say(2))


def test_three_idle_years_erase_the_voice(store, model, alice, clock):
    for name, speaker in [("logs in", 2), ("is checked", 3), ("is identified", 4)]:
        accounts.enrol(store, model, name, [say(speaker)], PHRASE)
    key = data_key_of(store, "alice")
    clock.now += 1095 * DAY
    accounts.login(store, model, "alice", say(9))  # A stranger's attempt keeps nobody alive.
    accounts.login(store, model, "logs in", say(2))
    accounts.check(store, model, "is checked", say(3))
    accounts.identify(store, model, say(4))
    assert upkeep.sweep(store) == 0
    clock.now += DAY
    assert refusal(accounts.login, store, model, "alice", say(1)) == "expired"
    assert accounts.identify(store, model, say(1)).reason == "nobody"
    assert [upkeep.sweep(store), upkeep.sweep(store)] == [1, 0]
    assert (rows(store)["takes"], rows(store)["voiceprints"]) == (3, 3) and key not in files_of(store)
    assert profiles.reset(store, "alice").state == "enrolling"


def test_rotation_reaches_running_workers_and_frees_the_old_key(store, reopen, model, alice, key_file):
    worker, old = reopen(), key_file.read_text()
    new = upkeep.rotate_key(store)
    accounts.enrol(worker, model, "bob", [say(2)], PHRASE)
    assert accounts.login(worker, model, "alice", say(1)).decision == "accept"
    assert upkeep.status(store)["master_keys"] == {new: 3}
    key_file.write_text(key_file.read_text().removeprefix(old))
    assert accounts.login(reopen(), model, "alice", say(1)).decision == "accept"
    key_file.write_text(old)
    with pytest.raises(StoreError, match=f"key {new}, which is not in"):
        reopen()


def test_a_lost_key_file_is_not_replaced(store, reopen, key_file):
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
    saved = key_file.read_text()
    key_file.unlink()
    with pytest.raises(StoreError, match="SAYSO_KEY_FILE"):
        reopen()
    assert not key_file.exists()
    for wrong in ("", "not base64", base64.b64encode(b"short").decode()):
        key_file.write_text(wrong)
        with pytest.raises(StoreError, match="32 bytes"):
            reopen()
    key_file.write_bytes(saved.replace("\n", "\r\n").encode("utf-8-sig"))
    assert reopen().root_key == store.root_key


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_a_backup_restores_into_either_kind_of_store(
    store, location, reopen, new_location, model, alice, tmp_path, kind
):
    target, path, used = new_location(kind), tmp_path / "backups" / "monday.db", say(1)
    accounts.login(store, model, "alice", used)
    secret = access.first_key(store)
    upkeep.backup(store, path)
    assert list(path.parent.iterdir()) == [path] and b"alice" not in path.read_bytes()
    with pytest.raises(StoreError, match="already exists"):
        upkeep.backup(store, path)
    with pytest.raises(StoreError, match="is in use"):
        upkeep.restore(path, location)
    upkeep.restore(path, target)
    restored = reopen(target)
    assert rows(restored) == rows(store)
    assert access.authenticate(restored, secret).may("admin")
    assert [accounts.login(restored, model, "alice", audio).reason for audio in (used, say(1))] == ["replay", None]


def test_what_is_not_a_store_is_refused_and_left_alone(tmp_path, key_file):
    (tmp_path / "notes.txt").write_text("not a database, but long enough to have a header")
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE recipes (name)")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    unreachable = f"postgresql://me:hunter2@/sayso?host={tmp_path}"
    for wrong in [*before, tmp_path, "mysql://x/y", "sqlite://", "postgresql://me:hunter2@host:port/x", unreachable]:
        with pytest.raises(StoreError) as caught:
            accounts.open_store(wrong)
        assert "hunter2" not in str(caught.value) and "\n" not in str(caught.value)
    for path in before:
        with pytest.raises(StoreError):
            upkeep.restore(path, tmp_path / "new.db")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_policy_is_read_from_the_environment(monkeypatch):
    monkeypatch.setenv("SAYSO_WAIT_SECONDS", "0.5")
    assert accounts.Policy().with_environment() == accounts.Policy(wait_seconds=0.5)
    for wrong in ("0", "2.5", "nan", "three"):
        monkeypatch.setenv("SAYSO_TAKES", wrong)
        with pytest.raises(SaysoError, match="SAYSO_TAKES must be a whole number"):
            accounts.Policy().with_environment()
