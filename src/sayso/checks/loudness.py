"""How both phrase checks sum up a recording: over its loud frames, and over their worst word-length window."""

from dataclasses import dataclass

import numpy as np

from sayso.arrays import Floats
from sayso.frontend.features import Features
from sayso.storage import stored


@stored("loudness")
@dataclass(frozen=True)
class Loudness:
    loud: float = -0.3  # In deviations of the speech's log energy. Quieter frames say more of the room than the word.
    window: int = 20  # Loud frames: about one short word.
    impossible: float = -30.0  # The odds of a text that needs more frames than the recording has.

    def mean_and_worst(self, values: Floats, features: Features) -> tuple[float, float]:
        """Return the mean of a per-frame value over the loud frames, and its mean over their worst window."""
        loud = values[features.speech & (features.frames[:, 0] > self.loud)]
        return float(loud.mean()), worst_window(loud, self.window)


def worst_window(values: Floats, width: int) -> float:
    width = min(width, len(values))
    return float(np.convolve(values, np.ones(width), "valid").min() / width)
