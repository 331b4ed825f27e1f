"""A list as a frame of cells, however a spreadsheet or a person laid it out.

Polars reads the rows. Finding the header is ours, since no library knows what a list's columns are called. Polars
holds to RFC 4180, so a piece of the file that does not (a stray quotation mark, padding, extra cells) goes to `csv`.
"""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import chain, dropwhile, islice, product

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sayso.errors import ListError
from sayso.lists import cells, columns, manifests
from sayso.lists.cells import Coded
from sayso.lists.lines import Where, one_ahead, pieces_of
from sayso.lists.paths import is_audio

_DELIMITERS = ("\t", ";", ",", "|", " ")  # A space stands for any run of white space.
_REMARKS = "#", "```"  # A comment, and the fence around a list that was copied from Markdown.
_HEAD_LINES = 200
_TITLE_LINES = 50
_REPETITIVE = columns.KNOWN - {"score"} | {"decision", "reason", "scoredby", "scoredfar"}  # Held as small integers.


@dataclass(frozen=True, eq=False)
class Table:
    """A list's cells. `header` has the columns' titles as written, and `names` has Sayso's name for each.

    `frame` has the raw cells, under each column's index, and the `row` number that a spreadsheet would show.
    """

    path: Where
    header: list[str]
    names: list[str]
    delimiter: str
    frame: pl.DataFrame = field(default_factory=pl.DataFrame, repr=False)

    def __len__(self) -> int:
        return len(self.frame)

    def find(self, name: str) -> str | None:
        """Return the frame's key for a column, given the list's own title or Sayso's name, or None if it has none."""
        for names in ([columns.plain(title) for title in self.header], self.names):
            if names.count(columns.plain(name)) > 1:
                raise ListError(f"{self.path}: there are two columns for {name}: remove or rename one")
            if columns.plain(name) in names:
                return str(names.index(columns.plain(name)))
        return None

    def error(self, index: int, problem: str) -> ListError:
        return ListError(f"{self.path}, row {self.frame['row'][int(index)]}: {problem}")

    def column(self, name: str) -> pl.Series:
        """Return a column's raw cells, which are all empty if the list lacks it."""
        return self.frame[key] if (key := self.find(name)) else pl.repeat("", len(self), eager=True)

    def distinct(self, *names: str) -> tuple[NDArray[np.int32], "Table"]:
        """Return a code for each row's cells in these columns, and a table of the first row with each code."""
        keys = [key for name in names if (key := self.find(name))]
        if len(keys) == 1:
            codes = self.frame[keys[0]]
            codes = (codes if isinstance(codes.dtype, pl.Categorical) else codes.cast(_categories())).to_physical()
        else:
            first = pl.col("index").min().over(keys) if keys else pl.col("index") * 0
            codes = self.frame.with_row_index().select(first).to_series()
        values = codes.to_numpy()
        firsts = np.full(values.max() + 1, len(values), np.int32)
        np.minimum.at(firsts, values, np.arange(len(values), dtype=np.int32))
        rows, places = np.sort(firsts[firsts < len(values)]), np.empty_like(firsts)
        places[values[rows]] = np.arange(len(rows))
        return places.take(values), replace(self, frame=self.frame[rows])

    def read(self, name: str, meaning: Callable[[str], cells.T]) -> list[cells.T]:
        """Return `meaning(cell)` for each cell of a column. A ValueError is reported with its row."""
        values: list[cells.T] = []
        try:
            if not self.find(name):
                return [meaning("")] * len(self)
            values.extend(map(meaning, self.column(name).cast(pl.String).to_list()))
        except ValueError as error:
            raise self.error(len(values), str(error)) from error
        return values

    def texts(self, name: str, spell: Callable[[str], str] = cells.name, *, required: bool = False) -> list[str]:
        """Return a column's cells as clean text. If they are `required`, an empty one is an error."""
        texts = cells.respelled(self.column(name).cast(pl.String), spell).to_list()
        if required and "" in texts:
            raise self.error(texts.index(""), f"the {name} is empty")
        return texts

    def coded(self, name: str) -> Coded:
        """Return `texts` for a long column with few distinct cells."""
        codes, few = self.distinct(name)
        return Coded(*cells.merged(codes, few.texts(name)))

    def labels(self) -> NDArray[np.int8]:
        codes, few = self.distinct("label")
        return np.array(few.read("label", cells.label), np.int8)[codes]

    def numbers(self, name: str, *, clock: bool = False) -> NDArray[np.float64]:
        """Return a column's numbers, with NaN for an empty cell. With `clock`, h:mm:ss is that many seconds."""
        if not self.find(name):
            return np.full(len(self), np.nan)
        try:
            return cells.numbers(self.column(name).cast(pl.String), self.delimiter, clock)
        except cells.Unreadable as error:
            index, problem = error.args
            raise self.error(index, f"the {name} {cells.clean(self.column(name)[index])!r} {problem}") from None


def read_table(
    path: Where, required: Sequence[str], headerless: columns.Shape | None = None, only: Sequence[str] = ()
) -> Table:
    """Read a list whose header names the `required` columns, where "a|b" requires either.

    Empty rows, comments and repeats of the header are left out. Naming the `only` columns wanted saves memory.
    """

    def has_header(sheet: str) -> bool:
        return not _lacking(_likeliest_header(sheet.split("\n", _TITLE_LINES)[:-1], required)[2], required)

    with closing(pieces_of(path, has_header)) as pieces:
        head = next(pieces, "")
        if manifests.is_manifest(head):
            return _from_manifest(path, "".join([head, *pieces]), required)
        table, skipped = _layout(path, list(islice(io.StringIO(head), _HEAD_LINES)), required, headerless)
        for title, name in zip(table.header, table.names, strict=True):
            if name in columns.KNOWN:
                table.find(name)
            if re.fullmatch("(start|end)(time)?(ms|msec|milliseconds|samples?|frames?|min|minutes)", name):
                raise ListError(f"{path}: the column {title!r} must be in seconds, and be called start or end")
        kinds = {
            str(index): _categories() if name in _REPETITIVE else pl.String()
            for index, name in enumerate(table.names)
            if not only or str(index) in map(table.find, only)
        }
        rest = chain([head.split("\n", skipped)[-1]], pieces)
        with closing(one_ahead(_frames(table, rest, skipped + 1))) as read:
            # Column by column, which takes half the time of one cast of the frame.
            frames = [pl.DataFrame([each["row"], *(each[key].cast(kinds[key]) for key in kinds)]) for each in read]
    if not any(map(len, frames)):
        raise ListError(f"{path}: the list has a header but no rows")
    frame = pl.concat(frames)
    if (paths := table.find("paths")) in frame.columns:  # ASVspoof's enrolment lists have all of a model's on one row.
        frame = frame.with_columns(pl.col(str(paths)).cast(pl.String).str.split(",")).explode(str(paths))
    return replace(table, frame=frame)


def _from_manifest(path: Where, text: str, required: Sequence[str]) -> Table:
    frame = manifests.read(path, text)
    header = frame.columns[1:]
    if _lacking(header, required):
        raise _no_column(path, header, required)
    frame.columns = ["row", *map(str, range(len(header)))]
    return Table(path, header, columns.from_header(header), "\t", frame)


def _categories() -> pl.DataType:
    """Return a categorical type for one column alone, so that its codes start at 0 and are freed with it."""
    return pl.Categorical(pl.Categories.random())


def _frames(table: Table, pieces: Iterator[str], first: int) -> Iterator[pl.DataFrame]:
    """Yield the cells of each piece of text, without empty rows, comments and repeats of the header."""
    probe = next(index for index, name in enumerate(table.names) if name)
    suspect = f"(?i)^[{cells.PADDING}]*(#|```|({pl.escape_regex(table.header[probe])})?[{cells.PADDING}]*$)"
    for piece in pieces:
        frame = _regular(table, piece)
        frame = _irregular(table, piece, pieces, first) if frame is None else frame
        frame = frame.fill_null("").with_row_index("row", first)
        first += len(frame)
        suspects = frame.filter(pl.col(str(probe)).str.contains(suspect)).iter_rows()
        skipped = [number for number, *row in suspects if _is_skipped(table, _trimmed(row))]
        yield frame.filter(~pl.col("row").is_in(skipped)) if skipped else frame


def _regular(table: Table, piece: str) -> pl.DataFrame | None:
    """Return the cells of some lines as polars reads them, or None if it might misread them."""
    mark = table.delimiter
    cell = f'("([^"]|"")*"|[^"{mark}\n]*)'
    if mark == " ":
        piece = piece.replace("\t", " ")
    elif '"' in piece and not pl.Series([piece]).str.contains(f"^({cell}[{mark}\n])*$").item():
        return None
    text = (mark.join(map(str, range(len(table.header)))) + "\n" + piece).encode()
    with suppress(pl.exceptions.ComputeError):  # A row is too wide.
        frame = pl.read_csv(text, separator=mark, quote_char=None if mark == " " else '"', infer_schema=False)
        gaps = pl.any_horizontal(pl.all().is_null()) & pl.any_horizontal(pl.all().is_not_null())
        return None if mark == " " and frame.select(gaps.any()).item() else frame
    return None


def _irregular(table: Table, piece: str, more: Iterator[str], first: int) -> pl.DataFrame:
    """Return the cells of some lines as `csv` reads them. `first` is the number of the first row."""
    width, rows = len(table.header), list[list[str]]()
    try:
        rows.extend(_split(io.StringIO(piece), table.delimiter))
    except csv.Error as error:
        if "end of data" in str(error) and (following := next(more, "")):  # A cell with a line break spans two pieces.
            return _irregular(table, piece + following, more, first)
        problem = "a quotation mark is not closed, or has text after it"
        raise ListError(f"{table.path}, row {first + len(rows)}: {problem}") from error
    for number, row in enumerate(rows, first):
        if len(row) > width and len(row := _trimmed(row)) > width and not _is_skipped(table, row):
            advice = "quote any cell that holds the delimiter, and give every column a title"
            raise ListError(f"{table.path}, row {number}: it has {len(row)} cells for {width} columns: {advice}")
    even = [row[:width] + [""] * (width - len(row)) for row in rows]
    return pl.DataFrame(even, dict.fromkeys(map(str, range(width)), pl.String), orient="row")


def _is_skipped(table: Table, row: list[str]) -> bool:
    if not row or (row[0].startswith(_REMARKS) and (len(row) == 1 or table.delimiter == " ")):
        return True
    return list(map(str.lower, row)) == list(map(str.lower, table.header))


def _layout(
    path: Where, head: Sequence[str], required: Sequence[str], headerless: columns.Shape | None
) -> tuple[Table, int]:
    """Return an empty table with the list's columns and delimiter, and how many lines come before its first row."""
    if not any(map(cells.clean, head)):
        raise ListError(f"{path}: the list is empty")
    number, delimiter, nearest = _likeliest_header(head[:_TITLE_LINES], required)
    if not _lacking(nearest, required):
        return Table(path, nearest, columns.from_header(nearest), delimiter), number + 1

    sample = {n: line for n, line in enumerate(head) if cells.clean(line).strip(",;")}
    sample = {n: line for n, line in sample.items() if not line.lstrip().startswith(_REMARKS)}
    for titled, delimiter in product((False, True), _DELIMITERS) if _known(nearest) < 2 else ():
        numbered = ((n, _cells_of(line, delimiter)) for n, line in sample.items())
        rows = dict(dropwhile(_is_title, numbered) if titled else numbered)
        names = columns.from_cells(list(rows.values()), headerless) if headerless and rows else None
        if names and not _lacking(names, required):
            return Table(path, names, columns.from_header(names), delimiter), min(rows)
    raise _no_column(path, nearest, required)


def _no_column(path: Where, header: Sequence[str], required: Sequence[str]) -> ListError:
    lacking = " or ".join(name.split("|")[0] for name in _lacking(header, required))
    found = f"its columns are {', '.join(map(repr, header))}" if header else "it needs a header row that names them"
    return ListError(f"{path}: there is no column for {lacking}: {found}")


def _is_title(numbered: tuple[int, list[str]]) -> bool:
    _, row = numbered
    return len(row) == 1 and not is_audio(row[0]) and not cells.is_number(row[0])


def _likeliest_header(lines: Sequence[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    """Return the index, delimiter and cells of the line that names the most columns. A title may name some too."""
    best: tuple[int, str, list[str]] = 0, ",", []
    best_merit = False, 0
    for number, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            header = _cells_of(line, delimiter)
            complete = not _lacking(header, required)
            if delimiter == " " and (not complete or re.search("[,;:#]", line)):
                continue
            merit = complete, 2 * _known(header) - (delimiter == " ")
            if merit > best_merit:
                best, best_merit = (number, delimiter, header), merit
            if complete:
                break
    return best


def _split(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter == " ":
        return map(str.split, lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def _cells_of(line: str, delimiter: str) -> list[str]:
    with suppress(csv.Error):
        return _trimmed(next(_split([line.lstrip("\ufeff").rstrip()], delimiter), []))
    return []


def _trimmed(raw: Iterable[str]) -> list[str]:
    row = list(map(cells.clean, raw))
    while row and not row[-1]:
        row.pop()
    return row


def _known(header: Sequence[str]) -> int:
    return len(columns.KNOWN.intersection(columns.from_header(header)))


def _lacking(header: Sequence[str], required: Sequence[str]) -> list[str]:
    names = {*columns.from_header(header), *map(columns.plain, header)}
    return [name for name in required if names.isdisjoint(map(columns.plain, name.split("|")))]
