"""Whether recordings agree with their labels, by a model's own checks: the same words, and the same voice."""

import math
from collections.abc import Sequence
from functools import cache

from sayso.checks.phrase import PHRASE
from sayso.checks.protocol import Claim
from sayso.recording import Recording
from sayso.results import CLEARLY_NOT
from sayso.text import Words
from sayso.verifier import Model
from sayso.voiceprint import EnrolledTake, Voiceprint

# One or two people's takes tell more of their voices than of the words. Past six, more of them add little.
FEWEST_EXAMPLES, MOST_EXAMPLES = 3, 6
MOST_TAKES = 3  # The takes of a session that are heard to judge its voice.


class SharedPhrase:
    """How a phrase sounds, learnt from one take each by several people. The model need not know its words."""

    def __init__(self, model: Model, examples: Sequence[Recording], said: Words) -> None:
        self._check = model.phrase_check
        if self._check:
            takes = tuple(
                EnrolledTake(said, each.quality.speech_seconds, False, {PHRASE: self._check.observe(each, said)})
                for each in examples
            )
            self._claim = Claim(Voiceprint(model.id, takes, {PHRASE: self._check.enrol(takes)}), said)

    def odds(self, take: Recording) -> float:
        """Return the log odds that the take says the phrase. They are infinite if the model has no phrase check."""
        return self._check.odds(self._claim, take) if self._check else math.inf


def other_voices(model: Model, sessions: Sequence[Sequence[Recording]], said: Words) -> list[int]:
    """Return the places of those of one speaker's sessions that are clearly in another voice than the rest.

    The sessions are compared with the first. But if the second and third are more like each other than like the
    first, the first may be the stranger's, and they are compared with the second.

    said: the words that every take says, by which voices are compared more surely, or none.
    """

    @cache
    def evidence(leader: int) -> dict[int, float]:
        voiceprint = model.enroller.voiceprint(
            [model.enroller.observe(take, said, "a take") for take in sessions[leader][:MOST_TAKES]]
        )
        return {
            place: sum(model.identify([voiceprint], take)[0].score or 0.0 for take in takes[:MOST_TAKES])
            for place, takes in enumerate(sessions)
            if place != leader
        }

    def unlike(leader: int) -> list[int]:
        return [place for place, log_odds in evidence(leader).items() if log_odds < CLEARLY_NOT]

    if unlike(0) and len(sessions) > 2 and evidence(1)[2] > max(evidence(0)[1], evidence(0)[2]):
        return unlike(1)
    return unlike(0)
