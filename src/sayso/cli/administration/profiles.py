"""`sayso profiles`: looking after enrolled people."""

import json
from pathlib import Path
from typing import Annotated

import typer

from sayso.accounts import audit, exports, open_store, vouching
from sayso.accounts.attempts import identification
from sayso.accounts.enrolment.enrolment import consent_to
from sayso.accounts.people import additions, consent, directory, profiles
from sayso.cli.people import ModelPath, Name, StoreUrl
from sayso.cli.printing import counted, print_rows, say_erased
from sayso.errors import SaysoError
from sayso.files import whole
from sayso.verifier import load

app = typer.Typer(rich_markup_mode=None)


@app.command("list")
def list_profiles(
    search: Annotated[str, typer.Option(help="Only names that hold this, in any letter case.")] = "",
    store: StoreUrl = None,
) -> None:
    """Print each profile's state, condition, takes and name."""
    with open_store(store, create=False) as opened:
        found = directory.search(opened, search)
        print_rows((each.state, each.details.condition, each.takes, each.name) for each in found)


@app.command()
def history(name: Name, store: StoreUrl = None) -> None:
    """Print the time, action, outcome and actor of each of a person's events, oldest first."""
    with open_store(store, create=False) as opened:
        found = audit.every(opened, profiles.get(opened, name).id)
        print_rows((audit.timestamp(each.at), each.action, each.outcome, each.actor) for each in found)


@app.command("show")
def show_profile(name: Name, store: StoreUrl = None) -> None:
    """Print one profile as JSON."""
    with open_store(store, create=False) as opened:
        typer.echo(json.dumps(exports.summary(profiles.get(opened, name)), indent=2))


@app.command()
def reset(name: Name, store: StoreUrl = None) -> None:
    """Drop a person's takes and voiceprint, so that they can enrol again."""
    with open_store(store, create=False) as opened:
        takes = counted(profiles.get(opened, name).takes, "take")
        typer.echo(f"Reset {profiles.reset(opened, name).name}: erased {takes}.")


@app.command()
def lock(name: Name, store: StoreUrl = None) -> None:
    """Refuse a person's logins until they are unlocked."""
    with open_store(store, create=False) as opened:
        typer.echo(f"Locked {profiles.lock(opened, name).name}.")


@app.command()
def unlock(name: Name, store: StoreUrl = None) -> None:
    """Lift a lock, and forget the failures."""
    with open_store(store, create=False) as opened:
        typer.echo(f"Unlocked {profiles.unlock(opened, name).name}.")


@app.command("export")
def export_profile(
    name: Name, output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.zip")], store: StoreUrl = None
) -> None:
    """Write a person's record, events and enrolment audio to a ZIP file, not encrypted."""
    if output.is_file():
        raise SaysoError(f"{output} already exists, and an export replaces nothing")
    with open_store(store, create=False) as opened, whole(output, "wb", private=True) as file:
        file.writelines(exports.zipped(exports.profile_files(opened, name)))


@app.command("delete")
def delete_profile(name: Name, store: StoreUrl = None) -> None:
    """Erase a person. This cannot be undone."""
    with open_store(store, create=False) as opened:
        profile = profiles.get(opened, name)
        profiles.delete(opened, name)
    say_erased(profile)


@app.command()
def watch(
    name: Name,
    watchlist: Annotated[str, typer.Argument(metavar="WATCHLIST")],
    remove: Annotated[bool, typer.Option("--remove", help="Take the person off the list.")] = False,
    store: StoreUrl = None,
) -> None:
    """Put a person on a watchlist."""
    with open_store(store, create=False) as opened:
        (identification.unwatch if remove else identification.watch)(opened, watchlist, name)
    typer.echo(f"Took {name} off {watchlist}." if remove else f"Put {name} on {watchlist}.")


@app.command()
def vouch(
    name: Name,
    attempt: Annotated[str, typer.Argument(metavar="ATTEMPT", help="The id that the rejection gave.")],
    model: ModelPath = None,
    store: StoreUrl = None,
) -> None:
    """Say that a rejected attempt was this person's, so that their voiceprint learns the device."""
    with open_store(store, create=False) as opened:
        typer.echo(f"Added {vouching.vouch(opened, load(model), name, attempt).id} to the voiceprint.")


@app.command("additions")
def list_additions(name: Name, store: StoreUrl = None) -> None:
    """Print the id, time, actor and model of each attempt that a voiceprint has learnt from."""
    with open_store(store, create=False) as opened:
        found = additions.of(opened, profiles.get(opened, name))
    print_rows((each.id, audit.timestamp(each.at), each.actor, each.model) for each in found)


@app.command()
def withdraw(
    name: Name,
    addition: Annotated[str, typer.Argument(metavar="ADDITION", help="Its id.")],
    model: ModelPath = None,
    store: StoreUrl = None,
) -> None:
    """Take an addition out of a voiceprint."""
    with open_store(store, create=False) as opened:
        vouching.withdraw(opened, load(model), name, addition)
    typer.echo(f"Withdrew {addition}.")


@app.command()
def opt_out(name: Name, store: StoreUrl = None) -> None:
    """Erase a person's voice, if any is held, and refuse to enrol them again."""
    with open_store(store) as opened:
        typer.echo(f"{consent.opt_out(opened, name).name} has opted out.")


@app.command()
def opt_in(
    name: Name,
    text: Annotated[str, typer.Option("--consent", help="The words that the person has now agreed to.")],
    store: StoreUrl = None,
) -> None:
    """End an opt-out, so that the person can enrol."""
    with open_store(store, create=False) as opened:
        typer.echo(f"{consent.opt_in(opened, name, consent_to(opened, text)).name} can enrol again.")
