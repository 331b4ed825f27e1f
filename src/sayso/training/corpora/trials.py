"""Trials among development speakers, in folds that a fit can leave out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sayso.arrays import Bools, Ints
from sayso.lists import Utterance
from sayso.runtime.shards import grouped
from sayso.systems.fused import Mode
from sayso.training.corpora.corpus import Item
from sayso.training.corpora.sampling import pitch_of

SIMILAR_PITCH = 0.22  # In natural log: about four semitones.
SIMILAR_SHARE = 0.3  # Of a fold's pairs, the nearest in pitch are always similar enough.


def rounds_of_folds(items: Sequence[Item] | Sequence[Utterance], seed: int) -> list[list[frozenset[str]]]:
    """Return random divisions of the speakers into folds. Few speakers get several, to hold out more pairs together."""
    speakers = list(dict.fromkeys(item.speaker for item in items))
    random = np.random.default_rng(seed)
    folds = 4 if len(speakers) >= 8 else 3
    orders = (random.permutation(len(speakers)) for _ in range(int(np.clip(120 // len(speakers) + 1, 1, 4))))
    return [[frozenset(speakers[n] for n in order[fold::folds]) for fold in range(folds)] for order in orders]


@dataclass(frozen=True)
class Fold:
    """The `rows` of the speakers held out, and the trials among them, which count places in `rows`.

    Trial n tries recording `test_of[n]` against the takes `enrolments[voice_of[n]]`.
    Impostors have a similar voice and say the right words. other_day: the targets from another session.
    """

    rows: list[int]
    enrolments: list[list[int]]
    voice_of: Ints
    test_of: Ints
    other_day: Bools


def trials_among(held: frozenset[str], everyone: Sequence[Item], mode: Mode) -> Fold:
    """Return the trials among these speakers. Perturbed voices meet only each other, and never their own speaker."""
    rows = [row for row, item in enumerate(everyone) if item.speaker in held]
    items = [everyone[row] for row in rows]
    groups = grouped(range(len(items)), lambda n: (items[n].voice, items[n].words if mode == "phrase" else ()))
    enrolments = [takes for group in groups.values() for takes in enrolments_of(group, items)]
    pitches = {voice: np.log(pitch_of(own)) for voice, own in grouped(items, lambda item: item.voice).items()}
    firsts = [items[takes[0]] for takes in enrolments]

    def same(label: str) -> Bools:
        return np.array([getattr(i, label) for i in firsts])[:, None] == np.array([getattr(i, label) for i in items])

    def each(test: object) -> Bools:
        return np.array(test, bool).reshape(len(enrolments), len(items))

    heard = [{word for n in takes for word in items[n].words} for takes in enrolments]
    days = [{items[n].session for n in takes} for takes in enrolments]
    recorded = np.array([item.speed == 1 for item in items])
    alike = (recorded[[takes[0] for takes in enrolments], None] == recorded) & (same("voice") == same("speaker"))
    fits = alike & ~each([[n in takes for n in range(len(items))] for takes in enrolments])
    if mode == "phrase":
        fits &= each([[item.words == first.words for item in items] for first in firsts])
    if mode == "words":
        fits &= each([[words.issuperset(item.words) for item in items] for words in heard])
    target = same("speaker")
    distance = np.abs(np.array([pitches[i.voice] for i in firsts])[:, None] - [pitches[i.voice] for i in items])
    rivals = distance[fits & ~target]
    similar = distance <= max(SIMILAR_PITCH, np.quantile(rivals, SIMILAR_SHARE) if len(rivals) else 0)
    voice_of, test_of = np.nonzero(fits & (target | similar))
    other_day = target & each([[item.session not in sessions for item in items] for sessions in days])
    return Fold(rows, enrolments, voice_of, test_of, other_day[voice_of, test_of])


def enrolments_of(rows: list[int], items: Sequence[Item] | Sequence[Utterance]) -> list[list[int]]:
    """Return two enrolments: up to three takes that leave the last session to test on, and one take from the last."""
    sessions = list(grouped(rows, lambda n: items[n].session).values())
    three = [n for session in sessions[: max(len(sessions) - 1, 1)] for n in session][:3]
    one = sessions[-1][:1]
    return [three] if one == three else [three, one]
