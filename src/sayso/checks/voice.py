"""The voice check: is this the enrolled speaker? Each kind of trial has its own panel of systems."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from sayso.arrays import Floats, Ints, distinct
from sayso.checks import remade
from sayso.checks.lexicon import Lexicon
from sayso.checks.peers import FEWEST_PEERS, MOST_PEERS, Peers
from sayso.checks.protocol import Batch, Check, Claim
from sayso.errors import TextError
from sayso.frontend.flaws import Flaws
from sayso.models.statistics import Statistics, stack
from sayso.recording import Recording
from sayso.scoring.calibration import Calibration, conditions
from sayso.scoring.neighbours import Scatter
from sayso.scoring.unfamiliar import Unfamiliar, rise
from sayso.storage import UNSTORED, stored
from sayso.systems.panel import Enrolled, Mode, Panel
from sayso.systems.protocol import Aligner, statistics_of
from sayso.text import Words
from sayso.voiceprint import EnrolledTake, Voiceprint

VOICE = "voice"

Observation = dict[str, dict[str, Statistics]]  # For each panel that can use a take, and each of its members.
Reference = dict[Mode, Enrolled]


class Judged(NamedTuple):
    """The rows of one panel's trials. In a store: what a stranger should score in each, and how surely.

    same_words: the share of the store with each one's phrase. Others cannot show what saying it gains a stranger.
    """

    calibration: Calibration
    rows: Ints | slice
    among_peers: tuple[Floats, Scatter] | None = None
    same_words: Floats | float = 1.0


@dataclass(frozen=True)
class VoiceEvidence:
    """standardised: each trial's fused score, in deviations of impostors with similar voices.

    allowance: how much higher than usual impostors score in a trial like it, in the same deviations. It moves the
        threshold and never the score.
    conditions: (trials, 3), the length, noise and takes that calibration allows for.
    columns: each system's normalised score, which is NaN in the trials that it did not judge.
    """

    standardised: Floats
    allowance: Floats
    conditions: Floats
    panels: Sequence[Judged]
    columns: dict[str, Floats] = field(default_factory=dict)

    @staticmethod
    def of_panel(calibration: Calibration, scores: Floats, overlap: Floats | float, terms: Floats) -> "VoiceEvidence":
        """From (trials, systems) normalised scores that one panel gave."""
        allowance = calibration.allowance(terms, overlap)
        return VoiceEvidence(calibration.standardise(scores), allowance, terms, [Judged(calibration, slice(None))])


@stored("voice_check")
@dataclass(frozen=True)
class VoiceCheck(Check):
    """lexicon: the words that the `words` panel can follow. copies: the simulated sessions added to each take.

    unfamiliar: what raises the threshold where both sides share something other than a voice.
    peers: for each panel that has enough of them, the other people in the store.
    """

    panels: dict[Mode, Panel]
    lexicon: Lexicon | None
    copies: int
    unfamiliar: Unfamiliar = field(default_factory=Unfamiliar)
    peers: dict[Mode, Peers] = field(default_factory=dict, metadata=UNSTORED)

    def among(self, voiceprints: Iterable[Voiceprint]) -> "VoiceCheck":
        people = list({each.identity: each for each in islice(voiceprints, MOST_PEERS) if each.identity}.values())
        peers = {}
        for mode, panel in self.panels.items():
            if len(own := [each for each in people if mode in reference_of(each)]) >= FEWEST_PEERS:
                peers[mode] = Peers.of(panel, own, [reference_of(each)[mode] for each in own])
        return replace(self, peers=peers)

    def observe(self, take: Recording, words: Words) -> Observation:
        serves = {"words": self.lexicon and self.lexicon.knows(words), "phrase": words, "free": True}
        members = {mode: panel.members for mode, panel in self.panels.items() if serves[mode]}
        aligners = {id(scorer.aligner): scorer.aligner for each in members.values() for scorer in each.values()}
        observed = {key: self._with_copies(aligner, take, words) for key, aligner in aligners.items()}
        panels: Observation = {
            m: {name: observed[id(s.aligner)] for name, s in each.items()} for m, each in members.items()
        }
        wanted = "free" in members and not words and self.unfamiliar.remade[2]
        return panels | ({remade.NAME: remade.observe(self.panels["free"], take)} if wanted else {})

    def enrol(self, takes: Sequence[EnrolledTake]) -> Reference:
        observed: list[Observation] = [take.observations[VOICE] for take in takes]
        recognised = any(take.recognised for take in takes)
        modes = [m for m in self.panels if all(m in each for each in observed) and (recognised or m != "words")]
        if not modes:
            wanted = "a text" if "phrase" in self.panels else "a text of the words that it has learnt"
            raise TextError(f"this model needs {wanted} for every take")
        reference: Reference = {mode: {} for mode in modes}
        made: dict[int, tuple[Floats, ...]] = {}  # Panels share scorers.
        for mode in modes:
            for name, scorer in self.panels[mode].members.items():
                if id(scorer) not in made:
                    made[id(scorer)] = scorer.enrol(stack([each[mode][name] for each in observed]))
                reference[mode][name] = made[id(scorer)]
        if others := [each[remade.NAME] for each in observed if each.get(remade.NAME)]:
            reference["free"][remade.NAME] = remade.likeness(self.panels["free"], reference["free"], others)
        return reference

    def evidence(self, batch: Batch) -> VoiceEvidence:
        seconds, snr = np.array([(test.quality.speech_seconds, test.quality.snr_db) for test in batch.tests]).T
        takes = np.array([len(claim.voiceprint.takes) for claim in batch.claims], float)
        terms = conditions(seconds[batch.test_of], snr[batch.test_of], takes[batch.claim_of])
        mode_of = np.array([self.panel_for(claim) for claim in batch.claims])
        voiceprints, voice_of = distinct(claim.voiceprint for claim in batch.claims)
        flaws = [test.quality.flaws for test in batch.tests]
        allowance = self._unfamiliar(voiceprints, flaws, voice_of[batch.claim_of], batch.test_of)
        standardised = np.empty(len(batch))
        columns: dict[str, Floats] = defaultdict(lambda: np.full(len(batch), np.nan, np.float32))
        judged = []
        for mode, panel in self.panels.items():
            if len(rows := np.flatnonzero((mode_of == mode)[batch.claim_of])):
                scores, overlap, among_peers = self._scores(mode, batch.select(rows))
                for name, column in zip(panel.scorers, scores.T, strict=True):
                    columns[name][rows] = column
                standardised[rows] = panel.calibration.standardise(scores)
                allowance[rows] += panel.calibration.allowance(terms[rows], overlap)
                same_words = self._same_words(mode, voiceprints)[voice_of[batch.claim_of[rows]]]
                judged.append(Judged(panel.calibration, rows, among_peers, same_words))
        return VoiceEvidence(standardised, allowance, terms, judged, dict(columns))

    def between_peers(self, mode: Mode) -> VoiceEvidence:
        """Of one take by each of the peers, tried against each other's voiceprint."""
        peers, panel = self.peers[mode], self.panels[mode]
        takes = np.array([len(each.takes) for each in peers.voiceprints], float)[peers.pairs[0]]
        terms = conditions(np.full_like(takes, 2), np.full_like(takes, 20), takes)  # Length and noise decide nothing.
        alone = VoiceEvidence.of_panel(panel.calibration, *panel.scores(peers.voices, peers.tests, *peers.pairs), terms)
        flaws = [max(each.takes, key=lambda take: take.speech_seconds).flaws or Flaws() for each in peers.voiceprints]
        allowance = alone.allowance + self._unfamiliar(peers.voiceprints, flaws, *peers.pairs)
        same_words = self._same_words(mode, peers.voiceprints)[peers.pairs[0]]
        judged = Judged(panel.calibration, slice(None), (peers.expected_between, peers.scatter), same_words)
        return replace(alone, allowance=allowance, panels=[judged])

    def panel_for(self, claim: Claim) -> Mode:
        """Whoever enrolled with a text may meet impostors who say the same, so only the others get the `free` panel."""
        voiceprint, words = claim.voiceprint, claim.words
        enrolled = reference_of(voiceprint)
        if "words" in enrolled and self.lexicon and self.lexicon.knows(words) and voiceprint.words.issuperset(words):
            return "words"
        if "phrase" in enrolled or "free" in enrolled:
            return "phrase" if "phrase" in enrolled else "free"
        raise TextError("this model compares voices only on words that it has learnt and that were enrolled")

    def _same_words(self, mode: Mode, voiceprints: Sequence[Voiceprint]) -> Floats:
        if mode != "phrase" or not (peers := self.peers.get(mode)):
            return np.ones(len(voiceprints))
        return np.array([peers.phrases[each.phrase] for each in voiceprints]) / len(peers.voiceprints)

    def _with_copies(self, aligner: Aligner, take: Recording, words: Words) -> Statistics:
        """The copies share the take's weight, since they add no speech."""
        heard = [take, *take.copies(self.copies if aligner.hears_copies else 0)]
        return stack([statistics_of(aligner, each, words) for each in heard]).pooled(1 / len(heard))

    def _unfamiliar(
        self, voiceprints: Sequence[Voiceprint], tests: Sequence[Flaws], voice_of: Ints, test_of: Ints
    ) -> Floats:
        flaws = [[t.flaws for t in each.takes if t.flaws for _ in range(t.learnt or 1)] for each in voiceprints]
        likeness, share = np.array([remade.kept(reference_of(each).get("free", {})) for each in voiceprints]).T
        has_text = np.array([bool(each.words) for each in voiceprints])
        rises = share * rise(likeness, self.unfamiliar.remade)
        return rises[voice_of] + self.unfamiliar.of_flaws(flaws, tests, voice_of, test_of, has_text[voice_of])

    def _scores(self, mode: Mode, batch: Batch) -> tuple[Floats, Floats, tuple[Floats, Scatter] | None]:
        """One panel's scores of these trials, with each voiceprint read once and each test aligned once to a text."""
        voiceprints, voice_of = distinct(claim.voiceprint for claim in batch.claims)
        texts, text_of = distinct(claim.words if mode == "words" else () for claim in batch.claims)
        pairs, pair_of = np.unique(text_of[batch.claim_of] * len(batch.tests) + batch.test_of, return_inverse=True)
        panel, peers = self.panels[mode], self.peers.get(mode)
        tests = panel.tests([(batch.tests[n % len(batch.tests)], texts[n // len(batch.tests)]) for n in pairs])
        voices = panel.voices([reference_of(each)[mode] for each in voiceprints])
        trials = voices, tests, voice_of[batch.claim_of], pair_of
        return *panel.scores(*trials), (peers.expected(voiceprints, *trials), peers.scatter) if peers else None


def reference_of(voiceprint: Voiceprint) -> Reference:
    return voiceprint.references[VOICE]
