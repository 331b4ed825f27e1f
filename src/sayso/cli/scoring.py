"""`score`, `compare` and `demo`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from sayso.cli import status
from sayso.cli.people import AsJson, Channel, Far, Format, ModelPath
from sayso.cli.printing import bars, show
from sayso.cli.pull import mention_pull
from sayso.cli.training import ClusterAddress, VectorFiles, refuse_to_overwrite
from sayso.errors import SaysoError

OutputFormat = Annotated[Literal["csv", "kaldi"], typer.Option(help="Kaldi's has only model, test and score.")]


def score(
    trials: Annotated[Path, typer.Option(metavar="LIST", help="The trial list.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The score list to write.")],
    enrol: Annotated[
        Path | None, typer.Option(metavar="LIST", help="The enrolment list. Leave it out for a list of pairs.")
    ] = None,
    model: ModelPath = None,
    far: Far = None,
    audio: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder or Kaldi data directory that the lists refer to.")
    ] = None,
    format: OutputFormat = "csv",
    cluster: ClusterAddress = None,
    alone: Annotated[bool, typer.Option("--alone", help="Judge each model as if nobody else were enrolled.")] = False,
    vectors: VectorFiles = None,
) -> None:
    """Score every trial of a list."""
    import numpy as np

    from sayso import lists
    from sayso.evaluation.rates import SCORED_BY, SCORED_FAR

    refuse_to_overwrite(output, enrol, model, *vectors or [])  # The trial list loses nothing by becoming its scores.
    if vectors:
        from sayso.jobs.vectors import score_vectors
        from sayso.lists.vectors import read_vectors
        from sayso.systems.vectors import load_vector_model

        if audio or cluster:
            raise SaysoError(f"--{'audio' if audio else 'cluster'} is for audio, and does not go with --vectors")
        if far is not None and not model:
            raise SaysoError("a false-accept rate needs a --model: make one with `sayso train --vectors`")
        back_end, given = load_vector_model(model) if model else None, read_vectors(*vectors)
        enrolments, listed = lists.read_enrolled_trials(enrol, trials, lists.NAMES_ONLY)
        columns = score_vectors(back_end, given, enrolments, listed, far=far, as_store=not alone)
        decider = (back_end.id, back_end.default_far) if back_end else None
    else:
        from sayso.jobs.detector import load_with_detector
        from sayso.jobs.scoring import score_trials
        from sayso.runtime.cluster import open_runner

        verifier = load_with_detector(model)
        enrolments, listed = lists.read_enrolled_trials(enrol, trials, audio)
        with bars() as progress, open_runner(cluster, progress) as work:
            columns = score_trials(verifier, enrolments, listed, far=far, work=work, as_store=not alone)
        decider = verifier.id, verifier.default_far
    if decider:
        named = {SCORED_BY: decider[0], SCORED_FAR: np.format_float_positional(far or decider[1])}
        columns |= {name: lists.Coded.constant(text, len(listed)) for name, text in named.items()}
    lists.write_scores(listed, columns, output, format)
    unscored = int(np.isnan(np.asarray(columns["score"])).sum())
    note = f"; {unscored:,} have {'no vector' if vectors else 'unusable audio'} and no score" if unscored else ""
    typer.echo(f"Wrote {len(listed):,} trials to {output}{note}.", err=True)
    if vectors and not model:
        typer.echo("These are plain cosines. For decisions, give a --model from `sayso train --vectors`.", err=True)
    elif not vectors and not any(take.text for take in listed.tests):
        mention_pull(model)


def compare(
    a: Annotated[str, typer.Argument(metavar="A", help="A recording, or - for standard input.")],
    b: Annotated[str, typer.Argument(metavar="B", help="Another recording.")],
    model: ModelPath = None,
    far: Far = None,
    channel: Channel = None,
    format: Format = None,
    as_json: AsJson = False,
) -> None:
    """Are two recordings of one speaker: same, different or unsure? Exits with 0 to accept, 1 to reject, 3 to retry."""
    from sayso.audio import Clip
    from sayso.jobs.detector import load_with_detector

    if a == b == "-":
        raise SaysoError("standard input holds one recording: give - only once")
    first, second = (Clip(path, channel=channel, format=format) for path in (a, b))
    result = load_with_detector(model).compare(first, second, far)
    if not as_json and result.odds:
        typer.echo(f"{result.verdict}: the odds on one speaker are {result.odds}")
    show(result, as_json)
    mention_pull(model)
    raise typer.Exit(status.OF_DECISION[result.decision])


def demo() -> None:
    """Enrol a voice, then try that voice, another voice, other words and silence."""
    from importlib.resources import files

    import numpy as np

    from sayso.audio import Source
    from sayso.verifier import load

    folder, model = files("sayso") / "data" / "demo", load()
    phrase = json.loads((folder / "samples.json").read_text("utf-8"))["enrol-1.opus"]["text"]
    voiceprint = model.enrol([(folder / f"enrol-{take}.opus").read_bytes() for take in (1, 2, 3)], phrase)
    attempts: dict[str, Source] = {
        "the same voice": (folder / "same-voice.opus").read_bytes(),
        "another voice": (folder / "other-voice.opus").read_bytes(),
        "the same voice, other words": (folder / "other-words.opus").read_bytes(),
        "silence": (np.zeros(24000), 8000),
    }
    results = {what: model.verify(voiceprint, audio) for what, audio in attempts.items()}
    typer.echo("The voices are synthetic, made with Piper. Everything else is the real code and model.\n")
    typer.echo(f'Enrolled one voice from three takes of "{phrase}"\n')
    for what, result in results.items():
        measured = "" if result.score is None else f"score {result.score:6.1f}, threshold {result.threshold:.1f}"
        typer.echo(f"  {what:<30}{result.decision:<8}{measured:<30}{result.reason or ''}".rstrip())
