"""The systems that judge one kind of trial together, with their normalisation, fusion and decision rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, cast

import numpy as np

from sayso.arrays import Floats, Ints
from sayso.decision.quality import Qualities, measures
from sayso.decision.rule import Rule, VoiceEvidence
from sayso.models.statistics import Statistics, stack
from sayso.models.supervectors import length_normalise
from sayso.recording import Recording
from sayso.scoring.fusion import Fusion
from sayso.scoring.normalisation import Normaliser
from sayso.storage import stored
from sayso.systems.aligners.protocol import Aligner, statistics_of
from sayso.systems.protocol import System
from sayso.text import Words

# What users say: one phrase for all, one each, a prompt, or anything.
Condition = Literal["global", "speaker", "prompted", "free"]
# What a fused system judges: words that the model has learnt, a user's own phrase of other words, or anything.
Mode = Literal["words", "phrase", "free"]
OVERLAP = "shared sounds"  # The name that voiceprints keep the phonetic overlap's vectors under.
# For each member, a float16 vector and its moments against the cohort. Then the same for one take heard as a test,
# which is tried against other people's voiceprints. Format 1 has only the first two.
Enrolled = dict[str, tuple[Floats, ...]]
Side = dict[str, tuple[Floats, Floats]]  # For each member, some voices' or some tests' vectors and moments.
Enrolments = tuple[Sequence[Enrolled], Qualities]  # Some enrolled speech, with a row of qualities for each.


class Described(NamedTuple):
    """Some voiceprints, or some tests, with all that a fused system needs to judge them."""

    vectors: Side
    qualities: Qualities


@stored("scorer")
@dataclass(frozen=True)
class Scorer:
    """One system, with the aligner that feeds it and the normaliser that holds it."""

    aligner: Aligner
    normaliser: Normaliser

    @property
    def system(self) -> System:
        return cast(System, self.normaliser.system)

    def enrol(self, takes: Statistics) -> tuple[Floats, ...]:
        """Return the takes' pooled vector and its cohort moments, then the same for the longest take as a test."""
        voice = self.system.enrolment_vectors(takes.pooled()).astype(np.float16)
        test, test_moments = self.tests(takes[[int(takes.occupancy.sum(axis=1).argmax())]])
        moments = self.normaliser.of_enrolments(voice.astype(np.float32))
        return voice[0], moments[0], test[0].astype(np.float16), test_moments[0]

    def tests(self, statistics: Statistics) -> tuple[Floats, Floats]:
        vectors = self.system.test_vectors(statistics)
        return vectors, self.normaliser.of_tests(vectors)


@stored("sounds_system")
@dataclass(frozen=True)
class PhoneticOverlap(System):
    """Compares two recordings by the cosine of their occupancies' departures from the UBM's `weights`.

    This is a quality measure: impostors score higher the more sounds they share with the enrolment.
    It is high for the same words, and for a language or a microphone that the model has not met.
    """

    weights: Floats

    def enrolment_vectors(self, statistics: Statistics) -> Floats:
        return length_normalise(length_normalise(np.sqrt(statistics.occupancy)) - np.sqrt(self.weights))


@stored("panel", overlap_scorer="sounds")
@dataclass(frozen=True)
class FusedSystem:
    """Several systems, the fusion of their scores and the rule that decides on the result.

    scorers: in the order of the fusion's weights. overlap_scorer: measures a trial's phonetic overlap.
    """

    scorers: dict[str, Scorer]
    fusion: Fusion
    rule: Rule
    overlap_scorer: Scorer | None = None

    @property
    def members(self) -> dict[str, Scorer]:
        return self.scorers | ({OVERLAP: self.overlap_scorer} if self.overlap_scorer else {})

    def voices(self, enrolled: Sequence[Enrolled], as_tests: bool = False) -> Side:
        def stacked(name: str, part: int) -> Floats:
            return np.array([each[name][part + 2 * as_tests] for each in enrolled], np.float32)

        return {name: (stacked(name, 0), stacked(name, 1)) for name in self.members}

    def tests(self, said: Sequence[tuple[Recording, Words]]) -> Side:
        aligners = {id(scorer.aligner): scorer.aligner for scorer in self.members.values()}
        observed = {key: stack([statistics_of(each, *test) for test in said]) for key, each in aligners.items()}
        systems = {id(scorer.system): scorer for scorer in self.members.values()}  # Scorers may differ only in cohort.
        made = {key: each.system.test_vectors(observed[id(each.aligner)]) for key, each in systems.items()}
        return {n: (made[id(s.system)], s.normaliser.of_tests(made[id(s.system)])) for n, s in self.members.items()}

    def scores(self, voices: Side, tests: Side, voice_of: Ints, test_of: Ints) -> tuple[Floats, Floats]:
        """Return (trials, scorers) normalised scores, and each trial's phonetic overlap.

        Trial n tries test `test_of[n]` against voice `voice_of[n]`.
        """
        columns = []
        for name, scorer in self.members.items():
            (enrolled, moments), (vectors, test_moments) = voices[name], tests[name]
            raw = scorer.system.compare(enrolled, vectors)[voice_of, test_of]
            columns.append(scorer.normaliser.apply(raw, moments[voice_of], test_moments[test_of]))
        scores, overlap = np.hsplit(np.column_stack(columns), [len(self.scorers)])
        return scores, overlap.sum(axis=1)

    def evidence(self, voices: Described, tests: Described, voice_of: Ints, test_of: Ints) -> VoiceEvidence:
        """Return the evidence of the same trials, each standing alone."""
        scores, overlap = self.scores(voices.vectors, tests.vectors, voice_of, test_of)
        measured = measures(voices.qualities, tests.qualities, voice_of, test_of, overlap)
        columns = dict(zip(self.scorers, scores.T, strict=True))
        return replace(self.rule.evidence(self.fusion.apply(scores), measured), columns=columns)

    def table(self, voices: Described, tests: Described) -> VoiceEvidence:
        """Return the evidence of every test against every voiceprint, as (voiceprints, tests) tables."""
        shape = len(voices.qualities.seconds), len(tests.qualities.seconds)
        return self.evidence(voices, tests, *np.indices(shape).reshape(2, -1)).reshaped(shape)

    def two_way_table(self, first: Enrolments, second: Enrolments) -> Floats:
        """Return the log odds of one speaker for each pair: the mean of trying each side as the other's test."""

        def one_way(voices: Enrolments, tests: Enrolments) -> Floats:
            sides = Described(self.voices(voices[0]), voices[1]), Described(self.voices(tests[0], True), tests[1])
            return self.table(*sides).log_ratios

        forward = one_way(first, second)
        return (forward + (forward if second is first else one_way(second, first)).T) / 2

    def joined(self, other: "FusedSystem", share: float) -> "FusedSystem":
        """Return this fused system with another's systems added, for when no trials can calibrate the two together.

        The fused score is a weighted mean of the two standardised ones. Whatever their correlation, its deviation among
        impostors is at most 1, so this fused system's thresholds err on the strict side.
        """
        ours, theirs = self.fusion, other.fusion
        weights = np.concatenate([(1 - share) * ours.weights, share * theirs.weights])
        fusion = replace(ours, weights=weights, centre=(1 - share) * ours.centre + share * theirs.centre)
        return replace(self, scorers=self.scorers | other.scorers, fusion=fusion)
