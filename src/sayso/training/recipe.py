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
from sayso.systems.embedding import Embedding
from sayso.systems.estimator import Positive
from sayso.systems.panel import Condition, Mode
from sayso.training.corpus import DEVELOPMENT
from sayso.training.estimators.dvector import Dvector
from sayso.training.estimators.ivector import Ivector
from sayso.training.estimators.jfa import Jfa
from sayso.training.estimators.nap import Nap
from sayso.training.estimators.pulled import Pulled

BUILT_IN = ("default", "aronowitz-full", "aronowitz-small", "ning")
RESERVED = ("model", "path", "text", "label", "score", "threshold", "decision", "reason", "phrase")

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


Spec = Annotated[Nap | Jfa | Ivector | Dvector | Embedding | Pulled, Field(discriminator="kind")]


class WordModels(Table):
    frames_per_state: Annotated[float, Field(ge=2, le=50)] = 5.0
    mixtures: Literal[1, 2, 4, 8, 16] = 4
    recordings: Annotated[int, Field(ge=20, le=20000)] = 400


class Recipe(Table):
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
    panels: Annotated[list[Mode], Field(min_length=1)] | None = None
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

    def panels_for(self, condition: Condition) -> list[Mode]:
        """Those listed. With none listed, a phrase check brings all three, and otherwise the systems need one."""
        if self.panels or self.phrase_check:
            return self.panels or list(get_args(Mode))
        follows = any(spec.kind == "hmm_nap" and condition in spec.conditions for spec in self.systems.values())
        return ["words" if follows and condition != "free" else "free"]

    def with_system(self, name: str, spec: Spec) -> "Recipe":
        return Recipe.model_validate(dict(self) | {"systems": self.systems | {name: spec}})

    def without_pulled(self) -> "Recipe":
        systems = {name: spec for name, spec in self.systems.items() if not isinstance(spec, Pulled)}
        if not systems:
            raise TrainingError("the recipe's only system is the pulled network: run `sayso pull` first")
        return self.model_copy(update={"systems": systems})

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
