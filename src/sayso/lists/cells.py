"""What a cell means, and how to write one so that a spreadsheet shows it as text."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sayso.arrays import Ints, distinct

T = TypeVar("T", bound=Hashable)

SPOOF = -2  # Negative, like the -1 of an unknown label, so that `labels >= 0` keeps the ordinary trials.
BONA_FIDE = "bonafide"  # In a list that tests a detector, real speech is what should be accepted.
LABELS = {
    **dict.fromkeys(("target", "tgt", "tar", "1", "1.0", "true", "yes", "genuine", "same"), 1),
    **dict.fromkeys(("nontarget", "imp", "non", "0", "0.0", "-1", "false", "no", "impostor", "imposter"), 0),
    "different": 0,
    BONA_FIDE: 1,
    **dict.fromkeys(("spoof", "spoofed"), SPOOF),
}
SIDES = {"a": 1, "b": 2, "left": 1, "right": 2, "l": 1, "r": 2}

_GENDERS = {"female": "f", "woman": "f", "male": "m", "man": "m"}
NO_VALUE = {"", "na", "n/a", "#n/a", "nan", "null", "none"}
PADDING = " \t\r\n\x1a\xa0\u2007\u202f\u3000\u200b\u200e\u200f\ufeff"
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_NEGATIVE = re.compile(r"-\d+(\.\d+)?([eE][-+]?\d+)?")
_PLAIN = r"^((\.\./|[A-Za-z0-9_/])[A-Za-z0-9_./-]*|-[0-9]+(\.[0-9]+)?)$"
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_FIRST_GROUP = r"^[-+]?[1-9]\d{0,2}"
_CLOCK = r"^(?:1899-12-3[01] )?(?:(\d+):)?(\d+):([0-5]\d(?:\.\d+)?)$"  # A workbook's times come with its day zero.


@dataclass(frozen=True, eq=False)
class Coded:
    """A column of text with few distinct values: row n holds `names[codes[n]]`."""

    codes: Ints
    names: Sequence[str]

    @staticmethod
    def constant(text: str, rows: int) -> "Coded":
        """Return a column that has the same text in every row."""
        return Coded(np.zeros(rows, np.int8), [text])

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, row: int) -> str:
        return self.names[self.codes[row]]

    def map(self, change: Callable[[str], str]) -> "Coded":
        """Return the column with each value changed. Values that become equal get one code."""
        return Coded(*merged(self.codes, list(map(change, self.names))))


def clean(cell: str) -> str:
    """Return a cell's text, without padding or the marks that keep it text in a spreadsheet."""
    cell = cell.strip(PADDING)
    if cell.startswith("'") and _FORMULA.match(cell):
        return cell[1:]
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') and cell.count('"') == 2 else cell


def name(cell: str) -> str:
    """Return a clean cell in one Unicode form, so that an accented name typed on two systems is one name."""
    return unicodedata.normalize("NFC", clean(cell)).replace("\xa0", " ")


def escape(text: str) -> str:
    """Return text as a CSV cell. What a spreadsheet would run gets an apostrophe before it, which `clean` removes."""
    if _FORMULA.match(text) and not _NEGATIVE.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def respelled(texts: pl.Series, spell: Callable[[str], str]) -> pl.Series:
    """Return the cells as `spell` writes them. It must leave plain words, paths and numbers alone, which skip it."""
    changes = {cell: text for cell in texts.filter(~texts.str.contains(_PLAIN)) if (text := spell(cell)) != cell}
    return texts.replace(changes) if changes else texts


def _narrow(text: str) -> str:
    """Replace full-width letters and digits, fixed spaces and the typographic minus with their ASCII forms."""
    return unicodedata.normalize("NFKC", text).replace("−", "-")


def label_word(cell: str) -> str:
    """Return a label in the spelling that LABELS has."""
    return re.sub(r"(?:(?<=non)|(?<=bona))[-_ ]", "", _narrow(clean(cell)).lower().removesuffix("."))


def label(cell: str) -> int:
    """Return 1 for a target, 0 for a non-target, SPOOF for a spoof and -1 for an empty cell."""
    if (word := label_word(cell)) and word not in LABELS:
        raise ValueError(f"the label {clean(cell)!r} is not target, nontarget or spoof")
    return LABELS.get(word, -1)


def gender(text: str) -> str:
    return "" if text.lower() in NO_VALUE else _GENDERS.get(text.lower(), text.lower())


def channel(cell: str) -> int | None:
    if (text := clean(cell)).lower() in NO_VALUE:
        return None
    if counted := re.fullmatch(r"0*([1-9]\d{0,2})(?:[.,]0+)?", text):
        return int(counted[1])
    if text.lower() not in SIDES:
        raise ValueError(f"the channel {text!r} is not a number counted from 1, A, B, left or right")
    return SIDES[text.lower()]


def number(text: str) -> float | None:
    """Return the number that a cell holds, with either decimal mark, or None."""
    try:
        return float(_narrow(text).replace(",", "."))
    except ValueError:
        return None


def is_number(text: str) -> bool:
    return number(text) is not None


class Unreadable(Exception):
    """Raised with the index of a cell that is no clear number, and what is wrong with it."""


def numbers(cells: pl.Series, delimiter: str, clock: bool) -> NDArray[np.float64]:
    """Return a column's numbers, whose decimal mark is a point or a comma.

    1,234 is read as a decimal, and is refused if other cells make that doubtful.
    """
    values = cells.cast(pl.Float64, strict=False)
    rows = values.is_null().arg_true()
    if cells[rows].str.contains("[,，]").any():
        rows = pl.int_range(len(cells), eager=True)
    text = cells[rows].str.strip_chars(PADDING).str.normalize("NFKC").str.replace("−", "-", literal=True)
    text = text.str.replace(r"""^="([^"]*)"$|^'([-+].*)""", "$1$2")
    doubts = {mark: text.str.contains(rf"{_FIRST_GROUP}[{mark}]\d{{3}}$") for mark in ",."}
    sure = ~(doubts[","] | doubts["."])
    for mark in ".,' ’":
        grouped = sure & text.str.contains(rf"{_FIRST_GROUP}([{mark}]\d{{3}})+([.,&&[^{mark}]]\d+)?$")
        text = text.str.replace_all(mark, "", literal=True).zip_with(grouped, text) if grouped.any() else text
    comma, point = ((sure & text.str.contains(mark, literal=True)).any() for mark in ",.")
    text = text.str.replace(",", ".", literal=True)
    others = text.cast(pl.Float64, strict=False)
    if clock:
        hours, minutes, seconds = text.str.extract_groups(_CLOCK).struct.unnest().cast(pl.Float64)
        others = others.fill_null(3600 * hours.fill_null(0) + 60 * minutes + seconds)

    if (wrong := others.is_null() & ~text.str.to_lowercase().is_in(NO_VALUE)).any():
        raise Unreadable(rows.filter(wrong)[0], "is not a number")
    for mark, doubtful in (",", point or (delimiter == "," and not comma)), (".", comma):
        if doubtful and doubts[mark].any():
            advice = "use a decimal point, and no thousands separator"
            raise Unreadable(rows.filter(doubts[mark])[0], f"is ambiguous: {advice}")
    found = values.to_numpy(writable=True)
    found[rows.to_numpy()] = others.to_numpy()
    return found


def merged(codes: Ints, values: list[T]) -> tuple[NDArray[np.int32], list[T]]:
    """Given codes into a list that may have repeats, return codes into its distinct values, and those values."""
    if len(set(values)) == len(values):
        return np.asarray(codes, np.int32), values
    different, places = distinct(values)
    return places.astype(np.int32)[codes], different
