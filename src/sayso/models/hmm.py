"""A left-to-right HMM for each word, trained from a flat start on texts alone: no lexicon and no time marks.

A phrase's HMM (Aronowitz, section 3.4) is its words' HMMs in a row, with an optional pause around each.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sayso.arrays import Bools, Floats, Ints
from sayso.models import gmm
from sayso.models.gmm import Gmm, GmmSums
from sayso.models.viterbi import best_path
from sayso.storage import stored
from sayso.text import Words

PAUSE = 0  # The state of everything between words.
PAUSE_SHARE = 3  # A pause has this many times a word state's Gaussians, since noises differ more than sounds do.
QUIET_BONUS = 15.0
VARIANCE_PRIOR = 20.0  # Frames' worth of the pooled variance that each Gaussian starts with.


@stored("hmm")
@dataclass(frozen=True)
class Hmm:
    """Word k has the states from starts[k] up to starts[k + 1]. State 0 is the pause.

    emissions: the Gaussians of every state in order. Each state's weights have the same sum.
    """

    vocabulary: Words
    starts: Ints
    emissions: Gmm

    @property
    def states(self) -> int:
        return int(self.starts[-1])

    @property
    def mixtures(self) -> int:
        """The number of Gaussians in each state of a word."""
        return len(self.emissions.weights) // (self.states - 1 + PAUSE_SHARE)

    @cached_property
    def state_of(self) -> Ints:
        """The state of each Gaussian."""
        return np.maximum(np.arange(len(self.emissions.weights)) // self.mixtures - PAUSE_SHARE + 1, PAUSE)

    @cached_property
    def gaussians_of(self) -> Ints:
        """(states, the pause's Gaussians): each state's Gaussians, the last repeated to fill the row."""
        edges = np.searchsorted(self.state_of, np.arange(self.states + 1))[:, None]
        return np.minimum(edges[:-1] + np.arange(PAUSE_SHARE * self.mixtures), edges[1:] - 1)

    @cached_property
    def states_of(self) -> dict[str, Ints]:
        """The states of each word."""
        return {word: np.arange(self.starts[k], self.starts[k + 1]) for k, word in enumerate(self.vocabulary)}

    def knows(self, words: Words) -> bool:
        return bool(words) and all(word in self.states_of for word in words)

    def chain(self, words: Words) -> Ints:
        """Return the states that saying these words passes through."""
        pause = np.array([PAUSE])
        return np.concatenate([pause, *(part for word in words for part in (self.states_of[word], pause))])

    def listen(self, frames: Floats) -> "Heard":
        """Score every frame against every state."""
        powers = self.emissions.powers(frames)
        exponents = self.emissions.exponents(powers)
        grouped = _log_sum_exp(exponents.reshape(-1, self.mixtures, len(frames)))
        scores = grouped[PAUSE_SHARE - 1 :]
        scores[PAUSE] = _log_sum_exp(grouped[None, :PAUSE_SHARE])[0]
        return Heard(self, powers, exponents, scores)


@dataclass(frozen=True)
class Heard:
    """One recording's log-likelihoods: `exponents` (Gaussians, frames) and `scores` (states, frames)."""

    hmm: Hmm
    powers: Floats
    exponents: Floats
    scores: Floats

    def places(self, words: Words) -> Ints:
        """Return each frame's place in the chain of these words. Too few frames for the chain are spread along it."""
        chain = self.hmm.chain(words)
        path = best_path(self.scores[chain], chain == PAUSE)
        return np.linspace(0, len(chain) - 1, self.scores.shape[1]).astype(np.int64) if path is None else path

    def align(self, words: Words) -> Ints:
        """Return each frame's state."""
        return self.hmm.chain(words)[self.places(words)]

    def posteriors(self, states: Ints) -> Floats:
        """Return (Gaussians, frames) weights, which share each frame among its state's Gaussians."""
        frames = np.arange(len(states))[:, None]
        cells = self.hmm.gaussians_of[states] * len(states) + frames
        shares = self.exponents.take(cells) - self.scores[states[:, None], frames]
        posteriors = np.zeros(self.exponents.shape, np.float32)
        posteriors.put(cells, np.exp(np.maximum(shares, gmm.LOWEST_EXPONENT)))
        return posteriors


def blank(texts: Sequence[Words], speech_frames: Sequence[int], frames_per_state: float, dimensions: int) -> Hmm:
    """Return an untrained HMM whose words have states in proportion to their lengths.

    The lengths are those that best add up to the recordings' lengths, held near the mean where the texts cannot tell.
    """
    vocabulary = tuple(sorted({word for text in texts for word in text}))
    counts = np.array([[text.count(word) for word in vocabulary] for text in texts], float)
    mean = sum(speech_frames) / counts.sum()
    excess = counts.T @ (np.array(speech_frames) - counts.sum(axis=1) * mean)
    lengths = mean + np.linalg.solve(counts.T @ counts + 20 * np.eye(len(vocabulary)), excess)
    sizes = np.clip(np.round(lengths / frames_per_state), 2, 40).astype(np.int64)
    starts = np.concatenate([[1], 1 + np.cumsum(sizes)])
    shape = (starts[-1] - 1 + PAUSE_SHARE, dimensions)
    means = np.zeros(shape, np.float32)
    return Hmm(vocabulary, starts, Gmm(np.full(shape[0], 1 / shape[0], np.float32), means, means + 1))


def flat_start(hmm: Hmm, words: Words, speech: Bools) -> Ints:
    """Return each frame's state when the speech is shared evenly among the words' states."""
    chain = np.concatenate([hmm.states_of[word] for word in words])
    states = np.full(len(speech), PAUSE)
    states[speech] = chain[np.arange(speech.sum()) * len(chain) // speech.sum()]
    return states


def accumulate(
    hmm: Hmm, frames: Floats, words: Words, states: Ints | None = None, quiet: Floats | float = 0.0
) -> GmmSums:
    """Run the E-step of Viterbi training on one recording, along `states` or else along its best path.

    quiet: from 0 to 1 for each frame, how far that path should favour a pause there. Without it, the first and last
        states of a word learn the silence beside it, and can then match a recording that lacks the word.
    """
    heard = hmm.listen(frames)
    if states is None:
        favoured = heard.scores.copy()
        favoured[PAUSE] += QUIET_BONUS * quiet
        states = replace(heard, scores=favoured).align(words)
    moments = heard.posteriors(states) @ heard.powers
    total = heard.scores[states, np.arange(len(frames))].sum(dtype=np.float64)
    return GmmSums(moments.astype(np.float64), float(total), len(frames))


def maximise(hmm: Hmm, sums: GmmSums, prior: float = VARIANCE_PRIOR) -> Hmm:
    """Run the M-step, with variances drawn towards the pooled one so that a state with few frames stays broad."""
    fitted = gmm.maximise(hmm.emissions, sums)
    occupancy = sums.occupancy[:, None]
    pooled = (occupancy * fitted.variances).sum(axis=0) / occupancy.sum()
    variances = (occupancy * fitted.variances + prior * pooled) / (occupancy + prior)
    counts = sums.occupancy + 1
    weights = counts / np.bincount(hmm.state_of, counts)[hmm.state_of] / hmm.states
    return Hmm(hmm.vocabulary, hmm.starts, Gmm(weights.astype(np.float32), fitted.means, variances.astype(np.float32)))


def split(hmm: Hmm) -> Hmm:
    """Twice the Gaussians in every state, each pair a little apart."""
    old = hmm.emissions
    steps = gmm.SPLIT_DISTANCE * old.deviations * np.random.default_rng(hmm.mixtures).choice([-1, 1], old.means.shape)
    means = np.stack([old.means - steps, old.means + steps], axis=1).reshape(-1, old.means.shape[1])
    halves = Gmm(np.repeat(old.weights / 2, 2), means.astype(np.float32), np.repeat(old.variances, 2, axis=0))
    return Hmm(hmm.vocabulary, hmm.starts, halves)


def _log_sum_exp(groups: Floats) -> Floats:
    """Sum (groups, members, frames) log-likelihoods over the members of each group."""
    if groups.shape[1] == 1:
        return groups[:, 0].copy()
    best = groups.max(axis=1)
    shares = groups - best[:, None]
    np.exp(shares.clip(gmm.LOWEST_EXPONENT, 0, out=shares), out=shares)
    return best + np.log(shares.sum(axis=1))
