"""`info` and `embed`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from sayso.cli.people import AsJson, ModelPath
from sayso.cli.printing import bars
from sayso.errors import UnusableAudio


def info(
    model: Annotated[
        Path | None,
        typer.Argument(metavar="[MODEL]", help="A file, or `bundled`. Default: the pulled model, if there is one."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say what a model is and how it was made."""
    from sayso.checks import synthetic
    from sayso.systems.vectors import is_vector_model, load_vector_model
    from sayso.training import summary, vectors
    from sayso.verifier import load

    if model and is_vector_model(model):
        found = load_vector_model(model)
        typer.echo(json.dumps(vectors.facts(found), indent=2) if as_json else "\n".join(vectors.description(found)))
        return
    loaded = load(model)
    typer.echo(json.dumps(summary.facts(loaded), indent=2) if as_json else "\n".join(summary.description(loaded)))
    if not as_json and (check := synthetic.pulled()):
        typer.echo(check.detector.summary())


def embed(
    sources: Annotated[
        list[Path], typer.Argument(metavar="SOURCE", help="Lists, Kaldi data directories, folders or audio files.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="A .npz file or a Kaldi .ark.")],
    model: ModelPath = None,
    system: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: network, or else ivector, or else the first.")
    ] = None,
) -> None:
    """Write a unit vector for each recording, to be compared by cosine."""
    import numpy as np

    from sayso.jobs import embedding
    from sayso.lists.recordings import read_named
    from sayso.lists.vectors import check_names, write_vectors
    from sayso.runtime.runner import Runner
    from sayso.verifier import load

    loaded = load(model)
    names, clips = zip(*read_named(sources), strict=True)
    check_names(names, output)
    with bars() as progress:
        made = list(zip(names, embedding.embed(loaded, clips, system, Runner(progress=progress)), strict=True))
    reasons = [(name, reason) for name, reason in made if isinstance(reason, str)]
    for name, reason in reasons:
        typer.echo(f"Skipped {name!r}: {reason}", err=True)
    if len(reasons) == len(made):
        raise UnusableAudio(reasons[0][1], "no recording has usable speech, so nothing was written")
    kept, vectors = zip(*(each for each in made if not isinstance(each[1], str)), strict=True)
    write_vectors(kept, np.array(vectors), output)
    typer.echo(f"Wrote {len(kept):,} by {len(vectors[0]):,} numbers to {output}.", err=True)
