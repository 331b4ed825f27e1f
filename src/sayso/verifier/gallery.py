"""Many voiceprints as a matrix, to find the few that are worth judging in full.

A model with a network ranks by that alone, which takes 400 bytes a person. Any other needs all its systems' vectors.
"""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sayso.arrays import Floats
from sayso.checks.voice import template_of
from sayso.recording import Recording
from sayso.systems.aligners.protocol import statistics_of
from sayso.systems.embedding import NETWORK
from sayso.systems.fused import Enrolled, Mode, Side
from sayso.text import Words
from sayso.verifier.model import Model
from sayso.voiceprint import Voiceprint

_MODES: tuple[Mode, ...] = ("phrase", "free", "words")  # A sketch's first byte is a place here.
_BLOCK = 2**17  # Numbers unpacked at a time, which stay in the processor's cache.

Packed = NDArray[np.uint16]


def sketch(voiceprint: Voiceprint) -> bytes | None:
    """Return the few bytes that a gallery needs of a voiceprint, or None if it was not made with a network."""
    template = template_of(voiceprint)
    for place, mode in enumerate(_MODES):
        if NETWORK in template.get(mode, {}):
            return bytes([place]) + _row(template[mode], [NETWORK]).astype("<u2").tobytes()
    return None


class Shortlist(NamedTuple):
    """The nearest `keys`, best first. `rest` is the summed likelihood ratio of everyone else, over the keys' sum."""

    keys: list[str]
    rest: float


class _Kind(NamedTuple):
    """What the voiceprints of one matrix share. sizes: of each scorer's vector, which its two moments follow."""

    mode: Mode
    words: Words
    scorers: tuple[str, ...]
    sizes: tuple[int, ...]


@dataclass
class _Matrix:
    """A row for each key, and then room to grow."""

    rows: Packed
    keys: list[str] = field(default_factory=list)
    places: dict[str, int] = field(default_factory=dict)

    def append(self, key: str, row: Packed) -> None:
        if (place := len(self.keys)) == len(self.rows):
            self.rows = np.pad(self.rows, [(0, place // 4 + 1), (0, 0)])
        self.rows[place], self.places[key] = row, place
        self.keys.append(key)

    def remove(self, key: str) -> None:
        """Remove a key's row by moving the last row over it, and zero the last."""
        place, last = self.places.pop(key), self.keys.pop()
        if last != key:
            self.rows[place], self.keys[place], self.places[last] = self.rows[len(self.keys)], last, place
        self.rows[len(self.keys)] = 0

    def blocks(self) -> Iterator[Floats]:
        used, step = self.rows[: len(self.keys)], max(1, _BLOCK // self.rows.shape[1])
        for start in range(0, len(used), step):
            yield np.left_shift(used[start : start + step], 16, dtype=np.uint32).view(np.float32)


class Gallery:
    """One model's voiceprints, by key. Safe to share between threads."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._matrices: dict[_Kind, _Matrix] = {}
        self._lock = threading.RLock()

    def __len__(self) -> int:
        with self._lock:
            return sum(len(matrix.keys) for matrix in self._matrices.values())

    def put(self, key: str, voice: Voiceprint | bytes) -> None:
        """Add or replace a voiceprint, or its `sketch`."""
        kind, row = self._parts(voice)
        with self._lock:
            self.remove(key)
            if kind not in self._matrices:
                self._matrices[kind] = _Matrix(np.empty((0, len(row)), np.uint16))
            self._matrices[kind].append(key, row)

    def remove(self, key: str) -> None:
        with self._lock:
            for matrix in self._matrices.values():
                if key in matrix.places:
                    matrix.remove(key)

    def nearest(self, recording: Recording, count: int) -> Shortlist:
        """Return the `count` voiceprints that score highest against a recording, which must have speech."""
        with self._lock:
            kinds = [kind for kind, matrix in self._matrices.items() if matrix.keys]
        found: list[tuple[float, str]] = []
        totals = []
        for kind in kinds:
            test = self._test(kind, recording)  # The slow part, for which nobody need wait.
            with self._lock:
                if (matrix := self._matrices[kind]).keys:
                    scores = self._log_ratios(kind, matrix, test)
                    best = np.argpartition(-scores, min(count, len(scores)) - 1)[:count]
                    found += [(float(scores[n]), matrix.keys[n]) for n in best]
                    totals.append(_log_sum(scores))
        if not (found := sorted(found, reverse=True)[:count]):
            return Shortlist([], 0.0)
        rest = np.expm1(_log_sum(np.array(totals)) - _log_sum(np.array([score for score, _ in found])))
        return Shortlist([key for _, key in found], max(0.0, float(rest)))

    def _parts(self, voice: Voiceprint | bytes) -> tuple[_Kind, Packed]:
        if isinstance(voice, bytes):
            row = np.frombuffer(voice, "<u2", offset=1)
            return _Kind(_MODES[voice[0]], (), (NETWORK,), (len(row) - 2,)), row
        claim = self.model.by_voice(voice)
        if small := sketch(voice):
            return self._parts(small)
        mode = self.model.voice_check.mode_for(claim)
        enrolled, names = template_of(voice)[mode], list(self.model.fused_systems[mode].scorers)
        sizes = tuple(len(enrolled[name][0]) for name in names)
        return _Kind(mode, claim.words if mode == "words" else (), tuple(names), sizes), _row(enrolled, names)

    def _test(self, kind: _Kind, recording: Recording) -> Side:
        scorers = {name: self.model.fused_systems[kind.mode].scorers[name] for name in kind.scorers}
        return {name: each.tests(statistics_of(each.aligner, recording, kind.words)) for name, each in scorers.items()}

    def _log_ratios(self, kind: _Kind, matrix: _Matrix, test: Side) -> Floats:
        """Return each row's rough log-likelihood ratio, ignoring the quality measures and the systems left out."""
        fused_system, ends = self.model.fused_systems[kind.mode], np.cumsum(np.add(kind.sizes, 2)).tolist()
        parts: dict[str, list[Floats]] = {name: [] for name in kind.scorers}
        for block in matrix.blocks():
            for name, size, end in zip(kind.scorers, kind.sizes, ends, strict=True):
                scorer, (vector, moments) = fused_system.scorers[name], test[name]
                raw = scorer.system.compare(block[:, end - 2 - size : end - 2], vector)[:, 0]
                parts[name].append(scorer.normaliser.apply(raw, block[:, end - 2 : end], moments))
        scores = np.zeros((len(fused_system.scorers), len(matrix.keys)), np.float32)
        for row, name in zip(scores, fused_system.scorers, strict=True):
            if name in parts:
                np.concatenate(parts[name], out=row)
        return fused_system.rule.slope * fused_system.fusion.apply(scores.T)


def _row(enrolled: Enrolled, scorers: list[str]) -> Packed:
    """Pack vectors as bfloat16, the upper half of a float32, which numpy unpacks much faster than float16."""
    row = np.concatenate([part for name in scorers for part in enrolled[name][:2]], dtype=np.float32)
    return ((row.view(np.uint32) + 0x8000) >> 16).astype(np.uint16)


def _log_sum(scores: Floats) -> float:
    return float(scores.max() + np.log(np.exp(scores - scores.max()).sum()))
