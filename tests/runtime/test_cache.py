import os
import stat

import numpy as np
import pytest

from sayso.errors import SaysoError
from sayso.runtime.cache import IN_MEMORY, Cache
from sayso.runtime.runner import MOST_SUMS, Runner, Threads

DAMAGE = [
    lambda data: b"",
    lambda data: data[:-5],
    lambda data: data[:-1] + b"\xff",
    lambda data: data.replace(b"10000", b"90000"),
]


def block(number):
    return np.full(10_000, number, np.uint8)


def has(folder, key, **options):
    """Whether a new process would find it."""
    made = []
    Cache(folder).remember(key, lambda: made.append(key), **options)
    return not made


def age(folder):
    """Move every entry a minute into the past, since file times are coarse."""
    for file in folder.glob("*/*"):
        os.utime(file, (file.stat().st_mtime - 60,) * 2)


def test_a_value_is_made_once_and_comes_back_the_same_from_memory_and_disk(tmp_path):
    cache, value = Cache(tmp_path), [np.asfortranarray(np.arange(6.0).reshape(2, 3)), np.float32(2)]
    for each, make in (cache, lambda: value), (cache, pytest.fail), (Cache(tmp_path), pytest.fail):
        got = each.remember(("a", 1), make)
        assert type(got) is tuple and type(got[1]) is float
        assert got[0].flags.c_contiguous and (got[0] == value[0]).all()
    assert not has(tmp_path, ("a", 2))


@pytest.mark.parametrize(("gigabytes", "between", "held"), [(20, 2, True), (20, 12, False), (0, 2, True)])
def test_memory_holds_what_is_used_again_soon_and_not_a_list_that_streams_past(tmp_path, gigabytes, between, held):
    cache, made = Cache(tmp_path, gigabytes, share=100_000 / IN_MEMORY), []
    for number in [*range(between + 1), 0]:
        cache.remember(number, lambda: block(1))
    cache.trim(0)
    for number in 0, between:
        cache.remember(number, lambda number=number: made.append(number))
    assert (0 not in made, between not in made) == (held, gigabytes == 0)


def test_arrays_of_any_type_and_shape_come_back_from_disk(tmp_path):
    value = np.zeros((0, 3), np.float16), np.array(7), np.array([True, False, True]), np.arange(5, dtype=np.int32)[::2]
    Cache(tmp_path).remember("key", lambda: value)
    for got, expected in zip(Cache(tmp_path).remember("key", pytest.fail), value, strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_made_again(tmp_path, damage):
    Cache(tmp_path).remember("key", lambda: block(1))
    (file,) = tmp_path.glob("*/*")
    file.write_bytes(damage(file.read_bytes()))
    assert (Cache(tmp_path).remember("key", lambda: block(2)) == 2).all()
    assert has(tmp_path, "key")


def test_the_limit_holds_while_writing_and_drops_what_was_used_longest_ago(tmp_path):
    cache = Cache(tmp_path, gigabytes=100_000e-9)
    for number in range(30):
        cache.remember(number, lambda number=number: block(number))
        assert cache.size() <= 100_000
        assert has(tmp_path, 0)
        age(tmp_path)
    assert cache.size() > 80_000
    assert has(tmp_path, 29) and not has(tmp_path, 1)


def test_features_streaming_through_a_full_cache_do_not_evict_the_last_passes(tmp_path):
    cache = Cache(tmp_path, gigabytes=100_000e-9)
    for number in range(30):
        cache.remember(number, lambda number=number: block(number), is_pass=number < 5)
        age(tmp_path)
    assert [has(tmp_path, number, is_pass=True) for number in range(5)] == [False, False, False, True, True]


def test_a_limit_of_zero_writes_nothing(tmp_path):
    assert (Cache(tmp_path / "cache", gigabytes=0).remember("key", lambda: block(3)) == 3).all()
    assert not any(tmp_path.iterdir())


def test_entries_are_private(tmp_path):
    Cache(tmp_path).remember("key", lambda: block(1))
    assert [stat.S_IMODE(folder.stat().st_mode) for folder in tmp_path.iterdir()] == [0o700]


def test_clearing_deletes_every_entry_and_nothing_else(tmp_path, cli):
    for number in range(4):
        Cache(tmp_path).remember(number, lambda: block(1), is_pass=number < 2)
    own = {next(tmp_path.iterdir()) / "diary.entry", tmp_path / "notes.txt"}
    for file in own:
        file.write_text("mine")
    done = cli("cache", "--clear", env={**os.environ, "SAYSO_CACHE": str(tmp_path), "SAYSO_CACHE_GB": "3"})
    assert done.stdout == f"{tmp_path}: 0.00 GB of at most 3 GB\n"
    assert {file for file in tmp_path.rglob("*") if file.is_file()} == own


@pytest.mark.parametrize("limit", ["20GB", "-1", "nan"])
def test_a_bad_limit_is_refused(limit, monkeypatch):
    monkeypatch.setenv("SAYSO_CACHE_GB", limit)
    with pytest.raises(SaysoError, match="SAYSO_CACHE_GB"):
        Cache()


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SaysoError, match="set SAYSO_CACHE"):
        Cache(tmp_path / "file").remember("key", lambda: block(1))


@pytest.mark.parametrize("shards", [1, MOST_SUMS, 3 * MOST_SUMS + 1])
def test_a_sum_takes_each_shard_once_in_order_on_any_number_of_threads(shards, tmp_path):
    numbers = np.random.default_rng(0).lognormal(0, 9, shards).tolist()
    one, three = (Runner(Cache(tmp_path), Threads(count)) for count in (1, 3))
    assert three.sum("", lambda shard, cache: [shard], numbers) == numbers
    assert one.sum("", lambda shard, cache: shard, numbers) == three.sum("", lambda shard, cache: shard, numbers)
