"""Nothing derived from an erased person's voice stays in a cache."""

import os

import numpy as np
import platformdirs
import pytest

from sayso.accounts import exports, upkeep
from sayso.accounts.enrolment import collecting
from sayso.accounts.people import profiles
from sayso.accounts.policy import DAY
from sayso.runtime.cache import Cache
from tests.accounts.fake import PHRASE
from tests.accounts.fixtures import refusal


@pytest.fixture
def location(new_location, tmp_path, monkeypatch):
    for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME", "SAYSO_CACHE"):
        monkeypatch.setenv(name, str(tmp_path / name.lower()))
    return new_location("sqlite")


def held(folder):
    return sorted(path.name for path in folder.glob("*/*"))


def fill(cache, key="features"):
    cache.remember(key, lambda: np.arange(100.0))
    assert held(cache.folder)


def test_one_who_withdraws_leaves_the_cache_of_another_process(store, bundled, voices, cli, tmp_path):
    phrase, owner, _ = voices
    collection, theirs = collecting.create(store, "team", phrase), tmp_path / "elsewhere"
    collecting.contribute(
        store, bundled, collecting.join(store, collecting.invite(store, collection)[0], "Ann")[0], owner[0]
    )
    exports.write_folder(exports.collection_files(store, "team"), tmp_path / "team")
    cli("check", tmp_path / "team/dev.csv", env=os.environ | {"SAYSO_CACHE": str(theirs)})
    assert held(theirs)
    profiles.delete(store, "Ann", collection.id)
    assert held(theirs) == []


@pytest.mark.parametrize("how", ["delete", "reset", "expiry", "collection"])
def test_every_erasure_empties_every_cache_and_touches_nothing_else(store, alice, clock, tmp_path, how):
    unlisted = platformdirs.user_cache_path("sayso") / "ab"  # As an earlier version left it.
    unlisted.mkdir(parents=True)
    (unlisted / f"{'ab' * 16}.pass").touch()
    (unlisted / "notes.txt").touch()
    caches = [Cache(), Cache(tmp_path / "other")]
    for cache in caches:
        fill(cache)
    assert refusal(profiles.delete, store, "nobody") == "profile_not_found" and upkeep.sweep(store) == 0
    assert all(held(cache.folder) for cache in caches)
    clock.now += 2000 * DAY * (how == "expiry")
    {
        "delete": lambda: profiles.delete(store, "alice"),
        "reset": lambda: profiles.reset(store, "alice"),
        "expiry": lambda: upkeep.sweep(store),
        "collection": lambda: collecting.delete(store, collecting.create(store, "team", PHRASE)),
    }[how]()
    assert [held(cache.folder) for cache in caches] == [[], []] and held(unlisted.parent) == ["notes.txt"]


def test_a_job_under_way_empties_its_cache_as_it_ends_and_a_later_one_does_not(store, alice, tmp_path):
    running = Cache(tmp_path / "job")
    profiles.delete(store, "alice")
    fill(running)
    del running
    assert held(tmp_path / "job") == []
    fill(Cache(tmp_path / "job"))
    assert held(tmp_path / "job")


def test_a_cache_that_cannot_be_emptied_is_reported_and_the_person_still_erased(store, alice, caplog):
    (Cache().folder / "ab" / f"{'ab' * 16}.entry").mkdir(parents=True)
    profiles.delete(store, "alice")
    assert "may still hold an erased voice" in caplog.text and profiles.find(store, "alice") is None
