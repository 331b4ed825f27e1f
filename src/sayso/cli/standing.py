"""Subcommands of `sayso profiles`: vouching for an attempt, and opting out."""

from typing import Annotated

import typer

from sayso.cli.people import ModelPath, Name, StoreUrl


def vouch(
    name: Name,
    attempt: Annotated[str, typer.Argument(metavar="ATTEMPT", help="The id that the rejection gave.")],
    model: ModelPath = None,
    store: StoreUrl = None,
) -> None:
    """Say that a rejected attempt was this person's, so that their voiceprint learns the device."""
    from sayso import accounts, load
    from sayso.accounts import vouching

    with accounts.open_store(store, create=False) as opened:
        typer.echo(f"Added {vouching.vouch(opened, load(model), name, attempt).id} to the voiceprint.")


def additions(name: Name, store: StoreUrl = None) -> None:
    """Print the id, time, actor and model of each attempt that a voiceprint has learnt from."""
    from sayso import accounts
    from sayso.accounts import audit
    from sayso.accounts.people import additions, profiles

    with accounts.open_store(store, create=False) as opened:
        for each in additions.of(opened, profiles.get(opened, name)):
            typer.echo(f"{each.id}\t{audit.timestamp(each.at)}\t{each.actor}\t{each.model}")


def withdraw(
    name: Name,
    addition: Annotated[str, typer.Argument(metavar="ADDITION", help="Its id.")],
    model: ModelPath = None,
    store: StoreUrl = None,
) -> None:
    """Take an addition out of a voiceprint."""
    from sayso import accounts, load
    from sayso.accounts import vouching

    with accounts.open_store(store, create=False) as opened:
        vouching.withdraw(opened, load(model), name, addition)
    typer.echo(f"Withdrew {addition}.")


def opt_out(name: Name, store: StoreUrl = None) -> None:
    """Erase a person's voice, if any is held, and refuse to enrol them again."""
    from sayso import accounts
    from sayso.accounts.people import consent

    with accounts.open_store(store) as opened:
        typer.echo(f"{consent.opt_out(opened, name).name} has opted out.")


def opt_in(
    name: Name,
    consent: Annotated[str, typer.Option(help="The words that the person has now agreed to.")],
    store: StoreUrl = None,
) -> None:
    """End an opt-out, so that the person can enrol."""
    from sayso import accounts
    from sayso.accounts.enrolment.enrolment import consent_to
    from sayso.accounts.people.consent import opt_in

    with accounts.open_store(store, create=False) as opened:
        typer.echo(f"{opt_in(opened, name, consent_to(opened, consent)).name} can enrol again.")


COMMANDS = vouch, additions, withdraw, opt_out, opt_in
