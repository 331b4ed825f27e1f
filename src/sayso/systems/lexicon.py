"""The words that a model has learnt, and the prompts that can be made of them."""

import random
from dataclasses import dataclass

from sayso.arrays import Floats
from sayso.frontend.features import Features
from sayso.models.hmm import Hmm
from sayso.models.perceptron import Perceptron, in_context
from sayso.storage import stored
from sayso.systems import phrase
from sayso.text import Words

PROMPT_WORDS = 8
TAKE_WORDS = 10


@stored("lexicon")
@dataclass(frozen=True)
class Lexicon:
    """vocabulary: words heard beside different neighbours, so that their edges are known and any order will do.

    phrases: texts that can be checked as they stand.
    unnamed: stand-in words for a shared phrase whose text was never given.
    perceptron: for the phrase check, where the recipe has one.
    """

    hmm: Hmm
    vocabulary: Words
    phrases: tuple[Words, ...]
    unnamed: Words = ()
    perceptron: Perceptron | None = None

    def knows(self, words: Words) -> bool:
        return bool(words) and (words in self.phrases or set(words) <= set(self.vocabulary))

    def hear(self, features: Features) -> "Hearing":
        if self.perceptron is None:
            return Hearing(self.hmm, features, 0.0)
        rows = in_context(features.frames, self.perceptron.neighbours)
        return Hearing(self.hmm, features, self.perceptron.scores(rows))


@dataclass(frozen=True)
class Hearing:
    """One recording, to be checked against any text and speaker. perceived: the scores of the perceptron."""

    hmm: Hmm
    features: Features
    perceived: Floats | float

    def odds(self, words: Words, shifts: Floats | None = None, slack: float = 1.0) -> float:
        """The log odds that these words were said, by anyone or by the speaker whose `shifts` are given."""
        hmm = self.hmm if shifts is None else phrase.shifted(self.hmm, shifts)
        return phrase.known_odds(hmm, self._scores(hmm), self.features, words, slack)

    def lag_per_word(self, words: Words) -> float:
        """How far the text falls behind the best words: little with a slip or an accent, and far for other speech."""
        heard = phrase.known_readings(self.hmm, self._scores(self.hmm), self.features, words)
        return (heard.free - heard.whole) / len(words)

    def _scores(self, hmm: Hmm) -> Floats:
        return hmm.listen(self.features.frames).scores + phrase.PERCEPTRON_SHARE * self.perceived


def random_prompt(words: Words) -> Words:
    """Eight of two or more words, from the system's source of randomness, with none twice in a row."""
    chooser = random.SystemRandom()
    prompt: list[str] = []
    while len(prompt) < PROMPT_WORDS:
        if (more := chooser.sample(words, len(words)))[:1] != prompt[-1:]:
            prompt += more
    return tuple(prompt[:PROMPT_WORDS])


def covering_texts(words: Words) -> list[Words]:
    """Three texts in three orders. Each holds every word, unless there are too many to say in one take."""
    size = max(min(len(words), TAKE_WORDS), -(-len(words) // 3))
    shuffler = random.Random(0)
    turns = [words[(take * size + n) % len(words)] for take in range(3) for n in range(size)]
    return [tuple(shuffler.sample(turns[take * size : (take + 1) * size], size)) for take in range(3)]
