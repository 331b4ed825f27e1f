"""Connections and transactions, the same on SQLite and PostgreSQL."""

import math
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs
import sqlalchemy
from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, Engine, Executable, exc

from sayso.accounts.errors import StoreError
from sayso.accounts.storage import schema, scrubbing

_PATIENCE_SECONDS = 15
_MIGRATION_LOCK = 0x5A750


def resolve(location: str | os.PathLike[str] | None) -> URL:
    """Return the URL of a store given by URL or by an SQLite file's path. None is $SAYSO_STORE, or the user's own."""
    text = str(location or os.environ.get("SAYSO_STORE") or platformdirs.user_data_path("sayso") / "sayso.db")
    try:
        url = sqlalchemy.make_url(text) if "://" in text else URL.create("sqlite", database=text)
    except (exc.ArgumentError, ValueError) as error:  # The text may hold a password, so it is not repeated.
        raise StoreError("the store's URL cannot be read: use sqlite:///FILE or postgresql://USER@HOST/NAME") from error
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite":
        raise StoreError(f"a store is sqlite:// or postgresql://, not {url.drivername}://")
    if url.host or url.database in (None, "", ":memory:"):
        raise StoreError("an SQLite store is a file: use sqlite:///RELATIVE or sqlite:////ABSOLUTE")
    return URL.create("sqlite", database=str(Path(str(url.database)).expanduser().absolute()))


class Database:
    """A database whose schema is current. Safe to share between threads."""

    def __init__(self, url: URL, *, create: bool = True) -> None:
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.name = str(url.database) if self.is_sqlite else f"postgresql://{url.host or ''}/{url.database or ''}"
        self._engine = _sqlite_engine(url, create) if self.is_sqlite else _postgresql_engine(url)
        self._threads = threading.Lock()
        self._processes: FileLock | None = None
        self._probing, self._probed_at = threading.Lock(), -math.inf
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Give a connection on which each statement sees the latest commit."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except (exc.IntegrityError, exc.DataError):
            raise
        except (exc.DBAPIError, exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise StoreError(f"the store {self.name} cannot be used: {cause}") from error

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Give a connection on which every statement sees the same moment."""
        with self.reading() as connection:
            connection.exec_driver_sql("BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Give a transaction that is on disk when the block ends. Rows read FOR UPDATE cannot change under it."""
        with self.reading() as connection, self._turn(), connection.begin():
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def rows(self, query: Executable) -> Sequence[Any]:
        """Run one query, outside any transaction, and return its rows."""
        with self.reading() as connection:
            return connection.execute(query).all()

    def first(self, query: Executable, values: Mapping[str, Any] | None = None) -> Any:
        """Run one query, outside any transaction, and return its first row or None."""
        with self.reading() as connection:
            return connection.execute(query, values).first()

    def write(self, statement: Executable, values: Mapping[str, Any] | None = None) -> None:
        """Run one statement in a transaction of its own."""
        with self.writing() as connection:
            connection.execute(statement, values)

    def require_writable(self, within: float = 0) -> None:
        """Raise StoreError unless a write succeeds now, or did `within` so many seconds. Parallel callers share one."""
        asked_at = time.monotonic()
        with self._probing:
            if self._probed_at < asked_at - within:
                began = time.monotonic()
                self.write(schema.pulse.update().values(beat=1 - schema.pulse.c.beat))
                self._probed_at = began

    def scrub(self, *, statistics: bool = False) -> None:
        """Remove deleted data keys from the files. A long reader, such as a backup, puts that off to the next call."""
        with self.reading() as connection:
            try:
                if self.is_sqlite:
                    scrubbing.scrub_sqlite(connection, self._turn)
                else:
                    scrubbing.scrub_postgresql(connection, statistics)
            finally:
                connection.invalidate()  # Its settings have changed, so it must never be used again.

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """On SQLite, hold the sole right among all threads and processes to write or to checkpoint.

        SQLite lets one connection write while another checkpoints, and up to 3.51.2 that can lose commits and corrupt
        the file (sqlite.org/wal.html#walresetbug). Its automatic checkpoints run inside COMMIT, so within the turn.
        """
        if not self.is_sqlite:
            yield
            return
        with self._threads:
            self._processes = self._processes or _lock_beside(Path(self.name).resolve())
            try:
                held = self._processes.acquire()
            except Timeout as error:
                raise StoreError(f"the store {self.name} cannot be used: another process has locked it") from error
            except OSError as error:
                raise StoreError(f"cannot lock {self._processes.lock_file}: {error.strerror}") from error
            with held:
                yield

    def _migrate(self) -> None:
        with self.reading() as connection:
            if _revision(connection) == schema.REVISION:
                return
            if self.is_sqlite:
                tables = sqlalchemy.inspect(connection).get_table_names()
                if tables and schema.VERSION_TABLE not in tables:
                    raise StoreError(f"{self.name} is another program's database, not a store")
                _use_write_ahead_log(connection)
        from sayso.accounts.storage import migrations

        with self.writing() as connection:
            take_turns(connection, _MIGRATION_LOCK)
            migrations.upgrade(connection, found := _revision(connection))
        if found == "0001":  # Its files may still hold erased keys.
            self.scrub(statistics=True)


def take_turns(connection: Connection, lock: int) -> None:
    """Wait until no other transaction holds this numbered lock, and hold it until the commit."""
    if connection.dialect.name == "postgresql":  # SQLite has one writer at a time.
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({lock:d})")


def _revision(connection: Connection) -> str | None:
    if schema.VERSION_TABLE not in sqlalchemy.inspect(connection).get_table_names():
        return None
    return connection.exec_driver_sql(f"SELECT version_num FROM {schema.VERSION_TABLE}").scalar()


def _lock_beside(database: Path) -> FileLock:
    """Return the writers' lock. Its file gets the database's owner and mode, so that root locks nobody out."""
    path, status = Path(f"{database}-lock"), database.stat()
    with suppress(OSError):  # It exists, or acquiring it will say what is wrong.
        path.touch(0o600, exist_ok=False)
        path.chmod(status.st_mode & 0o666)
        if path.stat().st_uid != status.st_uid:
            os.chown(path, status.st_uid, status.st_gid)
    return FileLock(path, timeout=_PATIENCE_SECONDS, poll_interval=0.001, preserve_lock_file=True)


def _use_write_ahead_log(connection: Connection) -> None:
    """Switch the file to write-ahead logging for good, waiting for the lock that SQLite itself does not wait for."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL").all()
            return
        except exc.OperationalError as error:
            if getattr(error.orig, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _sqlite_engine(url: URL, create: bool) -> Engine:
    path = Path(str(url.database))
    if not path.exists():
        if not create:
            raise StoreError(f"there is no store at {path}: nobody has been enrolled there")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
    # With no isolation level the driver begins no transaction of its own, and `writing` can take the lock up front.
    options = {"timeout": _PATIENCE_SECONDS, "isolation_level": None}
    engine = sqlalchemy.create_engine(url, connect_args=options, hide_parameters=True, pool_size=8, max_overflow=-1)

    @sqlalchemy.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        for pragma in ("synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgresql_engine(url: URL) -> Engine:
    options = {} if "connect_timeout" in url.query else {"connect_timeout": _PATIENCE_SECONDS}
    try:
        return sqlalchemy.create_engine(
            url, connect_args=options, hide_parameters=True, pool_pre_ping=True, pool_timeout=_PATIENCE_SECONDS
        )
    except ImportError as error:
        raise StoreError("PostgreSQL needs psycopg: install Sayso with its 'postgres' extra") from error
