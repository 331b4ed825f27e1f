"""A column of numbers, whose decimal mark is a point or a comma."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sayso.lists.cells import NO_VALUE, PADDING

_FIRST_GROUP = r"^[-+]?[1-9]\d{0,2}"
_CLOCK = r"^(?:1899-12-3[01] )?(?:(\d+):)?(\d+):([0-5]\d(?:\.\d+)?)$"  # A workbook's times come with its day zero.


class Unreadable(Exception):
    """Raised with the index of a cell that is no clear number, and what is wrong with it."""


def read(cells: pl.Series, delimiter: str, clock: bool) -> NDArray[np.float64]:
    """Return the cells' numbers. 1,234 is read as a decimal, and is refused if other cells make that doubtful."""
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
    numbers = values.to_numpy(writable=True)
    numbers[rows.to_numpy()] = others.to_numpy()
    return numbers
