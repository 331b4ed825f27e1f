"""What someone with the disk could find of a store."""

from pathlib import Path

from sqlalchemy import select

from sayso.accounts.people import profiles
from sayso.accounts.storage import schema


def files_of(store):
    """Every byte of the live database: SQLite's file and log, or PostgreSQL's tables, indexes, TOAST and statistics."""
    if store.database.is_sqlite:
        return b"".join(path.read_bytes() for path in Path(store.database.name).parent.iterdir())
    with store.database.reading() as connection:
        connection.exec_driver_sql("CHECKPOINT")
        ours = "FROM pg_class WHERE (relnamespace = current_schema()::regnamespace OR relname = 'pg_statistic')"
        relations = f"SELECT oid {ours} UNION SELECT reltoastrelid {ours} AND reltoastrelid <> 0"
        query = f"SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM ({relations}) AS found"
        return b"".join(connection.exec_driver_sql(query).scalars())


def data_key_of(store, name):
    query = select(schema.data_keys.c.wrapped).filter_by(id=profiles.get(store, name).id)
    with store.database.reading() as connection:
        return connection.scalar(query)
