"""The systems that judge one kind of trial together, with their normalisation and calibration."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, cast

import numpy as np

from sayso.arrays import Floats, Ints
from sayso.models.statistics import Statistics, stack
from sayso.recording import Recording
from sayso.scoring.calibration import Calibration
from sayso.scoring.normalisation import Normaliser
from sayso.storage import stored
from sayso.systems.protocol import Aligner, System, statistics_of
from sayso.text import Words

# What users say: one phrase for all, one each, a prompt, or anything.
Condition = Literal["global", "speaker", "prompted", "free"]
# What a panel judges: words that the model has learnt, a user's own phrase of other words, or anything.
Mode = Literal["words", "phrase", "free"]
SOUNDS = "shared sounds"
Enrolled = dict[str, tuple[Floats, Floats]]  # For each member, a float16 vector and its moments against the cohort.


@stored("scorer")
@dataclass(frozen=True)
class Scorer:
    """One system, with the aligner that feeds it and the normaliser that holds it."""

    aligner: Aligner
    normaliser: Normaliser

    @property
    def system(self) -> System:
        return cast(System, self.normaliser.system)

    def enrol(self, pooled: Statistics) -> tuple[Floats, Floats]:
        """A vector and its moments."""
        vectors = self.system.enrolment_vectors(pooled).astype(np.float16)
        return vectors[0], self.normaliser.of_enrolments(vectors.astype(np.float32))[0]


@stored("panel")
@dataclass(frozen=True)
class Panel:
    """scorers: in the order of the calibration's weights.

    sounds: measures the sounds that a trial's two sides share, which moves its threshold and not its score.
    """

    scorers: dict[str, Scorer]
    calibration: Calibration
    sounds: Scorer | None = None

    @property
    def members(self) -> dict[str, Scorer]:
        return self.scorers | ({SOUNDS: self.sounds} if self.sounds else {})

    def observe(self, tests: Sequence[tuple[Recording, Words]]) -> dict[str, Statistics]:
        """Each member's statistics of these tests."""
        aligners = {id(scorer.aligner): scorer.aligner for scorer in self.members.values()}
        observed = {key: stack([statistics_of(each, *test) for test in tests]) for key, each in aligners.items()}
        return {name: observed[id(scorer.aligner)] for name, scorer in self.members.items()}

    def scores(
        self, voices: Sequence[Enrolled], tests: dict[str, Statistics], voice_of: Ints, test_of: Ints
    ) -> tuple[Floats, Floats]:
        """(trials, scorers) normalised scores, and each trial's overlap of sounds.

        Trial n tries row `test_of[n]` of what was observed against `voices[voice_of[n]]`.
        """
        columns = []
        for name, scorer in self.members.items():
            enrolled, moments = (np.array([voice[name][part] for voice in voices], np.float32) for part in (0, 1))
            vectors = scorer.system.test_vectors(tests[name])
            columns.append(scorer.normaliser.scores(enrolled, moments, vectors, voice_of, test_of))
        scores, overlap = np.hsplit(np.column_stack(columns), [len(self.scorers)])
        return scores, overlap.sum(axis=1)

    def joined(self, other: "Panel", share: float) -> "Panel":
        """With another panel's systems added, where no trials can calibrate the two together.

        The fused score is a weighted mean of the two standardised ones. Whatever their correlation, its deviation among
        impostors is at most 1, so this panel's thresholds err on the strict side.
        """
        ours, theirs = self.calibration, other.calibration
        weights = np.concatenate([(1 - share) * ours.weights, share * theirs.weights])
        calibration = replace(ours, weights=weights, centre=(1 - share) * ours.centre + share * theirs.centre)
        return replace(self, scorers=self.scorers | other.scorers, calibration=calibration)
