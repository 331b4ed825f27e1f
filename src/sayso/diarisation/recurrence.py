"""Leaving out sound that recurs unchanged, such as a recorded greeting. Nobody says anything the same way twice.

A recording that is wholly another one is a different matter. It is kept, and `accounts` rejects it as a replay.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, replace

import numpy as np
from xxhash import xxh3_128_hexdigest

from sayso.arrays import distinct
from sayso.checks.protocol import Batch, Claim
from sayso.frontend.fingerprint import FRAME_SECONDS, Recurrence, recurring, unmatched
from sayso.recording import Recording
from sayso.voiceprint import Voiceprint

MARGIN = 0.15  # Seconds. A fingerprint does not hear the consonants at a greeting's ends.
LEFT_OVER = 0.3  # Seconds of sound that may be unmatched in each of two recordings that are the same one.

Stretches = tuple[tuple[float, float], ...]


def own_parts(takes: Sequence[Recording]) -> dict[int, Recording]:
    """Return each take, by its index, less the sound that recurs in another. A copy of an earlier take is dropped."""
    kept = [take.codes.tobytes() for take in takes]
    parts = {}
    for place, take in enumerate(takes):
        found, copies = _shared(take, [b"" if other == place else each for other, each in enumerate(kept)])
        if min(copies, default=place) >= place:
            parts[place] = _less(take, tuple(stretch for own in found.values() for stretch in own))
    return parts


def less_known(recording: Recording, voiceprint: Voiceprint) -> Recording:
    """Return the recording less what recurs in the voiceprint's takes."""
    return without_recurring(Batch.of_one_test([Claim(voiceprint)], recording)).tests[-1]


def without_recurring(batch: Batch) -> Batch:
    """Return the same trials, with each test less the sound that recurs in its voiceprint's takes."""
    tests, test_of = list(batch.tests), batch.test_of.copy()
    voiceprints, voice_of = distinct([claim.voiceprint for claim in batch.claims])
    kept = [[take.fingerprint.tobytes() for take in each.takes if take.fingerprint is not None] for each in voiceprints]
    for place, test in enumerate(batch.tests):
        rows = np.flatnonzero(batch.test_of == place)
        voices = voice_of[batch.claim_of[rows]]
        tried = np.unique(voices).tolist()
        owners = [voice for voice in tried for _ in kept[voice]]
        found, _ = _shared(test, [each for voice in tried for each in kept[voice]])
        lost: dict[int, Stretches] = defaultdict(tuple)
        for number, stretches in found.items():
            lost[owners[number]] += stretches
        shortened: dict[Stretches, int] = {}
        for voice in lost:
            if lost[voice] not in shortened:
                shortened[lost[voice]] = len(tests)
                tests.append(_less(test, lost[voice]))
            test_of[rows[voices == voice]] = shortened[lost[voice]]
    return replace(batch, tests=tests, test_of=test_of)


def _shared(new: Recording, kept: Sequence[bytes]) -> tuple[dict[int, Stretches], list[int]]:
    """Return the stretches of `new` that recur in each of the `kept` fingerprints, and those that are copies of it."""
    found: dict[int, list[Recurrence]] = defaultdict(list)
    if any(kept):
        key = xxh3_128_hexdigest(b"".join(kept)), [len(each) for each in kept]
        for fields in new.remembered(key, lambda: [astuple(each) for each in recurring(new.fingerprint, kept)]):
            found[fields[0]].append(Recurrence(*fields))
    ours = {n: tuple((each.start - MARGIN, each.end + MARGIN) for each in own) for n, own in found.items()}
    theirs = {n: tuple((each.kept_start - MARGIN, each.kept_end + MARGIN) for each in own) for n, own in found.items()}
    copies = [n for n in found if _covers(ours[n], new.codes.tobytes()) and _covers(theirs[n], kept[n])]
    return {n: stretches for n, stretches in ours.items() if n not in copies}, copies


def _covers(stretches: Stretches, fingerprint: bytes) -> bool:
    return FRAME_SECONDS * unmatched(fingerprint, stretches) < LEFT_OVER


def _less(recording: Recording, stretches: Stretches) -> Recording:
    return recording.without(np.array(stretches)) if stretches else recording
