"""Which frames both phrase checks go by. A recording is as good as its worst word."""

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
        """Of a value for each frame: its mean over the loud ones, and over the window where it is lowest."""
        loud = values[features.speech & (features.frames[:, 0] > self.loud)]
        return float(loud.mean()), worst_window(loud, self.window)


def worst_window(values: Floats, width: int) -> float:
    width = min(width, len(values))
    return float(np.convolve(values, np.ones(width), "valid").min() / width)
