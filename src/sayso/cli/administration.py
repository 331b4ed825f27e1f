"""`sayso profiles`, `keys`, `collections` and `store`: looking after people and their data."""

import json
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sayso.cli import standing, status
from sayso.cli.people import Far, ModelPath, Name, StoreUrl
from sayso.errors import SaysoError

if TYPE_CHECKING:
    from sayso.accounts import Store
    from sayso.accounts.people.profiles import Profile

profiles_app = typer.Typer(help="List, lock, export and erase enrolled people.", no_args_is_help=True)
keys_app = typer.Typer(help="Make and revoke the service's API keys.", no_args_is_help=True)
collections_app = typer.Typer(help="Collect a development set through the service's page.", no_args_is_help=True)
store_app = typer.Typer(help="Back up, restore, rotate the key and change the model.", no_args_is_help=True)
for command in standing.COMMANDS:
    profiles_app.command()(command)

SetName = Annotated[str, typer.Argument(metavar="NAME", help="The collection.")]
ListName = Annotated[str, typer.Argument(metavar="WATCHLIST")]


def _open(location: str | None, create: bool = False) -> "Store":
    from sayso.accounts import open_store

    return open_store(location, create=create)


def _print_rows(rows: Iterable[Iterable[object]]) -> None:
    for row in rows:
        typer.echo("\t".join(map(str, row)))


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


@profiles_app.command("list")
def list_profiles(
    search: Annotated[str, typer.Option(help="Only names that hold this, in any letter case.")] = "",
    store: StoreUrl = None,
) -> None:
    """Print each profile's state, condition, takes and name."""
    from sayso.accounts.people import directory

    with _open(store) as opened:
        found = directory.search(opened, search)
        _print_rows((each.state, each.details.condition, each.takes, each.name) for each in found)


@profiles_app.command()
def history(name: Name, store: StoreUrl = None) -> None:
    """Print the time, action, outcome and actor of each of a person's events, oldest first."""
    from sayso.accounts import audit
    from sayso.accounts.people import profiles

    with _open(store) as opened:
        found = audit.every(opened, profiles.get(opened, name).id)
        _print_rows((audit.timestamp(each.at), each.action, each.outcome, each.actor) for each in found)


@profiles_app.command("show")
def show_profile(name: Name, store: StoreUrl = None) -> None:
    """Print one profile as JSON."""
    from sayso.accounts import exports
    from sayso.accounts.people import profiles

    with _open(store) as opened:
        typer.echo(json.dumps(exports.summary(profiles.get(opened, name)), indent=2))


@profiles_app.command()
def reset(name: Name, store: StoreUrl = None) -> None:
    """Drop a person's takes and voiceprint, so that they can enrol again."""
    from sayso.accounts.people import profiles

    with _open(store) as opened:
        takes = _counted(profiles.get(opened, name).takes, "take")
        typer.echo(f"Reset {profiles.reset(opened, name).name}: erased {takes}.")


@profiles_app.command()
def lock(name: Name, store: StoreUrl = None) -> None:
    """Refuse a person's logins until they are unlocked."""
    from sayso.accounts.people import profiles

    with _open(store) as opened:
        typer.echo(f"Locked {profiles.lock(opened, name).name}.")


@profiles_app.command()
def unlock(name: Name, store: StoreUrl = None) -> None:
    """Lift a lock, and forget the failures."""
    from sayso.accounts.people import profiles

    with _open(store) as opened:
        typer.echo(f"Unlocked {profiles.unlock(opened, name).name}.")


@profiles_app.command("export")
def export_profile(
    name: Name, output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.zip")], store: StoreUrl = None
) -> None:
    """Write a person's record, events and enrolment audio to a ZIP file, not encrypted."""
    from sayso.accounts import exports
    from sayso.files import whole

    if output.is_file():
        raise SaysoError(f"{output} already exists, and an export replaces nothing")
    with _open(store) as opened, whole(output, "wb", private=True) as file:
        file.writelines(exports.zipped(exports.profile_files(opened, name)))


@profiles_app.command("delete")
def delete_profile(name: Name, store: StoreUrl = None) -> None:
    """Erase a person. This cannot be undone."""
    from sayso.accounts.people import profiles

    with _open(store) as opened:
        profile = profiles.get(opened, name)
        profiles.delete(opened, name)
    _say_erased(profile)


def _say_erased(profile: "Profile") -> None:
    takes = _counted(profile.takes, "take")
    typer.echo(f"Erased {profile.name}, with {takes}. The audit log records it under {profile.id}.")


@profiles_app.command()
def watch(
    name: Name,
    watchlist: ListName,
    remove: Annotated[bool, typer.Option("--remove", help="Take the person off the list.")] = False,
    store: StoreUrl = None,
) -> None:
    """Put a person on a watchlist."""
    from sayso.accounts.attempts import identification

    with _open(store) as opened:
        (identification.unwatch if remove else identification.watch)(opened, watchlist, name)
    typer.echo(f"Took {name} off {watchlist}." if remove else f"Put {name} on {watchlist}.")


@keys_app.command("create")
def create_key(
    label: Annotated[str, typer.Argument(help="What the key is for.")],
    scope: Annotated[
        list[str],
        typer.Option(help="verify, enrol, identify, scores, vouch, calls, audit, metrics or admin. Repeat for more."),
    ],
    store: StoreUrl = None,
) -> None:
    """Make a key and print its secret, this once."""
    from sayso.accounts.people import access

    with _open(store, create=True) as opened:
        typer.echo(access.create_key(opened, label, scope)[1])


@keys_app.command("list")
def list_keys(store: StoreUrl = None) -> None:
    """Print each key's id, state, scopes and label."""
    from sayso.accounts.people import access

    with _open(store) as opened:
        keys = access.keys(opened)
    _print_rows((key.id, "revoked" if key.revoked_at else "live", ",".join(key.scopes), key.label) for key in keys)


@keys_app.command("revoke")
def revoke_key(key_id: Annotated[str, typer.Argument(metavar="ID")], store: StoreUrl = None) -> None:
    """End a key, and every token issued with it."""
    from sayso.accounts.people import access

    with _open(store) as opened:
        access.revoke_key(opened, key_id)
    typer.echo(f"Revoked key {key_id}, and every token issued with it.")


@collections_app.command("link")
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
    from sayso.accounts.enrolment import collecting

    if consent is not None and text is None:
        raise SaysoError("--consent is for a new collection, which also needs --text")
    collecting.checked_days(days)
    url = _own_address() if url is None else url
    if not re.fullmatch(r"https?://[^\s/#?]+[^\s#?]*", url, re.IGNORECASE):
        raise SaysoError(f"--url is an address such as https://voice.example.com, not {url!r}")
    with _open(store, create=True) as opened:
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
    return f"http://{f'[{host}]' if ':' in host else host}:{chosen.port}"


@collections_app.command()
def speakers(name: SetName, store: StoreUrl = None) -> None:
    """Print the takes, sessions and name of everyone who has answered."""
    from sayso.accounts.enrolment import collecting

    with _open(store) as opened:
        found = collecting.speakers(opened, collecting.get(opened, name))
    _print_rows((each.takes, each.sessions, each.name) for each in found)


@collections_app.command("list")
def list_collections(store: StoreUrl = None) -> None:
    """Print each collection's speakers, takes and name."""
    from sayso.accounts.enrolment import collecting

    with _open(store) as opened:
        _print_rows((*collecting.size(opened, each), each.name) for each in collecting.every(opened))


@collections_app.command("export")
def export_collection(
    name: SetName, output: Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER")], store: StoreUrl = None
) -> None:
    """Write dev.csv and its audio to a new folder, for `sayso train`."""
    from sayso.accounts import exports

    with _open(store) as opened:
        exports.write_folder(exports.collection_files(opened, name), output)
    typer.echo(output / "dev.csv")


@collections_app.command("delete")
def delete_collection(
    name: SetName,
    speaker: Annotated[str | None, typer.Option(help="Erase only this colleague.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="At a terminal, do not ask first.")] = False,
    store: StoreUrl = None,
) -> None:
    """Erase a collection and everyone in it, or one --speaker. This cannot be undone."""
    from sayso.accounts.enrolment import collecting

    with _open(store) as opened:
        collection = collecting.get(opened, name)
        if speaker is not None:
            for profile in collecting.withdraw(opened, collection, speaker):
                _say_erased(profile)
            typer.echo("Earlier exports, and models trained on them, still hold their voice.", err=True)
            return
        takes = _counted(collecting.size(opened, collection)[1], "take")
        if not yes and sys.stdin is not None and sys.stdin.isatty():
            speakers = _counted(len(collecting.contributors(opened, collection)), "speaker")
            _confirm(f"Erase all of {collection.name}, with {speakers} and {takes}? --speaker NAME erases only one")
        speakers = _counted(collecting.delete(opened, collection), "speaker")
        typer.echo(f"Erased the collection {collection.name}, with {speakers} and {takes}.")


def _confirm(question: str) -> None:
    with suppress(typer.Abort):
        if typer.confirm(question, err=True):
            return
    raise SaysoError("nothing was erased")


@store_app.command("status")
def show_status(store: StoreUrl = None, model: ModelPath = None, far: Far = None) -> None:
    """Print where the store and its key file are, what it holds, and the error rates that it shows, as JSON."""
    from sayso.accounts import upkeep
    from sayso.accounts.attempts import cohort
    from sayso.verifier import load

    with _open(store) as opened:
        places, verifier = {"store": opened.database.name, "key_file": str(opened.keyring.path)}, load(model)
        verifier.threshold(far)  # This refuses a rate that the model cannot keep.
        errors = cohort.report(opened, verifier, verifier.default_far if far is None else far)
        typer.echo(json.dumps({**places, **upkeep.status(opened), **errors}, indent=2))


@store_app.command()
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
    from sayso.accounts import audit
    from sayso.accounts.people import directory

    def seconds(moment: str | None) -> float | None:
        try:
            return None if moment is None else audit.seconds_at(datetime.fromisoformat(moment))
        except ValueError:
            raise SaysoError(f"a time is written as 2026-03-01 or 2026-03-01T09:30:00Z, not {moment!r}") from None

    which = audit.Filter(reference=reference, since=seconds(since), until=seconds(until))
    with _open(store) as opened:
        for page in audit.pages(opened, which):
            shown = directory.with_names(opened, page) if names else page
            typer.echo("\n".join(json.dumps(event.as_json()) for event in shown))


@store_app.command()
def decisions(
    days: Annotated[int, typer.Option(min=1, max=366, help="How far back to go, today included.")] = 30,
    store: StoreUrl = None,
) -> None:
    """Print the day (in UTC), action, outcome and count of each kind of decision."""
    from sayso.accounts import audit

    with _open(store) as opened:
        _print_rows(vars(each).values() for each in audit.tallies(opened, days))


@store_app.command()
def sweep(store: StoreUrl = None) -> None:
    """Erase the voices of profiles that have expired. The service does this every hour."""
    from sayso.accounts import upkeep

    with _open(store) as opened:
        typer.echo(f"{upkeep.sweep(opened)} expired.")


@store_app.command()
def rotate_key(store: StoreUrl = None) -> None:
    """Add a master key to the key file, and move the store to it."""
    from sayso.accounts import upkeep

    with _open(store) as opened:
        typer.echo(f"The store now uses key {upkeep.rotate_key(opened)}. Back up {opened.keyring.path} again.")
    typer.echo("Remove the older keys from that file once no backup or other store needs them.")


@store_app.command()
def rebuild(
    model: ModelPath = None,
    prune: Annotated[bool, typer.Option("--prune", help="Then drop other models' for those it serves.")] = False,
    store: StoreUrl = None,
) -> None:
    """Make everyone's voiceprint for a model from their kept takes. If stopped, it goes on where it left off."""
    from rich.console import Console
    from rich.progress import track

    from sayso.accounts.people import voiceprints
    from sayso.verifier import load

    verifier, console = load(model), Console(stderr=True)
    with _open(store) as opened:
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


@store_app.command()
def backup(file: Path, store: StoreUrl = None) -> None:
    """Copy the store, still encrypted, to a new file. The service may keep running."""
    from sayso.accounts import upkeep

    with _open(store) as opened:
        upkeep.backup(opened, file)
        typer.echo(f"Wrote {file}. Restoring it needs {opened.keyring.path}: keep a copy of that somewhere else.")


@store_app.command()
def restore(file: Path, store: StoreUrl = None) -> None:
    """Fill a new store from a backup."""
    from sayso.accounts import upkeep

    repeated = upkeep.restore(file, store)
    typer.echo(f"Restored {file}.")
    if repeated:
        typer.echo(f"Repeated {_counted(repeated, 'erasure')} or revocation{'s' * (repeated != 1)} made since.")
