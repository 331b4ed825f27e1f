import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sayso.models.statistics import stack
from sayso.runtime.cache import Cache
from sayso.training import steps
from tests.planted import random_statistics


@pytest.fixture
def numbered(monkeypatch):
    """Recording n has 300 frames, all filled with their number in the list. Every third is a pause."""

    def features_of(number, cache):
        frames = np.repeat(np.arange(300.0 * number, 300 * (number + 1))[:, None], 60, axis=1)
        return SimpleNamespace(frames=frames, speech=np.arange(300) % 3 > 0)

    monkeypatch.setattr(steps, "features_of", features_of)
    monkeypatch.setattr(steps, "key_of", list)


@pytest.mark.parametrize("stride", [1, 7, 450])
def test_the_ubms_sample_is_even_even_when_the_stride_is_longer_than_a_recording(numbered, stride, tmp_path):
    spoken = np.flatnonzero(np.arange(6000) % 3)
    assert_array_equal(steps.frames(range(20), Cache(tmp_path), stride)[:, 0], spoken[::stride])


def test_sampling_holds_the_sample_and_not_the_recordings(numbered, tmp_path):
    tracemalloc.start()
    steps.frames(range(500), Cache(tmp_path), 199)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500 * 300 * 60 * 8 / 10


def test_a_pool_stays_short_and_keeps_its_total(monkeypatch):
    monkeypatch.setattr(steps, "LONGEST_POOL", 4)
    statistics, pool = random_statistics(0, 30), steps.Pool()
    for row in range(30):
        pool += [statistics[[row]]]
        assert len(pool) <= 4
    assert_allclose(stack(pool).pooled().first, statistics.pooled().first, atol=1e-4)
