import numpy as np
import pytest

from sayso.frontend.speech import percentile


@pytest.mark.parametrize("count", [1, 2, 21, 300])
def test_the_percentile_is_numpys(count):
    values, percents = np.random.default_rng(count).normal(size=count), [0, 5, 8, 50, 80, 100]
    assert [percentile(values, percent) for percent in percents] == pytest.approx(np.percentile(values, percents))
