"""The other people in a store, as a cohort. They use the same devices, language and greeting as whoever logs in."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sayso.arrays import Floats, Ints
from sayso.scoring import neighbours
from sayso.scoring.neighbours import Scatter
from sayso.systems.panel import Enrolled, Panel, Side
from sayso.text import Words
from sayso.voiceprint import Voiceprint

FEWEST_PEERS, MOST_PEERS = 10, 64


@dataclass(frozen=True)
class Peers:
    """Those whom one panel can judge. voices: their voiceprints. tests: one take of each.

    between: (people, people), each take's standardised score against each voiceprint, which has the row.
    """

    panel: Panel
    voiceprints: Sequence[Voiceprint]
    voices: Side
    tests: Side
    between: Floats

    @staticmethod
    def of(panel: Panel, voiceprints: Sequence[Voiceprint], enrolled: Sequence[Enrolled]) -> "Peers":
        voices, tests = panel.voices(enrolled), panel.voices(enrolled, as_tests=True)
        return Peers(panel, voiceprints, voices, tests, _table(panel, voices, tests))

    @cached_property
    def pairs(self) -> tuple[Ints, Ints]:
        """The voiceprint and the take of every trial between two of them."""
        voice_of, test_of = np.nonzero(~np.eye(len(self.between), dtype=bool))
        return voice_of, test_of

    @cached_property
    def phrases(self) -> Counter[Words]:
        return Counter(each.phrase for each in self.voiceprints)

    @cached_property
    def expected_between(self) -> Floats:
        own = np.arange(len(self.between))
        return neighbours.expected(self.between, self.between.T, *self.pairs, (own, own))

    @cached_property
    def scatter(self) -> Scatter:
        return Scatter.of(self.between[self.pairs], self.expected_between, len(self.between))

    def expected(
        self, claimed: Sequence[Voiceprint], voices: Side, tests: Side, voice_of: Ints, test_of: Ints
    ) -> Floats:
        """The standardised score of a stranger in each of these trials. `claimed` are the voiceprints of `voices`."""
        tables = _table(self.panel, voices, self.tests), _table(self.panel, self.voices, tests).T
        own = np.array([self._columns.get(each.identity, -1) for each in claimed]), np.full(len(tables[1]), -1)
        return neighbours.expected(*tables, voice_of, test_of, own)

    @cached_property
    def _columns(self) -> dict[bytes, int]:
        return {each.identity: column for column, each in enumerate(self.voiceprints)}


def _table(panel: Panel, voices: Side, tests: Side) -> Floats:
    shape = [len(next(iter(side.values()))[0]) for side in (voices, tests)]
    scores, _ = panel.scores(voices, tests, *np.indices(shape).reshape(2, -1))
    return panel.calibration.standardise(scores).reshape(shape)
