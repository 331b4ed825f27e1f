"""A recipe's settings, and sizes that suit the data. `training.recipe` adds which kinds of system there are."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from sayso.errors import TrainingError
from sayso.frontend.cepstra import BandName
from sayso.scoring.normalisation import Kind
from sayso.systems.estimator import Positive, Settings
from sayso.systems.fused import Mode
from sayso.training.corpora.corpus import DEVELOPMENT, Item
from sayso.training.passes import speech_frames

Count = Annotated[int, Field(ge=1, le=8192)]
Data = str  # "development", "background", or the name of another list given to `train`.
TIMBRE_RANK = 100
FRAMES_NEEDED = 10  # For each Gaussian, below which EM has nothing to estimate a variance from.


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class Sizes(Table):
    """The parts learnt from the background. A size left out suits the data, or is the background model's."""

    gaussians: Annotated[int, Field(ge=2, le=8192)] | None = None
    factors: Count | None = None
    speaker_factors: Count | None = None
    channel_factors: Count | None = None
    timbre_gaussians: Annotated[int, Field(ge=2, le=8192)] | None = None
    timbre_factors: Count | None = None
    gendered: bool = False
    passes: Annotated[int, Field(ge=1, le=100)] = 4
    complete: bool = False


class Simulation(Table):
    voices: bool = False
    sessions: bool = False
    enrolment_copies: Annotated[int, Field(ge=0, le=16)] = 0


class WordModels(Table):
    frames_per_state: Annotated[float, Field(ge=2, le=50)] = 5.0
    mixtures: Literal[1, 2, 4, 8, 16] = 4
    recordings: Annotated[int, Field(ge=20, le=20000)] = 400


class Options(Table):
    """The top level of a recipe. docs/recipes.md explains each setting."""

    name: str = "custom"
    band: BandName = "telephone"
    normalisation: Kind = "s"
    top: Positive = 0.2
    recordings: Annotated[int, Field(ge=30, le=20000)] = 900
    cohort: Data = DEVELOPMENT
    cohort_size: Annotated[int, Field(ge=10, le=5000)] = 300
    fusion: Literal["regression", "weighted_average"] = "regression"
    phrase_check: bool = False
    panels: Annotated[list[Mode], Field(min_length=1)] | None = None
    background: Sizes = Sizes()
    simulation: Simulation = Simulation()
    words: WordModels = WordModels()
    systems: Mapping[str, Settings]


def suited(asked: Sizes, items: Sequence[Item]) -> Sizes:
    """Fill in every size that the recipe left out. Ranks that it gave are capped by the data."""
    frames, speakers = speech_frames(items), len({item.speaker for item in items})
    gaussians = 1 << min(max((frames // 1000).bit_length() - 1, 3), 7)
    return Sizes(
        gaussians=asked.gaussians or gaussians,
        timbre_gaussians=asked.timbre_gaussians or min(gaussians, 64),
        factors=min(asked.factors or _between(5, len(items) // 8, 200), len(items)),
        timbre_factors=min(asked.timbre_factors or _between(5, len(items) // 8, 150), len(items)),
        speaker_factors=min(asked.speaker_factors or _between(2, speakers // 3, 100), speakers),
        channel_factors=min(asked.channel_factors or _between(2, len(items) // 20, 30), len(items)),
        gendered=asked.gendered,
        passes=asked.passes,
        complete=asked.complete,
    )


def require_speech(items: Sequence[Item], gaussians: int, whose: str) -> None:
    if (frames := speech_frames(items)) < FRAMES_NEEDED * gaussians:
        raise TrainingError(
            f"a UBM of {gaussians} Gaussians needs {FRAMES_NEEDED * gaussians / 100:.0f} seconds of speech, "
            f"and {whose} has {frames / 100:.0f}"
        )


def _between(low: int, value: int, high: int) -> int:
    return max(low, min(value, high))
