"""Connections and transactions.

Every write holds one store-wide lock. The ledger is one chain, so writers would queue anyway,
and under that lock "read the budget, then spend it" is safe across processes and machines.
Queries are SQLAlchemy Core, compiled once and run on the driver: that is a tenth of the cost.
"""

import os
import threading
import weakref
from collections import namedtuple
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from exitgate.errors import ConfigError, MissingExtra, StoreUnavailable
from exitgate.store import migrations
from exitgate.store.schema import REVISION, metadata, version

LOCK_WAIT_SECONDS = 10
_BEGIN = {
    "sqlite": "BEGIN IMMEDIATE",
    "postgresql": "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(1702390132)",
}
_PURGE = {"sqlite": "PRAGMA wal_checkpoint(TRUNCATE)", "postgresql": "VACUUM runs, keyring"}
_SET_UP = {
    "sqlite": (
        "PRAGMA synchronous=FULL",
        "PRAGMA fullfsync=ON",
        "PRAGMA secure_delete=ON",  # `forget` must not leave old keys in free pages
    ),
    "postgresql": (
        "SET synchronous_commit=on",
        "SET lock_timeout='{wait}s'",
        "SET idle_in_transaction_session_timeout='60s'",  # a lost machine frees the lock
    ),
}


class Query:
    """A statement with `sa.bindparam` holes, compiled once for each kind of database."""

    def __init__(self, statement: Any) -> None:
        self._statement = statement
        self.compiled: dict[str, tuple[str, dict[str, Any]]] = {}
        names = getattr(statement, "selected_columns", {}).keys()
        self.row: Any = names and partial(tuple.__new__, namedtuple("Row", names, rename=True))

    def compile(self, dialect: sa.Dialect) -> tuple[str, dict[str, Any]]:
        """The SQL, and the values that the statement itself holds."""
        compiled = self._statement.compile(dialect=dialect)
        return self.compiled.setdefault(dialect.name, (str(compiled), compiled.params))


def having(table: sa.Table, *names: str) -> sa.ColumnElement[bool]:
    """`WHERE name = :name` for each name."""
    return sa.and_(*(table.c[name] == sa.bindparam(name) for name in names))


def updating(table: sa.Table, *names: str, by: tuple[str, ...]) -> Query:
    """Set columns in the row picked by `:at_NAME`, since a column's own name is reserved."""
    picked = (table.c[name] == sa.bindparam(f"at_{name}") for name in by)
    return Query(table.update().where(*picked).values({n: sa.bindparam(n) for n in names}))


class Transaction:
    """A connection, lent for one `with` block. `first` is run on it before anything else."""

    def __init__(self, database: Database, first: str | None) -> None:
        self._database, self._first = database, first
        self._dialect = database.engine.dialect

    def __enter__(self) -> Transaction:
        try:
            self._connection, self._cursor = self._database._connect(self._first)
        except self._database._errors as error:
            raise StoreUnavailable(_cause(error)) from None
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        failed = isinstance(error, self._database._errors)
        if failed or not isinstance(error, Exception | None):
            self._connection.invalidate()  # it may be in the middle of a transaction
        else:
            self._database._idle.append((self._connection, self._cursor))
        if failed:
            raise StoreUnavailable(_cause(error)) from None

    def run(self, query: Query, /, **values: Any) -> int:
        """Execute, and return the number of rows changed."""
        return int(self._execute(query, values).rowcount)

    def many(self, query: Query, rows: Sequence[dict[str, Any]]) -> None:
        sql, defaults = query.compiled.get(self._dialect.name) or query.compile(self._dialect)
        self._cursor.executemany(sql, [defaults | row for row in rows])

    def all(self, query: Query, /, **values: Any) -> list[Any]:
        return list(map(query.row, self._execute(query, values).fetchall()))

    def one(self, query: Query, /, **values: Any) -> Any:
        rows = self._execute(query, values).fetchall()
        return query.row(rows[0]) if rows else None

    def _execute(self, query: Query, values: dict[str, Any]) -> Any:
        sql, defaults = query.compiled.get(self._dialect.name) or query.compile(self._dialect)
        return self._cursor.execute(sql, defaults | values)


class _Writing(Transaction):
    def __enter__(self) -> Transaction:
        self._lock = self._database._writing
        if not self._lock.acquire(timeout=LOCK_WAIT_SECONDS):
            raise StoreUnavailable("it is locked")
        try:
            return super().__enter__()
        except BaseException:
            self._lock.release()
            raise

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            self._cursor.execute("COMMIT" if error is None else "ROLLBACK")
        except BaseException as failure:
            self._connection.invalidate()
            if not isinstance(failure, self._database._errors):
                raise
            if error is None or isinstance(error, self._database._errors):
                raise StoreUnavailable(_cause(error or failure)) from None
        else:
            super().__exit__(_, error, __)
        finally:
            self._lock.release()


class Database:
    def __init__(self, url: str) -> None:
        self.engine = _engine(url)
        self._kind = self.engine.dialect.name
        self._driver_error: type[Exception] = self.engine.dialect.loaded_dbapi.Error
        self._errors = self._driver_error, sa.exc.SQLAlchemyError
        self._writing = threading.Lock()  # threads queue here; SQLite would make them poll
        #: Connections, each with its cursor. SQLAlchemy's pool would cost more than the query does.
        self._idle: list[tuple[Any, Any]] = []
        _OPEN.add(self)
        self._migrate()

    def read(self) -> Transaction:
        """Each query sees what is committed at that moment."""
        return Transaction(self, None if self._kind == "sqlite" else "SELECT 1")

    def write(self) -> Transaction:
        """Durable when the block ends, or not at all."""
        return _Writing(self, _BEGIN[self._kind])

    def purge(self) -> None:
        """Drop the old copies of changed rows that the database keeps for itself."""
        with Transaction(self, _PURGE[self._kind]):
            pass

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[0].invalidate()

    def _connect(self, first: str | None) -> tuple[Any, Any]:
        while True:
            try:
                connection, cursor = self._idle.pop()
            except IndexError:
                connection, cursor = self.engine.raw_connection(), None
            reused = cursor is not None
            try:
                cursor = cursor or connection.cursor()
                if first and cursor.execute(first).description:
                    cursor.fetchall()  # rows left unread would keep SQLite's statement open
            except self._driver_error:
                dropped = getattr(connection.dbapi_connection, "closed", False)
                connection.invalidate()
                if reused and dropped:
                    continue  # the server restarted while it was idle
                raise
            return connection, cursor

    def _migrate(self) -> None:
        try:
            with self.engine.connect() as connection:
                if _revision(connection) != REVISION:
                    self._upgrade(connection)
        except sa.exc.DBAPIError as error:
            raise StoreUnavailable(_cause(error)) from None

    def _upgrade(self, connection: sa.Connection) -> None:
        if self._kind == "sqlite":
            with _first_to_open(Path(self.engine.url.database or "")):
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        with _MIGRATING:
            connection.exec_driver_sql(_BEGIN[self._kind])
            if (revision := _revision(connection)) > REVISION:
                connection.invalidate()
                raise ConfigError("A newer exitgate wrote this store. Upgrade exitgate to open it.")
            if not revision and self._kind == "sqlite":  # loading Alembic takes ten times as long
                metadata.create_all(connection, checkfirst=False)
                connection.execute(version.insert().values(version_num=REVISION))
            elif revision != REVISION:
                migrations.run(connection)
            connection.exec_driver_sql("COMMIT")

    def _after_fork(self) -> None:
        _INHERITED.extend(self._idle)  # closing one would close it for the parent too
        self._idle = []
        self._writing = threading.Lock()


_OPEN: weakref.WeakSet[Database] = weakref.WeakSet()
_INHERITED: list[Any] = []
_MIGRATING = threading.Lock()  # Alembic keeps its context in module globals


def _leave_connections_to_parent() -> None:
    for database in _OPEN:
        database._after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_connections_to_parent)


@contextmanager
def _first_to_open(path: Path) -> Iterator[None]:
    """Changing the journal mode ignores SQLite's busy timeout, so new processes take turns."""
    import sqlite3

    turn = sqlite3.connect(f"{path}-setup", timeout=LOCK_WAIT_SECONDS, isolation_level=None)
    try:
        turn.execute("BEGIN EXCLUSIVE")
        yield
    finally:
        turn.close()


def _revision(connection: sa.Connection) -> str:
    if not sa.inspect(connection).has_table(version.name):
        return ""
    return str(connection.scalar(version.select()) or "")


def _cause(error: BaseException | None) -> str:
    # Later lines can quote the row.
    return str(getattr(error, "orig", error)).partition("\n")[0][:200]


def _engine(address: str) -> sa.Engine:
    scheme, found, rest = address.partition("://")
    if not found or scheme == "sqlite":
        path = Path(rest[1:] if found else address).expanduser().absolute()
        if path.name == ":memory:" or path.is_dir():
            raise ConfigError("The store must be a file, since its records have to be durable.")
        _create_private(path)
        url = sa.URL.create("sqlite", database=str(path))
        options: dict[str, Any] = {"timeout": LOCK_WAIT_SECONDS, "check_same_thread": False}
    elif scheme in ("postgresql", "postgres", "postgresql+psycopg"):
        url = sa.make_url(f"postgresql+psycopg://{rest}")
        options = {"connect_timeout": 10}
    else:
        raise ConfigError("The store is a file's path, sqlite:///PATH or postgresql://...")
    try:
        engine = sa.create_engine(
            url,
            connect_args=options,
            isolation_level="AUTOCOMMIT",  # we say BEGIN ourselves
            paramstyle="named" if url.drivername == "sqlite" else "pyformat",
            pool_reset_on_return=None,
            poolclass=sa.NullPool,
        )
    except ImportError:
        raise MissingExtra("postgres", "A PostgreSQL store") from None

    @sa.event.listens_for(engine, "connect")
    def set_up(connection: Any, _: Any) -> None:
        for statement in _SET_UP[engine.dialect.name]:
            connection.execute(statement.format(wait=LOCK_WAIT_SECONDS))

    return engine


def _create_private(path: Path) -> None:
    # Only when missing: closing any handle on an open SQLite file drops this process's locks.
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            path.touch(mode=0o600, exist_ok=False)
    except OSError as error:
        raise ConfigError(f"Cannot create the store {path}: {error.strerror}.") from None
