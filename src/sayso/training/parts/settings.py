"""A recipe's settings. `training.recipe` adds which kinds of system there are."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from sayso.frontend.cepstra import BandName
from sayso.scoring.normalisation import Kind
from sayso.systems.estimator import Positive, Settings
from sayso.systems.fused import Mode
from sayso.training.corpora.corpus import DEVELOPMENT

Count = Annotated[int, Field(ge=1, le=8192)]
Data = str  # "development", "background", or the name of another list given to `train`.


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
