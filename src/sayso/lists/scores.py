"""Score lists: written beside the trial list's own rows, and read alone or against a key."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sayso.arrays import Floats, Ints
from sayso.errors import ListError
from sayso.files import whole
from sayso.lists import cells, paths
from sayso.lists.cells import Coded
from sayso.lists.columns import plain
from sayso.lists.lines import Where
from sayso.lists.records import ScoreList, Trials
from sayso.lists.table import Table, read_table
from sayso.text import words


def _as_number(text: str) -> str:
    return text if (seconds := cells.number(text)) is None else str(seconds)


# The columns that tell one trial from another, each with the form in which two lists' cells are compared.
_IDENTITY: dict[str, Callable[[str], str]] = {
    "model": paths.slashed,
    "path": paths.slashed,
    "text": lambda text: " ".join(words(text)),
    "channel": lambda text: _as_number(str(cells.SIDES.get(text.lower(), text))),
    "start": _as_number,
    "end": _as_number,
}
_CASELESS = ("decision", "reason", "line")
SYNTHETIC = "synthetic"  # The column of a detector's scores.
_DETECTORS = {SYNTHETIC: 1, "cm-score": -1}  # With the sign that makes synthetic speech score higher.
_WRITTEN_ROWS = 1 << 18
_Cells = Callable[[slice], pl.Series]  # A column to be written, which gives some of its rows at a time.


def write_scores(
    trials: Trials | Table, columns: Mapping[str, Floats | Coded], path: Where, format: Literal["csv", "kaldi"] = "csv"
) -> None:
    """Write the trial list's rows with `columns` added, in place of any of the same name. NaN is an empty cell.

    Kaldi's format has only the model, the test and `score`, with -inf for NaN.
    """
    if format not in ("csv", "kaldi"):
        raise ListError(f"unknown score format {format!r}: use csv or kaldi")
    for name, column in columns.items():
        if len(column) != len(trials):
            raise ValueError(f"expected {len(trials)} values of {name}, got {len(column)}")
    table = trials if isinstance(trials, Table) else trials.rows
    if table is None:
        raise ValueError("these trials were not read from a list, so they have no rows to write")
    if format == "kaldi":
        header, delimiter, absent = None, " ", "-inf"
        written = [_respelled(table.column(name), lambda text: _unspaced(text, path)) for name in ("model", "path")]
        written.append(_added(columns["score"]))
    else:
        delimiter, absent = "\t" if Path(path).suffix.lower() == ".tsv" else ",", ""
        kept = {str(n): title for n, title in enumerate(table.header) if plain(title) not in map(plain, columns)}
        header = delimiter.join(map(cells.escape, [*kept.values(), *columns]))
        written = [*(_respelled(table.frame[key], cells.escape) for key in kept), *map(_added, columns.values())]

    with whole(path, "wb") as file:
        file.write(f"{header}\n".encode() if header else b"")
        file.flush()  # Polars writes to the file's descriptor.
        for first in range(0, len(table), _WRITTEN_ROWS):
            rows = pl.DataFrame({str(n): part(slice(first, first + _WRITTEN_ROWS)) for n, part in enumerate(written)})
            rows.write_csv(file, include_header=False, separator=delimiter, null_value=absent, quote_style="never")


def _respelled(column: pl.Series, spell: Callable[[str], str]) -> _Cells:
    """Return a column's cells, cleaned and spelled for writing."""
    categories = column.dtype.categories.to_series() if isinstance(column.dtype, pl.Categorical) else None
    texts = cells.respelled(column if categories is None else categories, lambda cell: spell(cells.clean(cell)))
    # Looking the codes up here is twice as fast as having polars write the categories.
    return texts.__getitem__ if categories is None else lambda rows: texts.gather(column[rows].to_physical())


def _unspaced(name: str, path: Where) -> str:
    if len(name.split()) != 1:
        raise ListError(f"{path}: Kaldi's format cannot hold the space in {name!r}: write CSV instead")
    return name


def _added(column: Floats | Coded) -> _Cells:
    if isinstance(column, Coded):
        texts = pl.Series(list(map(cells.escape, column.names)), dtype=pl.String)
        return lambda rows: texts.gather(column.codes[rows])
    return lambda rows: pl.Series(np.asarray(column[rows], np.float32), nan_to_null=True)


def read_scores(
    path: Where, column: str = "score", key: Where | None = None, by: Sequence[str] = (), optional: Sequence[str] = ()
) -> ScoreList:
    """Read one column of scores, with labels from the list itself or from a `key`, which is a labelled trial list.

    The text columns `by` must be in the list or the key. Those in `optional` are read if they are.
    """
    wanted = [*by, *optional]
    only = [*wanted, "label", *(_IDENTITY if key else ())]
    table = read_table(path, ("path", column) if key else (column,), "scores", [column, *only, *_DETECTORS])
    keyed = read_table(key, ("path", "label"), "trials", only) if key else table
    for name in by:
        if not (table.find(name) or keyed.find(name)):
            titles = ", ".join(dict.fromkeys(map(repr, table.header + keyed.header)))
            raise ListError(f"{path}: there is no column for {name}: its columns are {titles}")
    if not keyed.find("label"):
        raise ListError(f"{path}: there is no column for label: add one, or give a key")
    scores, labels = scores_of(table, column), keyed.labels()
    columns = {name: _texts(keyed, name) for name in wanted if keyed.find(name)}
    synthetic = _detector_scores(table, keyed, scores) if (labels == cells.SPOOF).any() else None
    if not key:
        return ScoreList(scores, labels, 0, columns, 0, synthetic)

    rows, unkeyed = match(table, keyed, column)
    absent = rows < 0
    for name in wanted:
        if name not in columns and table.find(name):
            own = _texts(table, name)
            codes = np.where(absent, len(own.names), own.codes[rows])
            columns[name] = Coded(*cells.merged(codes, [*own.names, *[""] * bool(absent.any())]))
    synthetic = None if synthetic is None else np.where(absent, math.nan, synthetic[rows])
    return ScoreList(np.where(absent, math.nan, scores[rows]), labels, int(absent.sum()), columns, unkeyed, synthetic)


def _detector_scores(table: Table, keyed: Table, scores: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """Return a detector's score for each row of `table`, or None if it has none.

    A list with the label `bonafide` tests a detector alone, so its `scores` are the detector's.
    """
    for name, sign in _DETECTORS.items():
        if table.find(name) and cells.clean(table.column(name)[0]) != "-":  # ASVspoof 5's mark for no detector.
            return sign * table.numbers(name)
    tests_detector = cells.BONA_FIDE in keyed.coded("label").map(cells.label_word).names and not table.find("decision")
    return -scores if tests_detector else None


def scores_of(table: Table, column: str) -> NDArray[np.float64]:
    """Return a column's scores, with NaN for an unscored trial, which Kaldi's format writes as -inf."""
    scores = table.numbers(column)
    scores[scores == -math.inf] = math.nan
    return scores


def _texts(table: Table, name: str) -> Coded:
    column = table.names[int(table.find(name) or 0)]
    form = cells.gender if column == "gender" else str.lower if column in _CASELESS else None
    return table.coded(name).map(form) if form else table.coded(name)


def match(table: Table, key: Table, column: str = "score") -> tuple[Ints, int]:
    """Return the row in `table` of each trial of `key`, or -1, and how many of the table's rows the key lacks.

    A trial may be in `table` twice only if both rows have the same score in `column`.
    """
    count = len(table)
    trials = np.zeros(count + len(key), np.int64)
    for name in (name for name in _IDENTITY if table.find(name) and key.find(name)):
        mine, other = (each.coded(name).map(_IDENTITY[name]) for each in (table, key))
        found, values = np.array(paths.places(other.names, mine.names)), len(mine.names) + len(other.names)
        found = np.where(found >= 0, found, np.arange(len(mine.names), values))  # Those with no match stay distinct.
        if (int(trials.max()) + 1) * values >= 1 << 63:
            trials = np.unique(trials, return_inverse=True)[1]
        trials *= values
        trials[:count] += mine.codes
        trials[count:] += found[other.codes]
    ours, theirs = trials[:count], trials[count:]
    if key.find("model") and not table.find("model") and len(np.unique(theirs)) < len(theirs):
        raise ListError(f"{table.path}: there is no column for model, and {key.path} tries a recording against several")
    if np.array_equal(ours, theirs):
        return np.arange(count), 0

    order = pl.Series(ours).arg_sort().to_numpy().view(np.int32)
    ours[:] = ours[order]
    repeats = np.flatnonzero(ours[1:] == ours[:-1])
    if len(repeats):
        pairs = np.sort([order[repeats], order[repeats + 1]], axis=0)
        scores = scores_of(table, column)[pairs]
        if (differ := ~np.isclose(scores[0], scores[1], atol=1e-3, equal_nan=True)).any():
            first, second = pairs[:, differ.argmax()].tolist()
            raise table.error(second, f"this trial has another score in row {table.frame['row'][first]}")
    places = np.searchsorted(ours, theirs).clip(max=count - 1)
    if not (keyed := ours[places] == theirs).any():
        starts = [(each.column("model")[0], each.column("path")[0]) for each in (table, key)]
        problem = f"it begins with {starts[0]}, and the key with {starts[1]}"
        raise ListError(f"{table.path}: none of its trials is in {key.path}: {problem}")
    used = np.zeros(count, bool)
    used[places[keyed]] = True
    used[repeats + 1] = used[np.searchsorted(ours, ours[repeats])]
    return np.where(keyed, order[places], -1), count - int(used.sum())
