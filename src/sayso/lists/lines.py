"""Reading the text of a list in pieces, so that a long one is never in memory as a whole."""

import io
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import polars as pl
import webencodings
from fastexcel import FastExcelError

from sayso.errors import ListError

T = TypeVar("T")
Where = str | PathLike[str]

_PIECE = 1 << 23
_WORKBOOKS = (".xlsx", ".xlsm", ".ods")  # Not .xls, whose reader panics on a damaged file.
_ADVICE = "save it as CSV UTF-8"


def one_ahead(items: Iterator[T]) -> Generator[T]:
    """Yield the items, while another thread makes the next one. Polars and the disk work without Python's lock."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item


def lines_of(path: Where) -> Iterator[str]:
    return (line for piece in pieces_of(path) for line in io.StringIO(piece))


def pieces_of(path: Where, is_list: Callable[[str], bool] = bool) -> Generator[str]:
    """Yield pieces of whole lines. The file is in UTF-8, or in UTF-16 if a byte-order mark says so.

    A workbook is one piece: the first sheet that `is_list`, or else the first of all.
    """
    rest, line = "", 1
    try:
        with Path(path).open("rb") as file:
            if Path(path).suffix.lower() in _WORKBOOKS:
                yield _sheet(file.read(), is_list)
                return
            texts, _ = webencodings.iter_decode(iter(lambda: file.read(_PIECE), b""), "utf-8", errors="strict")
            newlines = io.IncrementalNewlineDecoder(None, translate=True)
            for text in map(newlines.decode, texts):
                if "\0" in text:
                    raise ListError(f"{path}: this is not a text file in UTF-8: {_ADVICE}")
                lines, end, rest = (rest + text).rpartition("\n")
                if len(rest) > 1_000_000:
                    raise ListError(f"{path}: a line has over a million characters, so this is not a list")
                last = rest + "\n" if rest and not file.peek(1) else ""
                yield f"{lines}{end}{last}"
                rest = "" if last else rest
                line += text.count("\n")
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        raise ListError(f"{path}: line {line} is not text in UTF-8: {_ADVICE}") from error
    except FastExcelError as error:
        raise ListError(f"{path}: this workbook cannot be read: {_ADVICE}") from error
    except FileNotFoundError as error:
        raise ListError(f"{path}: no such file") from error
    except OSError as error:
        raise ListError(f"{path}: {error.strerror}") from error


def _sheet(workbook: bytes, is_list: Callable[[str], bool]) -> str:
    as_shown: dict[str, Any] = {"read_options": {"skip_rows": 0}, "drop_empty_rows": False, "raise_if_empty": False}
    sheets = pl.read_excel(workbook, sheet_id=0, has_header=False, infer_schema_length=0, **as_shown)
    texts = [sheet.write_csv(include_header=False, separator="\t") for sheet in sheets.values()]
    return next(filter(is_list, texts), "".join(texts[:1]))
