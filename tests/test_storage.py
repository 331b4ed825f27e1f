import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
import safetensors.numpy

from sayso import storage


@storage.stored("test_part")
@dataclass(frozen=True)
class Part:
    numbers: np.ndarray
    notes: object = None


GRID = np.arange(12, dtype=np.float32).reshape(3, 4)


@pytest.mark.parametrize(
    "array",
    [GRID, GRID.T, GRID[::2, 1:], GRID[:0], GRID > 3, GRID.astype(np.float16), np.array([-1, 2**40]), np.array(2.5)],
)
def test_arrays_come_back_with_their_values_shape_and_type(array):
    np.testing.assert_array_equal(storage.loads(storage.dumps(Part(array))).numbers, array, strict=True)


def test_plain_values_come_back_and_cannot_pass_for_parts():
    notes = {"type": "李", "tensor": (1, None, (True, 0.1 + 0.2)), "items": {"fields": float("inf")}}
    assert storage.loads(storage.dumps(Part(GRID, notes))).notes == notes


def test_equal_parts_are_written_once_and_come_back_as_one():
    large = np.random.default_rng(0).normal(size=10_000)
    data = storage.dumps((Part(large), Part(large.copy())))
    first, second = storage.loads(data)
    assert first is second and len(data) < 1.1 * large.nbytes


def test_the_bytes_are_safetensors_with_a_readable_header():
    data = storage.dumps(Part(GRID), band="wide")
    (tensor,) = safetensors.numpy.load(data).values()
    assert np.array_equal(tensor, GRID)
    assert (storage.header(data)["band"], storage.header(data)["digest"]) == ("wide", storage.digest(Part(GRID)))


def test_the_digest_tells_contents_apart_and_is_the_same_in_another_process():
    variants = [GRID, GRID.reshape(4, 3), GRID.view(np.int32), GRID + 1e-3, Part(GRID), Part(GRID, 0), (GRID,)]
    assert len(set(map(storage.digest, variants))) == len(variants)
    script = "import numpy; from sayso import storage; print(storage.digest({'a': numpy.arange(3.0), 'b': ('c', 1)}))"
    there = subprocess.check_output([sys.executable, "-c", script], text=True).strip()
    assert there == storage.digest({"a": np.arange(3.0), "b": ("c", 1)})


def test_a_cut_at_any_byte_is_noticed():
    data = storage.dumps(Part(GRID, "note"))
    for length in range(len(data)):
        with pytest.raises(storage.Damaged):
            storage.loads(data[:length])


def test_a_flipped_bit_anywhere_is_noticed():
    data = storage.dumps(Part(GRID, "note"))
    for place in range(len(data)):
        with pytest.raises(storage.Damaged):
            storage.loads(data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :])


def test_a_class_that_this_version_lacks_is_refused(monkeypatch):
    data = storage.dumps(Part(GRID))
    monkeypatch.delitem(storage._TYPES, "test_part")
    with pytest.raises(storage.Damaged, match="does not know"):
        storage.loads(data)


def test_a_renamed_field_keeps_its_name_in_files():
    @storage.stored("renamed in a test")
    @dataclass(frozen=True)
    class Before:
        old_name: int

    data, digest = storage.dumps(Before(3)), storage.digest(Before(3))

    @storage.stored("renamed in a test", new_name="old_name")
    @dataclass(frozen=True)
    class After:
        new_name: int

    assert storage.loads(data) == After(3) and storage.digest(After(3)) == digest
