"""Recipes: which systems run, their sizes, which data train each part, and the normalisation and fusion."""

import tomllib
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Annotated, Self, get_args

from pydantic import Field, ValidationError, model_validator

from sayso.errors import TrainingError
from sayso.runtime.memory import STATISTICS_COPIES, pass_bytes, require_memory
from sayso.systems.embedding import Embedding
from sayso.systems.fused import Condition, Mode
from sayso.training.estimators.embeddings import Dvector, Pulled
from sayso.training.estimators.factor_analysis import Ivector, Jfa
from sayso.training.estimators.nap import Nap
from sayso.training.parts.settings import TIMBRE_RANK, Data, Options
from sayso.training.passes import DIMENSIONS

BUILT_IN = ("default", "aronowitz-full", "aronowitz-small", "ning")
RESERVED = ("model", "path", "text", "label", "score", "threshold", "decision", "reason", "phrase")
USUAL_GAUSSIANS, USUAL_RANK = 64, 100  # Stand in for sizes that are left to suit the data.

Spec = Annotated[Nap | Jfa | Ivector | Dvector | Embedding | Pulled, Field(discriminator="kind")]


class Recipe(Options):
    """The options, with each system narrowed to one of the known kinds."""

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

    def modes_for(self, condition: Condition) -> list[Mode]:
        """Return the modes that are listed, or all three with a phrase check, or else the one the systems need."""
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


def require_room(recipe: Recipe) -> None:
    """Refuse a recipe whose largest step cannot fit even on one thread."""
    sizes, specs = recipe.background, recipe.systems.values()
    shapes = {
        "cepstra": (sizes.gaussians or USUAL_GAUSSIANS, DIMENSIONS),
        "timbre": (sizes.timbre_gaussians or USUAL_GAUSSIANS, TIMBRE_RANK),
    }
    ranks = {"cepstra": sizes.factors, "timbre": sizes.timbre_factors}
    extracted = set(shapes) if sizes.complete else {spec.features for spec in specs if isinstance(spec, Ivector)}
    needs = [pass_bytes(*shapes[kind], ranks[kind] or USUAL_RANK) for kind in extracted]
    if sizes.complete or any(isinstance(spec, Jfa) for spec in specs):
        rank = max(sizes.speaker_factors or USUAL_RANK, sizes.channel_factors or 0)
        needs.append(pass_bytes(*shapes["cepstra"], rank))
    for spec in specs:
        if isinstance(spec, Jfa | Ivector) or spec.kind == "gmm_nap":
            gaussians, dimensions = shapes["cepstra" if isinstance(spec, Jfa) else spec.features]
            needs.append(4 * STATISTICS_COPIES * recipe.recordings * gaussians * dimensions)
    require_memory(max(needs, default=0), "this recipe", "use fewer Gaussians, factors or recordings")


def read_recipe(name: str | PathLike[str] = "default") -> Recipe:
    """Read a built-in recipe by its name, or the one in a TOML file."""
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
