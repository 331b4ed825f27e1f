"""What each part of the default recipe is worth without a network."""

import numpy as np
from accuracy_runs import VOICE_LISTS, SpeechSet, shown, table

import sayso
from sayso.evaluation.bootstrap import Estimate, mean
from sayso.runtime.runner import Runner
from sayso.training.recipe import Recipe, read_recipe

ABLATED = ("en-global", "ar-global")


def without_each_part(recipe: Recipe) -> dict[str, Recipe]:
    def changed(systems: dict | None = None, simulation: dict | None = None, **settings: object) -> Recipe:
        plain = recipe.model_dump() | settings
        plain["simulation"] |= simulation or {}
        plain["systems"] = {name: plain["systems"][name] | (systems or {}) for name in ("gmm_nap", "hmm_nap")}
        return Recipe.model_validate(plain)

    systems = recipe.model_dump()["systems"]
    everywhere = systems | {"ivector": systems["ivector"] | {"conditions": ["global", "prompted"], "weight": 0.5}}
    cepstral = {name: {"kind": name, "nuisance": [{"method": "sessions"}]} for name in ("gmm_nap", "hmm_nap")}
    return {
        "Timbre features (MFCCs and plain NAP instead)": Recipe.model_validate(
            recipe.model_dump() | {"systems": cepstral}
        ),
        "Remade voices": changed(simulation={"voices": False}),
        "Simulated sessions in training": changed(simulation={"sessions": False}),
        "Simulated sessions at enrolment": changed(simulation={"enrolment_copies": 0}),
        "Turning down common directions": changed({"common_rank": 0, "background_rank": 0}),
        "Score normalisation": changed(normalisation="none"),
        "(Adding) adapted PLDA on i-vectors": Recipe.model_validate(recipe.model_dump() | {"systems": everywhere}),
    }


def print_ablation(sets: dict[str, SpeechSet], work: Runner) -> None:
    """Parts that bear on the voice are measured with no phrase check, against the same."""
    bundled, recipe = sayso.load("bundled"), read_recipe().without_pulled()
    default = {name: sets[name].scores(work, bundled, recipe) for name in ABLATED}
    voice = recipe.model_copy(update={"phrase_check": False})
    base = {name: sets[name].scores(work, bundled, voice) for name in ABLATED}
    variants = {
        "(Adding) the phrase check": {name: default[name].score for name in ABLATED},
        "`hmm_nap`": {name: base[name].systems["gmm_nap"] for name in ABLATED},
        "`gmm_nap`": {name: base[name].systems["hmm_nap"] for name in ABLATED},
    }
    for part, recipe in without_each_part(voice).items():
        variants[part] = {name: sets[name].scores(work, bundled, recipe).score for name in ABLATED}

    def average(scores: dict[str, np.ndarray], names: tuple[str, ...]) -> Estimate:
        return mean(sets[name].eer(scores[name], listed) for name in names for listed in VOICE_LISTS)

    whole = {name: base[name].score for name in ABLATED}
    rows = [
        [
            part,
            *(shown(average(scores, (name,)).value) for name in ABLATED),
            shown(average(scores, ABLATED) / average(whole, ABLATED), 1) if scores is not whole else "1",
        ]
        for part, scores in {"Nothing": whole, **variants}.items()
    ]
    table(["Left out", *(f"`{name}` EER %" for name in ABLATED), "Mean EER over the whole recipe's"], rows)
