"""`sayso keys`: the service's API keys."""

from typing import Annotated

import typer

from sayso.accounts import open_store
from sayso.accounts.people import access
from sayso.cli.people import StoreUrl
from sayso.cli.printing import print_rows

app = typer.Typer(rich_markup_mode=None)


@app.command("create")
def create_key(
    label: Annotated[str, typer.Argument(help="What the key is for.")],
    scope: Annotated[
        list[str],
        typer.Option(help="verify, enrol, identify, scores, vouch, calls, audit, metrics or admin. Repeat for more."),
    ],
    store: StoreUrl = None,
) -> None:
    """Make a key and print its secret, this once."""
    with open_store(store) as opened:
        typer.echo(access.create_key(opened, label, scope)[1])


@app.command("list")
def list_keys(store: StoreUrl = None) -> None:
    """Print each key's id, state, scopes and label."""
    with open_store(store, create=False) as opened:
        keys = access.keys(opened)
    print_rows((key.id, "revoked" if key.revoked_at else "live", ",".join(key.scopes), key.label) for key in keys)


@app.command("revoke")
def revoke_key(key_id: Annotated[str, typer.Argument(metavar="ID")], store: StoreUrl = None) -> None:
    """End a key, and every token issued with it."""
    with open_store(store, create=False) as opened:
        access.revoke_key(opened, key_id)
    typer.echo(f"Revoked key {key_id}, and every token issued with it.")
