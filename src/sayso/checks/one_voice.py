"""The check for a second talker, such as an agent who is heard in the enrolment and in a stranger's call alike."""

from dataclasses import dataclass

import numpy as np

from sayso.checks.protocol import Batch, Check, Claim, Evidence
from sayso.checks.voice import VoiceCheck, reference_of

SUSPECT = 0.1  # A change of voice that is too slight to send the recording back, but enough to look into.
# In impostors' deviations: the voices that have a chance; and a turn that is nobody's, beside one so much higher.
HOPEFUL, STRANGER, APART = 2.0, 2.5, 3.0


@dataclass(frozen=True)
class OneVoice(Check):
    """Where the voice may change part of the way through, each turn is tried against the voiceprint on its own."""

    voice: VoiceCheck

    def evidence(self, batch: Batch) -> Evidence:
        odds = np.full(len(batch), np.nan)
        suspect = np.array([test.quality.flaws.talkers > SUSPECT for test in batch.tests])
        for row in np.flatnonzero(suspect[batch.test_of] & (batch.likeness > HOPEFUL)):
            voiceprint, turns = batch.claims[batch.claim_of[row]].voiceprint, batch.tests[batch.test_of[row]].turns
            if reference_of(voiceprint).keys() - {"words"} and all(turn.quality.speech_seconds for turn in turns):
                both = Batch([Claim(voiceprint)], turns, np.zeros(2, np.int64), np.arange(2))
                low, high = np.sort(self.voice.evidence(both).standardised)
                odds[row] = max(low - STRANGER, APART - (high - low))
        return Evidence("two_voices", odds, plain=-np.inf)
