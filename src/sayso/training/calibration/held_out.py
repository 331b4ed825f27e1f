"""Trials among speakers whom a fit left out, and the error rates that they lead one to expect."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from statistics import NormalDist
from typing import Any

import numpy as np

from sayso.arrays import Bools, Floats, Ints
from sayso.decision import tail
from sayso.decision.nontargets import NonTargetModel
from sayso.decision.rule import VoiceEvidence
from sayso.evaluation import bootstrap

FEWEST_TARGET_SPEAKERS = 5
ANOTHER_DAY = 0.7  # The share of a same-sitting score that is left in another session, among the background's speakers.
GENUINE_DEVIATION = 1.4  # The right speakers' scores spread this much wider than impostors'.
ANOTHER_DEVICE = 0.8  # The share of a score from another day that is left on another kind of device.

ErrorEstimate = dict[str, Any]


@dataclass(frozen=True)
class HeldOut:
    """Held-out trials, one to a row. `scores` is (trials, systems), and `enrolled` and `tested` number the speakers.

    other_day: the targets from another session. as_recorded: the trials whose voices were not sped up or slowed down.
    """

    scores: Floats
    enrolled: Ints
    tested: Ints
    other_day: Bools
    as_recorded: Bools
    same_line: Bools
    measures: dict[str, Floats]

    @staticmethod
    def joined(parts: Sequence["HeldOut"]) -> "HeldOut":
        arrays = {f.name: np.concatenate([getattr(each, f.name) for each in parts]) for f in fields(HeldOut)[:-1]}
        measures = {name: np.concatenate([each.measures[name] for each in parts]) for name in parts[0].measures}
        return HeldOut(**arrays, measures=measures)

    @property
    def is_target(self) -> Bools:
        return self.enrolled == self.tested

    def pairs(self, rows: Bools) -> int:
        ours, theirs = self.enrolled[rows].astype(np.int64), self.tested[rows].astype(np.int64)
        return len(np.unique((np.minimum(ours, theirs) << 32) + np.maximum(ours, theirs)))

    def speakers(self, rows: Bools) -> int:
        return len(np.unique(self.enrolled[rows]))

    def draws(self, rows: Bools) -> bootstrap.Bootstrap:
        return bootstrap.over_speakers(self.is_target[rows], self.enrolled[rows], self.tested[rows], replicates=300)


def estimate_errors(
    evidence: VoiceEvidence, model: NonTargetModel, held: HeldOut, rows: Bools, far: float, has_prior: bool
) -> ErrorEstimate:
    """Return the error rates of these `rows` at the threshold, each as (rate, low, high), with what they rest on."""
    margins, targets = evidence.log_ratios - evidence.thresholds(far), rows & held.is_target
    rejects, accepts = held.draws(rows).error_rates(margins[rows], 0.0)
    # These trials set the threshold, so they flatter it: the more so, the fewer their speakers.
    seen, (mean, low, high) = accepts.interval or (0.0, 1.0), model.rates_elsewhere(far)
    found: ErrorEstimate = {
        "far": far,
        "extrapolated": tail.EVENTS / model.pairs > tail.DEFAULT_FAR,
        "false_accepts": (max(accepts.value, mean), min(seen[0], low), max(seen[1], high)),
        "speakers": model.speakers,
        "speakers_with_two_sessions": held.speakers(targets),
        "strictest_far": tail.strictest_rate(model.pairs),
    }
    if not targets.any():
        return found | ({"false_rejects": _guess(evidence, rows, far)} if has_prior else {})
    found["false_rejects"] = (rejects.value, *(rejects.interval or (0.0, 1.0)))
    sides = targets & held.same_line, targets & ~held.same_line
    if min(map(held.speakers, sides)) >= FEWEST_TARGET_SPEAKERS:
        found["false_rejects_by_line"] = tuple(float(np.mean(margins[side] < 0)) for side in sides)
    return found


def _guess(evidence: VoiceEvidence, rows: Bools, far: float) -> tuple[float, ...]:
    """Return the false rejects on another day, in the sitting that enrolled, and on another device.

    A calibrated ratio is zero about where the two error rates meet, which places the right speakers' mean.
    """
    even = float(np.median((-evidence.offset / evidence.slope - evidence.mean)[rows]))
    limit = float(np.median(evidence.spread[rows])) * tail.deviations_for(far)
    separation, spread = (1 + GENUINE_DEVIATION) * even, NormalDist(sigma=GENUINE_DEVIATION)
    return tuple(spread.cdf(limit - separation * scale) for scale in (1.0, 1 / ANOTHER_DAY, ANOTHER_DEVICE))
