import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import lapack

from sayso.models import packed


@pytest.mark.parametrize("order", [1, 2, 3, 6, 7, 40, packed.LARGE, packed.LARGE + 1])
def test_packed_algebra_matches_full_matrices(order):
    random = np.random.default_rng(order)
    root, rows = random.normal(size=(order, 3 * order + 5)), random.standard_normal((3, order), np.float32)
    full = (root @ root.T).astype(np.float32)
    matrix, solutions = lapack.strttf(full, transr="T", uplo="L")[0], rows.copy()
    assert np.array_equal(packed.unpack(matrix), full)

    packed.factorise(matrix)
    packed.substitute(matrix, solutions[:2])
    packed.substitute(matrix, solutions[2])
    packed.invert(matrix)
    packed.add_outer(matrix, rows[0])

    assert_allclose(solutions @ full, rows, atol=1e-4)
    assert_allclose(packed.unpack(matrix), np.linalg.inv(full) + np.outer(rows[0], rows[0]), atol=2e-6)


@pytest.mark.parametrize("order", [1, 2, 7, 90])
def test_grams_and_triangular_products_match_the_formula(order):
    random = np.random.default_rng(order)
    parts, lower = random.standard_normal((4, 5, order), np.float32), np.tril(random.random((order, order), np.float32))
    assert_allclose([packed.unpack(row) for row in packed.grams(parts)], parts.mT @ parts, atol=1e-4)
    expected = parts @ lower
    packed.times_lower(parts, lower)
    assert_allclose(parts, expected, atol=1e-4)
