import numpy as np
import pytest

from sayso.models.encoder import NEAR, TEMPERATURE, contrast_errors


def naive_loss(pairs, moments):
    total = 0.0
    for first, second, places in zip(*pairs, moments, strict=True):
        for vector, place in zip(first, places, strict=True):
            logits, wanted = second @ vector / TEMPERATURE, np.exp(-0.5 * ((places - place) / NEAR) ** 2)
            total -= wanted @ (logits - np.logaddexp.reduce(logits)) / wanted.sum()
    return total


def test_the_contrasts_gradient_is_that_of_its_cross_entropy():
    random = np.random.default_rng(0)
    (pairs, step), moments = random.normal(0, 0.4, (2, 2, 3, 6, 5)), random.integers(12, size=(3, 6))
    slope = (naive_loss(pairs + 1e-6 * step, moments) - naive_loss(pairs - 1e-6 * step, moments)) / 2e-6
    assert np.sum(contrast_errors(pairs, moments) * step) == pytest.approx(slope, rel=1e-5)
