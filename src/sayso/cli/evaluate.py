"""`eval` and `reproduce`, which measure error rates."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from sayso.cli.printing import bars
from sayso.cli.training import refuse_to_overwrite
from sayso.errors import SaysoError

if TYPE_CHECKING:
    from sayso.evaluation.results import Results
    from sayso.evaluation.tables import Table


def evaluate(
    scores: Annotated[Path, typer.Argument(help="A score list, from `sayso score` or another toolkit.")],
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="The column to measure (default: score). Repeat it to compare columns."),
    ] = None,
    key: Annotated[Path | None, typer.Option(help="A trial list with the labels, if the scores have none.")] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Give results for each value of a column (default: gender and line)."),
    ] = None,
    distances: Annotated[bool, typer.Option("--distances", help="Lower scores mean more alike: turn them.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    report: Annotated[Path | None, typer.Option(metavar="OUT.html", help="Write a self-contained report.")] = None,
    det: Annotated[Path | None, typer.Option(metavar="OUT.png", help="Write the DET plot: .png, .svg or .pdf.")] = None,
    target_prior: Annotated[float, typer.Option(help="The DCF's prior probability of a target.")] = 0.01,
    miss_cost: Annotated[float, typer.Option(help="The DCF's cost of a false reject.")] = 10.0,
    false_accept_cost: Annotated[float, typer.Option(help="The DCF's cost of a false accept.")] = 1.0,
) -> None:
    """Measure the errors in a score list: EER, DCF and Cllr, with intervals, and the spoofs that get in."""
    from sayso.evaluation import results as measuring
    from sayso.evaluation import tables
    from sayso.evaluation.metrics import Costs
    from sayso.lists import read_scores

    costs = Costs(target_prior, miss_cost, false_accept_cost)
    if det and det.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise SaysoError(f"{det}: the DET plot's name must end in .png, .svg or .pdf")
    if report and det and report.resolve() == det.resolve():
        raise SaysoError(f"{report} is named for both the report and the DET plot")
    for output in filter(None, (report, det)):
        refuse_to_overwrite(output, scores, key)
    first, *rest = dict.fromkeys(column or ["score"])
    listed = read_scores(scores, first, key=key, by=by or (), optional=measuring.USEFUL_COLUMNS)
    others = {name: read_scores(scores, name, key=key).scores for name in rest}
    if distances:
        listed, others = replace(listed, scores=-listed.scores), {name: -each for name, each in others.items()}
    results = measuring.evaluate(listed, name=str(scores), column=first, others=others, by=by or (), costs=costs)
    if det and not results.separations():
        raise SaysoError(f"{scores}: a DET plot needs both target and non-target trials")
    if report or det:
        _write(results, scores.name, report, det)
    if as_json:
        typer.echo(json.dumps(results.as_json(), indent=2, allow_nan=False))
        for warning in tables.warnings(results):
            typer.echo(warning, err=True)
    else:
        _print(results)


def _write(results: "Results", title: str, report: Path | None, det: Path | None) -> None:
    from sayso.evaluation.plots import render
    from sayso.evaluation.report import page, systems_plot
    from sayso.files import whole

    if report:
        with whole(report) as file:
            file.write(page(results, title))
    if det:
        with whole(det, "wb") as file:
            file.write(render(systems_plot(results), det.suffix[1:].lower()))


def print_table(table: "Table") -> None:
    typer.echo("\n".join(_lines(table)))


def _print(results: "Results") -> None:
    from sayso.evaluation import tables

    shown = [tables.overview(results), *(tables.by_group(*each) for each in results.groups.items())]
    shown = [table for table in [*shown, *tables.spoofs(results)] if table.rows]
    notes = [table.note for table in shown if table.note] + tables.method(results)
    blocks = [list(map(_printable, tables.counts(results))), *map(_lines, shown), notes]
    typer.echo("\n\n".join("\n".join(block) for block in blocks))


def _lines(table: "Table") -> list[str]:
    from rich.cells import cell_len, set_cell_size

    body = [[f"{cell.text} ({cell.interval})" if cell.interval else cell.text for cell in row] for row in table.rows]
    rows = [list(map(_printable, row)) for row in [table.header, *body]]
    widths = [max(map(cell_len, texts)) for texts in zip(*rows, strict=True)]
    return ["   ".join(map(set_cell_size, row, widths)).rstrip() for row in rows]


def _printable(text: str) -> str:
    """Keep a list's control characters from reaching the terminal."""
    return text if text.isprintable() else repr(text)


def reproduce(
    paper: Annotated[Literal["aronowitz", "ning"], typer.Argument(case_sensitive=False)],
    corpus: Annotated[Path, typer.Argument(metavar="BENCH", help="A folder of sets, as docs/papers.md lays out.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT", help="The folder to write to.")],
    seed: Annotated[int, typer.Option(min=0, metavar="N")] = 0,
) -> None:
    """Rebuild a paper's tables and test its claims. If it is interrupted, the same command carries on."""
    from threadpoolctl import threadpool_limits

    from sayso.experiments import aronowitz, ning, writing
    from sayso.runtime.runner import Runner

    if not corpus.is_dir():
        raise SaysoError(f"{corpus}: no such folder")
    output.mkdir(parents=True, exist_ok=True)  # First, so that a bad path costs no training.
    experiment = aronowitz.reproduce if paper == "aronowitz" else ning.reproduce
    with bars() as progress, threadpool_limits(1):
        work = Runner(progress=progress)
        findings = experiment(corpus, work, seed)
    writing.write(findings, output)
    work.cache.trim()
    for note in findings.notes:
        typer.echo(note, err=True)
    for claim in findings.claims:
        typer.echo(f"{claim.text} ({claim.corpus}, {claim.measure}): {claim.verdict}")
    typer.echo(f"Wrote {output / writing.REPORT}, with {len(findings.tables)} tables.")
