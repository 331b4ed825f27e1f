"""The best path through a left-to-right chain of states.

Staying in a state from frame τ to frame t scores a difference of two running sums, so the best τ for every t is a
running maximum. The search therefore loops over the states, not the frames. Transitions cost nothing.

Scores are held as fixed-point integers, whose running sums are exact, and four times as quick as floats'.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sayso.arrays import Bools, Floats, Ints

UNIT = 1 << 20  # Finer than float32 is at the size of a log-likelihood.
NEVER = -1 << 61  # Stands for -∞, with room on both sides for totals of up to 10¹².


def best_path(scores: Floats, optional: Bools) -> Ints | None:
    """Return each frame's state, or None if there are fewer frames than states that must be visited.

    scores: (states, frames) log-likelihoods. optional: (states,), those that may be skipped.
    """
    states, frames = scores.shape
    if frames < states - optional.sum():
        return None
    # best[s, 1 + t] is the best way to have entered state s by frame t, less that state's running sum.
    best, fixed = np.empty((states, frames + 2), np.int64), _fixed(scores)
    best[:, 0], best[:, 1], best[0, 1:] = NEVER, 0, 0
    rows = best[1:, 1:]
    np.cumsum(fixed[:-1] - fixed[1:], axis=1, out=rows[:, 1:])
    skippable = optional.tolist()
    for before, row, skip in zip(best, rows, skippable, strict=False):
        row += before[1:] if skip else before[:-1]
        np.maximum.accumulate(row, out=row)
    # A running maximum is sorted, so bisection finds where it was reached. Unlike argmax, it keeps the interpreter's
    # lock, which threads would otherwise hand to and fro at every state.
    flat, lengths, end = best.ravel().data, [0] * states, frames
    for state in reversed(range(states)):
        first = state * (frames + 2) + 1
        last = first + end - 1 + skippable[state]
        start = bisect_left(flat, flat[last], first, last) - first
        lengths[state], end = end - start, start
    return np.repeat(np.arange(states), lengths)


class Readings(NamedTuple):
    """The best scores of several readings of one recording, each -inf if there are too few frames for it.

    whole: the text. part: the text with one or more words left out, and `favoured`, the same with a bonus for each
    state left out. free: any sequence of words.
    """

    whole: float
    part: float
    favoured: float
    free: float


def readings(scores: Floats, chains: Ints, said: Sequence[int], extra: float, bonus: float) -> Readings:
    """scores: (states, frames). State 0 is a pause, which may come before and after each word.

    chains: (longest, words), the states of each, padded at the end with -1. said: the text, as places in `chains`.
    A free reading may have one word more than the text, which adds `extra` to its score.
    """
    sums = np.zeros((len(scores), scores.shape[1] + 1), np.int64)
    np.cumsum(_fixed(scores), axis=1, out=sums[:, 1:])
    # Each row holds, for each number of frames, the best score of one kind of reading of the words so far.
    rows = np.full((3, sums.shape[1]), NEVER)
    rows[0] = sums[0]
    for word in said:
        states = chains[chains[:, word] >= 0, word]
        skipped = np.maximum(rows[0], rows[1:]) + np.array([[0], [round(bonus * len(states) * UNIT)]])
        for state in states:
            rows = _pass_through(rows, sums[None, state])
        rows = _pause(rows, sums[0])
        np.maximum(rows[1:], skipped, out=rows[1:])
    # Longest first, so that the words which have a state at each step are the first rows, and change in place.
    steps = [sums[states[states >= 0]] for states in chains[:, np.argsort((chains < 0).sum(axis=0))]]
    free, ends = sums[0], [sums[0, -1]]
    for _ in range(len(said) + 1):
        finished = np.tile(free, (chains.shape[1], 1))
        for running in steps:
            _pass_through(finished[: len(running)], running)
        free = _pause(finished.max(axis=0), sums[0])
        ends.append(free[-1])
    ends[-1] += round(extra * UNIT)
    return Readings(*(float(end) / UNIT if end > NEVER // 2 else -np.inf for end in (*rows[:, -1], max(ends))))


def _pass_through(finished: Ints, sums: Ints) -> Ints:
    """Spend at least one frame in the state whose running sums these are."""
    entered = np.maximum.accumulate(finished - sums, axis=1)
    finished[:, 0] = NEVER
    np.add(entered[:, :-1], sums[:, 1:], out=finished[:, 1:])
    return finished


def _pause(finished: Ints, sums: Ints) -> Ints:
    return np.maximum.accumulate(finished - sums, axis=-1) + sums


def _fixed(scores: Floats) -> Ints:
    return (scores * UNIT).astype(np.int64)
