"""A model for any toolkit's speaker embeddings, which stand in for audio."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np

from sayso import formats, storage
from sayso.arrays import Floats, Ints
from sayso.decision.rule import Rule
from sayso.errors import ModelError
from sayso.files import whole
from sayso.scoring.fusion import Fusion
from sayso.scoring.normalisation import Normaliser
from sayso.storage import stored
from sayso.systems.embedding import BackEnd

DENSE = 32  # A table of scores is quicker than picking out pairs while it has no more cells than this for each trial.
ROWS = 256  # Prepared at a time, so that they stay in the processor's cache.
GATHERED = 1 << 15  # Numbers that are copied at a time for each side of some pairs, for the same reason.


@dataclass(frozen=True)
class Sides:
    """The enrolment vectors and test vectors of one system, with their moments against its cohort."""

    normaliser: Normaliser
    voices: Floats
    voice_moments: Floats
    tests: Floats
    test_moments: Floats

    def scores(self, voice_of: Ints, test_of: Ints) -> Floats:
        """Return the normalised score of each trial. Trial n tries test `test_of[n]` against voice `voice_of[n]`."""
        raw = paired_products(self.voices, self.tests, voice_of, test_of)
        return self.normaliser.apply(raw, self.voice_moments.take(voice_of, 0), self.test_moments.take(test_of, 0))

    def against(self, other: "Sides", voices: slice, tests: slice) -> Floats:
        """Return the table of normalised scores of these `voices` against the other's `tests`."""
        raw = self.voices[voices] @ other.tests[tests].T
        return self.normaliser.apply(raw, self.voice_moments[voices, None], other.test_moments[tests])


def sides_of(normalisers: Iterable[Normaliser], voices: Floats, tests: Floats) -> list[Sides]:
    """Prepare the embeddings for each system. Systems that share a whitening share its result."""
    whitened: dict[int, list[Floats]] = {}
    sides = []
    for normaliser in normalisers:
        system = cast(BackEnd, normaliser.system)
        if id(system.whitening) not in whitened:
            whitened[id(system.whitening)] = [_in_blocks(system.compensate, each) for each in (voices, tests)]
        ours, theirs = whitened[id(system.whitening)]
        if system.plda:
            ours, theirs = _in_blocks(system.plda.enrolment_vectors, ours), _in_blocks(system.plda.test_vectors, theirs)
        sides.append(Sides(normaliser, ours, normaliser.of_enrolments(ours), theirs, normaliser.of_tests(theirs)))
    return sides


@stored("vector_model")
@dataclass(frozen=True)
class VectorModel:
    """A trained back end. Each of its `normalisers` holds a `BackEnd`, in the order of the fusion's weights."""

    normalisers: dict[str, Normaliser]
    fusion: Fusion
    rule: Rule
    default_far: float
    origin: dict[str, Any]

    @cached_property
    def id(self) -> str:
        """A hash of the whole model, as it was first written."""
        return storage.digest(self)[:16]

    @property
    def systems(self) -> dict[str, BackEnd]:
        return {name: cast(BackEnd, each.system) for name, each in self.normalisers.items()}

    @property
    def size(self) -> int:
        return len(next(iter(self.systems.values())).whitening.mean)

    def check_size(self, vectors: Floats) -> None:
        if vectors.shape[1] != self.size:
            raise ModelError(f"model {self.id} takes vectors of {self.size} numbers, and these have {vectors.shape[1]}")

    def to_bytes(self) -> bytes:
        return formats.write(self, self.id, vectors=self.size)

    def save(self, path: str | PathLike[str]) -> None:
        with whole(path, "wb") as file:
            file.write(self.to_bytes())


def load_vector_model(path: str | PathLike[str]) -> VectorModel:
    if str(path) != "bundled" and not Path(path).is_file():
        raise ModelError(f"{path}: no such model file")
    try:
        identity, model = ("", None) if str(path) == "bundled" else formats.read(Path(path).read_bytes())
    except storage.Damaged as error:
        raise ModelError(f"{path} is not a usable model: {error}") from error
    if not isinstance(model, VectorModel):
        raise ModelError(f"{path} is not a model for vectors: make one with `sayso train --vectors`")
    vars(model)["id"] = identity
    return model


def is_vector_model(path: Path) -> bool:
    try:
        return path.is_file() and "vectors" in storage.header(path.read_bytes())
    except storage.Damaged:
        return False


def voices_of(embeddings: Floats, enrolments: Sequence[Sequence[int]]) -> Floats:
    """Return the mean of each enrolment's rows of `embeddings`."""
    from scipy.sparse import csr_array  # Importing it would be a tenth of a cold `sayso verify`.

    counts = np.array([len(rows) for rows in enrolments])
    shares = np.repeat(1 / counts, counts).astype(np.float32)
    rows = np.fromiter(chain.from_iterable(enrolments), np.int64)
    return csr_array((shares, rows, np.r_[0, counts.cumsum()]), (len(counts), len(embeddings))) @ embeddings


def by_rows(work: Callable[[slice], Floats], count: int, step: int = ROWS) -> Floats:
    """Return `count` rows of float32, which `work` makes a slice at a time."""
    first = work(slice(step))
    made = np.empty((count, *first.shape[1:]), np.float32)
    made[:step] = first
    for start in range(step, count, step):
        made[start : start + step] = work(slice(start, start + step))
    return made


def _in_blocks(transform: Callable[[Floats], Floats], vectors: Floats) -> Floats:
    return by_rows(lambda rows: transform(vectors[rows]), len(vectors))


def paired_products(voices: Floats, tests: Floats, voice_of: Ints, test_of: Ints) -> Floats:
    """Return `voices[voice_of[n]] @ tests[test_of[n]]` for each n, in time and memory that grow with n alone."""
    rows, columns = np.zeros(len(voices), bool), np.zeros(len(tests), bool)
    rows[voice_of] = columns[test_of] = True
    if int(rows.sum()) * int(columns.sum()) <= DENSE * len(voice_of):
        table = voices[rows] @ tests[columns].T
        return table.take(((rows.cumsum() - 1) * table.shape[1])[voice_of] + (columns.cumsum() - 1)[test_of])
    ours, theirs, step = voice_of.astype(np.intp), test_of.astype(np.intp), 1 + GATHERED // voices.shape[1]
    return by_rows(lambda some: np.vecdot(voices.take(ours[some], 0), tests.take(theirs[some], 0)), len(ours), step)
