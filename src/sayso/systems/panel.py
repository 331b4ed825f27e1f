"""The systems that judge one kind of trial together, with their normalisation and calibration."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, cast

import numpy as np

from sayso.arrays import Floats, Ints
from sayso.frontend.features import Features
from sayso.models.statistics import Statistics, stack
from sayso.scoring.calibration import Calibration
from sayso.scoring.normalisation import Normaliser
from sayso.storage import stored
from sayso.systems.embedding import NetworkAligner
from sayso.systems.protocol import Aligner, System
from sayso.text import Words

# Words that the model has learnt; a user's own phrase of other words; anything at all.
Mode = Literal["words", "phrase", "free"]
Said = tuple[Features, Words]
SOUNDS = "shared sounds"
Enrolled = dict[str, tuple[Floats, Floats]]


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


def enrolment_statistics(aligner: Aligner, takes: Sequence[Said], copies: Sequence[Said]) -> Statistics:
    """Simulated `copies` share the takes' weight, since they add no speech. A network is too slow to hear them."""
    heard = takes if isinstance(aligner, NetworkAligner) else [*takes, *copies]
    total, share = stack([aligner.statistics(*said) for said in heard]).pooled(), np.float32(len(takes) / len(heard))
    return Statistics(total.occupancy * share, total.first * share, total.log_likelihood * share)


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

    def scores(self, voices: Sequence[Enrolled], tests: Sequence[Said], voice_of: Ints, test_of: Ints) -> Floats:
        """(trials, members) normalised scores. Trial n tries `tests[test_of[n]]` against `voices[voice_of[n]]`."""
        statistics: dict[int, Statistics] = {}
        columns = []
        for name, scorer in self.members.items():
            if id(scorer.aligner) not in statistics:
                statistics[id(scorer.aligner)] = stack([scorer.aligner.statistics(*said) for said in tests])
            vectors = scorer.system.test_vectors(statistics[id(scorer.aligner)])
            enrolled, moments = (np.array([voice[name][part] for voice in voices], np.float32) for part in (0, 1))
            columns.append(scorer.normaliser.scores(enrolled, moments, vectors, voice_of, test_of))
        return np.column_stack(columns)
