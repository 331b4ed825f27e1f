"""How much higher strangers score when both sides of a trial have something that the model has hardly met.

The numbers were set by eye against `benchmarks/robustness.py`. They move thresholds, and never a score.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sayso.arrays import Bools, Floats, Ints
from sayso.frontend.detector import SHAPE
from sayso.frontend.flaws import Flaws
from sayso.storage import stored

# From nothing at the first value of a measure to so many of the impostors' deviations at the second, and no more.
Ramp = tuple[float, float, float]

GRADED = "intrusion", "masking", "thin", "gaps", "whisper", "slowed", "hurried"
BROAD = 9  # Of a shape's cosines, those that a microphone's resonances move. A whistle or a buzz moves the rest.


@stored("unfamiliar")
@dataclass(frozen=True)
class Unfamiliar:
    """The first seven go by the lesser of the two sides' flaws.

    resonances, lines: by the product of the two sides' shapes. Lines count only as far as another sound is heard.
    remade: by the voiceprint's own score for its takes remade as other voices, which keep the device and the language.
    slowed_call: for `slowed` where the sound is thin too. A deep, slow voice sounds slowed, but fills the band.
    with_text: the share of `intrusion` that applies to a text, whose systems are less moved by it.
    """

    intrusion: Ramp = (0.35, 0.85, 3.0)
    masking: Ramp = (0.2, 0.95, 8.5)
    thin: Ramp = (0.25, 0.85, 1.5)
    gaps: Ramp = (0.3, 0.8, 2.0)
    whisper: Ramp = (0.15, 0.5, 3.0)
    slowed: Ramp = (0.3, 0.75, 4.0)
    hurried: Ramp = (0.15, 0.5, 3.0)
    resonances: Ramp = (35.0, 110.0, 4.0)
    lines: Ramp = (15.0, 45.0, 6.0)
    remade: Ramp = (0.62, 2.2, 3.0)
    slowed_call: Ramp = (0.05, 0.22, 9.0)
    with_text: float = 0.4

    def of_flaws(
        self, voices: Sequence[Sequence[Flaws]], tests: Sequence[Flaws], voice_of: Ints, test_of: Ints, has_text: Bools
    ) -> Floats:
        """`voices` has each take's flaws. A voiceprint that kept none is taken to share whatever the test has."""
        tested = np.array([_row(each) for each in tests])
        unknown = np.full(tested.shape[1], np.nan)
        enrolled = np.array([np.mean(list(map(_row, takes)), axis=0) if takes else unknown for takes in voices])
        shared = np.fmin(enrolled[voice_of, : len(GRADED)], tested[test_of, : len(GRADED)]).T
        intrusion, masking, *others = (rise(row, getattr(self, name)) for name, row in zip(GRADED, shared, strict=True))

        def product(part: slice) -> Floats:
            ours, theirs = (side[:, len(GRADED) :][:, part] for side in (enrolled, tested))
            return np.where(np.isnan(ours[:, :1]), np.vecdot(theirs, theirs), ours @ theirs.T)[voice_of, test_of]

        lines = rise(shared[0], (*self.intrusion[:2], 1)) * rise(product(slice(BROAD, None)), self.lines)
        slowed, thin = (shared[GRADED.index(name)] for name in ("slowed", "thin"))
        others.append(rise(slowed, self.slowed_call) * rise(thin, (0.08, 0.2, 1)))
        under = np.maximum(intrusion * np.where(has_text, self.with_text, 1), masking)
        return under + lines + rise(product(slice(BROAD)), self.resonances) + sum(others)


def rise(measure: Floats, ramp: Ramp) -> Floats:
    return np.interp(measure, ramp[:2], (0, ramp[2]))


def _row(flaws: Flaws) -> list[float]:
    return [*(getattr(flaws, name) for name in GRADED), *(flaws.shape or [0.0] * (SHAPE.stop - SHAPE.start))]
