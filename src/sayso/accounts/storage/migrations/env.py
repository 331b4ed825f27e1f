"""Alembic runs this file. `upgrade` has put an open transaction in the configuration."""

from alembic import context

from sayso.accounts.storage.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
