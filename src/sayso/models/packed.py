"""Batches of symmetric positive definite float32 matrices, one to a row, each stored as one triangle.

The layout is LAPACK's rectangular full packed format. A weighted sum of such rows is a plain matrix product, at half
the cost of full matrices, and LAPACK factorises the result in place, with nothing to unpack.

LAPACK is reached through scipy's Cython table because `scipy.linalg.lapack` holds the interpreter's lock, which would
make training threads take turns.
"""

import ctypes
import math
from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np

from sayso.arrays import Floats, Ints

FEW = 16  # Fewer systems than this are solved by numpy, so that a verification never waits for scipy to import.
LARGE = 160  # The order from which `substitute` and `invert` are quicker block by block.

_BLAS = ("sgemv", "ssyrk", "strmm", "strsm", "strsv")


def unpack(packed: Floats) -> Floats:
    return packed.take(_places(_order(packed)))


def diagonal(order: int) -> Ints:
    """Return the indices at which a packed row keeps its diagonal."""
    return _places(order).diagonal()


def grams(parts: Floats) -> Floats:
    """Return PᵀP, packed, for each (rows, order) matrix P."""
    order = parts.shape[2]
    half, even = (order + 1) // 2, 1 - order % 2
    packed, upper = np.empty((len(parts), order + even, half), np.float32), ~np.tri(order - half, k=-1, dtype=bool)
    for gram, part in zip(packed, parts, strict=True):
        np.matmul(part.T, part[:, :half], out=gram[even:])
        # Given one array twice, numpy would mirror a triangle, which takes longer than the whole product.
        np.copyto(gram[: order - half, 1 - even :], part[:, half:].T @ part[:, half:].copy(), where=upper)
    return packed.reshape(len(parts), -1)


def solve(matrices: Floats, targets: Floats) -> Floats:
    """Return A⁻¹b for each matrix A and its row b of `targets`. The matrices may be overwritten."""
    solutions = np.array(targets, np.float32, order="C")
    for matrix, solution in zip(matrices, solutions, strict=True):
        if len(matrices) < FEW:
            solution[:] = np.linalg.solve(unpack(matrix), solution)
        else:
            factorise(matrix)
            substitute(matrix, solution)
    return solutions


def factorise(matrix: Floats) -> None:
    """Replace A with its Cholesky factor."""
    _lapack("spftrf", _order(matrix), matrix)


def substitute(factor: Floats, rows: Floats) -> None:
    """Replace each row b with A⁻¹b, given A's factor."""
    order = _order(factor)
    if order < LARGE or rows.ndim > 1:
        return _lapack("spftrs", order, rows.size // order, factor, rows, order)
    # For one row, `spftrs` would spend most of its time copying the factor.
    half, rest, first, side, corner = _blocks(factor)
    _call("strsv", b"U", b"T", b"N", half, first, half, rows, 1)
    _call("sgemv", b"T", half, rest, -1.0, side, half, rows, 1, 1.0, rows[half:], 1)
    _call("strsv", b"L", b"N", b"N", rest, corner, half, rows[half:], 1)
    _call("strsv", b"L", b"T", b"N", rest, corner, half, rows[half:], 1)
    _call("sgemv", b"N", half, rest, -1.0, side, half, rows[half:], 1, 1.0, rows, 1)
    return _call("strsv", b"U", b"N", b"N", half, first, half, rows, 1)


def invert(factor: Floats) -> None:
    """Replace A's factor with A⁻¹.

    For a large one these are the steps of `spftri`, except that the two triangles are inverted by solving against the
    identity: OpenBLAS's `strtri` takes three times as long.
    """
    if (order := _order(factor)) < LARGE:
        return _lapack("spftri", order, factor)
    half, rest, first, side, corner = _blocks(factor)
    for triangle, part, size in (first, b"U", half), (corner, b"L", rest):
        inverse = np.eye(size, dtype=np.float32)
        _call("strsm", b"L", part, b"N", b"N", size, size, 1.0, triangle, half, inverse, size)
        _call("slacpy", part, size, size, inverse, size, triangle, half)
    _call("strmm", b"L", b"U", b"N", b"N", half, rest, -1.0, first, half, side, half)
    _call("strmm", b"R", b"L", b"T", b"N", half, rest, 1.0, corner, half, side, half)
    _call("slauum", b"U", half, first, half, np.zeros(1, np.float32))  # Its status can only report a bad argument.
    _call("ssyrk", b"U", b"N", half, rest, 1.0, side, half, 1.0, first, half)
    _call("strmm", b"R", b"L", b"N", b"N", half, rest, 1.0, corner, half, side, half)
    return _call("slauum", b"L", rest, corner, half, np.zeros(1, np.float32))


def add_outer(matrix: Floats, vector: Floats) -> None:
    """Replace A with A + vvᵀ."""
    order = _order(matrix)
    _call("ssfrk", b"T", b"L", b"N", order, 1, 1.0, vector, order, 1.0, matrix)


def times_lower(rows: Floats, lower: Floats) -> None:
    """Replace each row b with bL, for a lower triangle L that is stored in full."""
    order = len(lower)
    _call("strmm", b"L", b"U", b"N", b"N", order, rows.size // order, 1.0, lower, order, rows, order)


def _blocks(factor: Floats) -> tuple[int, int, Floats, Floats, Floats]:
    """Return the orders of a factor's two diagonal blocks, and where L₁₁ᵀ, L₂₁ᵀ and L₂₂ start for Fortran."""
    order = _order(factor)
    half, even = (order + 1) // 2, 1 - order % 2
    return half, order - half, factor[even * half :], factor[(half + even) * half :], factor[1 - even :]


def _order(packed: Floats) -> int:
    return math.isqrt(2 * len(packed))


@cache
def _sources(order: int) -> Ints:
    """Return each packed element's index in the flattened matrix.

    The first half of the lower triangle's columns stay put, and the rest is turned over to fill the corner above them.
    """
    half, even = (order + 1) // 2, 1 - order % 2
    row, column = np.indices((order + even, half))
    below = (row - even) * order + column
    corner = (half + row) * order + half + column - 1 + even
    return np.where(row - even >= column, below, corner).ravel()


@cache
def _places(order: int) -> Ints:
    rows, columns = np.divmod(_sources(order), order)
    places = np.empty((order, order), np.intp)
    places[rows, columns] = places[columns, rows] = np.arange(len(rows))
    return places


def _lapack(name: str, *arguments: int | Floats) -> None:
    status = ctypes.c_int()
    _routine(name)(b"T", b"L", *map(_pointer, arguments), ctypes.byref(status))
    if status.value:
        raise np.linalg.LinAlgError(f"a matrix is not positive definite ({name} gave {status.value})")


def _call(name: str, *arguments: bytes | float | Floats) -> None:
    _routine(name)(*map(_pointer, arguments))


@lru_cache(256, typed=True)
def _constant(value: bytes | float) -> object:
    if isinstance(value, bytes):
        return value
    return ctypes.byref(ctypes.c_int(value) if isinstance(value, int) else ctypes.c_float(value))


def _pointer(argument: bytes | float | Floats) -> object:
    if not isinstance(argument, np.ndarray):
        return _constant(argument)
    if argument.dtype != np.float32:
        raise TypeError(f"expected float32, not {argument.dtype}")
    return ctypes.byref(ctypes.c_char.from_buffer(argument.data))  # Refuses a strided or read-only array.


@cache
def _routine(name: str) -> Callable[..., None]:
    from scipy import LowLevelCallable
    from scipy.linalg import cython_blas, cython_lapack

    routine = LowLevelCallable.from_cython(cython_blas if name in _BLAS else cython_lapack, name)
    unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(routine.function, routine.signature.encode())
    return ctypes.CFUNCTYPE(None)(address)
