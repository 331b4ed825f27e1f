import tracemalloc

import numpy as np
import pytest

import sayso
from sayso.models import factors
from sayso.runtime import memory
from sayso.runtime.cache import Cache
from sayso.runtime.runner import Runner, Threads
from sayso.training.recipe import BUILT_IN, Recipe, read_recipe, require_room
from tests.planted import random_statistics


@pytest.fixture
def container(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "CONTAINER_LIMIT", limit := tmp_path / "memory.max")
    return lambda size: limit.write_text(f"{size}\n")


def test_a_recipe_that_cannot_fit_is_refused_before_any_list_is_read(tmp_path):
    recipe = Recipe(background={"gaussians": 8192, "factors": 8000}, systems={"ivector": {"kind": "ivector"}})
    with pytest.raises(sayso.TrainingError, match=r"needs about \d+\.\d GB of memory"):
        sayso.train(tmp_path / "absent.csv", "free", background=None, recipe=recipe)


def test_a_containers_limit_counts(container):
    container("max")
    assert memory.machine_bytes() > 1e9
    container(4_000_000_000)
    for name in BUILT_IN:
        require_room(read_recipe(name))
    container(1_000_000_000)
    with pytest.raises(sayso.TrainingError, match=r"the machine has 1\.0"):
        require_room(read_recipe("ning"))


def test_only_the_parts_that_a_recipe_trains_count(container):
    container(2_000_000_000)
    nap = {"background": {"gaussians": 512, "factors": 2000}, "systems": {"nap": {"kind": "gmm_nap"}}}
    require_room(Recipe(**nap))
    with pytest.raises(sayso.TrainingError, match="memory"):
        require_room(Recipe(**nap, recordings=20000))


def test_a_large_model_gets_fewer_threads(container):
    container(4_000_000_000)
    assert memory.threads_that_fit(16, 64, 60, 50) == 16
    assert memory.threads_that_fit(16, 512, 60, 400) == 2
    assert memory.threads_that_fit(16, 2048, 60, 600) == 1


def test_the_estimate_covers_what_a_long_pass_really_holds(tmp_path, monkeypatch):
    monkeypatch.setattr(factors, "SHORT_SUM", 1)
    shape = 256, 20, 60
    model, statistics = factors.initial(*shape), random_statistics(0, 16, *shape[:2])
    work = Runner(Cache(tmp_path), Threads(1))
    factors.accumulate(factors.initial(*shape), statistics)  # LAPACK is loaded outside the count.
    tracemalloc.start()
    sums = work.sum("", lambda shard, cache: factors.accumulate(model, shard), [statistics] * 12)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sums.weighted.dtype == np.float64
    assert 0.3 < peak / memory.pass_bytes(*shape) < 1
