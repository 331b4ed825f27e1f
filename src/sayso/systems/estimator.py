"""How a system is trained: its section of a recipe gives an estimator, which can be fitted without any speakers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Protocol, Self, get_args

import numpy as np
from annotated_types import Interval, MinLen
from numpy.typing import NDArray

from sayso.arrays import Ints
from sayso.models.statistics import Statistics
from sayso.scoring.normalisation import Kind
from sayso.systems.aligners.protocol import Aligner
from sayso.systems.fused import Condition
from sayso.systems.protocol import System

Held = frozenset[str]  # The speakers that a fit leaves out.
Rank = Annotated[int, Interval(ge=0, le=1000)]
Positive = Annotated[float, Interval(gt=0, le=1e6)]


@dataclass(frozen=True)
class Estimator:
    """An aligner, and a function `fit` that trains a system on its statistics, leaving out the speakers given.

    own_cohort: whether each fit makes its own cohort vectors. A projection leaves little of the recordings that it was
        fitted to, so its cohort must come from fits that left them out. A soft system only turns them down, and then
        held-out trials resemble real ones only if the cohort is made the same way in both.
    """

    aligner: Aligner
    fit: Callable[[Held], System]
    own_cohort: bool = False


@dataclass(frozen=True)
class Sample:
    """Recordings' statistics, with each one's speaker and voice. Each perturbation of a speaker is another voice."""

    statistics: Statistics
    speakers: NDArray[np.str_]
    voices: NDArray[np.str_]

    def rows_without(self, held: Held) -> Ints:
        return np.flatnonzero(~np.isin(self.speakers, list(held)))


class Development(Protocol):
    """The part of the training data that any system may draw on."""

    seed: int

    def sample(self, aligner: Aligner, most_sessions: int | None = None) -> Sample:
        """Return the statistics of the development list, with the voices and sessions that the recipe simulates."""


class Section:
    """A table of a recipe, as a plain dataclass: pydantic checks it, but loading a model need not import pydantic."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {"extra": "forbid", "strict": True}

    @classmethod
    def __get_pydantic_core_schema__(cls, source: type, handler: Callable[[type], dict[str, Any]]) -> dict[str, Any]:
        """Let pydantic take the whole as a dictionary, while each setting must have its exact type."""
        return {**handler(source), "strict": False}


@dataclass(frozen=True, kw_only=True)
class Settings(Section):
    """A system's section. A subclass adds its `kind`, its own settings and a method `estimator(data)`."""

    # A pretrained system joins every fused system, inherited ones too. Its weight counts against all the others'.
    pretrained: ClassVar[bool] = False

    conditions: Annotated[list[Condition], MinLen(1)] = field(default_factory=lambda: list(get_args(Condition)))
    weight: Positive = 1.0
    normalisation: Kind | None = None

    def recorded(self) -> Self:
        """Return the settings as the model records them. This runs before training, so it may refuse a wrong file."""
        return self

    def obstacle(self, data: Any, on_learnt_words: bool) -> str | None:
        """Return the reason why this system cannot be trained here, or None if it can."""
        return None
