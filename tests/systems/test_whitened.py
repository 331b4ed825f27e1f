import numpy as np
import pytest
import soxr

from sayso.audio import load
from sayso.systems.filter_banks import RATE, filter_banks
from sayso.systems.whitened import TELEPHONE_BANKS, CosineSystem, Slowness
from sayso.training.pulling import SLOWED, _slowed
from tests.samples import SAME


def unit(slowness, other_axis):
    vector = np.zeros(4, np.float32)
    vector[[0, other_axis]] = slowness, np.sqrt(1 - slowness**2)
    return vector


@pytest.mark.parametrize(
    ("ours", "theirs", "taken"), [(0.5, 0.4, 0.32), (0.2, 0.2, 0), (0.5, 0.05, 0), (-0.5, -0.5, 0), (0.5, -0.5, 0)]
)
def test_only_slowness_that_both_sides_have_past_the_usual_lowers_a_score(ours, theirs, taken):
    system = CosineSystem(0.0, scale=10, slowness=Slowness(np.float32([1, 0, 0]), usual=0.2, slope=2))
    score = system.compare(unit(ours, 1)[None], unit(theirs, 2)[None])
    assert score[0, 0] == pytest.approx(10 * (ours * theirs - taken), abs=1e-5)


def test_slowed_banks_are_like_those_of_slowed_sound():
    samples = load(SAME, RATE).samples
    real = filter_banks(soxr.resample(samples, SLOWED, 1), "3d-speaker")[:, : TELEPHONE_BANKS - 2]
    plain = filter_banks(samples, "3d-speaker")

    def error(speed):
        made = _slowed(plain, speed)[:, : TELEPHONE_BANKS - 2]
        frames = min(len(made), len(real))
        return np.std(made[:frames] - real[:frames]) / real.std()

    assert error(SLOWED) < 0.3 < error(SLOWED + 0.03)
