"""The words that a model has learnt, and the prompts that can be made of them."""

import random
from dataclasses import dataclass

from sayso.models.hmm import Hmm
from sayso.models.neural.perceptron import Perceptron
from sayso.storage import stored
from sayso.text import Words

PROMPT_WORDS = 8
TAKE_WORDS = 10


@stored("lexicon")
@dataclass(frozen=True)
class Lexicon:
    """The word HMMs that a model has learnt, and the texts that they can check.

    vocabulary: words that were learnt beside different neighbours, so that they can be checked in any order.
    phrases: other texts, which can be checked only as a whole.
    unnamed: stand-in words for a shared phrase whose text was never given.
    perceptron: the phrase check's network, where the recipe has that check.
    """

    hmm: Hmm
    vocabulary: Words
    phrases: tuple[Words, ...]
    unnamed: Words = ()
    perceptron: Perceptron | None = None

    def knows(self, words: Words) -> bool:
        return bool(words) and (words in self.phrases or set(words) <= set(self.vocabulary))


def random_prompt(words: Words) -> Words:
    """Return eight of these words, chosen by the system's source of randomness, with none twice in a row."""
    chooser = random.SystemRandom()
    prompt: list[str] = []
    while len(prompt) < PROMPT_WORDS:
        if (more := chooser.sample(words, len(words)))[:1] != prompt[-1:]:
            prompt += more
    return tuple(prompt[:PROMPT_WORDS])


def covering_texts(words: Words) -> list[Words]:
    """Return three texts in three orders. Each holds every word, unless there are too many to say in one take."""
    size = max(min(len(words), TAKE_WORDS), -(-len(words) // 3))
    shuffler = random.Random(0)
    turns = [words[(take * size + n) % len(words)] for take in range(3) for n in range(size)]
    return [tuple(shuffler.sample(turns[take * size : (take + 1) * size], size)) for take in range(3)]
