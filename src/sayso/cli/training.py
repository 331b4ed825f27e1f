"""`train`, `check` and `cache`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal, cast, get_args

import typer

from sayso.cli.people import AsJson, Far
from sayso.cli.printing import bars
from sayso.errors import SaysoError

MOST_LISTED = 50

ClusterAddress = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, whose workers see the audio at the same paths.")
]
VectorFiles = Annotated[
    list[Path] | None,
    typer.Option("--vectors", metavar="FILE", help="Embeddings in place of audio: .npz, .ark or .scp. Repeatable."),
]
# These repeat the library's types, which cannot be imported without numpy.
Condition = Literal["global", "speaker", "prompted", "free"]
Band = Literal["telephone", "wide"]
Scoring = Literal["cosine", "plda", "fused"]


def train(
    development: Annotated[Path, typer.Argument(metavar="DEV", help="A list, a Kaldi data directory or a folder.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    condition: Annotated[
        Condition | None,
        typer.Option(
            case_sensitive=False, help="One phrase for all, one each, a prompt, or any speech. Audio needs it."
        ),
    ] = None,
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
    vectors: VectorFiles = None,
    scoring: Annotated[
        Scoring | None, typer.Option(case_sensitive=False, help="With --vectors. Default: both, fused.")
    ] = None,
    normalisation: Annotated[
        str | None,
        typer.Option(metavar="KIND", help="With --vectors: none, z, t, zt, tz, s, adaptive_s, ratio or shifted_ratio."),
    ] = None,
) -> None:
    """Train a model, and print the error rates to expect of it."""
    if vectors:
        for_audio = {
            "recipe": recipe != "default",
            "band": band,
            "embedding": embedding,
            "list": lists,
            "cluster": cluster,
        }
        if given := [name for name, value in for_audio.items() if value]:
            raise SaysoError(f"--{given[0]} is for audio. With --vectors, choose by --scoring and --normalisation")
        _train_on_vectors(development, output, vectors, background, scoring, normalisation, far, seed)
        return
    if scoring or normalisation:
        raise SaysoError("--scoring and --normalisation go with --vectors. For audio, the recipe chooses them")
    if condition is None:
        raise SaysoError(f"training on audio needs --condition: one of {', '.join(get_args(Condition))}")

    from sayso.decision.tail import DEFAULT_FAR
    from sayso.files import require_writable
    from sayso.runtime.cluster import open_runner
    from sayso.training import pipeline, summary
    from sayso.training.processes import open_processes
    from sayso.training.recipe import read_recipe

    if any("=" not in each for each in lists or []):
        raise SaysoError("--list takes NAME=PATH")
    refuse_to_overwrite(output, development, background, recipe, embedding, *(e.partition("=")[2] for e in lists or []))
    chosen = read_recipe(recipe)
    require_writable(output)  # So that a bad path costs no training.
    with (
        _naming_the_skipped() as skipped,
        bars() as progress,
        open_processes(progress) if cluster is None else open_runner(cluster, progress) as work,
    ):
        model = pipeline.train(
            development,
            condition,
            background=None if (background or "").lower() == "none" else background or pipeline.DEFAULT,
            recipe=chosen.model_copy(update={"band": band}) if band else chosen,
            seed=seed,
            far=DEFAULT_FAR if far is None else far,
            embedding=embedding,
            lists={name: path for name, _, path in (each.partition("=") for each in lists or [])},
            work=work,
            skipped=skipped,
        )
    model.save(output)
    typer.echo(f"Wrote {output} (model {model.id}).")
    typer.echo("\n".join(summary.expectations(model)))


def _train_on_vectors(
    development: Path,
    output: Path,
    files: list[Path],
    background: str | None,
    scoring: Scoring | None,
    normalisation: str | None,
    far: float | None,
    seed: int,
) -> None:
    from sayso.decision.tail import DEFAULT_FAR
    from sayso.lists import NAMES_ONLY, Utterance, read_development
    from sayso.lists.vectors import read_vectors
    from sayso.scoring.normalisation import Kind
    from sayso.systems.vectors import VectorModel, load_vector_model
    from sayso.training.vectors import description, train_vector_model
    from sayso.verifier import BUNDLED, is_model

    refuse_to_overwrite(output, development, background, *files)
    prior: VectorModel | list[Utterance] | None = None
    if background and background.lower() != "none":
        trained = background == BUNDLED or (Path(background).is_file() and is_model(background))
        prior = load_vector_model(background) if trained else read_development(background, NAMES_ONLY)
    with _naming_the_skipped() as skipped:
        model = train_vector_model(
            read_vectors(*files),
            read_development(development, NAMES_ONLY),
            background=prior,
            scoring=scoring or "fused",
            normalisation=cast(Kind, (normalisation or "none").lower().replace("-", "_")),
            far=DEFAULT_FAR if far is None else far,
            seed=seed,
            skipped=skipped,
        )
    model.save(output)
    typer.echo("\n".join([f"Wrote {output}.", *description(model)]))


@contextmanager
def _naming_the_skipped() -> Iterator[list[str]]:
    """Yield a list for skipped recordings, and print it at the end, even after a failure that they may explain."""
    skipped: list[str] = []
    try:
        yield skipped
    finally:
        for line in skipped[:MOST_LISTED]:
            typer.echo(f"Skipped {line}", err=True)
        if len(skipped) > MOST_LISTED:
            typer.echo(f"Skipped {len(skipped) - MOST_LISTED} more: `sayso check` lists them all.", err=True)


def check(
    listed: Annotated[Path, typer.Argument(metavar="LIST", help="A list, a Kaldi data directory or a folder.")],
    against: Annotated[
        list[Path] | None,
        typer.Option(metavar="LIST", help="An enrolment or trial list that must share no speaker. Repeatable."),
    ] = None,
    as_json: AsJson = False,
    vectors: VectorFiles = None,
) -> None:
    """Say what a development list holds, what is wrong with it, and what to collect next."""
    from sayso.jobs import advice, checking
    from sayso.lists import NAMES_ONLY, read_development
    from sayso.lists.recordings import read_evaluation
    from sayso.lists.vectors import read_vectors
    from sayso.runtime.runner import Runner
    from sayso.verifier import BUNDLED, load

    audio = NAMES_ONLY if vectors else None
    recordings = read_development(listed, audio)
    others = [each for path in against for each in read_evaluation(path, audio)] if against else None
    if vectors:
        found = checking.check_vectors(read_vectors(*vectors), recordings, others)
    else:
        with bars() as progress:
            found = checking.check(load(BUNDLED), recordings, others, Runner(progress=progress))
    if as_json:
        typer.echo(json.dumps({**asdict(found), "next_steps": advice.next_steps(found)}, indent=2))
        return
    for line in advice.description(found):
        typer.echo(line if line.isprintable() else ascii(line)[1:-1])  # A file's name may hold a terminal's codes.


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
