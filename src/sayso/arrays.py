"""Names for the array types used throughout, and numbering the distinct things in a sequence."""

from collections.abc import Hashable, Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

K = TypeVar("K", bound=Hashable)


def distinct(things: Iterable[K]) -> tuple[list[K], Ints]:
    """Return the different things in the order that they first come, and each thing's index among them."""
    places: dict[K, int] = {}
    place_of = np.array([places.setdefault(thing, len(places)) for thing in things], np.int64)
    return list(places), place_of


def warm_blas() -> None:
    """Run one wide matrix product, which takes about 3 ms. Call it in a thread that is about to do many small ones.

    Those were measured at a quarter of their speed in a virtual machine, until a wider product had touched more of
    OpenBLAS's work buffer.
    """
    np.ones((64, 640), np.float32) @ np.ones((640, 640), np.float32)
