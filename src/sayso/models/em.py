"""The data that EM passes over. A trainer runs the same passes on arrays in memory and on a corpus in shards."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

M = TypeVar("M")


class Batches(ABC):
    """shape: that of all the data as one array: (frames, dimensions), or (recordings, components, dimensions)."""

    shape: tuple[int, ...]

    @abstractmethod
    def repeat(
        self, title: str, passes: int, model: M, accumulate: Callable[..., Any], maximise: Callable[[M, Any], M]
    ) -> M:
        """`passes` times over: add up `accumulate(model, *batch)`, and let `maximise` make the next model.

        title: names these passes, and must differ wherever the two steps do.
        """


@dataclass(frozen=True)
class InMemory(Batches):
    batch: tuple[Any, ...]
    shape: tuple[int, ...]

    def repeat(
        self, title: str, passes: int, model: M, accumulate: Callable[..., Any], maximise: Callable[[M, Any], M]
    ) -> M:
        for _ in range(passes):
            model = maximise(model, accumulate(model, *self.batch))
        return model
