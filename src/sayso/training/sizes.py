"""Sizes that suit the data, and the memory that they need."""

from collections.abc import Sequence

from sayso.errors import TrainingError
from sayso.runtime.memory import STATISTICS_COPIES, pass_bytes, require_memory
from sayso.training.corpus import Item
from sayso.training.estimators.ivector import Ivector
from sayso.training.estimators.jfa import Jfa
from sayso.training.passes import DIMENSIONS, speech_frames
from sayso.training.recipe import Recipe, Sizes

TIMBRE_RANK = 100
USUAL_GAUSSIANS, USUAL_RANK = 64, 100  # Stand in for sizes that are left to suit the data.
FRAMES_NEEDED = 10  # For each Gaussian, below which EM has nothing to estimate a variance from.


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


def _between(low: int, value: int, high: int) -> int:
    return max(low, min(value, high))
