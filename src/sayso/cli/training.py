"""`train` and `cache`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from sayso.cli.people import Far
from sayso.cli.progress import bars
from sayso.errors import SaysoError

MOST_LISTED = 50

ClusterAddress = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, whose workers see the audio at the same paths.")
]


class Condition(StrEnum):
    GLOBAL = "global"
    SPEAKER = "speaker"
    PROMPTED = "prompted"
    FREE = "free"


class Band(StrEnum):
    TELEPHONE = "telephone"
    WIDE = "wide"


def train(
    development: Annotated[Path, typer.Argument(metavar="DEV", help="A list, a Kaldi data directory or a folder.")],
    condition: Annotated[
        Condition, typer.Option(case_sensitive=False, help="One phrase for all, one each, a prompt, or any speech.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    background: Annotated[
        str | None,
        typer.Option(
            metavar="LIST|MODEL|bundled|none", help="Text-independent speech. Default: the pulled or bundled model."
        ),
    ] = None,
    recipe: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="default, aronowitz-full, aronowitz-small, ning, or a TOML file.")
    ] = "default",
    band: Annotated[Band | None, typer.Option(help="Default: the recipe's, which is the telephone band.")] = None,
    far: Far = None,
    embedding: Annotated[
        str | None, typer.Option(metavar="FILE|REPO|none", help="An ONNX network to use in place of the pulled one.")
    ] = None,
    lists: Annotated[
        list[str] | None, typer.Option("--list", metavar="NAME=PATH", help="Another list that the recipe names.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N")] = 0,
    cluster: ClusterAddress = None,
) -> None:
    """Train a model, and print the error rates to expect of it."""
    from sayso.files import whole
    from sayso.runtime.cluster import open_runner
    from sayso.scoring.thresholds import DEFAULT_FAR
    from sayso.training import pipeline, summary
    from sayso.training.processes import open_processes
    from sayso.training.recipe import read_recipe

    if any("=" not in each for each in lists or []):
        raise SaysoError("--list takes NAME=PATH")
    refuse_to_overwrite(output, development, background, recipe, embedding, *(e.partition("=")[2] for e in lists or []))
    chosen = read_recipe(recipe)
    skipped: list[str] = []
    try:
        # The file is opened first, so that a bad path costs no training.
        with (
            whole(output, "wb") as file,
            bars() as progress,
            open_processes(progress) if cluster is None else open_runner(cluster, progress) as work,
        ):
            model = pipeline.train(
                development,
                condition.value,
                background=None if (background or "").lower() == "none" else background or pipeline.DEFAULT,
                recipe=chosen.model_copy(update={"band": band.value}) if band else chosen,
                seed=seed,
                far=DEFAULT_FAR if far is None else far,
                embedding=embedding,
                lists={name: path for name, _, path in (each.partition("=") for each in lists or [])},
                work=work,
                skipped=skipped,
            )
            file.write(model.to_bytes())
    finally:
        for line in skipped[:MOST_LISTED]:
            typer.echo(f"Skipped {line}", err=True)
        if len(skipped) > MOST_LISTED:
            typer.echo(f"Skipped {len(skipped) - MOST_LISTED} more: `sayso check` lists them all.", err=True)
    typer.echo(f"Wrote {output} (model {model.id}).")
    typer.echo("\n".join(summary.expectations(model)))


def cache(clear: Annotated[bool, typer.Option("--clear", help="Delete everything in it.")] = False) -> None:
    """Show or clear the cache of features, statistics and finished passes."""
    from sayso.runtime.cache import Cache

    kept = Cache()
    if clear:
        kept.trim(0)
    typer.echo(f"{kept.folder}: {kept.size() / 1e9:.2f} GB of at most {kept.gigabytes:g} GB")


def refuse_to_overwrite(output: Path, *inputs: str | Path | None) -> None:
    if output.exists() and any(given and Path(given).exists() and output.samefile(given) for given in inputs):
        raise SaysoError(f"{output} is one of the inputs: give another file to write")
