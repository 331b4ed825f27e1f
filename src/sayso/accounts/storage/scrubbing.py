"""Getting deleted data keys out of a database's files, without keeping anyone else waiting.

Each step that could hold others up gives way at once and is tried again. A reader that outlasts the tries, such as a
backup, puts the work off to the next call.
"""

import logging
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from sqlalchemy import Connection, exc, text

_PATIENCE_SECONDS = 2.0
_LOCK_MILLISECONDS = 25  # Others queue behind a lock that is being waited for, so this is the most that they lose.
_PAUSE_SECONDS = 0.05
_OLDER = text(
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid() "
    "AND greatest(age(backend_xid), age(backend_xmin)) > age(CAST(:now AS xid))"
)


def scrub_sqlite(connection: Connection, turn: Callable[[], AbstractContextManager[Any]]) -> None:
    """Write the table of keys afresh, and empty the log. This changes the connection's settings.

    secure_delete zeroes a deleted row and a freed page, but not the copy that a row leaves in a page's unused middle
    when the tree is rebalanced. Emptying the table frees all of its pages.
    """
    run = connection.exec_driver_sql
    run("PRAGMA temp_store = MEMORY")
    run("PRAGMA foreign_keys = OFF")  # Or the profiles would go with their keys.
    with turn():
        run("BEGIN IMMEDIATE")
        run("CREATE TEMP TABLE live_keys AS SELECT * FROM data_keys")
        run("DELETE FROM data_keys")
        run("INSERT INTO data_keys SELECT * FROM live_keys")
        connection.commit()
    run(f"PRAGMA busy_timeout = {_LOCK_MILLISECONDS}")

    def emptied_log() -> bool:
        with turn():
            return not run("PRAGMA wal_checkpoint(TRUNCATE)").one().busy

    _keep_trying(emptied_log)


def scrub_postgresql(connection: Connection, statistics: bool) -> None:
    """Rewrite the table of keys and, if asked, the planner's `statistics`. This changes the connection's settings."""
    connection.execution_options(isolation_level="AUTOCOMMIT")
    connection.exec_driver_sql(f"SET lock_timeout = {_LOCK_MILLISECONDS}")
    # VACUUM keeps a deleted row while any transaction in its database could see it.
    now = connection.exec_driver_sql("SELECT pg_snapshot_xmax(pg_current_snapshot())::xid::text").scalar()
    unseen = _keep_trying(lambda: not connection.scalar(_OLDER, {"now": now}))
    _keep_trying(lambda: _only_live_keys_remain(connection), _PATIENCE_SECONDS if unseen else 0)
    if statistics and not (unseen and _keep_trying(lambda: _rewrote(connection, "pg_statistic"))):
        logging.getLogger("sayso").warning(
            "PostgreSQL's statistics no longer show profiles' keys, but their file could not be rewritten: "
            "as the database's owner, run VACUUM FULL pg_statistic"
        )


def _only_live_keys_remain(connection: Connection) -> bool:
    """Rewrite the table, and count the rows that were copied. While another database has an old transaction, even a
    new snapshot in this one keeps a deleted row."""
    live = connection.scalar(text("SELECT count(*) FROM data_keys"))
    indexed = text("SELECT reltuples FROM pg_class WHERE oid = 'data_keys_pkey'::regclass")  # Dead rows too.
    return _rewrote(connection, "data_keys") and connection.scalar(indexed) <= live


def _rewrote(connection: Connection, table: str) -> bool:
    """Rewrite a table's file. Return False if the table is not this role's, in which case VACUUM passes over it.

    A plain VACUUM leaves a row's bytes in the page. A full one copies every row that its own snapshot could see, and
    a transaction in any database holds that snapshot back. So the first drops the rows, and the second their bytes.
    """
    file = text("SELECT pg_relation_filenode(CAST(:table AS regclass))").bindparams(table=table)
    before = connection.scalar(file)
    connection.exec_driver_sql(f"VACUUM (DISABLE_PAGE_SKIPPING, INDEX_CLEANUP ON, TRUNCATE OFF) {table}")
    connection.exec_driver_sql(f"VACUUM FULL {table}")
    return connection.scalar(file) != before


def _keep_trying(succeeded: Callable[[], bool], seconds: float = _PATIENCE_SECONDS) -> bool:
    """Try until success or for so many seconds. Each pause is at least twice as long as the try before it."""
    deadline = time.monotonic() + seconds
    while True:
        began = time.monotonic()
        try:
            if succeeded():
                return True
        except exc.OperationalError as error:
            if getattr(error.orig, "sqlstate", None) not in ("55P03", "40P01"):  # Lock timeout, deadlock.
                raise
        if (now := time.monotonic()) >= deadline:
            return False
        time.sleep(max(_PAUSE_SECONDS, 2 * (now - began)))
