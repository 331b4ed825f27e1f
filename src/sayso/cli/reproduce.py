"""`reproduce`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from sayso.cli.progress import bars
from sayso.errors import SaysoError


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
