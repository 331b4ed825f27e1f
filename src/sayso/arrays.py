"""Names for the array types used throughout, numbering distinct things, and keeping matrix products quick."""

import threading
from collections.abc import Hashable, Iterable
from contextlib import ContextDecorator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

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


class _OneBlasThread(ContextDecorator):
    """Keeps BLAS to one thread while any thread is inside, and then gives the program its own setting back.

    One recording's products are too small to share out, and on a busy machine BLAS's threads wait for each other.
    """

    def __init__(self) -> None:
        self._lock, self._inside = threading.Lock(), 0
        self._libraries: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._libraries = self._libraries or ThreadpoolController().select(user_api="blas")
                self._limit = self._libraries.limit(limits=1)
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limit.restore_original_limits()


one_blas_thread = _OneBlasThread()
