"""What several of the administrator's commands print."""

from collections.abc import Iterable

import typer

from sayso.accounts.people.profiles import Profile


def print_rows(rows: Iterable[Iterable[object]]) -> None:
    for row in rows:
        typer.echo("\t".join(map(str, row)))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def say_erased(profile: Profile) -> None:
    takes = counted(profile.takes, "take")
    typer.echo(f"Erased {profile.name}, with {takes}. The audit log records it under {profile.id}.")
