"""The phrase check for words that the model has never heard: an HMM of one person's enrolment takes.

An encoder turns each frame into a vector that depends on the sound said, and little on the line. A test is aligned
with the HMM of its text, and three questions are asked of the alignment:

- Order: does no other sequence of the phrase's words fit better?
- Every word: does leaving a word out make the fit worse, and is no run of sounds missing?
- Whole phrase: does the recording as a whole sound like the takes?

Each answer is a log odds, linear in the alignment's `features`. The check's odds are about those of the worst answer.
`scripts/fit_phrase_check.py` fits the weights, and a model stores its own copy of them and of the encoder.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files

import numpy as np
import safetensors.numpy

from sayso.arrays import Bools, Floats
from sayso.checks.learnt_words import Loudness, word_readings, worst_window
from sayso.frontend.features import Features
from sayso.frontend.screening import ALL_SPEECH
from sayso.models import hmm as hmms
from sayso.models.hmm import PAUSE, PAUSE_SHARE, Hmm
from sayso.models.neural.encoder import DILATIONS, STRIDE, Encoder
from sayso.models.viterbi import best_path
from sayso.recording import Recording
from sayso.storage import stored
from sayso.text import Words

Example = tuple[Floats, Bools]  # The vectors of one session of a take, and which of them are speech.
Weights = dict[str, dict[str, float]]  # For each question, the weights of the features that answer it.


@stored("own_phrase")
@dataclass(frozen=True)
class OwnWords:
    """Checks a person's own phrase on the `encoder`'s vectors, or with no encoder on these `columns` of the cepstra."""

    weights: Weights
    encoder: Encoder | None
    columns: tuple[int, ...] = ()
    loudness: Loudness = field(default_factory=Loudness)
    frames_per_state: float = 5.0
    passes: int = 4
    variance_prior: float = 200.0
    worst_frame: float = 20.0  # No frame counts for more than this against a state, so that a click cannot sink it.
    states: int = 6  # About one syllable.
    quiet: float = 1.0  # From 0 to 1, how firmly training gives silence to the pause, and not to the words beside it.
    extra_word: float = -150.0  # For a rival text with a word more, so that a breath is not taken for one.
    least_misfit: float = 0.3

    def example(self, take: Recording) -> Example:
        vectors, cepstra = self._heard(take)
        return vectors, cepstra.speech

    def train(self, said: Sequence[tuple[Example, Words]]) -> Hmm:
        """Return an HMM with one Gaussian for each state, by Viterbi training from a flat start."""
        lengths = [int(speech.sum()) for (_, speech), _ in said]
        hmm = hmms.blank([words for _, words in said], lengths, self.frames_per_state, said[0][0][0].shape[1])
        for done in range(self.passes):
            first, *rest = (
                hmms.accumulate(
                    hmm, frames, words, None if done else hmms.flat_start(hmm, words, speech), self.quiet * ~speech
                )
                for (frames, speech), words in said
            )
            hmm = hmms.maximise(hmm, sum(rest, first), self.variance_prior)
        return hmm

    def odds(self, hmm: Hmm, test: Recording, words: Words, takes: int = 3) -> float:
        """Return the log odds that the test says the words, given an HMM that was trained on so many takes."""
        features = self.features(hmm, test, words, takes)
        return self.loudness.impossible if features is None else self.odds_of(features)

    def odds_of(self, features: dict[str, float]) -> float:
        answers = [sum(weight * features[name] for name, weight in each.items()) for each in self.weights.values()]
        return float(all_of(np.array(answers)))

    def features(self, hmm: Hmm, test: Recording, words: Words, takes: int) -> dict[str, float] | None:
        """Return measures of how well the test follows the text, or None if it is too short for the text.

        A frame's *gap* is its log-likelihood in its state less that in the state which suits it best, and its *cosine*
        is with its state's mean. A state has the gap and the cosine of its best frame. `rival_margin` grows with the
        margin of the best sequence of words over the text, and `weakest_word` with the least cost of leaving one out.
        """
        vectors, cepstra = self._heard(test)
        scores, chain = hmm.listen(vectors).scores, hmm.chain(words)
        all_gaps = np.maximum(scores - scores.max(axis=0), -self.worst_frame)
        if (places := best_path(all_gaps[chain], chain == PAUSE)) is None:
            return None
        states = chain[places]
        gaps, means = all_gaps[states, np.arange(len(states))], hmm.emissions.means[states + PAUSE_SHARE - 1]
        lengths = np.linalg.norm(means, axis=1) * np.linalg.norm(vectors, axis=1)
        cosines = np.where(states == PAUSE, 0, np.vecdot(means, vectors) / np.maximum(lengths, 1e-9))
        _, starts, stays = np.unique(places, return_index=True, return_counts=True)
        in_word = states[starts] != PAUSE
        best_gaps, best_cosines = (np.maximum.reduceat(each, starts)[in_word] for each in (gaps, cosines))
        mean_gap, worst_gap = self.loudness.mean_and_worst(gaps, cepstra)
        heard = word_readings(hmm, all_gaps, cepstra, words, self.extra_word, 0.0)
        misfit = self.least_misfit - heard.free / len(states)  # In noise, some other sequence leads by chance.
        return {
            "offset": 1.0,
            "rival_margin": float(np.sqrt(max(heard.free - heard.whole, 0) / misfit)),
            "weakest_word": float(np.arcsinh(np.clip(heard.whole - heard.part, -1000, 1000) / 20)),
            "states_worst_cosine": worst_window(best_cosines, self.states),
            "states_mean_cosine": float(best_cosines.mean()),
            "frames_mean_cosine": self.loudness.mean_and_worst(cosines, cepstra)[0],
            # Only models of formats 1 and 2 have weights for the rest.
            "frames_mean_gap": mean_gap,
            "frames_worst_gap": worst_gap,
            "states_worst_gap": worst_window(best_gaps, self.states),
            "states_shortest_stay": worst_window(np.minimum(stays[in_word], 3.0), self.states) - 1,
            "log_length": float(np.log(min(in_word.sum(), 90) / 30)),
            "log_takes": float(np.log(min(takes, 3))),
        }

    def _heard(self, recording: Recording) -> tuple[Floats, Features]:
        """Return the recording's vectors, and the cepstra that they were made from."""
        if (encoder := self.encoder) is None:
            return recording.features.frames[:, self.columns], recording.features

        def encode() -> tuple[Floats, Features]:
            narrow = recording.band == "telephone"
            cepstra = (recording if narrow else Recording(recording.speech, "telephone", lambda: ALL_SPEECH)).features
            return encoder.encode(cepstra.frames), cepstra

        return recording.derived(encoder, encode)


def all_of(answers: Floats) -> Floats:
    """Return the log odds that every answer along the first axis is yes: the odds against each one add up."""
    return -np.logaddexp.reduce(-answers, axis=0)


@cache
def packaged() -> OwnWords:
    """Return the check that a newly built model gets, from the two files that the scripts wrote."""
    data = files("sayso") / "data"
    named = safetensors.numpy.load((data / "sounds.safetensors").read_bytes())
    matrices = tuple(named[str(n)] for n in range(len(named)))
    weights = json.loads((data / "own_phrase.json").read_text())["weights"]
    return OwnWords(weights, Encoder(matrices, stride=STRIDE, dilations=DILATIONS))
