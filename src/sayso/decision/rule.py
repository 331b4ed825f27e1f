"""The decision rule: the only place where evidence becomes a score, a threshold, a decision and a reason.

A voice is accepted if few enough strangers would score as high. Every other check is a gate, which can reject a trial
and never moves the voice's threshold.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from sayso.arrays import Bools, Floats, Ints
from sayso.decision import tail
from sayso.decision.nontargets import NonTargetModel
from sayso.decision.quality import DURATIONS, Linear, Measures
from sayso.decision.verdicts import DIFFERENT_VOICE, P_VALUE, UNSURE, Verdicts
from sayso.storage import stored


@dataclass(frozen=True)
class VoiceEvidence:
    """What the voice check found, with a value for each trial.

    fused: the systems' combined score. mean, spread: where a stranger's would lie.
    slope, offset: `slope * fused + offset` is the log-likelihood ratio.
    pairs: the pairs of speakers behind the non-target model, which limit the rates that can be asked of it.
    columns: each system's normalised score, which is NaN in the trials that it did not judge.
    """

    fused: Floats
    mean: Floats
    spread: Floats
    slope: Floats
    offset: Floats
    pairs: int
    columns: dict[str, Floats] = field(default_factory=dict)

    @property
    def log_ratios(self) -> Floats:
        return self.slope * self.fused + self.offset

    @property
    def normalised(self) -> Floats:
        """Each score's distance above a stranger's, in deviations."""
        return self.residuals / self.spread

    @property
    def residuals(self) -> Floats:
        return self.fused - self.mean

    def reshaped(self, shape: tuple[int, int]) -> "VoiceEvidence":
        """Return the same trials as a table, without their columns."""
        parts = self.fused, self.mean, self.spread, self.slope, self.offset
        fused, mean, spread, slope, offset = (each.reshape(shape) for each in parts)
        return VoiceEvidence(fused, mean, spread, slope, offset, self.pairs)

    def thresholds(self, far: float, searched: float = 1) -> Floats:
        """Return the log-likelihood ratios at which a stranger has the chance `far` over so many trials."""
        tail.require_rate(far, self.pairs)
        return self.slope * (self.mean + self.spread * tail.deviations_for(far / searched)) + self.offset

    @staticmethod
    def merged(parts: Sequence[tuple[Ints, "VoiceEvidence"]]) -> "VoiceEvidence":
        """Join the evidence of several fused systems, each of which comes with the rows that it judged."""
        if len(parts) == 1:
            return parts[0][1]
        trials = sum(len(rows) for rows, _ in parts)
        numbers = np.empty((5, trials))
        columns: dict[str, Floats] = {}
        for rows, part in parts:
            numbers[:, rows] = part.fused, part.mean, part.spread, part.slope, part.offset
            for name, values in part.columns.items():
                columns.setdefault(name, np.full(trials, np.nan, np.float32))[rows] = values
        fused, mean, spread, slope, offset = numbers
        return VoiceEvidence(fused, mean, spread, slope, offset, min(part.pairs for _, part in parts), columns)


@dataclass(frozen=True)
class Evidence:
    """What a gate, which is any check other than the voice's, makes of each trial.

    reason: the code of a trial that fails it.
    log_odds: that the trial passes it, or NaN where it has no say. Under 0, the trial is rejected whatever its score.
    share: of the attempts that should fail, those that fail only this. Where it is 0, the odds stay out of the score.
    plain: where the voice fails too, the odds under which this check still gives the reason.
    columns: what a result shows of it, by name.
    """

    reason: str
    log_odds: Floats
    share: Floats | float = 0.0
    plain: Floats | float = 0.0
    columns: dict[str, Floats] = field(default_factory=dict)

    def among(self, rows: Ints, trials: int) -> "Evidence":
        """Return this evidence of some `rows` as that of all the trials, in the rest of which it has no say."""

        def placed(values: Floats) -> Floats:
            np.put(filled := np.full(trials, np.nan), rows, values)
            return filled

        return Evidence(self.reason, placed(self.log_odds), columns={n: placed(v) for n, v in self.columns.items()})


@stored("rule")
@dataclass(frozen=True)
class Rule:
    """All that is fitted to turn a fused score into odds and a threshold.

    slope, offset: the calibration. The log-likelihood ratio is `slope * fused + offset(measures)`.
    """

    slope: float
    offset: Linear
    nontargets: NonTargetModel

    def evidence(self, fused: Floats, measures: Measures) -> VoiceEvidence:
        """Return the evidence of trials that stand alone, with no store to correct the non-target model."""
        parts = *self.nontargets.predict(measures), np.float32(self.slope), self.offset(measures)
        mean, spread, slope, offset = (np.broadcast_to(each, fused.shape) for each in parts)
        return VoiceEvidence(fused, mean, spread, slope, offset, self.nontargets.pairs)

    @staticmethod
    def of(coefficients: Floats, nontargets: NonTargetModel) -> "Rule":
        """Make a rule from a calibration of the residual, which is the fused score less the non-target mean.

        coefficients: its slope, its offset, and the weights of the DURATIONS.
        """
        slope, offset, *durations = coefficients.tolist()
        own = Linear(offset, dict(zip(DURATIONS, durations, strict=True)))
        return Rule(slope, own.plus(nontargets.mean, -slope), nontargets)

    def coefficients(self, like: Measures) -> Floats:
        """Return the calibration as `Rule.of` takes it, in trials `like` these."""
        own = self.offset.plus(self.nontargets.mean, self.slope)
        usual = {name: values.mean() for name, values in like.items() if name not in DURATIONS}
        return np.array([self.slope, own(usual), *(own.weights.get(name, 0.0) for name in DURATIONS)])

    def shifted(self, shift: Linear) -> "Rule":
        """Return the rule for trials in which everybody's fused score is higher by `rise`."""
        nontargets = replace(self.nontargets, mean=self.nontargets.mean.plus(shift))
        return Rule(self.slope, self.offset.plus(shift, -self.slope), nontargets)


def decide(voice: VoiceEvidence, gates: Sequence[Evidence], far: float, searched: float = 1) -> Verdicts:
    """Return verdicts that keep the false-accept rate `far` over a search of so many voiceprints.

    The rate, the search and the store move thresholds, and never a score. Where several checks fail, the last gives
    the reason.
    """
    by_voice, thresholds = voice.log_ratios, voice.thresholds(far, searched)
    passed, scores, columns = by_voice >= thresholds, by_voice, dict(voice.columns)
    for gate in gates:
        scores, columns = _joined(scores, gate), columns | gate.columns
    verdicts = Verdicts(np.zeros(len(scores), np.int8))
    verdicts.mark(~passed, DIFFERENT_VOICE)
    verdicts.mark(~passed & (scores > 0), UNSURE)
    recognised = passed if searched <= 1 or not gates else passed | (by_voice >= voice.thresholds(far))
    for gate in gates:
        verdicts.mark(gate.log_odds < np.where(recognised, 0, gate.plain), ("reject", gate.reason))
    if gates:  # A gate's odds are part of the score that is shown, which must stay on its own side of the threshold.
        raised = thresholds + np.where(passed, 0, np.maximum(scores - by_voice, 0))
        thresholds = np.where(verdicts.accepted, np.minimum(thresholds, scores), raised)
    verdicts.columns = {"score": scores, "threshold": thresholds, P_VALUE: tail.rate_of(voice.normalised), **columns}
    return verdicts


def passes_gates(gates: Sequence[Evidence], trials: int) -> Bools:
    """Return which trials would be accepted if their voices were."""
    return ~np.any([np.zeros(trials, bool), *(gate.log_odds < 0 for gate in gates)], axis=0)


def _joined(scores: Floats, gate: Evidence) -> Floats:
    """Return the log-likelihood ratio of passing this gate too, against a mixture of failing it and the rest."""
    share = np.broadcast_to(gate.share, scores.shape)
    rows, joined = share > 0, scores.copy()
    joined[rows] = -np.logaddexp(np.log1p(-share[rows]) - scores[rows], np.log(share[rows]) - gate.log_odds[rows])
    return joined
