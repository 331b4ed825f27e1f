"""Fitting the phrase check to speakers who say a text more than once, rightly and nearly rightly."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from sayso.arrays import Floats
from sayso.checks.learnt_words import moments_of
from sayso.checks.own_words import OwnWords, Weights, all_of, packaged
from sayso.checks.phrase import PhraseCheck
from sayso.decision.tail import FEWEST_SPEAKERS
from sayso.recording import Recording
from sayso.runtime.cache import Cache
from sayso.runtime.runner import Runner
from sayso.runtime.shards import grouped
from sayso.text import Words
from sayso.training.corpora.corpus import Item, Shard, recording_of

TAKES, MOST_TESTS = 3, 6
NEAR_MISSES = "changed", "dropped", "swapped"
SPREAD = 4.0  # Of each weight's prior, in log odds for one deviation of its feature.

Measured = tuple[dict[str, float], bool]  # A trial's features, and whether it has the right words.


class Trial(NamedTuple):
    """A recording that is claimed to say some words, rightly or not."""

    test: Recording
    claimed: Words
    right: bool


class Enrolment(NamedTuple):
    """One speaker's takes of a phrase, and trials in the same voice."""

    words: Words
    takes: Sequence[Recording]
    trials: Sequence[Trial]


def near_miss(words: Words, kind: str, vocabulary: Sequence[str], random: np.random.Generator) -> Words:
    """Return the text with one word changed for another of the vocabulary, one word dropped, or two swapped."""
    changed, place = list(words), int(random.integers(len(words)))
    if kind == "dropped":
        del changed[place]
    elif kind == "changed":
        changed[place] = str(random.choice([word for word in vocabulary if word != words[place]]))
    else:
        other = int(random.choice([n for n, word in enumerate(words) if word != words[place]]))
        changed[place], changed[other] = words[other], words[place]
    return tuple(changed)


def missed(said: Words, kind: str, random: np.random.Generator) -> Words:
    """Return a text, in the same words, of which what was `said` is this kind of near miss."""
    if kind != "dropped":
        return near_miss(said, kind, said, random)
    place = int(random.integers(len(said) + 1))
    extra = random.choice([word for word in said if word not in said[max(place - 1, 0) : place + 1]] or said)
    return (*said[:place], str(extra), *said[place:])


def measure(own: OwnWords, enrolment: Enrolment, copies: int) -> list[Measured]:
    """Return the features of the enrolment's trials, but for those too short to have any."""
    words, takes, trials = enrolment
    hmm = own.train([(own.example(each), words) for take in takes for each in (take, *take.copies(copies))])
    found = ((own.features(hmm, trial.test, trial.claimed, len(takes)), trial.right) for trial in trials)
    return [(features, right) for features, right in found if features]


def fit_weights(measured: Sequence[Measured], prior: Weights) -> Weights:
    """Return weights for the same features as the prior's, whose odds are a log-likelihood ratio of right words.

    They minimise the cross-entropy of `all_of` the answers, with right and wrong trials weighed equally, under a
    Gaussian prior. With one question, that is logistic regression.
    """
    slots = [(question, name) for question, names in prior.items() for name in names]
    rows = np.array([[features[name] for _, name in slots] for features, _ in measured])
    answered = np.array([[question == each for each, _ in slots] for question in prior], float)
    right = np.array([each for _, each in measured])
    signs, shares = np.where(right, 1, -1), 0.5 / np.where(right, right.mean(), 1 - right.mean())
    start = np.array([prior[question][name] for question, name in slots])
    spreads = SPREAD / np.where(rows.std(axis=0) > 0, rows.std(axis=0), 1)

    def loss(steps: Floats) -> tuple[float, Floats]:
        answers = (answered * (start + spreads * steps)) @ rows.T
        margins = signs * all_of(answers)
        errors = special.softmax(-answers, axis=0) * (-shares * signs * special.expit(-margins))
        slopes = (answered * (errors @ rows)).sum(axis=0) * spreads
        return shares @ np.logaddexp(0, -margins) + steps @ steps / 2, slopes + steps

    fitted = iter((start + spreads * optimize.minimize(loss, np.zeros(len(slots)), jac=True).x).tolist())
    return {question: {name: next(fitted) for name in names} for question, names in prior.items()}


def fit_phrase_check(work: Runner, check: PhraseCheck, items: Sequence[Item]) -> PhraseCheck:
    """Return the check with `own.weights` and `learnt.even_margin` fitted to a list of recordings.

    After enrolment on a speaker's first takes of a text, each later one is claimed to say it, and to say a near miss.
    The weights start from the packaged ones. Either part stays as it was if too few speakers can show it.
    """
    groups = grouped((item for item in items if len(set(item.words)) > 1), lambda item: (item.speaker, item.words))
    shards = [tuple(own[: TAKES + MOST_TESTS]) for own in groups.values() if len(own) > 1]
    start = replace(check, own=packaged())
    own, learnt = zip(*work.map("Phrase check", _measure_shard, shards, start), strict=True) if shards else ((), ())
    if weights := _fit_if_enough(own, shards, start.own.weights):
        check = replace(check, own=replace(start.own, weights=weights))
    if weights := _fit_if_enough(learnt, shards, {"order": {"margin": 0.0, "offset": 0.0}}):
        slope, offset = weights["order"].values()
        if slope < 0 < offset:
            check = replace(check, learnt=replace(check.learnt, even_margin=-offset / slope))
    return check


def _measure_shard(shard: Shard, cache: Cache, check: PhraseCheck) -> tuple[list[Measured], list[Measured]]:
    """Return one speaker's trials of one text: under their own HMM, and under the lexicon if it has the words."""
    words, lexicon, random = shard[0].words, check.lexicon, np.random.default_rng(int(shard[0].content, 16))
    recordings, enrolled = [recording_of(item, cache) for item in shard], min(TAKES, len(shard) - 1)
    takes, trials = recordings[:enrolled], []
    for test in recordings[enrolled:]:
        nearly = missed(words, str(random.choice(NEAR_MISSES)), random)
        trials += [Trial(test, words, True), Trial(test, nearly, False)]
    own = measure(check.own, Enrolment(words, takes, trials), check.copies)
    if not (lexicon and lexicon.knows(words)) or all(check.is_another_language(each, words) for each in recordings):
        return own, []
    sessions = ([each.features for each in (take, *take.copies(check.copies))] for take in takes)
    shifts = check.learnt.shifts(lexicon.hmm, np.sum([moments_of(lexicon.hmm, s, words) for s in sessions], axis=0))
    learnt = []
    for test, claimed, right in (each for each in trials if len(each.claimed) == len(words)):
        heard = check.learnt.readings(lexicon.hmm, check.learnt.scores(lexicon, test, shifts), test.features, claimed)
        learnt.append(({"margin": check.learnt.rival_margin(heard, test.features), "offset": 1.0}, right))
    return own, learnt


def _fit_if_enough(measured: Sequence[list[Measured]], shards: Sequence[Shard], prior: Weights) -> Weights | None:
    if len({shard[0].speaker for shard, some in zip(shards, measured, strict=True) if some}) < FEWEST_SPEAKERS:
        return None
    return fit_weights([each for some in measured for each in some], prior)
