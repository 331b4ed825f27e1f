"""Findings as files: `report.md`, a CSV file for each table and for the claims, and DET plots."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import quote

from sayso.evaluation.bootstrap import Estimate
from sayso.evaluation.det import det_plot
from sayso.evaluation.plots import render
from sayso.experiments.findings import Cell, Claim, Findings, Table
from sayso.files import whole
from sayso.lists import cells

REPORT = "report.md"


def write(findings: Findings, folder: Path) -> None:
    """Write the tables, the plots and then the report, so that a folder with a report has all that it links to."""
    parts = [f"# {findings.title}", findings.method]
    parts += ["\n".join(f"- {_plain(note)}" for note in findings.notes)] if findings.notes else []
    parts += ["## Claims", _claims(findings.claims, folder)]
    for table in findings.tables:
        parts += [f"## Table {table.number} on {_plain(table.corpus)}: {table.title}", *_table(table, folder)]
    with whole(folder / REPORT) as file:
        file.write("\n\n".join(parts) + "\n")


def _claims(claims: Sequence[Claim], folder: Path) -> str:
    header = ["claim", "measure", "corpus", "ours", "low", "high", "paper", "verdict"]
    rows = [[c.text, c.measure, c.corpus, *_numbers(c.effect, c.paper, 100), c.verdict] for c in claims]
    _write_csv(folder / "claims.csv", header, rows)
    shown = [[c.text, c.measure, _plain(c.corpus), _shown(c.effect, c.paper, 100, "+.0f"), c.verdict] for c in claims]
    return _markdown(["Claim", "Measure", "Corpus", "Percent", "Verdict"], shown)


def _table(table: Table, folder: Path) -> list[str]:
    name = f"table-{table.number}-{table.corpus}"
    listed = [[c.row, c.column, *_numbers(c.ours, c.paper, 1 if c.is_cost else 100)] for c in table.cells]
    _write_csv(folder / f"{name}.csv", ["row", "column", "ours", "low", "high", "paper"], listed)
    texts = {(cell.row, cell.column): _cell(cell) for cell in table.cells}
    rows, columns = (list(dict.fromkeys(side)) for side in zip(*texts, strict=True))
    grid = [[row, *(texts.get((row, column), "") for column in columns)] for row in rows]
    links = []
    for column, curves in table.plots.items():
        plot = f"det/{name}-{re.sub(r'[^a-z0-9]+', '-', column)}.svg"
        with whole(folder / plot, "wb") as file:
            file.write(render(det_plot(curves), "svg"))
        links.append(f"[{_plain(column)}]({quote(plot)})")
    return [
        _markdown([table.rows, *map(_plain, columns)], grid),
        *([f"DET plots: {', '.join(links)}"] if links else []),
    ]


def _cell(cell: Cell) -> str:
    return _shown(cell.ours, cell.paper, *((1, ".3f") if cell.is_cost else (100, ".2f")))


def _shown(ours: Estimate, paper: float | None, scale: float, form: str) -> str:
    text = f"{scale * ours.value:{form}}" if math.isfinite(ours.value) else "undefined"
    if interval := ours.interval:
        text += " ({} to {})".format(*(f"{scale * end:{form}}" for end in interval))
    return text if paper is None else f"{text} [{scale * paper:{form}}]"


def _numbers(ours: Estimate, paper: float | None, scale: float) -> list[float | None]:
    return [None if each is None else scale * each for each in (ours.value, *(ours.interval or (None, None)), paper)]


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[str | float | None]]) -> None:
    def text(value: str | float | None) -> str:
        if isinstance(value, str):
            return cells.escape(value)
        return f"{value:.4f}" if value is not None and math.isfinite(value) else ""

    with whole(path) as file:
        file.writelines(",".join(map(text, row)) + "\n" for row in (header, *rows))


def _markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _plain(text: str) -> str:
    """Escape a user's names, so that they do not act as Markdown or HTML."""
    return re.sub(r"([\\`*_\[\]<>|&#!~$])", r"\\\1", " ".join(text.split()))
