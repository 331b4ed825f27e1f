"""The voice check: is this the enrolled speaker? Each kind of trial has its own fused system."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from sayso.arrays import Floats, distinct
from sayso.checks.lexicon import Lexicon
from sayso.checks.protocol import Batch, Check, Claim
from sayso.decision import policy
from sayso.decision.cohort import Cohort, profiles_of_tests, profiles_of_voices
from sayso.decision.quality import Qualities
from sayso.decision.rule import VoiceEvidence
from sayso.errors import TextError
from sayso.models.statistics import Statistics, stack
from sayso.recording import Recording
from sayso.storage import UNSTORED, stored
from sayso.systems.aligners.protocol import Aligner, statistics_of
from sayso.systems.fused import Described, Enrolled, FusedSystem, Mode
from sayso.systems.vectors import paired_products
from sayso.text import Words
from sayso.voiceprint import EnrolledTake, Voiceprint

VOICE = "voice"

Observation = dict[str, dict[str, Statistics]]  # For each fused system that can use a take, and each of its members.
Template = dict[Mode, Enrolled]


@dataclass(frozen=True)
class StoreCohort:
    """The people of a store whom one fused system can judge: their voiceprints, a take of each, and their trials."""

    voices: Described
    takes: Described
    measured: Cohort


@stored("voice_check", fused_systems="panels")
@dataclass(frozen=True)
class VoiceCheck(Check):
    """Scores each trial with the fused system for its mode.

    lexicon: the words that the mode `words` can follow. copies: the simulated sessions added to each take.
    cohorts: the other people in the store, for each mode that has enough of them.
    """

    fused_systems: dict[Mode, FusedSystem]
    lexicon: Lexicon | None
    copies: int
    cohorts: dict[Mode, StoreCohort] = field(default_factory=dict, metadata=UNSTORED)

    def among(self, voiceprints: Iterable[Voiceprint]) -> "VoiceCheck":
        """Return the same check, with these people to correct its model of strangers."""
        people = {each.identity: each for each in islice(voiceprints, policy.MOST_IN_COHORT) if each.identity}
        cohorts = {}
        for mode, fused_system in self.fused_systems.items():
            if len(own := [each for each in people.values() if mode in template_of(each)]) >= policy.FEWEST_IN_COHORT:
                voices, takes = self.described(mode, own), self.described(mode, own, as_tests=True)
                cohorts[mode] = StoreCohort(voices, takes, Cohort.of(fused_system.table(voices, takes)))
        return replace(self, cohorts=cohorts)

    def described(self, mode: Mode, voiceprints: Sequence[Voiceprint], as_tests: bool = False) -> Described:
        """Return the voiceprints as one side of some trials. With `as_tests`, that is the longest take of each."""
        vectors = self.fused_systems[mode].voices([template_of(each)[mode] for each in voiceprints], as_tests)
        qualities = Qualities.stack([_longest(each).qualities if as_tests else each.qualities for each in voiceprints])
        # The `words` fused system compares only like words, so to it all texts are the same.
        return Described(vectors, qualities.saying(each.phrase if mode == "phrase" else () for each in voiceprints))

    def observe(self, take: Recording, words: Words) -> Observation:
        serves = {"words": self.lexicon and self.lexicon.knows(words), "phrase": words, "free": True}
        members = {mode: fused_system.members for mode, fused_system in self.fused_systems.items() if serves[mode]}
        aligners = {id(scorer.aligner): scorer.aligner for each in members.values() for scorer in each.values()}
        observed = {key: self._with_copies(aligner, take, words) for key, aligner in aligners.items()}
        return {mode: {name: observed[id(s.aligner)] for name, s in each.items()} for mode, each in members.items()}

    def enrol(self, takes: Sequence[EnrolledTake]) -> Template:
        observed: list[Observation] = [take.observations[VOICE] for take in takes]
        recognised = any(take.recognised for take in takes)
        modes = [m for m in self.fused_systems if all(m in each for each in observed) and (recognised or m != "words")]
        if not modes:
            wanted = "a text" if "phrase" in self.fused_systems else "a text of the words that it has learnt"
            raise TextError(f"this model needs {wanted} for every take")
        template: Template = {mode: {} for mode in modes}
        made: dict[int, tuple[Floats, ...]] = {}  # Fused systems share scorers.
        for mode in modes:
            for name, scorer in self.fused_systems[mode].members.items():
                if id(scorer) not in made:
                    made[id(scorer)] = scorer.enrol(stack([each[mode][name] for each in observed]))
                template[mode][name] = made[id(scorer)]
        return template

    def evidence(self, batch: Batch) -> VoiceEvidence:
        mode_of = np.array([self.mode_for(claim) for claim in batch.claims])
        modes = [mode for mode in self.fused_systems if mode in mode_of]
        rows = {mode: np.flatnonzero((mode_of == mode)[batch.claim_of]) for mode in modes}
        return VoiceEvidence.merged([(own, self._judge(mode, batch.select(own))) for mode, own in rows.items()])

    def mode_for(self, claim: Claim) -> Mode:
        """Return the claim's mode. Whoever enrolled a text may meet impostors who say it, so never gets `free`."""
        voiceprint, words = claim.voiceprint, claim.words
        enrolled = template_of(voiceprint)
        if "words" in enrolled and self.lexicon and self.lexicon.knows(words) and voiceprint.words.issuperset(words):
            return "words"
        if "phrase" in enrolled or "free" in enrolled:
            return "phrase" if "phrase" in enrolled else "free"
        raise TextError("this model compares voices only on words that it has learnt and that were enrolled")

    def _with_copies(self, aligner: Aligner, take: Recording, words: Words) -> Statistics:
        """Return the mean statistics of a take and its simulated sessions, which add variety but no speech."""
        heard = [take, *take.copies(self.copies if aligner.hears_copies else 0)]
        return stack([statistics_of(aligner, each, words) for each in heard]).pooled(1 / len(heard))

    def _judge(self, mode: Mode, batch: Batch) -> VoiceEvidence:
        """Return one fused system's evidence, with each voiceprint read once and each test heard once for each text."""
        voiceprints, voice_of = distinct(claim.voiceprint for claim in batch.claims)
        texts, text_of = distinct(() if mode == "free" else claim.words for claim in batch.claims)
        pairs, test_of = np.unique(text_of[batch.claim_of] * len(batch.tests) + batch.test_of, return_inverse=True)
        said = [(batch.tests[n % len(batch.tests)], texts[n // len(batch.tests)]) for n in pairs]
        voices, voice_of = self.described(mode, voiceprints), voice_of[batch.claim_of]
        fused_system = self.fused_systems[mode]
        qualities = [Qualities.of(test.quality, words if mode == "phrase" else ()) for test, words in said]
        tests = Described(fused_system.tests(said), Qualities.stack(qualities))
        alone = fused_system.evidence(voices, tests, voice_of, test_of)
        if not (cohort := self.cohorts.get(mode)):
            return alone
        ours = profiles_of_voices(fused_system.table(voices, cohort.takes).residuals)
        theirs = profiles_of_tests(fused_system.table(cohort.voices, tests).residuals.T)
        return cohort.measured.corrected(alone, paired_products(ours, theirs, voice_of, test_of))


def template_of(voiceprint: Voiceprint) -> Template:
    return voiceprint.references[VOICE]


def _longest(voiceprint: Voiceprint) -> EnrolledTake:
    return max((take for take in voiceprint.takes if not take.learnt), key=lambda take: take.speech_seconds)
