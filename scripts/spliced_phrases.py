"""Enrolments of made-up phrases, each with right, nearly right and wrong tests, spliced from the words of `en-digits`.

No recording of a word serves both an enrolment and its tests, and each test comes over a simulated line of its own.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from phrase_fitting import NEAR_MISSES, Enrolment, Trial, near_miss

from sayso.arrays import Floats
from sayso.audio import load
from sayso.frontend.augment import at_speed, new_session
from sayso.lists import read_development
from sayso.models.hmm import PAUSE
from sayso.recording import Recording
from sayso.runtime.runner import Runner
from sayso.training.corpora.corpus import features_of, survey
from sayso.training.passes import train_hmm

RATE, HOP = 8000, 80
SHORTEST_WORD = 20  # Frames. A shorter stretch is more often a wrong alignment than a word.
WORDS, TAKES = (3, 4, 5, 6, 7), (1, 1, 2, 3)  # To draw from, for each phrase.
ONE_WORD = 0.1  # The share of phrases that are written as one word, as in a language with no spaces.
SIMULATED = 0.8  # The share of calls that pass through a simulated room, handset and codec.

Spoken = dict[str, list[Floats]]  # One speaker's recordings of each word.


def spoken_words(bench: Path, work: Runner) -> dict[str, Spoken]:
    """Return each speaker's words. Those inside longer strings are cut out by forced alignment."""
    recordings = read_development(bench / "en-digits" / "all.csv")
    spoken: dict[str, Spoken] = defaultdict(lambda: defaultdict(list))
    for each in recordings:
        if not each.speaker.startswith("an4"):
            spoken[each.speaker][each.text].append(load(each.clip, RATE).samples)
    strings = survey(work, "en-digits", [each for each in recordings if " " in each.text], "telephone", True).items
    hmm = train_hmm(work, strings, frames_per_state=4.0, mixtures=2)
    for item in strings:
        features, samples = features_of(item, work.cache), load(item.clip, RATE).samples
        pauses, places = hmm.chain(item.words) == PAUSE, hmm.listen(features.frames).places(item.words)
        word_of = np.where(pauses, -1, np.cumsum(pauses) - 1)[places]
        for number, word in enumerate(item.words):
            if len(times := features.times[word_of == number]) >= SHORTEST_WORD:
                spoken[item.speaker][word].append(samples[max(times[0] - 1, 0) * HOP : (times[-1] + 4) * HOP])
    return spoken


def in_pairs(spoken: Spoken, random: np.random.Generator) -> Spoken:
    """Return longer words, each made of two that the speaker said more than once.

    Most of AN4's words are letters, and "b" for "d" is far nearer than one word of a phrase is to another.
    """
    repeated = random.permutation([word for word, recordings in spoken.items() if len(recordings) > 1]).tolist()
    return {
        f"{first}-{second}": [np.concatenate(both) for both in zip(spoken[first], spoken[second], strict=False)]
        for first, second in zip(repeated[::2], repeated[1::2], strict=False)
    }


def all_enrolments(bench: Path, work: Runner) -> Iterator[Enrolment]:
    random = np.random.default_rng(0)
    for speaker, spoken in spoken_words(bench, work).items():
        yield from enrolments(*((in_pairs(spoken, random), 2) if speaker.startswith("an4") else (spoken, 3)), random)


def enrolments(spoken: Spoken, count: int, random: np.random.Generator) -> Iterator[Enrolment]:
    """Yield up to so many enrolments of one speaker, who must have said two words twice each."""
    repeated = [word for word, recordings in spoken.items() if len(recordings) > 1]
    for _ in range(count if len(repeated) > 1 else 0):
        text = tuple(np.resize(random.permutation(repeated), min(random.choice(WORDS), len(repeated) + 2)).tolist())
        shuffled = {word: [own[n] for n in random.permutation(len(own))] for word, own in spoken.items()}
        line = int(random.integers(1 << 32))
        takes = [
            said([shuffled[word][1 + take % (len(shuffled[word]) - 1)] for word in text], line, random)
            for take in range(random.choice(TAKES))
        ]
        texts = [text, text, *(near_miss(text, kind, list(spoken), random) for kind in NEAR_MISSES)]
        if others := [word for word in spoken if word not in text]:
            texts.append(tuple(np.resize(random.permutation(others), len(text)).tolist()))
        tests = [said([shuffled[word][0] for word in each], int(random.integers(1 << 32)), random) for each in texts]
        written = ("".join(text),) if random.random() < ONE_WORD else text
        trials = [Trial(test, written, each == text) for test, each in zip(tests, texts, strict=True)]
        if not any(take.quality.problem for take in takes):
            yield Enrolment(written, takes, [trial for trial in trials if not trial.test.quality.problem_as_test])


def said(words: list[Floats], line: int, random: np.random.Generator) -> Recording:
    """Return the words with short gaps between, at a speed of their own, over the line that this seed draws."""
    parts: list[Floats] = [np.zeros(RATE // 4, np.float32)]
    for word in words:
        fade = np.minimum(1, np.minimum(np.arange(len(word)), np.arange(len(word))[::-1]) / HOP)
        parts += [word * fade, np.zeros(int(random.uniform(0, 0.2) * RATE))]
    joined = np.concatenate([*parts, parts[0]])
    hiss = random.normal(0, joined.std() / 150, len(joined))
    samples = at_speed((joined + hiss).astype(np.float32), float(np.exp(random.normal(0, 0.02))))
    if (channel := np.random.default_rng(line)).random() < SIMULATED:
        samples = new_session(samples, RATE, channel)
    return Recording.of((samples / np.abs(samples).max() / 2, RATE))
