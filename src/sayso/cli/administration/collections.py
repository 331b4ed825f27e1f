"""`sayso collections`: development sets that colleagues record through the service's page."""

import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from sayso.accounts import exports, open_store
from sayso.accounts.enrolment import collecting
from sayso.cli.people import StoreUrl
from sayso.cli.printing import counted, print_rows, say_erased
from sayso.errors import SaysoError

app = typer.Typer(rich_markup_mode=None)
SetName = Annotated[str, typer.Argument(metavar="NAME", help="The collection.")]


@app.command("link")
def link(
    name: SetName,
    text: Annotated[str | None, typer.Option(help="What everyone says. Needed for a new collection.")] = None,
    consent: Annotated[str | None, typer.Option(help="What they agree to, in place of the standard words.")] = None,
    days: Annotated[float, typer.Option(help="How long the link lasts.")] = 14,
    url: Annotated[
        str | None, typer.Option(help="Where colleagues reach the service. Default: $SAYSO_HOST and $SAYSO_PORT.")
    ] = None,
    store: StoreUrl = None,
) -> None:
    """Print a link for colleagues: with --text to a new collection, or else a new link in place of the old."""
    if consent is not None and text is None:
        raise SaysoError("--consent is for a new collection, which also needs --text")
    collecting.checked_days(days)
    url = _own_address() if url is None else url
    if not re.fullmatch(r"https?://[^\s/#?]+[^\s#?]*", url, re.IGNORECASE):
        raise SaysoError(f"--url is an address such as https://voice.example.com, not {url!r}")
    with open_store(store) as opened:
        if text is not None:
            collecting.create(opened, name, text, collecting.CONSENT if consent is None else consent)
        typer.echo(f"{url.rstrip('/')}/#{collecting.invite(opened, collecting.get(opened, name), days)[1]}")
    if text is None:
        typer.echo(f"Any earlier link to {name} has stopped working.", err=True)


def _own_address() -> str:
    from sayso.service import settings

    chosen = settings.read()
    if not chosen.port:
        raise SaysoError("SAYSO_PORT is 0, which is any port: say where the service is with --url")
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(chosen.host, chosen.host)
    return f"http://{settings.address(host, chosen.port)}"


@app.command()
def speakers(name: SetName, store: StoreUrl = None) -> None:
    """Print the takes, sessions and name of everyone who has answered."""
    with open_store(store, create=False) as opened:
        found = collecting.speakers(opened, collecting.get(opened, name))
    print_rows((each.takes, each.sessions, each.name) for each in found)


@app.command("list")
def list_collections(store: StoreUrl = None) -> None:
    """Print each collection's speakers, takes and name."""
    with open_store(store, create=False) as opened:
        print_rows((*collecting.size(opened, each), each.name) for each in collecting.every(opened))


@app.command("export")
def export_collection(
    name: SetName, output: Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER")], store: StoreUrl = None
) -> None:
    """Write dev.csv and its audio to a new folder, for `sayso train`."""
    with open_store(store, create=False) as opened:
        exports.write_folder(exports.collection_files(opened, name), output)
    typer.echo(output / "dev.csv")


@app.command("delete")
def delete_collection(
    name: SetName,
    speaker: Annotated[str | None, typer.Option(help="Erase only this colleague.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="At a terminal, do not ask first.")] = False,
    store: StoreUrl = None,
) -> None:
    """Erase a collection and everyone in it, or one --speaker. This cannot be undone."""
    with open_store(store, create=False) as opened:
        collection = collecting.get(opened, name)
        if speaker is not None:
            for profile in collecting.withdraw(opened, collection, speaker):
                say_erased(profile)
            typer.echo("Earlier exports, and models trained on them, still hold their voice.", err=True)
            return
        takes = counted(collecting.size(opened, collection)[1], "take")
        if not yes and sys.stdin is not None and sys.stdin.isatty():
            speakers = counted(len(collecting.contributors(opened, collection)), "speaker")
            _confirm(f"Erase all of {collection.name}, with {speakers} and {takes}? --speaker NAME erases only one")
        speakers = counted(collecting.delete(opened, collection), "speaker")
        typer.echo(f"Erased the collection {collection.name}, with {speakers} and {takes}.")


def _confirm(question: str) -> None:
    with suppress(typer.Abort):
        if typer.confirm(question, err=True):
            return
    raise SaysoError("nothing was erased")
