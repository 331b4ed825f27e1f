"""The data that EM passes over. A trainer runs the same passes on arrays in memory and on a corpus in shards."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

M = TypeVar("M")


class Batches(ABC):
    """Training data. Its `shape` as one array is (frames, dimensions), or (recordings, components, dimensions)."""

    shape: tuple[int, ...]

    @abstractmethod
    def repeat(
        self, title: str, passes: int, model: M, accumulate: Callable[..., Any], maximise: Callable[[M, Any], M]
    ) -> M:
        """Run EM passes. Each adds up `accumulate(model, batch)`, from which `maximise` makes the next model.

        title: names these passes, and must differ wherever the two steps do.
        """


@dataclass(frozen=True)
class InMemory(Batches):
    batch: Any
    shape: tuple[int, ...]

    def repeat(
        self, title: str, passes: int, model: M, accumulate: Callable[..., Any], maximise: Callable[[M, Any], M]
    ) -> M:
        for _ in range(passes):
            model = maximise(model, accumulate(model, self.batch))
        return model
