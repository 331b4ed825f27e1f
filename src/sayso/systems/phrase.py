"""The phrase check: were these the words, in this order? A recording is as good as its worst word.

Both checks return log odds, whose scales were set on development speakers saying right and nearly right texts.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sayso.arrays import Floats, Ints
from sayso.frontend.features import Features
from sayso.models import hmm as hmms
from sayso.models.hmm import PAUSE, Hmm
from sayso.models.viterbi import Readings, best_path, readings
from sayso.text import Words

LOUD = -0.3  # In deviations of the speech's log energy. Quieter frames say more of the room than of the word.
WINDOW = 20  # Loud frames: about one short word.
IMPOSSIBLE = -30.0  # The odds of a text that needs more frames than the recording has.

PERCEPTRON_SHARE = 0.5  # Beside the HMM's own log-likelihoods, which alone are shifted to the speaker.
STATE_RELEVANCE, GAUSSIAN_RELEVANCE = 2.0, 4.0
KNOWN_WORST_FRAME = 20.0  # No frame counts for more than this against a word, so that a click cannot sink it.
EXTRA_WORD = -150.0  # For a rival text with a word more, so that a breath is not taken for one.
# Other words' lead is measured against how badly even they fit, since in a cough or a second talker some word always
# leads. At this lead, development speakers' right and wrong texts are equally likely.
EVEN_LEAD, LEAST_MISFIT = 3.2, 0.3
BEST_ODDS = 7.5  # Where no other words fit better.
PLAINLY_WRONG = -6.0  # Odds fall only slowly past this, since the check itself is sometimes far out.
# A word that was not said is squeezed into a pause at little cost, so each of its states must earn this much.
EARNED = 4.0
NAT = 10.0  # The log-likelihood that moves the odds by one. Frames overlap, so they are far from independent evidence.
# A word that is not heard fails the check, but says less against the speaker than another word in its place would,
# because lines and microphones lose words. Each one lost takes about 1 from the odds.
LOST_NAT = 55.0
WORST_WINDOW = -17.0  # For each frame. Sounds that no state of the text explains, such as a word that is not known.

OWN_FEATURES = np.r_[0:13, 20:33, 40:46]  # The first cepstra and their deltas: the words with little of the voice.
OWN_FRAMES_PER_STATE, OWN_PASSES, OWN_VARIANCE_PRIOR = 4.0, 4, 200.0
OWN_WORST_FRAME = 12.0
OWN_WEIGHTS = np.array([0.5, 0.75, 2.1, 6.0])  # The mean gap, the worst window, the most hurried stretch, the offset.


def known_odds(hmm: Hmm, scores: Floats, features: Features, words: Words, slack: float = 1.0) -> float:
    """For words that the model has learnt. scores: (states, frames). slack: multiplies the lead that is allowed.

    The worst of three answers: is no other word there, is every word there, and is every loud sound explained?
    """
    gaps, chain = _gaps(scores), hmm.chain(words)
    if (places := best_path(gaps[chain], chain == PAUSE)) is None:
        return IMPOSSIBLE
    weights = _weights(features)
    heard, frames = _readings(hmm, gaps * weights, words), float(weights.sum())
    others_lead = (heard.free - max(heard.whole, heard.part)) / (LEAST_MISFIT - heard.free / frames) / frames**0.5
    no_other = BEST_ODDS * (1 - (others_lead / EVEN_LEAD / slack) ** 2)
    no_other = max(no_other, PLAINLY_WRONG) - np.log1p(max(PLAINLY_WRONG - no_other, 0))
    every = min(lead := heard.whole - heard.favoured, 0) / LOST_NAT + max(lead, 0) / NAT
    window = _worst_window(gaps[chain[places], np.arange(len(places))][_loud(features)], WINDOW)
    return float(min(no_other, every, window - WORST_WINDOW))


def known_readings(hmm: Hmm, scores: Floats, features: Features, words: Words) -> Readings:
    """The text against its parts and against any other sequence of words."""
    return _readings(hmm, _gaps(scores) * _weights(features), words)


def speaker_shifts(hmm: Hmm, said: Sequence[tuple[Features, Words]], share: float) -> Floats:
    """(Gaussians, dimensions): how far this speaker's sounds lie from everyone's. A frame counts as `share` of one.

    A state's Gaussians first move together, so that those which the speaker never used move too.
    """
    first, *rest = (hmms.accumulate(hmm, features.frames, words) for features, words in said)
    moments, emissions = share * sum(rest, first).moments, hmm.emissions
    occupancy, size = moments[:, :1], emissions.means.shape[1]
    offsets = moments[:, 1 : 1 + size] - occupancy * (emissions.means - emissions.centre)
    members = np.arange(hmm.states)[:, None] == hmm.state_of
    together = (members @ offsets / (members @ occupancy + STATE_RELEVANCE))[hmm.state_of]
    return (together + (offsets - occupancy * together) / (occupancy + GAUSSIAN_RELEVANCE)).astype(np.float16)


def shifted(hmm: Hmm, shifts: Floats) -> Hmm:
    """A stored voiceprint has a shift for each Gaussian or for each state."""
    each = shifts[hmm.state_of] if len(shifts) == hmm.states else shifts
    return replace(hmm, emissions=replace(hmm.emissions, means=hmm.emissions.means + each))


def own_hmm(said: Sequence[tuple[Features, Words]]) -> Hmm:
    """An HMM of words that the model has never heard, from one person's enrolment takes."""
    lengths = [int(take.speech.sum()) for take, _ in said]
    hmm = hmms.blank([words for _, words in said], lengths, OWN_FRAMES_PER_STATE, len(OWN_FEATURES))
    for done in range(OWN_PASSES):
        first, *rest = (
            hmms.accumulate(
                hmm, take.frames[:, OWN_FEATURES], words, None if done else hmms.flat_start(hmm, words, take.speech)
            )
            for take, words in said
        )
        hmm = hmms.maximise(hmm, sum(rest, first), OWN_VARIANCE_PRIOR)
    return hmm


def own_odds(hmm: Hmm, features: Features, words: Words) -> float:
    """For words that only a voiceprint's own HMM knows."""
    cues = own_cues(hmm, features, words)
    return IMPOSSIBLE if cues is None else float(np.append(cues, 1) @ OWN_WEIGHTS)


def own_cues(hmm: Hmm, features: Features, words: Words) -> Floats | None:
    """The whole text and its worst window against a free choice of state, and the run of states most hurried over."""
    scores, chain = hmm.listen(features.frames[:, OWN_FEATURES]).scores, hmm.chain(words)
    gaps = np.maximum(scores - scores.max(axis=0), -OWN_WORST_FRAME)[chain]
    if (places := best_path(gaps, chain == PAUSE)) is None:
        return None
    along = gaps[places, np.arange(len(places))][_loud(features)]
    stays = np.bincount(places, minlength=len(chain))[chain != PAUSE]
    return np.array([along.mean(), _worst_window(along, WINDOW), _worst_window(np.minimum(stays, 3.0), 6) - 1])


def _readings(hmm: Hmm, weighted: Floats, words: Words) -> Readings:
    offsets = np.arange(np.diff(hmm.starts).max())[:, None]
    chains = np.where(offsets < np.diff(hmm.starts), hmm.starts[:-1] + offsets, -1)
    return readings(weighted, chains, [hmm.vocabulary.index(word) for word in words], EXTRA_WORD, EARNED)


def _gaps(scores: Floats) -> Floats:
    return np.maximum(scores - scores.max(axis=0), -KNOWN_WORST_FRAME)


def _weights(features: Features) -> Floats:
    """Quiet frames count for less."""
    return np.clip(0.7 + 0.6 * features.frames[:, 0], 0.05, 1.3)


def _loud(features: Features) -> Ints:
    return np.flatnonzero(features.speech & (features.frames[:, 0] > LOUD))


def _worst_window(values: Floats, width: int) -> float:
    width = min(width, len(values))
    return float(np.convolve(values, np.ones(width), "valid").min() / width)
