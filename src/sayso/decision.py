"""The only place where evidence becomes a score, a threshold, a decision and a reason."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from sayso.arrays import Bools, Floats, Ints
from sayso.checks.protocol import Evidence
from sayso.checks.voice import VoiceEvidence
from sayso.results import BY_VOICE, Comparison, Decision, Result, advice_for, odds_in_words
from sayso.systems.whitened import NETWORK

Outcome = tuple[Decision, str]  # With its reason, which is empty for an accept.

ACCEPTED: Outcome = "accept", ""
DIFFERENT_VOICE: Outcome = "reject", "different_voice"
UNSURE: Outcome = "reject", "unsure"  # Short of the threshold, with odds that favour the enrolled speaker.
TWO_SPEAKERS = -math.log(20)  # The score under which a comparison says so.
A_LITTLE_SHORT = 5.0  # About what a lone take's threshold allows, where neither side has a flaw.
TAKE_FAR = 0.02  # How often another person's take may join an enrolment.
OTHER_WORDS = -2.0  # The odds under which a take has the wrong words.


@dataclass
class Verdicts:
    """Trials by columns. outcome_of: each one's place in `outcomes`.

    columns: `score`, `threshold`, and what the checks show. A trial has NaN in those that do not apply to it.
    """

    outcome_of: Ints
    outcomes: list[Outcome] = field(default_factory=lambda: [ACCEPTED])
    columns: dict[str, Floats] = field(default_factory=dict)

    @staticmethod
    def blank(trials: int) -> "Verdicts":
        """To be filled in by `mark` and `put`."""
        columns: dict[str, Floats] = {name: np.full(trials, np.nan, np.float32) for name in ("score", "threshold")}
        return Verdicts(np.zeros(trials, np.int8), columns=columns)

    def mark(self, rows: Ints | Bools, outcome: Outcome) -> None:
        if outcome not in self.outcomes:
            self.outcomes.append(outcome)
        self.outcome_of[rows] = self.outcomes.index(outcome)

    def put(self, rows: Ints, part: "Verdicts") -> None:
        for place, outcome in enumerate(part.outcomes):
            self.mark(rows[part.outcome_of == place], outcome)
        for name, values in part.columns.items():
            if name not in self.columns:
                self.columns[name] = np.full(len(self.outcome_of), np.nan, np.float32)
            self.columns[name][rows] = values

    def results(self, far: float, model: str, seconds: Sequence[float]) -> list[Result]:
        """Of trials that all have a score, and whose tests have so many `seconds` of speech."""
        results = []
        rows = zip(*(each.tolist() for each in self.columns.values()), strict=True)
        for place, length, row in zip(self.outcome_of, seconds, rows, strict=True):
            decision, reason = self.outcomes[place]
            shown = {name: value for name, value in zip(self.columns, row, strict=True) if not math.isnan(value)}
            numbers = shown.pop("score"), shown.pop("threshold"), far
            results.append(Result(decision, *numbers, model, length, reason or None, advice_for(reason), shown))
        return results


def decide(voice: VoiceEvidence, others: Sequence[Evidence], far: float, searched: float = 1) -> Verdicts:
    """Verdicts that keep the false-accept rate `far` over a search of so many voiceprints.

    The rate, the search and the store move thresholds, and never a score. Where several checks fail, the last gives
    the reason.
    """
    scores: Floats
    scores, alone, rise = np.empty((3, len(voice.standardised)))
    for calibration, rows, among_peers, same_words in voice.panels:
        limit = calibration.impostors.threshold(far) + voice.allowance[rows]
        if among_peers:
            limit = calibration.in_store(limit, *among_peers, far, voice.conditions[rows], same_words)
        scores[rows] = calibration.log_ratio(voice.standardised[rows], voice.conditions[rows])
        alone[rows] = calibration.log_ratio(limit, voice.conditions[rows])
        rise[rows] = calibration.rise(far, searched)
    failures, columns, threshold = [], dict(voice.columns), alone + rise
    for evidence in others:
        passing, lead, scores = scores >= np.minimum(alone, threshold), scores - threshold, _joined(scores, evidence)
        failures.append((evidence.log_odds < np.where(passing, 0, evidence.plain), evidence.reason))
        # A check lowers the score, but the rate is the voice's alone. So the threshold gives way, and a trial falls
        # short by just as much as it does in the check that it fails worst.
        weighed = np.broadcast_to(evidence.share, scores.shape) > 0
        lead = np.where(weighed, np.minimum(lead, evidence.log_odds), lead)
        threshold = np.where(weighed & ((lead < 0) | (scores < threshold)), scores - lead, threshold)
        columns |= evidence.columns
    verdicts = Verdicts(np.zeros(len(scores), np.int8), columns={"score": scores, "threshold": threshold, **columns})
    verdicts.mark(~(scores >= threshold), DIFFERENT_VOICE)
    verdicts.mark((scores > 0) & (scores < threshold), UNSURE)
    for failed, reason in failures:
        verdicts.mark(failed, ("reject", reason))
    return verdicts


def comparison(result: Result, networks_limit: float = math.inf) -> Comparison:
    """Two recordings are `same` if accepted with the odds in favour, and `different` only at long odds against.

    A lone take's threshold allows for strangers who say the same words. Those hardly move a network, so a pair that
    is a little short is `same` too, at long odds in favour, if the network alone passes its own limit.
    """
    if result.score is None:
        return Comparison(**vars(result))
    judged = Comparison(**vars(result), odds=odds_in_words(result.score))
    if result.decision == "accept":
        return replace(judged, verdict="same" if result.score > 0 else "unsure")
    if result.reason not in BY_VOICE:
        return judged
    if result.score < TWO_SPEAKERS:
        return replace(judged, verdict="different", advice="these are two different voices")
    near = result.score > max(-TWO_SPEAKERS, result.threshold - A_LITTLE_SHORT)
    if near and result.systems.get(NETWORK, -math.inf) > networks_limit:
        return replace(judged, verdict="same", advice="very likely one speaker, but short of what a login needs")
    return replace(judged, reason=UNSURE[1], advice="these recordings do not settle it: try longer or cleaner ones")


def enough_for_take(repeats: bool, has_network: bool, false_rejects: float) -> float:
    """The score that lets a take join whatever its threshold, so that nothing stops a person from ever enrolling.

    Longer odds are asked of one that `repeats` the earlier takes' words. One sentence tells a model with no network
    little, and one that expects nearly all `false_rejects` can refuse only what is plainly another voice.
    """
    if has_network:
        return math.log(150 if repeats else 10)
    return TWO_SPEAKERS if false_rejects > 0.9 else math.log(50) if repeats else 0.0


def refusal_of_take(score: float | None, threshold: float, word_odds: float) -> str | None:
    """Why a take may not join an enrolment, given its voice's score against any earlier takes."""
    if score is not None and not score >= threshold and not word_odds < min(score, OTHER_WORDS):
        return UNSURE[1] if score > 0 else DIFFERENT_VOICE[1]
    return "wrong_words" if word_odds < OTHER_WORDS else None


def _joined(scores: Floats, evidence: Evidence) -> Floats:
    """The log-likelihood ratio of passing this check too, against a mixture of failing it and failing the others."""
    share = np.broadcast_to(evidence.share, scores.shape)
    rows, joined = share > 0, scores.copy()
    joined[rows] = -np.logaddexp(np.log1p(-share[rows]) - scores[rows], np.log(share[rows]) - evidence.log_odds[rows])
    return joined
