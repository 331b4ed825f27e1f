"""Trials on the caller's speech alone, in which a second unknown voice never helps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sayso.checks.protocol import Batch, Claim, Evidence
from sayso.checks.voice import VoiceCheck, template_of
from sayso.decision.tail import rate_of
from sayso.diarisation.samples import Comparer
from sayso.diarisation.voices import Diarisation, diarise

TWO_VOICES = "two_voices"


def callers_only(comparer: Comparer, batch: Batch) -> tuple[Batch, list[Diarisation]]:
    """Return the same trials with echo and staff left out of each test, and the diarisation of each test."""
    tried = set(np.unique(batch.test_of).tolist())
    diarised = [diarise(comparer, t) if n in tried else Diarisation(t, (t,)) for n, t in enumerate(batch.tests)]
    voices = {place: each.voices for place, each in enumerate(diarised) if len(each.voices) > 1}
    return replace(batch, tests=[each.speech for each in diarised], voices=voices), diarised


def every_voice(check: VoiceCheck, batch: Batch, far: float) -> Evidence:
    """Return the gate that a test with several voices passes only if each of them would be accepted on its own.

    A fraudster may have the member beside them, so the better voice is never the one that counts.
    The gate's value is the log of `far` over the p-value of the least likely voice, and NaN where there is one voice.
    """
    margins = np.full(len(batch), np.nan)
    for place, voices in batch.voices.items():
        rows = np.flatnonzero(batch.test_of == place)
        margins[rows] = -np.inf
        claims: Sequence[Claim] = [Claim(batch.claims[n].voiceprint) for n in batch.claim_of[rows]]
        can_tell = [bool(template_of(claim.voiceprint).keys() - {"words"}) for claim in claims]
        if claims := [claim for claim, can in zip(claims, can_tell, strict=True) if can]:
            found = [check.evidence(Batch.of_one_test(claims, voice)) for voice in voices]
            margins[rows[can_tell]] = np.log(far / rate_of(np.min([each.normalised for each in found], axis=0)))
    return Evidence(TWO_VOICES, margins)
