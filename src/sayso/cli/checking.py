"""`check`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from sayso.cli.people import AsJson
from sayso.cli.progress import bars
from sayso.cli.training import VectorFiles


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
