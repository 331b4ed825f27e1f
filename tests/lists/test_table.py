import csv
import io
import random
from itertools import product

import polars as pl
import pytest

from sayso.errors import ListError
from sayso.lists import cells, read_table

CELLS = ["x", "é", "", " ", " y ", '"q"', '"a,b"', '"a;b"', '"a""b"', '""', '"l\nm"', '5" d', ' "z"', "7", "'", "\\"]


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|", " "])
def test_cells_are_those_that_the_standard_library_finds(delimiter, lay):
    draw = random.Random(0)
    for _ in range(150):
        some = draw.sample(CELLS, 3)
        rows = [draw.choices(some, k=draw.choice([0, 1, 2, 3, 3, 3, 3, 4])) for _ in range(3)]
        body = "".join(delimiter.join(row) + "\n" for row in [["x"] * 3, *rows])
        lines = io.StringIO(body)
        split = (
            map(str.split, lines) if delimiter == " " else csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        )
        expected = {n: [*map(cells.clean, row), "", "", ""] for n, row in enumerate(split, 2)}
        path = lay(f"model{delimiter}path{delimiter}text\n{body}")
        if any(cell for row in expected.values() for cell in row[3:]):
            with pytest.raises(ListError, match="cells for 3 columns"):
                read_table(path, ["model"])
            continue
        read = {n: list(map(cells.clean, row)) for n, *row in read_table(path, ["model"]).frame.iter_rows()}
        assert read == {n: row[:3] for n, row in expected.items() if any(row)}, body


def test_the_cells_that_skip_cleaning_and_escaping_need_neither():
    letters = [*"a1.-/_ =+'\",\\\n", "\u0301", "\xa0", "\u212b"]
    texts = ["".join(each) for length in range(4) for each in product(letters, repeat=length)]
    for spell in cells.clean, cells.name, cells.escape:
        assert cells.respelled(pl.Series(texts), spell).to_list() == list(map(spell, texts))
