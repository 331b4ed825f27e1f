"""Finding the faults in a development list: repeated recordings, wrong speakers and wrong words.

Vectors are (recordings, size), and speakers are numbered from 0. Cosines are taken about the list's own mean, which
removes what its recordings share, such as the phrase and the language. They are then normalised by the deviation of
the cosines between different speakers.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from sayso.arrays import Floats, Ints
from sayso.checks.phrase import PHRASE
from sayso.checks.protocol import Claim
from sayso.frontend.features import Features
from sayso.models.speakers import speaker_sums
from sayso.models.supervectors import length_normalise
from sayso.recording import Recording
from sayso.results import CLEARLY_NOT
from sayso.text import Words
from sayso.verifier import Model
from sayso.voiceprint import EnrolledTake, Voiceprint

FEWEST_SPEAKERS = 5  # With fewer, the mean and the deviation are mostly chance.
BLOCK = 512
COPY = 0.96  # The cosine above which two recordings are one sound, encoded twice.
RHYTHM_STEPS = 32
MISLABELLED = 2.5  # Deviations by which another speaker must be nearer than a recording's own.
RECOGNISED = 3.5  # Deviations at which that other speaker is named.
SAME_PERSON = 1.5  # Deviations beyond the highest that so many pairs of strangers would reach.
# One or two people's takes tell more of their voices than of the words. Past six, more of them add little.
FEWEST_EXAMPLES, MOST_EXAMPLES = 3, 6
MOST_TAKES = 3  # The takes of a session that are heard to judge its voice.


def signature(vector: Floats, features: Features) -> Floats:
    """Return a unit vector of a recording's voice and its loudness over time. Only copies are alike in both."""
    start, end = features.times[features.speech][[0, -1]]
    totals = np.interp(np.linspace(start, end, RHYTHM_STEPS + 1), features.times, np.cumsum(features.frames[:, 0]))
    rhythm = np.diff(totals) - np.diff(totals).mean()
    return length_normalise(np.hstack([vector[None], length_normalise(rhythm[None])], dtype=np.float32))[0]


def duplicate_recordings(vectors: Floats) -> Iterator[tuple[int, int]]:
    """Given signatures, yield each recording that repeats an earlier one, with the first that it repeats."""
    for start in range(0, len(vectors), BLOCK):
        alike = np.tril(vectors[start : start + BLOCK] @ vectors[: start + BLOCK].T > COPY, start - 1)
        for row in np.flatnonzero(alike.any(axis=1)):
            yield start + int(row), int(alike[row].argmax())


def mislabelled(vectors: Floats, speakers: Ints) -> Iterator[tuple[int, int | None]]:
    """Yield each recording that is unlike its speaker's others, with the speaker that it is like, if any."""
    vectors = _centred(vectors)
    sums = speaker_sums(vectors, speakers).astype(np.float32)
    voices, accompanied = length_normalise(sums), np.bincount(speakers)[speakers] > 1
    sample = slice(None, None, 1 + len(vectors) // BLOCK)
    _, deviation = _spread((vectors[sample] @ voices.T)[speakers[sample, None] != np.arange(len(voices))], vectors)
    for rows in np.split(np.arange(len(vectors)), range(BLOCK, len(vectors), BLOCK)):
        own = (vectors[rows] * length_normalise(sums[speakers[rows]] - vectors[rows])).sum(axis=1) / deviation
        others = vectors[rows] @ voices.T / deviation
        others[np.arange(len(rows)), speakers[rows]] = -np.inf
        for place in np.flatnonzero(accompanied[rows] & (others.max(axis=1) - own > MISLABELLED)):
            yield int(rows[place]), int(others[place].argmax()) if others[place].max() > RECOGNISED else None


def duplicate_speakers(vectors: Floats, speakers: Ints, listed: int) -> Iterator[tuple[int, int]]:
    """Yield the pairs of speakers who sound like one person. The first of each is among the first `listed`."""
    voices = length_normalise(speaker_sums(_centred(vectors), speakers).astype(np.float32))
    sample = np.arange(0, listed, 1 + listed // BLOCK)
    middle, deviation = _spread((voices[sample] @ voices.T)[sample[:, None] != np.arange(len(voices))], voices)
    pairs = listed * (listed - 1) / 2 + listed * (len(voices) - listed)
    limit = middle + deviation * (np.sqrt(2 * np.log(max(pairs, 2))) + SAME_PERSON)
    for start in range(0, listed, BLOCK):
        alike = np.triu(voices[start : min(start + BLOCK, listed)] @ voices.T > limit, start + 1)
        yield from ((start + int(first), int(second)) for first, second in np.argwhere(alike))


def _centred(vectors: Floats) -> Floats:
    return length_normalise(vectors - vectors.mean(axis=0))


def _spread(cosines: Floats, vectors: Floats) -> tuple[float, float]:
    """Return the median and a robust deviation, which is at least that of the cosines between random directions."""
    middle = float(np.median(cosines))
    return middle, max(1.48 * float(np.median(np.abs(cosines - middle))), vectors.shape[1] ** -0.5)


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
