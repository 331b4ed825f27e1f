import numpy as np
import pytest
from scipy import ndimage

from sayso.frontend.speech import percentile, smooth, widen


@pytest.mark.parametrize("count", [1, 2, 21, 300])
def test_the_percentile_is_numpys(count):
    values, percents = np.random.default_rng(count).normal(size=count), [0, 5, 8, 50, 80, 100]
    assert [percentile(values, percent) for percent in percents] == pytest.approx(np.percentile(values, percents))


@pytest.mark.parametrize("count", [1, 4, 300])
@pytest.mark.parametrize("reach", [0, 2, 50])
def test_smoothing_and_widening_are_scipys_filters(count, reach):
    values, width = np.random.default_rng(count).normal(size=count), 2 * reach + 1
    assert smooth(values, width) == pytest.approx(ndimage.uniform_filter1d(values, width, mode="nearest"))
    assert np.array_equal(widen(values > 1, reach), ndimage.maximum_filter1d(values > 1, width, mode="constant"))
