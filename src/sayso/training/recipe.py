"""Recipes: which systems run, their sizes, which data train each part, and the normalisation and fusion."""

import tomllib
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from sayso.errors import TrainingError
from sayso.frontend.cepstra import BandName
from sayso.scoring.normalisation import Kind
from sayso.verifier import Condition

BUILT_IN = ("default", "aronowitz-full", "aronowitz-small", "ning")
DEVELOPMENT, BACKGROUND = "development", "background"
RESERVED = ("model", "path", "text", "label", "score", "threshold", "decision", "reason", "phrase", "network")

Count = Annotated[int, Field(ge=1, le=8192)]
Rank = Annotated[int, Field(ge=0, le=1000)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Data = str  # "development", "background", or the name of another list given to `train`.


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class Sizes(Section):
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


class Simulation(Section):
    voices: bool = False
    sessions: bool = False
    enrolment_copies: Annotated[int, Field(ge=0, le=16)] = 0


class Nuisance(Section):
    """A subspace to remove. `sessions` is NAP, two-wire with a `speaker_rank`; `common` is common speaker subspace."""

    method: Literal["sessions", "common"]
    data: Data = DEVELOPMENT
    rank: Rank = 32
    speaker_rank: Rank = 0

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.method == "common" and self.speaker_rank:
            raise ValueError("speaker_rank is for the sessions method")
        return self


class SystemSection(Section):
    conditions: list[Condition] = Field(default=list(get_args(Condition)), min_length=1)
    weight: Positive = 1.0
    normalisation: Kind | None = None


class Nap(SystemSection):
    """With `timbre` features the nuisance is a soft one of `soft_rank`, learnt on the development list."""

    kind: Literal["gmm_nap", "hmm_nap"]
    features: Literal["cepstra", "timbre"] = "cepstra"
    aligner: Data = DEVELOPMENT
    relevance: Positive = 2.0
    soft_rank: Rank = 30
    common_rank: Rank = 30
    background_rank: Rank = 60
    nuisance: list[Nuisance] = []
    kernel: Literal["geometric_mean", "usual"] = "geometric_mean"
    fnap: bool = False

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        unused = {
            "timbre": {"aligner", "nuisance", "kernel", "fnap"},
            "cepstra": {"soft_rank", "common_rank", "background_rank"},
        }[self.features]
        defaults = type(self).model_fields
        if given := sorted(name for name in unused if getattr(self, name) != defaults[name].default):
            raise ValueError(f"{', '.join(given)} does not apply to {self.features} features")
        if self.kind == "gmm_nap" and self.fnap:
            raise ValueError("fnap is for hmm_nap")
        if self.kind == "hmm_nap" and BACKGROUND in (self.aligner, *(each.data for each in self.nuisance)):
            raise ValueError("the background does not say the words, so it can reach hmm_nap only through fnap")
        return self


class Jfa(SystemSection):
    kind: Literal["jfa"]
    robust: bool = True
    reverse_weight: Annotated[float, Field(ge=0, lt=1)] = 0.25


class Ivector(SystemSection):
    kind: Literal["ivector"]
    features: Literal["cepstra", "timbre"] = "cepstra"
    lda_rank: Rank = 0
    wccn: bool = False
    plda: bool = False
    adaptation: Annotated[float, Field(ge=0, le=1)] = 0.0

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.adaptation and not self.plda:
            raise ValueError("adaptation needs plda")
        return self


class Dvector(SystemSection):
    kind: Literal["dvector"]
    soft_rank: Rank = 30
    common_rank: Rank = 30


Spec = Annotated[Nap | Jfa | Ivector | Dvector, Field(discriminator="kind")]


class WordModels(Section):
    frames_per_state: Annotated[float, Field(ge=2, le=50)] = 5.0
    mixtures: Literal[1, 2, 4, 8, 16] = 4
    recordings: Annotated[int, Field(ge=20, le=20000)] = 400


class Recipe(Section):
    """docs/recipes.md explains each setting."""

    name: str = "custom"
    band: BandName = "telephone"
    normalisation: Kind = "s"
    top: Positive = 0.2
    recordings: Annotated[int, Field(ge=30, le=20000)] = 900
    cohort: Data = DEVELOPMENT
    cohort_size: Annotated[int, Field(ge=10, le=5000)] = 300
    fusion: Literal["regression", "weighted_average"] = "regression"
    phrase_check: bool = False
    background: Sizes = Sizes()
    simulation: Simulation = Simulation()
    words: WordModels = WordModels()
    systems: dict[Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")], Spec] = Field(min_length=1)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if taken := sorted(set(self.systems) & set(RESERVED)):
            raise ValueError(f"a system cannot be named {taken[0]!r}, which is a column of the score list")
        if self.top >= 1 and not self.top.is_integer():
            raise ValueError("top is a share under 1 or a whole count")
        plain = all(isinstance(spec, Ivector) and spec.features == "cepstra" for spec in self.systems.values())
        if self.background.gendered and (not plain or self.background.complete or self.phrase_check):
            raise ValueError("gendered UBMs serve only ivector systems on cepstra, with no phrase check")
        return self

    def normalisation_of(self, system: str) -> Kind:
        """The system's own, or else the recipe's, which a network added to it also gets."""
        return (self.systems[system].normalisation if system in self.systems else None) or self.normalisation

    @property
    def lists(self) -> set[Data]:
        """The names of the data that it draws on."""
        naps = [spec for spec in self.systems.values() if isinstance(spec, Nap)]
        return {self.cohort, *(nap.aligner for nap in naps), *(each.data for nap in naps for each in nap.nuisance)}


def read_recipe(name: str | PathLike[str] = "default") -> Recipe:
    """A built-in recipe, or the one in a TOML file."""
    file = files("sayso.training") / "recipes" / f"{name}.toml" if name in BUILT_IN else Path(name)
    if not file.is_file():
        raise TrainingError(f"{name}: no such recipe file, and the built-in ones are {', '.join(BUILT_IN)}")
    try:
        return Recipe.model_validate(tomllib.loads(file.read_text("utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise TrainingError(f"{name} is not a TOML file in UTF-8: {error}") from error
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, each['loc'])) or 'recipe'}: {each['msg']}" for each in error.errors())
        raise TrainingError(f"{name}: {'; '.join(faults)}") from error
