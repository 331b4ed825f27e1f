"""What every check provides, what it is asked, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from sayso.arrays import Floats, Ints
from sayso.decision.rule import Evidence
from sayso.recording import Recording
from sayso.text import Words
from sayso.voiceprint import EnrolledTake, Voiceprint

__all__ = ["Batch", "Check", "Claim", "Evidence"]


class Claim(NamedTuple):
    """The claim that a recording is this person saying these words. With `by_voice`, the words are not checked."""

    voiceprint: Voiceprint
    words: Words = ()
    by_voice: bool = False


@dataclass(frozen=True)
class Batch:
    """Trials, from one to millions: number n tries `tests[test_of[n]]` against `claims[claim_of[n]]`.

    voice_scores: the voice check's fused score of each trial, for the checks that come after it.
    voices: for the place of each test that has more than one voice, a recording of each.
    """

    claims: Sequence[Claim]
    tests: Sequence[Recording]
    claim_of: Ints
    test_of: Ints
    voice_scores: Floats = field(default_factory=lambda: np.empty(0))
    voices: Mapping[int, Sequence[Recording]] = field(default_factory=dict)

    @staticmethod
    def of_one_test(claims: Sequence[Claim], test: Recording) -> "Batch":
        return Batch(claims, [test], np.arange(len(claims)), np.zeros(len(claims), np.int64))

    def __len__(self) -> int:
        return len(self.claim_of)

    def select(self, rows: Ints) -> "Batch":
        """Return a batch of these trials, with only the claims that they make."""
        claims, claim_of = np.unique(self.claim_of[rows], return_inverse=True)
        return Batch([self.claims[n] for n in claims], self.tests, claim_of, self.test_of[rows], voices=self.voices)


class Check(Protocol):
    """A voiceprint keeps a check's observations and template under its name, so `storage` must be able to write them.

    One that asks nothing of the enrolment needs only `evidence`.
    """

    def observe(self, take: Recording, words: Words) -> Any:
        """Return all that the check needs of one enrolment take."""
        return None

    def enrol(self, takes: Sequence[EnrolledTake]) -> Any:
        """Return the template that trials are judged against, made from the takes' observations alone."""
        return None

    def evidence(self, batch: Batch) -> Any:
        """Return `Evidence` or `VoiceEvidence`. A trial's evidence never depends on the others in its batch."""
