"""A write that is cut short, as on a full disk, loses nothing and is reported."""

import resource
from contextlib import ExitStack, contextmanager

import pytest

from sayso import accounts
from sayso.accounts import StoreError, upkeep
from sayso.accounts.storage.database import Database
from sayso.accounts.storage.keyring import Keyring
from tests.accounts.fake import say
from tests.accounts.fixtures import at_once


@pytest.fixture
def location(new_location):
    return new_location("sqlite")


@contextmanager
def no_file_past(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("room", [0, 1, 2, 20, 46, 60])
def test_a_rotation_changes_nothing_and_can_be_run_again(store, reopen, model, alice, key_file, room):
    before = store.keyring.current()
    with pytest.raises(StoreError, match="keeps its key"), no_file_past(key_file.stat().st_size + room):
        upkeep.rotate_key(store)
    assert reopen().keyring.current() == before
    assert upkeep.rotate_key(store) != before
    assert accounts.login(reopen(), model, "alice", say(1)).decision == "accept"


@pytest.mark.parametrize("tail", ["\nq83vEjRWeJCrze8SNFZ4k", "\n\0\0\0\0"])
def test_a_key_file_that_ends_in_half_a_key_opens(store, reopen, key_file, tail):
    key_file.write_text(key_file.read_text() + tail)
    assert upkeep.rotate_key(reopen()) == reopen().keyring.current()


def test_half_a_key_file_is_never_made(tmp_path):
    with pytest.raises(StoreError, match="cannot make the key file"), no_file_past(20):
        Keyring(tmp_path / "keys").create()
    assert not any(each.stat().st_size or each.name == "keys" for each in tmp_path.iterdir())


def test_a_key_file_is_made_once_where_there_are_no_hard_links(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError("Operation not permitted")

    def made():
        (keyring := Keyring(tmp_path / "keys")).create()
        return keyring.current()

    monkeypatch.setattr("os.link", refuse)
    assert len(set(at_once([made] * 8))) == 1


def test_keys_added_at_once_are_all_kept(store, key_file):
    at_once([Keyring(key_file).add] * 8)
    assert len(store.keyring._read()) == 9


def test_a_backup_whose_log_cannot_be_moved_into_it_fails(store, alice, tmp_path, monkeypatch):
    writing, path = Database.writing, tmp_path / "backup.db"
    with ExitStack() as stack:

        @contextmanager
        def then_fill_the_disk(database):
            with writing(database) as connection:
                yield connection
                copied = connection.exec_driver_sql("SELECT count(*) FROM takes").scalar()
            if database is not store.database and copied:
                stack.enter_context(no_file_past(8192))

        monkeypatch.setattr(Database, "writing", then_fill_the_disk)
        with pytest.raises(StoreError):
            upkeep.backup(store, path)
    assert not path.exists()
