"""Parting a list into shards and groups, and sampling it evenly."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import zip_longest
from typing import TypeVar

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")

SHARD = 32


def chunks(things: Sequence[T], size: int = SHARD) -> list[tuple[T, ...]]:
    return [tuple(things[start : start + size]) for start in range(0, len(things), size)]


def grouped(things: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = defaultdict(list)
    for thing in things:
        groups[key(thing)].append(thing)
    return dict(groups)


def in_turns(groups: Iterable[Sequence[T]]) -> list[T]:
    """Return the first of each group, then the second of each, and so on."""
    return [thing for turn in zip_longest(*groups) for thing in turn if thing is not None]


def spread(things: Sequence[T], count: int) -> list[T]:
    """Return up to `count` of the things, evenly spaced."""
    return list(things) if len(things) <= count else [things[n * len(things) // count] for n in range(count)]
