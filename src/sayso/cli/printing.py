"""What several commands print."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from sayso.accounts.people.profiles import Profile
    from sayso.results import Result
    from sayso.runtime.runner import Progress


def show(result: "Result", as_json: bool) -> None:
    from sayso.results import left_out_in_words

    if as_json:
        typer.echo(json.dumps(asdict(result)))
        return
    typer.echo(f"{result.decision} ({result.reason}): {result.advice}" if result.reason else result.decision)
    if result.left_out:
        typer.echo(f"Left out {left_out_in_words(result.left_out)}.", err=True)
    if result.score is not None:
        typer.echo(f"score {result.score:.2f}, threshold {result.threshold:.2f} (false-accept rate {result.far:g})")


def print_rows(rows: Iterable[Iterable[object]]) -> None:
    for row in rows:
        typer.echo("\t".join(map(str, row)))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def say_erased(profile: "Profile") -> None:
    takes = counted(profile.takes, "take")
    typer.echo(f"Erased {profile.name}, with {takes}. The audit log records it under {profile.id}.")


@contextmanager
def bars() -> Iterator["Progress"]:
    """Yield a function that shows progress bars, on standard error and only at a terminal."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    title = progress.TextColumn("{task.description}", markup=False)
    columns = title, progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()
    with progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as shown:

        def track(results: Iterable[Any], description: str, total: int) -> Iterator[Any]:
            task = shown.add_task(description, total=total)
            try:
                for result in results:
                    yield result
                    shown.advance(task)
            finally:
                shown.remove_task(task)

        yield track
