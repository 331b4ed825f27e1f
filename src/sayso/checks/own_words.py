"""The phrase check for words that the model has never heard: an HMM of one person's enrolment takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files

import numpy as np
import safetensors.numpy

from sayso.arrays import Bools, Floats, Ints
from sayso.checks.loudness import Loudness, worst_window
from sayso.frontend.features import Features
from sayso.models import hmm as hmms
from sayso.models.encoder import Encoder
from sayso.models.hmm import PAUSE, Hmm
from sayso.models.viterbi import best_path
from sayso.storage import stored
from sayso.text import Words

Example = tuple[Floats, Bools]  # The frames of one session of a take, and which of them are speech.


@stored("own_words")
@dataclass(frozen=True)
class OwnWords:
    """Its numbers were set on development speakers saying right and nearly right texts."""

    loudness: Loudness = field(default_factory=Loudness)
    # The first cepstra and their deltas: the words, with little of the voice.
    columns: tuple[int, ...] = (*range(13), *range(20, 33), *range(40, 46))
    frames_per_state: float = 4.0
    passes: int = 4
    variance_prior: float = 200.0
    worst_frame: float = 12.0
    weights: tuple[float, ...] = (0.5, 0.75, 2.1, 6.0)  # Of the three `cues`, then the offset.
    per_take: float = 0.0  # For the log of the takes, up to three. More takes make any words fit better.

    def frames_of(self, features: Features) -> Floats:
        return features.frames[:, self.columns]

    def example(self, features: Features) -> Example:
        return self.frames_of(features), features.speech

    def train(self, said: Sequence[tuple[Example, Words]]) -> Hmm:
        lengths = [int(speech.sum()) for (_, speech), _ in said]
        hmm = hmms.blank([words for _, words in said], lengths, self.frames_per_state, said[0][0][0].shape[1])
        for done in range(self.passes):
            first, *rest = (
                hmms.accumulate(hmm, frames, words, None if done else hmms.flat_start(hmm, words, speech))
                for (frames, speech), words in said
            )
            hmm = hmms.maximise(hmm, sum(rest, first), self.variance_prior)
        return hmm

    def odds(self, hmm: Hmm, features: Features, words: Words, takes: int = 3) -> float:
        if (cues := self.cues(hmm, features, words)) is None:
            return self.loudness.impossible
        return float(np.append(cues, 1) @ self.weights + self.per_take * np.log(min(takes, 3)))

    def cues(self, hmm: Hmm, features: Features, words: Words) -> Floats | None:
        """The whole text and its worst window against a free choice of state, and the states most hurried over."""
        if (path := self._path(hmm, features, words)) is None:
            return None
        fits, stays, _ = path
        mean, worst = self.loudness.mean_and_worst(fits, features)
        return np.array([mean, worst, worst_window(np.minimum(stays, 3.0), 6) - 1])

    def _path(self, hmm: Hmm, features: Features, words: Words) -> tuple[Floats, Ints, Floats] | None:
        """Along the best path: each frame's gap from a free choice of state; each word state's frames, and best gap."""
        scores, chain = hmm.listen(self.frames_of(features)).scores, hmm.chain(words)
        gaps = np.maximum(scores - scores.max(axis=0), -self.worst_frame)[chain]
        if (places := best_path(gaps, chain == PAUSE)) is None:
            return None
        fits, best = gaps[places, np.arange(len(places))], np.full(len(chain), -self.worst_frame)
        np.maximum.at(best, places, fits)
        return fits, np.bincount(places, minlength=len(chain))[chain != PAUSE], best[chain != PAUSE]


@cache
def _packaged_encoder() -> Encoder:
    """`scripts/train_sound_encoder.py` trains it, on the telephone band."""
    named = safetensors.numpy.load((files("sayso") / "data" / "sounds.safetensors").read_bytes())
    return Encoder(tuple(named[str(n)].astype(np.float32) for n in range(len(named))))


@stored("own_sounds")
@dataclass(frozen=True)
class OwnSounds(OwnWords):
    """The same HMM, of an encoder's outputs, which change far less than cepstra do with the handset and the room."""

    encoder: Encoder = field(default_factory=_packaged_encoder)
    loudness: Loudness = field(default_factory=lambda: Loudness(window=35))
    frames_per_state: float = 5.0
    worst_frame: float = 20.0
    states: int = 8  # About one short word.
    # A regression on development speakers, plus log 2, since the right voice seldom says the wrong words.
    weights: tuple[float, ...] = (0.21, 0.29, 0.81, 5.75)
    per_take: float = -0.71

    def frames_of(self, features: Features) -> Floats:
        return self.encoder.encode(features.frames)

    def cues(self, hmm: Hmm, features: Features, words: Words) -> Floats | None:
        """The sounds that the text explains worst, the states found least, and the length, with which both worsen."""
        if (path := self._path(hmm, features, words)) is None:
            return None
        fits, _, best = path
        _, explained = self.loudness.mean_and_worst(fits, features)
        return np.array([explained, worst_window(best, self.states), np.log(min(len(best), 90) / 30)])
