"""Every build in Aronowitz's tables and claims, as a change to `aronowitz-full` or `aronowitz-small`."""

from dataclasses import dataclass, replace
from typing import Any

from sayso.experiments.laboratory import FUSED
from sayso.training.corpora.corpus import BACKGROUND, DEVELOPMENT
from sayso.training.estimators.nap import Nap
from sayso.training.recipe import Recipe, read_recipe

FULL, SMALL = "full", "small"


@dataclass(frozen=True)
class Experiment:
    """One recipe to train, and the names that the tables give to its columns of scores, in `results`.

    development: the size of its development list. A recipe for the small list may also draw on one named `full`.
    """

    development: str
    recipe: Recipe
    results: dict[str, str]


def experiments() -> list[Experiment]:
    recipes = {size: _as_published(read_recipe(f"aronowitz-{size}")) for size in (FULL, SMALL)}
    full_gmm, full_hmm, small_gmm = (
        recipes[size].systems[name] for size, name in ((FULL, "gmm_nap"), (FULL, "hmm_nap"), (SMALL, "gmm_nap"))
    )
    assert isinstance(full_gmm, Nap) and isinstance(full_hmm, Nap) and isinstance(small_gmm, Nap)
    background_nap, common_subspace = small_gmm.nuisance
    one_wire = [replace(each, speaker_rank=0) for each in full_gmm.nuisance]
    full_nap = [replace(each, data=FULL) for each in full_hmm.nuisance]

    def whole(size: str) -> Experiment:
        return Experiment(size, recipes[size], {name: f"{name} {size}" for name in (*recipes[size].systems, FUSED)})

    def alone(size: str, system: str, label: str, cohort: str = DEVELOPMENT, **changes: Any) -> Experiment:
        spec = replace(recipes[size].systems[system], **changes)
        recipe = recipes[size].model_copy(update={"cohort": cohort, "systems": {system: spec}})
        return Experiment(size, recipe, {system: f"{system} {label}"})

    return [
        whole(FULL),
        whole(SMALL),
        alone(FULL, "jfa", "linear", robust=False),
        alone(FULL, "gmm_nap", "one-wire", nuisance=one_wire),
        alone(FULL, "gmm_nap", "text-independent", aligner=BACKGROUND, nuisance=[background_nap]),
        alone(SMALL, "gmm_nap", "all background", cohort=BACKGROUND, aligner=BACKGROUND, nuisance=[background_nap]),
        alone(SMALL, "gmm_nap", "background NAP", nuisance=[background_nap]),
        alone(SMALL, "gmm_nap", "common subspace", nuisance=[common_subspace]),
        alone(SMALL, "hmm_nap", "common subspace", fnap=False),
        alone(SMALL, "hmm_nap", "fNAP", nuisance=[]),
        alone(SMALL, "hmm_nap", "full NAP and cohort", cohort=FULL, fnap=False, nuisance=full_nap),
        alone(SMALL, "hmm_nap", "full cohort", cohort=FULL),
    ]


def _as_published(recipe: Recipe) -> Recipe:
    """Return the recipe with every system using the recipe's ZT-norm, as in the paper's tables."""
    systems = {name: replace(spec, normalisation=None) for name, spec in recipe.systems.items()}
    return recipe.model_copy(update={"systems": systems})
