"""Sizes that suit the data."""

from collections.abc import Sequence

from sayso.errors import TrainingError
from sayso.training.corpora.corpus import Item
from sayso.training.parts.passes import speech_frames
from sayso.training.parts.settings import Sizes

TIMBRE_RANK = 100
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


def _between(low: int, value: int, high: int) -> int:
    return max(low, min(value, high))
