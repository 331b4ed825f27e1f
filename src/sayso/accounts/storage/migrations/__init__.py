"""Alembic migrations. Alembic is slow to import, so this is loaded only when a store is new or behind."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from sayso.accounts.errors import StoreError


def configuration() -> Config:
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def upgrade(connection: Connection, found: str | None) -> None:
    """Bring the schema from revision `found` to the newest, inside the caller's transaction."""
    config = configuration()
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    if found is not None and found not in known:
        raise StoreError(f"the store was written by a newer Sayso (schema {found}): upgrade Sayso")
    config.attributes["connection"] = connection
    command.upgrade(config, "head")
