"""Strangers made from the enrolment itself: its takes with another pitch and vocal tract.

They keep the device, the language and the manner. So the higher they score, the more of a voiceprint is not the voice.
"""

from collections.abc import Sequence

import numpy as np

from sayso.arrays import Floats
from sayso.frontend.simulation import Variant
from sayso.models.statistics import Statistics, stack
from sayso.recording import Recording
from sayso.systems.panel import Enrolled, Panel
from sayso.systems.protocol import statistics_of

NAME = "remade voices"  # What they are kept under, in an observation and in a panel's reference.
VOICES = Variant(speed=0.9, pitch=0.85), Variant(speed=1.11, pitch=1.18)
DOUBT = 0.6  # In impostors' deviations: added for one take, and less for more, since few takes measure it poorly.


def observe(panel: Panel, take: Recording) -> dict[str, Statistics]:
    """For the scorers that are quick enough to hear copies."""
    voices = [take.simulated(each) for each in VOICES]
    quick = {name: scorer.aligner for name, scorer in panel.scorers.items() if scorer.aligner.hears_copies}
    return {name: stack([statistics_of(aligner, each, ()) for each in voices]) for name, aligner in quick.items()}


def likeness(panel: Panel, enrolled: Enrolled, observed: Sequence[dict[str, Statistics]]) -> tuple[Floats]:
    """Their mean standardised score, as if those scorers were the whole panel; and those scorers' share of it."""
    scores = []
    for name in observed[0]:
        scorer, (voice, moments, *_) = panel.scorers[name], enrolled[name]
        tests, test_moments = scorer.tests(stack([each[name] for each in observed]))
        raw = scorer.system.compare(voice[None].astype(np.float32), tests)[0]
        scores.append(scorer.normaliser.apply(raw, moments, test_moments).mean())
    weights = panel.calibration.weights[[name in observed[0] for name in panel.scorers]]
    share = weights.sum() / panel.calibration.weights.sum()
    standardised = weights @ scores / share - panel.calibration.centre
    return (np.array([standardised + DOUBT / len(observed) ** 0.5, share]),)


def kept(enrolled: Enrolled) -> Floats:
    """The `likeness` in a reference, or none at all."""
    return enrolled[NAME][0] if NAME in enrolled else np.zeros(2)
