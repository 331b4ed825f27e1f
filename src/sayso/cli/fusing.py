"""`calibrate` and `fuse`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sayso.cli.scoring import OutputFormat
from sayso.cli.training import refuse_to_overwrite

if TYPE_CHECKING:
    from sayso.jobs.fusing import Systems

ScoreLists = Annotated[list[Path], typer.Argument(metavar="SCORES", help="A score list for each system.")]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="NAME", help="The column of scores: once for all the lists, or once for each."),
]


def calibrate(
    scores: ScoreLists,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The weights to write, as JSON.")],
    key: Annotated[Path | None, typer.Option(help="A trial list with the labels, if the scores have none.")] = None,
    columns: Columns = None,
    target_prior: Annotated[float, typer.Option(help="The prior at which the fit is to be best.")] = 0.5,
) -> None:
    """Fit the weights that make a log-likelihood ratio of one system's scores, or of several systems'."""
    from sayso.cli.evaluate import print_table
    from sayso.evaluation import tables
    from sayso.files import whole
    from sayso.jobs import fusing

    refuse_to_overwrite(output, key, *scores)
    systems = fusing.read_systems(scores, columns or ["score"], key)
    weights = fusing.fit(systems, target_prior)
    with whole(output) as file:
        file.write(weights.model_dump_json(indent=2) + "\n")
    named = [f"{path}" + f" ({column})" * (column != "score") for path, column in systems.sources]
    rows = [*zip(named, (each.weight for each in weights.systems), systems.scores.T, strict=True)]
    rows.append(("Calibrated, with this offset", weights.offset, weights.apply(systems.scores)))
    print_table(tables.weighted(rows, systems.labels()))
    typer.echo(f"Wrote {output}{_gaps(systems, 'left out')}. Measure its gain on other trials.", err=True)


def fuse(
    scores: ScoreLists,
    weights: Annotated[Path, typer.Option(metavar="FILE", help="What `sayso calibrate` wrote.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The score list to write.")],
    columns: Columns = None,
    format: OutputFormat = "csv",
) -> None:
    """Apply fitted weights to score lists, which come in the order that they had in `calibrate`."""
    from sayso.jobs import fusing
    from sayso.lists import write_scores

    refuse_to_overwrite(output, weights, *scores)
    fitted = fusing.Weights.read(weights)
    known = [each.column for each in fitted.systems]
    systems = fusing.read_systems(scores, columns or (known if len(set(known)) > 1 else known[:1]))
    write_scores(systems.trials, fusing.fuse(systems, fitted), output, format)
    typer.echo(f"Wrote {len(systems.trials):,} trials to {output}{_gaps(systems, 'unscored')}.", err=True)


def _gaps(systems: "Systems", fate: str) -> str:
    import numpy as np

    unscored, extra = int(np.isnan(systems.scores).any(axis=1).sum()), systems.left_out
    lacking = f"; {fate} for lack of a system's score: {unscored:,}" if unscored else ""
    return lacking + (f"; left out as not in {systems.trials.path}: {extra:,}" if extra else "")
