"""The phrase check for words that the model has never heard: an HMM of one person's enrolment takes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from sayso.arrays import Bools, Floats
from sayso.checks.loudness import Loudness, worst_window
from sayso.frontend.features import Features
from sayso.models import hmm as hmms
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

    def example(self, features: Features) -> Example:
        return features.frames[:, self.columns], features.speech

    def train(self, said: Sequence[tuple[Example, Words]]) -> Hmm:
        lengths = [int(speech.sum()) for (_, speech), _ in said]
        hmm = hmms.blank([words for _, words in said], lengths, self.frames_per_state, len(self.columns))
        for done in range(self.passes):
            first, *rest = (
                hmms.accumulate(hmm, frames, words, None if done else hmms.flat_start(hmm, words, speech))
                for (frames, speech), words in said
            )
            hmm = hmms.maximise(hmm, sum(rest, first), self.variance_prior)
        return hmm

    def odds(self, hmm: Hmm, features: Features, words: Words) -> float:
        cues = self.cues(hmm, features, words)
        return self.loudness.impossible if cues is None else float(np.append(cues, 1) @ self.weights)

    def cues(self, hmm: Hmm, features: Features, words: Words) -> Floats | None:
        """The whole text and its worst window against a free choice of state, and the states most hurried over."""
        scores, chain = hmm.listen(features.frames[:, self.columns]).scores, hmm.chain(words)
        gaps = np.maximum(scores - scores.max(axis=0), -self.worst_frame)[chain]
        if (places := best_path(gaps, chain == PAUSE)) is None:
            return None
        mean, worst = self.loudness.mean_and_worst(gaps[places, np.arange(len(places))], features)
        stays = np.bincount(places, minlength=len(chain))[chain != PAUSE]
        return np.array([mean, worst, worst_window(np.minimum(stays, 3.0), 6) - 1])
