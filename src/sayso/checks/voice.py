"""The voice check: is this the enrolled speaker? Each kind of trial has its own panel of systems."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from sayso.arrays import Floats, Ints, distinct
from sayso.checks.lexicon import Lexicon
from sayso.checks.protocol import Batch, Check, Claim
from sayso.errors import TextError
from sayso.models.statistics import Statistics, stack
from sayso.recording import Recording
from sayso.scoring.calibration import Calibration, conditions
from sayso.storage import stored
from sayso.systems.panel import Enrolled, Mode, Panel
from sayso.systems.protocol import Aligner, statistics_of
from sayso.text import Words
from sayso.voiceprint import EnrolledTake, Voiceprint

VOICE = "voice"

Observation = dict[Mode, dict[str, Statistics]]  # For each panel that can use a take, and each of its members.
Reference = dict[Mode, Enrolled]


@dataclass(frozen=True)
class VoiceEvidence:
    """standardised: each trial's fused score, in deviations of impostors with similar voices.

    allowance: how much higher than usual impostors score in a trial like it, in the same deviations. It moves the
        threshold and never the score.
    conditions: (trials, 3), the length, noise and takes that calibration allows for.
    calibrations: that of each panel that judged, with the rows of its trials.
    columns: each system's normalised score, which is NaN in the trials that it did not judge.
    """

    standardised: Floats
    allowance: Floats
    conditions: Floats
    calibrations: Sequence[tuple[Calibration, Ints | slice]]
    columns: dict[str, Floats] = field(default_factory=dict)

    @staticmethod
    def of_panel(calibration: Calibration, scores: Floats, overlap: Floats | float, terms: Floats) -> "VoiceEvidence":
        """From (trials, systems) normalised scores that one panel gave."""
        allowance = calibration.allowance(terms, overlap)
        return VoiceEvidence(calibration.standardise(scores), allowance, terms, [(calibration, slice(None))])


@stored("voice_check")
@dataclass(frozen=True)
class VoiceCheck(Check):
    """lexicon: the words that the `words` panel can follow. copies: the simulated sessions added to each take."""

    panels: dict[Mode, Panel]
    lexicon: Lexicon | None
    copies: int

    def observe(self, take: Recording, words: Words) -> Observation:
        serves = {"words": self.lexicon and self.lexicon.knows(words), "phrase": words, "free": True}
        members = {mode: panel.members for mode, panel in self.panels.items() if serves[mode]}
        aligners = {id(scorer.aligner): scorer.aligner for each in members.values() for scorer in each.values()}
        observed = {key: self._with_copies(aligner, take, words) for key, aligner in aligners.items()}
        return {mode: {name: observed[id(s.aligner)] for name, s in each.items()} for mode, each in members.items()}

    def enrol(self, takes: Sequence[EnrolledTake]) -> Reference:
        observed: list[Observation] = [take.observations[VOICE] for take in takes]
        recognised = any(take.recognised for take in takes)
        modes = [m for m in self.panels if all(m in each for each in observed) and (recognised or m != "words")]
        if not modes:
            wanted = "a text" if "phrase" in self.panels else "a text of the words that it has learnt"
            raise TextError(f"this model needs {wanted} for every take")
        reference: Reference = {mode: {} for mode in modes}
        made: dict[int, tuple[Floats, Floats]] = {}  # Panels share scorers.
        for mode in modes:
            for name, scorer in self.panels[mode].members.items():
                if id(scorer) not in made:
                    made[id(scorer)] = scorer.enrol(stack([each[mode][name] for each in observed]).pooled())
                reference[mode][name] = made[id(scorer)]
        return reference

    def evidence(self, batch: Batch) -> VoiceEvidence:
        seconds, snr = np.array([(test.quality.speech_seconds, test.quality.snr_db) for test in batch.tests]).T
        takes = np.array([len(claim.voiceprint.takes) for claim in batch.claims], float)
        terms = conditions(seconds[batch.test_of], snr[batch.test_of], takes[batch.claim_of])
        mode_of = np.array([self.panel_for(claim) for claim in batch.claims])
        standardised, allowance = np.empty((2, len(batch)))
        columns: dict[str, Floats] = defaultdict(lambda: np.full(len(batch), np.nan, np.float32))
        calibrations: list[tuple[Calibration, Ints]] = []
        for mode, panel in self.panels.items():
            if len(rows := np.flatnonzero((mode_of == mode)[batch.claim_of])):
                scores, overlap = self._scores(mode, batch.select(rows))
                for name, column in zip(panel.scorers, scores.T, strict=True):
                    columns[name][rows] = column
                standardised[rows] = panel.calibration.standardise(scores)
                allowance[rows] = panel.calibration.allowance(terms[rows], overlap)
                calibrations.append((panel.calibration, rows))
        return VoiceEvidence(standardised, allowance, terms, calibrations, dict(columns))

    def panel_for(self, claim: Claim) -> Mode:
        """Whoever enrolled with a text may meet impostors who say the same, so only the others get the `free` panel."""
        voiceprint, words = claim.voiceprint, claim.words
        enrolled = reference_of(voiceprint)
        if "words" in enrolled and self.lexicon and self.lexicon.knows(words) and voiceprint.words.issuperset(words):
            return "words"
        if "phrase" in enrolled or "free" in enrolled:
            return "phrase" if "phrase" in enrolled else "free"
        raise TextError("this model compares voices only on words that it has learnt and that were enrolled")

    def _with_copies(self, aligner: Aligner, take: Recording, words: Words) -> Statistics:
        """The copies share the take's weight, since they add no speech."""
        heard = [take, *take.copies(self.copies if aligner.hears_copies else 0)]
        return stack([statistics_of(aligner, each, words) for each in heard]).pooled(1 / len(heard))

    def _scores(self, mode: Mode, batch: Batch) -> tuple[Floats, Floats]:
        """One panel's scores of these trials, with each voiceprint read once and each test aligned once to a text."""
        voiceprints, voice_of = distinct(claim.voiceprint for claim in batch.claims)
        texts, text_of = distinct(claim.words if mode == "words" else () for claim in batch.claims)
        pairs, pair_of = np.unique(text_of[batch.claim_of] * len(batch.tests) + batch.test_of, return_inverse=True)
        panel = self.panels[mode]
        observed = panel.observe([(batch.tests[n % len(batch.tests)], texts[n // len(batch.tests)]) for n in pairs])
        return panel.scores(
            [reference_of(each)[mode] for each in voiceprints], observed, voice_of[batch.claim_of], pair_of
        )


def reference_of(voiceprint: Voiceprint) -> Reference:
    return voiceprint.references[VOICE]
