"""The calibration set's clips: which speech they are cut from, and the groups within which they are compared."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations, cycle
from pathlib import Path

import numpy as np
import soundfile
from disturbances import DISTURBANCES, RATE, Disturbance, raised, slowed

from sayso.audio import load
from sayso.frontend import augment
from sayso.lists import Utterance, read_development
from sayso.recording import Recording
from sayso.runtime.shards import grouped, spread
from sayso.training.parts.background import spare_speakers

PLAIN_SECONDS = (2.0, 3.6, 1.3, 2.4, 6.0, 3.0, 1.6)  # Clips take these lengths in turn.
DISTURBED_SECONDS = (2.0, 1.5, 3.0, 2.4, 1.8)
GROUP = 8  # Speakers who share a disturbance.
TEXT_GROUP = 11  # Speakers who share a text.
DIGITS = "zero", "one", "five", "eight"  # Those that many speakers say.
SPELLING = "p i t t s b u r g h"


@dataclass(frozen=True)
class Clip:
    """parts: recordings of one speaker, joined end to end. seconds: how much is kept, or None for all.

    group: only clips of one group are tried against each other. line: the kind of line that it came over.
    disturbance: the name of what its group shares, if anything, and `disturb` applies that.
    enrolment: the clips of a speaker and group that have the same one are enrolled together.
    simulated: whether it is sent through a session of its own. backwards: its words, if any, are not known.
    """

    parts: tuple[Utterance, ...]
    group: str
    line: str
    seconds: float | None = None
    place: float = 0.5
    text: str = ""
    enrolment: str | None = None
    disturbance: str = ""
    disturb: Disturbance | None = field(default=None, compare=False)
    simulated: bool = False
    seed: int = 0

    @property
    def speaker(self) -> str:
        return self.parts[0].speaker

    @property
    def corpus(self) -> str:
        return self.speaker.split("-")[0]

    def recording(self) -> Recording:
        random, rate = np.random.default_rng(self.seed), load(self.parts[0].clip, 2 * RATE).source_rate
        rate = RATE if self.disturb or self.simulated else rate
        samples = np.concatenate([load(each.clip, rate).samples for each in self.parts])
        if self.seconds:
            first, last = Recording.of((samples, rate)).features.times[[0, -1]] / 100
            start = first + self.place * max(last - first - self.seconds, 0)
            samples = samples[int(start * rate) : int((start + self.seconds) * rate)]
        if self.simulated:
            samples = augment.new_session(samples, rate, random)
        if self.disturb:
            samples = self.disturb(samples, random)
        return Recording.of(((samples / np.abs(samples).max() / 2).astype(np.float32), rate))


def plan(bench: Path) -> tuple[list[Clip], set[str]]:
    """Every clip, and the speakers whom the bundled model's background systems did not learn from."""
    lines, wide, words = (
        grouped(read_development(bench / name / "all.csv"), lambda each: each.speaker)
        for name in ("background", "background-wide", "en-digits")
    )
    spare = spare_speakers({speaker: {each.session for each in own} for speaker, own in lines.items()}, seed=0)
    # Each sentence over a line and untouched, if it is long enough to cut a clip from.
    sentences = {
        speaker: [pair for pair in zip(own, wide[speaker], strict=True) if _seconds(pair[1]) > 2]
        for speaker, own in lines.items()
    }
    random, lengths = np.random.default_rng(0), cycle(PLAIN_SECONDS)
    clips = [
        replace(clip, seconds=next(lengths))
        for number, (speaker, own) in enumerate(sentences.items())
        for clip in _plain(own, speaker in spare, number)
    ]
    clips += _disturbed(sentences, spare, random)
    clips += _shared_texts(words, random)
    return [replace(clip, seed=number) for number, clip in enumerate(clips)], spare | words.keys() - lines.keys()


def _plain(sentences: list[tuple[Utterance, Utterance]], spare: bool, number: int) -> Iterator[Clip]:
    """One clip of most speakers. One who shows genuine trials gives a call to enrol with, and other calls to test."""
    call = [n for n, (sent, _) in enumerate(sentences) if spare and sent.session == sentences[0][0].session]
    rest = spread([n for n in range(len(sentences)) if n not in call], 3 if spare else 1)
    chosen = [(sentences[n][0], "call") for n in call]
    chosen += [(sentences[n][(number + place) % 3 == 0], str(n)) for place, n in enumerate(rest)]
    for source, enrolment in chosen:
        yield Clip((source,), _kind(source), source.line, enrolment=enrolment)


def _disturbed(
    sentences: dict[str, list[tuple[Utterance, Utterance]]], spare: set[str], random: np.random.Generator
) -> Iterator[Clip]:
    """Groups of one corpus, sex and disturbance, with two clips of each speaker. Every third is of spare speakers."""
    able = [speaker for speaker, own in sentences.items() if len(own) >= 2]
    pools = grouped(able, lambda speaker: (_kind(sentences[speaker][0][0]), speaker in spare))
    queues = {key: cycle(random.permutation(own).tolist()) for key, own in pools.items() if len(own) >= GROUP}
    draws = [draw for draw, count in DISTURBANCES.items() for _ in range(count)]
    lengths = cycle(DISTURBED_SECONDS)
    for number, draw in enumerate(draws):
        keys = [key for key in queues if key[1] == (number % 3 == 0)]
        if draw is raised:  # A raised man is much like a woman, and teaches nothing new.
            keys = [key for key in keys if key[0].endswith("f")]
        sizes = np.sqrt([len(pools[key]) for key in keys])
        queue, disturb = queues[keys[random.choice(len(keys), p=sizes / sizes.sum())]], draw(random)
        untouched = number % 2 if draw is slowed else random.random() < 0.35
        for speaker in [next(queue) for _ in range(GROUP)]:
            for n in random.permutation(len(sentences[speaker]))[:2]:
                source = sentences[speaker][n][untouched]
                shared = {"disturbance": draw.__name__, "disturb": disturb, "enrolment": "both"}
                yield Clip((source,), f"{draw.__name__} {number}", "", next(lengths), random.random(), **shared)


def _shared_texts(words: dict[str, list[Utterance]], random: np.random.Generator) -> Iterator[Clip]:
    """Groups who all say the same: as they were recorded, over simulated lines, or in a shared disturbance."""
    said: dict[str, dict[str, Utterance]] = defaultdict(dict)
    for each in (each for own in words.values() for each in own):
        said[each.text][each.speaker] = each
    texts = [tuple(random.permutation(DIGITS)) for _ in range(4)] + [(SPELLING,)] * 3
    texts += [tuple(random.permutation(each)) for each in combinations(DIGITS, 3)] * 2
    draws, number = iter(random.permutation(np.array([None] * 17 + list(DISTURBANCES), object))), 0
    for text in texts:
        able = [speaker for speaker in said[text[0]] if all(speaker in said[word] for word in text)]
        for own in grouped(able, lambda speaker: words[speaker][0].gender).values():
            draw, number = next(draws), number + 1
            name, disturb = (draw.__name__, draw(random)) if draw else ("", None)
            for speaker in random.permutation(own)[:TEXT_GROUP].tolist():
                parts, simulated = tuple(said[word][speaker] for word in text), number % 3 > 0
                shared = {"disturbance": name, "disturb": disturb, "enrolment": "one", "simulated": simulated}
                yield Clip(parts, f"text {number}", "", text=" ".join(text), **shared)


def _kind(source: Utterance) -> str:
    return f"{source.speaker.split('-')[0]} {source.gender}"


def _seconds(source: Utterance) -> float:
    return soundfile.info(str(source.clip.source)).duration
