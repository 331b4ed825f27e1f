"""`sayso store`: status, the audit log, keys, backups and changes of model."""

import json
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import track

from sayso.accounts import audit, open_store, upkeep
from sayso.accounts.attempts import cohort
from sayso.accounts.people import directory, voiceprints
from sayso.cli import status
from sayso.cli.people import Far, ModelPath, StoreUrl
from sayso.cli.printing import counted, print_rows
from sayso.errors import SaysoError
from sayso.verifier import load

app = typer.Typer(rich_markup_mode=None)


@app.command("status")
def show_status(store: StoreUrl = None, model: ModelPath = None, far: Far = None) -> None:
    """Print where the store and its key file are, what it holds, and the error rates that it shows, as JSON."""
    with open_store(store, create=False) as opened:
        places, verifier = {"store": opened.database.name, "key_file": str(opened.keyring.path)}, load(model)
        verifier.threshold(far)  # This refuses a rate that the model cannot keep.
        errors = cohort.report(opened, verifier, verifier.default_far if far is None else far)
        typer.echo(json.dumps({**places, **upkeep.status(opened), **errors}, indent=2))


@app.command()
def events(
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="From this day or moment, such as 2026-03-01.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Up to just before this one. Both are in UTC.")
    ] = None,
    reference: Annotated[str | None, typer.Option(help="Only those of the calls with this reference.")] = None,
    names: Annotated[bool, typer.Option("--names", help="Add each person's name, and each key's label.")] = False,
    store: StoreUrl = None,
) -> None:
    """Print the audit log as JSON lines, oldest first."""

    def seconds(moment: str | None) -> float | None:
        try:
            return None if moment is None else audit.seconds_at(datetime.fromisoformat(moment))
        except ValueError:
            raise SaysoError(f"a time is written as 2026-03-01 or 2026-03-01T09:30:00Z, not {moment!r}") from None

    which = audit.Filter(reference=reference, since=seconds(since), until=seconds(until))
    with open_store(store, create=False) as opened:
        for page in audit.pages(opened, which):
            shown = directory.with_names(opened, page) if names else page
            typer.echo("\n".join(json.dumps(event.as_json()) for event in shown))


@app.command()
def decisions(
    days: Annotated[int, typer.Option(min=1, max=366, help="How far back to go, today included.")] = 30,
    store: StoreUrl = None,
) -> None:
    """Print the day (in UTC), action, outcome and count of each kind of decision."""
    with open_store(store, create=False) as opened:
        print_rows(vars(each).values() for each in audit.tallies(opened, days))


@app.command()
def sweep(store: StoreUrl = None) -> None:
    """Erase the voices of profiles that have expired. The service does this every hour."""
    with open_store(store, create=False) as opened:
        typer.echo(f"{upkeep.sweep(opened)} expired.")


@app.command()
def rotate_key(store: StoreUrl = None) -> None:
    """Add a master key to the key file, and move the store to it."""
    with open_store(store, create=False) as opened:
        typer.echo(f"The store now uses key {upkeep.rotate_key(opened)}. Back up {opened.keyring.path} again.")
    typer.echo("Remove the older keys from that file once no backup or other store needs them.")


@app.command()
def rebuild(
    model: ModelPath = None,
    prune: Annotated[bool, typer.Option("--prune", help="Then drop other models' for those it serves.")] = False,
    store: StoreUrl = None,
) -> None:
    """Make everyone's voiceprint for a model from their kept takes. If stopped, it goes on where it left off."""
    verifier, console = load(model), Console(stderr=True)
    with open_store(store, create=False) as opened:
        work, total = voiceprints.rebuild_all(opened, verifier), voiceprints.count_missing(opened, verifier)
        errors = [
            error for _, error in track(work, "Rebuilding", total, console=console, disable=not console.is_terminal)
        ]
        typer.echo(f"Rebuilt {errors.count(None)} voiceprints for model {verifier.id}.")
        if prune:
            typer.echo(f"Dropped {voiceprints.prune(opened, verifier)} of other models.")
            errors = [error for _, error in voiceprints.rebuild_all(opened, verifier)]  # Pruning may have found more.
    for error in filter(None, errors):
        typer.echo(f"sayso: {error}", err=True)
    if any(errors):
        raise typer.Exit(status.BAD_INPUT)


@app.command()
def backup(file: Path, store: StoreUrl = None) -> None:
    """Copy the store, still encrypted, to a new file. The service may keep running."""
    with open_store(store, create=False) as opened:
        upkeep.backup(opened, file)
        typer.echo(f"Wrote {file}. Restoring it needs {opened.keyring.path}: keep a copy of that somewhere else.")


@app.command()
def restore(file: Path, store: StoreUrl = None) -> None:
    """Fill a new store from a backup."""
    repeated = upkeep.restore(file, store)
    typer.echo(f"Restored {file}.")
    if repeated:
        typer.echo(f"Repeated {counted(repeated, 'erasure')} or revocation{'s' * (repeated != 1)} made since.")
