"""The phrase check for words that the model has learnt: its HMMs and perceptron, shifted to the enrolled speaker."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from sayso.arrays import Floats
from sayso.checks.lexicon import Lexicon
from sayso.frontend.features import Features
from sayso.models import hmm as hmms
from sayso.models.hmm import PAUSE, Hmm
from sayso.models.neural.perceptron import in_context
from sayso.models.viterbi import Readings, best_path, readings
from sayso.recording import Recording
from sayso.storage import stored
from sayso.text import Words


@stored("loudness")
@dataclass(frozen=True)
class Loudness:
    """How both phrase checks sum up a recording: over its loud frames, and over their worst word-length window."""

    loud: float = -0.3  # In deviations of the speech's log energy. Quieter frames say more of the room than the word.
    window: int = 20  # Loud frames: about one short word.
    impossible: float = -30.0  # The odds of a text that needs more frames than the recording has.

    def mean_and_worst(self, values: Floats, features: Features) -> tuple[float, float]:
        """Return the mean of a per-frame value over the loud frames, and its mean over their worst window."""
        loud = values[features.speech & (features.frames[:, 0] > self.loud)]
        return float(loud.mean()), worst_window(loud, self.window)


@stored("learnt_words", even_margin="even_lead", plain_margin="plain_lead", other_language_misfit="other_sounds")
@dataclass(frozen=True)
class LearntWords:
    """Scores a text against the learnt words. The constants were set on right and nearly right development texts."""

    loudness: Loudness = field(default_factory=Loudness)
    perceptron_share: float = 0.5  # Beside the HMM's own log-likelihoods, which alone are shifted to the speaker.
    state_relevance: float = 2.0
    gaussian_relevance: float = 4.0
    worst_frame: float = 20.0  # No frame counts for more than this against a word, so that a click cannot sink it.
    extra_word: float = -150.0  # For a rival text with a word more, so that a breath is not taken for one.
    even_margin: float = 3.2  # The margin of other words at which right and wrong texts are equally likely.
    least_misfit: float = 0.3
    best_odds: float = 7.5  # Where no other words fit better.
    plainly_wrong: float = -6.0  # Odds fall only slowly past this, since the check itself is sometimes far out.
    plain_margin: float | None = 4.0  # If given, they take until so many times `even_margin` to get there.
    # A word that was not said is squeezed into a pause at little cost, so each of its states must earn this much.
    earned: float = 4.0
    nat: float = 10.0  # The log-likelihood that moves the odds by one. Frames overlap, so are far from independent.
    # A word that is not heard fails the check, but says less against the speaker than another word in its place would,
    # because lines and microphones lose words. Each one lost takes about 1 from the odds.
    lost_nat: float = 55.0
    worst_window: float = -17.0  # For each frame. Sounds that no state of the text explains, such as an unknown word.
    unknown_accent: float = 3.0  # Multiplies `even_margin` at enrolment, before this speaker's sounds are known.
    other_language: float = 40.0  # English digit strings lag by under 25 a word, and Arabic ones by over 60.
    other_language_misfit: float = 2.2  # The `misfit` of English digits is under 2, and that of Arabic ones about 4.
    unenrolled: float = 1.5  # Multiplies `even_margin` at a login, for words whose sounds were not enrolled.

    def scores(self, lexicon: Lexicon, recording: Recording, shifts: Floats | None = None) -> Floats:
        """Return (states, frames) log-likelihoods, for anyone or for the speaker whose `shifts` are given."""
        frames, perceptron = recording.features.frames, lexicon.perceptron
        scores = (lexicon.hmm if shifts is None else _shifted(lexicon.hmm, shifts)).listen(frames).scores
        if perceptron is None:
            return scores
        perceived = recording.derived(perceptron, lambda: perceptron.scores(in_context(frames, perceptron.neighbours)))
        return scores + self.perceptron_share * perceived

    def odds(self, hmm: Hmm, scores: Floats, features: Features, words: Words, slack: float = 1.0) -> float:
        """Return the log odds that the words were said. `slack` multiplies the margin that other words are allowed.

        The odds are the lowest of three: that no other word is there, that every word is there, and that the words
        explain every loud sound.
        """
        gaps, chain = self._gaps(scores), hmm.chain(words)
        if (places := best_path(gaps[chain], chain == PAUSE)) is None:
            return self.loudness.impossible
        heard = self.readings(hmm, scores, features, words)
        rival = self.rival_margin(heard, features) / self.even_margin / slack
        no_other = self.best_odds * (1 - rival**2)
        no_other = max(no_other, self.plainly_wrong) - np.log1p(max(self.plainly_wrong - no_other, 0))
        if self.plain_margin and rival > 1:
            no_other = self.plainly_wrong * math.log(rival, self.plain_margin)
        every = min(margin := heard.whole - heard.favoured, 0) / self.lost_nat + max(margin, 0) / self.nat
        _, window = self.loudness.mean_and_worst(gaps[chain[places], np.arange(len(places))], features)
        return float(min(no_other, every, window - self.worst_window))

    def readings(self, hmm: Hmm, scores: Floats, features: Features, words: Words) -> Readings:
        """Return the log-likelihoods of the text, of the text less a word, and of the best sequence of any words."""
        return word_readings(hmm, self._gaps(scores), features, words, self.extra_word, self.earned)

    def rival_margin(self, heard: Readings, features: Features) -> float:
        """Return how much better other words fit than the text, relative to their own misfit, which noise raises."""
        frames = float(_weights(features).sum())
        return (heard.free - max(heard.whole, heard.part)) / (self.least_misfit - heard.free / frames) / frames**0.5

    def misfit(self, heard: Readings, features: Features) -> float:
        """Return how far, per frame, the best sequence of learnt words falls short of a free choice of state."""
        return -heard.free / float(_weights(features).sum())

    def shifts(self, hmm: Hmm, moments: Floats) -> Floats:
        """Return a speaker's (Gaussians, dimensions) offsets from the HMM's means, given their summed `moments_of`.

        A state's Gaussians first move together, so that those which the speaker never used move too.
        """
        occupancy = moments[:, :1]
        offsets = moments[:, 1:] - occupancy * (hmm.emissions.means - hmm.emissions.centre)
        members = np.arange(hmm.states)[:, None] == hmm.state_of
        together = (members @ offsets / (members @ occupancy + self.state_relevance))[hmm.state_of]
        return (together + (offsets - occupancy * together) / (occupancy + self.gaussian_relevance)).astype(np.float16)

    def _gaps(self, scores: Floats) -> Floats:
        return np.maximum(scores - scores.max(axis=0), -self.worst_frame)


def worst_window(values: Floats, width: int) -> float:
    width = min(width, len(values))
    return float(np.convolve(values, np.ones(width), "valid").min() / width)


def word_readings(hmm: Hmm, gaps: Floats, features: Features, words: Words, extra: float, bonus: float) -> Readings:
    """Return the `readings` of a text in this HMM's words, given each state's and frame's gap from the best state."""
    offsets = np.arange(np.diff(hmm.starts).max())[:, None]
    chains = np.where(offsets < np.diff(hmm.starts), hmm.starts[:-1] + offsets, -1)
    return readings(gaps * _weights(features), chains, [hmm.vocabulary.index(word) for word in words], extra, bonus)


def moments_of(hmm: Hmm, sessions: Sequence[Features], words: Words) -> Floats:
    """Return one take's occupancy and first moments, (Gaussians, 1 + dimensions), averaged over its sessions."""
    moments = [hmms.accumulate(hmm, each.frames, words).moments[:, : 1 + each.frames.shape[1]] for each in sessions]
    return np.mean(moments, axis=0).astype(np.float32)


def _shifted(hmm: Hmm, shifts: Floats) -> Hmm:
    """Return the HMM with its means moved. A stored voiceprint has a shift for each Gaussian or for each state."""
    each = shifts[hmm.state_of] if len(shifts) == hmm.states else shifts
    return replace(hmm, emissions=replace(hmm.emissions, means=hmm.emissions.means + each))


def _weights(features: Features) -> Floats:
    """Return each frame's weight, which is lower for quiet frames."""
    return np.clip(0.7 + 0.6 * features.frames[:, 0], 0.05, 1.3)
