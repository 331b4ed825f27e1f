"""Which words can be learnt from a development list, and training the network that checks them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sayso.arrays import Floats, Ints
from sayso.decision.tail import FEWEST_SPEAKERS
from sayso.models.hmm import PAUSE, Hmm
from sayso.models.neural.perceptron import Perceptron, in_context, train_perceptron
from sayso.runtime.cache import Cache
from sayso.runtime.shards import chunks, grouped
from sayso.text import Words
from sayso.training.corpora.corpus import DEVELOPMENT, Corpus, Item, Shard, features_of, key_of
from sayso.training.estimators.data import TrainingData
from sayso.training.passes import speech_frames
from sayso.verifier import LONGEST_PHRASE, MOST_WORDS

LARGEST_VOCABULARY = 40
SECONDS_PER_WORD = 0.4
FRAMES_PER_RECORDING = 300


def shared_phrase(corpus: Corpus) -> Words:
    """Return the text that the most speakers say."""
    texts = Counter(text for text, _ in dict.fromkeys((item.words, item.speaker) for item in corpus.items) if text)
    return texts.most_common(1)[0][0] if texts else ()


def placeholder_words(corpus: Corpus) -> Words:
    """Return names for the parts of a shared phrase whose text is not given. No real text can spell them."""
    seconds = float(np.median([item.quality.speech_seconds for item in corpus.items]))
    return tuple(f"#{n}" for n in range(int(np.clip(round(seconds / SECONDS_PER_WORD), 1, MOST_WORDS))))


def learnable(corpus: Corpus) -> Corpus:
    """Return the recordings made wholly of words that enough speakers say, from the most widely said words."""
    usable = corpus.only(lambda i: 0 < len(i.words) <= MOST_WORDS and i.quality.speech_seconds <= LONGEST_PHRASE)
    while True:
        said = Counter(
            word for word, _ in dict.fromkeys((w, item.speaker) for item in usable.items for w in item.words)
        )
        common = {word for word, speakers in said.most_common(LARGEST_VOCABULARY) if speakers >= FEWEST_SPEAKERS}
        if len(common) == len(said):
            return usable
        usable = replace(usable, items=tuple(item for item in usable.items if common.issuperset(item.words)))


def checkable(items: Sequence[Item]) -> tuple[Words, tuple[Words, ...]]:
    """Return the words that were said beside different neighbours, and the other texts, which are checked whole."""
    texts = {item.words for item in items}
    places = {(word, *("", *text, "")[n : n + 3 : 2]) for text in texts for n, word in enumerate(text)}
    neighbours = grouped(places, lambda place: place[0])

    def bounded(word: str, side: int) -> bool:
        beside = {place[side] for place in neighbours[word]}
        return len(beside) > 1 or "" in beside

    vocabulary = {word for word in neighbours if bounded(word, 1) and bounded(word, 2)}
    return tuple(sorted(vocabulary)), tuple(sorted(text for text in texts if not vocabulary.issuperset(text)))


def train_phrase_perceptron(data: TrainingData, hmm: Hmm) -> Perceptron:
    """Train the phrase check's perceptron on the HMM's alignment of every voice and simulated session."""
    work, items = data.work, data.voices(DEVELOPMENT) + data.sessions
    stride = 1 + speech_frames(items) // (FRAMES_PER_RECORDING * data.recipe.words.recordings)

    def train() -> Perceptron:
        rows, states = zip(*work.map("Phrase check", _aligned, chunks(items), hmm, stride), strict=True)
        return train_perceptron(np.concatenate(rows), np.concatenate(states), hmm.states, data.seed)

    return work.once(("phrase check", hmm, key_of(items), stride, data.seed), train)


def _aligned(shard: Shard, cache: Cache, hmm: Hmm, stride: int) -> tuple[Floats, Ints]:
    """Return frames and their states. Most recordings have their words shuffled, so that neighbours give no hint."""
    rows, states, random = [], [], np.random.default_rng(int(shard[0].content, 16))
    for number, item in enumerate(shard):
        frames, chain = features_of(item, cache).frames, hmm.chain(item.words)
        places = hmm.listen(frames).places(item.words)
        word_of = np.minimum(np.cumsum(chain == PAUSE), len(item.words))[places] - 1
        order = np.argsort(random.permutation(len(item.words))[word_of] if number % 3 else word_of, kind="stable")
        rows.append(in_context(frames[order])[::stride])
        states.append(chain[places[order]][::stride])
    return np.concatenate(rows), np.concatenate(states)
