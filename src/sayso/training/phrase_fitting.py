"""Fitting the scales of the phrase check to speakers who say a text more than once.

Each test is claimed to say its own text and a nearly right one, after enrolment on that speaker's other takes of it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sayso.arrays import Floats
from sayso.checks.learnt_words import moments_of
from sayso.checks.phrase import PhraseCheck
from sayso.runtime.cache import Cache
from sayso.runtime.runner import Runner
from sayso.runtime.shards import grouped
from sayso.scoring import logistic
from sayso.scoring.thresholds import FEWEST_SPEAKERS
from sayso.text import Words
from sayso.training.corpus import Item, Shard, recording_of

TAKES, MOST_TESTS = 3, 6
VAGUE = 10.0  # The spread of each weight's prior, which is centred on zero so that the old values play no part.

Cues = tuple[Floats, Floats]  # Of a test, against its own text and a nearly right one.


def fit_phrase_check(work: Runner, check: PhraseCheck, items: Sequence[Item]) -> PhraseCheck:
    """With new `own.weights` and `learnt.even_lead`. Each stays as it was if too few speakers can show it."""
    groups = grouped((item for item in items if len(set(item.words)) > 1), lambda item: (item.speaker, item.words))
    shards = [tuple(own[: TAKES + MOST_TESTS]) for own in groups.values() if len(own) > 1]
    own, learnt = zip(*work.map("Phrase check", _cues, shards, check), strict=True) if shards else ((), ())
    if (weights := _regression(own, shards)) is not None:
        check = replace(check, own=replace(check.own, weights=tuple(weights.tolist()), per_take=0.0))
    if (line := _regression(learnt, shards)) is not None and line[0] < 0 < line[1]:
        check = replace(check, learnt=replace(check.learnt, even_lead=float(-line[1] / line[0])))
    return check


def nearly(words: Words, random: np.random.Generator) -> Words:
    """The text with two different words swapped, or with one of them in the other's place."""
    first = int(random.integers(len(words)))
    second = int(random.choice([n for n, word in enumerate(words) if word != words[first]]))
    changed = list(words)
    changed[first] = words[second]
    if random.random() < 0.5:
        changed[second] = words[first]
    return tuple(changed)


def _cues(shard: Shard, cache: Cache, check: PhraseCheck) -> tuple[list[Cues], list[Cues]]:
    """One speaker's tests of one text: under their own HMM, and under the lexicon if it has the words."""
    words, lexicon, random = shard[0].words, check.lexicon, np.random.default_rng(int(shard[0].content, 16))
    recordings, enrolled = [recording_of(item, cache) for item in shard], min(TAKES, len(shard) - 1)
    takes = [[each.features for each in (take, *take.copies(check.copies))] for take in recordings[:enrolled]]
    tests = [(test, (words, nearly(words, random))) for test in recordings[enrolled:]]
    hmm = check.own.train([(check.own.example(each), words) for sessions in takes for each in sessions])
    pairs = ([check.own.cues(hmm, test.features, text) for text in texts] for test, texts in tests)
    own = [(right, wrong) for right, wrong in pairs if right is not None and wrong is not None]
    if not (lexicon and lexicon.knows(words)) or all(check.is_another_language(each, words) for each in recordings):
        return own, []
    shifts = check.learnt.shifts(lexicon.hmm, np.sum([moments_of(lexicon.hmm, each, words) for each in takes], axis=0))
    learnt = []
    for test, texts in tests:
        scores = check.learnt.scores(lexicon, test, shifts)
        heard = (check.learnt.readings(lexicon.hmm, scores, test.features, text) for text in texts)
        right, wrong = (np.array([check.learnt.others_lead(each, test.features)]) for each in heard)
        learnt.append((right, wrong))
    return own, learnt


def _regression(cues: Sequence[list[Cues]], shards: Sequence[Shard]) -> Floats | None:
    """The weights of the cues, then the offset, that give the log odds of the right text."""
    if len({shard[0].speaker for shard, some in zip(shards, cues, strict=True) if some}) < FEWEST_SPEAKERS:
        return None
    rows = np.array([[*cue, 1.0] for some in cues for pair in some for cue in pair])
    right, start = np.arange(len(rows)) % 2 == 0, np.zeros(rows.shape[1])
    return logistic.fit(rows, right, len(rows), start, start + VAGUE)
