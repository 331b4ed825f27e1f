from importlib.resources import files

import numpy as np

from sayso import storage
from sayso.audio import load
from sayso.systems.pretrained.filter_banks import filter_banks
from sayso.training.calibration.calibration_set import BLOCK_FILTERS, STEPS, read_calibration_set, unpack
from scripts.calibration_set.packing import pack
from tests.samples import SAME


def test_packed_banks_come_back_with_only_the_error_of_rounding():
    banks = filter_banks(load(SAME, 16000).samples, "3d-speaker")[:160]
    banks -= banks.mean(axis=0)
    packed = pack(banks)
    errors = (unpack(packed) - banks).reshape(len(banks), -1, BLOCK_FILTERS).std(axis=(0, 2))
    np.testing.assert_allclose(errors, STEPS[:, 0] / np.sqrt(12), rtol=0.15)
    assert len(packed) < banks.size * 0.6


def test_the_reference_is_small_and_belongs_to_the_bundled_model(bundled):
    calibration_set = read_calibration_set()
    assert calibration_set.systems == storage.digest(bundled.fused_systems["free"].members), (
        "run scripts/calibration_set/build.py"
    )
    assert len((files("sayso") / "data" / "reference.sayso").read_bytes()) <= 19_814_840
    assert not (calibration_set.takes[calibration_set.voice_of] == calibration_set.test_of[:, None]).any()
