"""Opening, creating and upgrading the database, and the transactions that all SQL runs in."""

import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from polars.exceptions import PolarsError
from sqlalchemy import URL, Connection, Engine, Table, create_engine, func, inspect, select
from sqlalchemy.exc import DBAPIError, OperationalError
from sqlalchemy.util import LRUCache

from shiftmap.core.errors import Error, import_extra
from shiftmap.store import tables
from shiftmap.store.location import StoreLocation, make_folder

# Seconds to wait for another process's write, which may be the import of a large run.
BUSY_TIMEOUT = 120
# "shft". Keeps our advisory locks apart from those of other programs on the same database.
LOCK_SPACE = 0x73686674
# Seconds to spend looking for damage before the first write. A large store is checked in part.
CHECK_FOR = 0.3
MIGRATIONS = Path(__file__).with_name("migrations")

StoreRow = Mapping[str, Any]

# Ids in one statement: both databases limit its parameters.
_IDS_AT_ONCE = 500
_MOST_COMPILED = 500
_Id = TypeVar("_Id")
# Alembic keeps the migration under way in a global.
_MIGRATING = threading.Lock()


class Database:
    """A store's SQL database. Nothing is touched until it is used, and only a write creates it."""

    def __init__(self, location: StoreLocation) -> None:
        self.location = location
        self._is_readable = self._is_writable = False

    @cached_property
    def engine(self) -> Engine:
        url = self.location.url
        if self.location.path:
            shared = _configure_sqlite(url)
            engine = Engine(shared.pool.recreate(), shared.dialect, url, hide_parameters=True)
            engine.update_execution_options(**shared.get_execution_options())
        else:
            import_extra("psycopg", extra="postgres", needed_for="a PostgreSQL store")
            # By default a server that has vanished is waited on for hours.
            limits = {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 30_000}
            unset = {key: limit for key, limit in limits.items() if key not in url.query}
            engine = create_engine(
                url, max_overflow=-1, hide_parameters=True, connect_args=unset, pool_pre_ping=True
            )
        weakref.finalize(self, engine.dispose)
        return engine

    def close(self) -> None:
        if "engine" in vars(self):
            self.engine.dispose()

    def exists(self) -> bool:
        """Say whether there is a store to read, upgrading one that is too old to be read."""
        if self._is_readable:
            return True
        if self.location.path and not self.location.path.exists():
            return False
        with self.reading() as connection:
            revision = self._read_revision(connection)
        if revision not in (None, tables.FIRST_REVISION, tables.REVISION):
            self._prepare_to_write(is_new=False)
        self._is_readable = revision is not None
        return self._is_readable

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Open one consistent view of a database that `exists`."""
        with self.explaining(), self.decoding(), self.engine.connect() as connection:
            sqlite = self.location.path is not None
            connection.exec_driver_sql(
                "BEGIN" if sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Open a transaction, first creating, checking or upgrading the store as it needs."""
        if not self._is_writable:
            self._prepare_to_write(is_new=not self.exists())
        with self._transaction() as connection:
            yield connection

    @contextmanager
    def decoding(self) -> Iterator[None]:
        """Turn a stored value that cannot be read as what its column holds into our error."""
        try:
            yield
        except (
            ValueError,
            TypeError,
            LookupError,
            AttributeError,
            OverflowError,
            PolarsError,
        ) as cause:
            raise self._damaged(f"a stored value cannot be read ({cause})") from None

    def _check_file(self) -> None:
        """Refuse a damaged file: a write could destroy more, and paid answers would be lost."""
        deadline = time.monotonic() + CHECK_FOR
        with self.reading() as connection:
            driver = connection.connection.driver_connection
            assert isinstance(driver, sqlite3.Connection)
            driver.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
            try:
                (finding,) = driver.execute("PRAGMA quick_check(1)").fetchall()[0]
            except sqlite3.OperationalError as failure:
                if getattr(failure, "sqlite_errorcode", None) != sqlite3.SQLITE_INTERRUPT:
                    raise
                finding = "ok"
            finally:
                driver.set_progress_handler(None, 0)
            if finding != "ok":
                raise self._damaged(finding.splitlines()[-1])

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn the database's failures into ours, without their causes: one may hold a password."""
        try:
            yield
        except (DBAPIError, sqlite3.Error, OSError) as failure:
            cause = failure.orig if isinstance(failure, DBAPIError) else failure
            if getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
                raise self._foreign() from None
            said = self.location.without_secrets(str(cause)).partition("\n")[0]
            is_corrupt = getattr(cause, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_CORRUPT
            if is_corrupt or said.startswith(
                ("no such table", "no such column", "Could not decode")
            ):
                raise self._damaged(said) from None
            raise Error(
                f"cannot use the store: {said}",
                code="store_unavailable",
                place=self.location.name,
                fix="check that it is a file that you may write, on a disk with room"
                if self.location.path
                else "check the URL, and that the server is running",
            ) from None

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        with self.explaining(), self.engine.begin() as connection:
            if self.location.path:
                connection.exec_driver_sql("PRAGMA foreign_keys = ON")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def _read_revision(self, connection: Connection) -> str | None:
        """Give the schema's revision, or None for a database that is free to become a store."""
        names = set(inspect(connection).get_table_names())
        if tables.VERSION_TABLE not in names:
            # A server's database may be shared with other programs; a file is ours or not.
            if names if self.location.path else names & set(tables.metadata.tables):
                raise self._foreign()
            return None
        revision: str | None = connection.scalar(select(tables.version))
        if revision is None:
            raise self._foreign()
        if revision > tables.REVISION:
            raise Error(
                "a newer shiftmap wrote this store",
                code="newer_store",
                place=self.location.name,
                found=f"schema {revision}; this shiftmap reads up to {tables.REVISION}",
                fix="upgrade shiftmap, or name another store with --store",
            )
        if revision != tables.REVISION and not any(MIGRATIONS.glob(f"versions/{revision}_*.py")):
            raise self._damaged(f"there is no schema revision {revision!r}")
        return revision

    def _prepare_to_write(self, *, is_new: bool) -> None:
        """Create or upgrade the schema in one transaction, which a failure or a kill undoes."""
        if self.location.path and is_new:
            with self.explaining():
                self._create_file(self.location.path)
        elif self.location.path:
            self._check_file()
        with self._transaction() as connection:
            if not self.location.path:
                connection.execute(select(func.pg_advisory_xact_lock(LOCK_SPACE, 0)))
            # Read again under the lock: another process may have got here first.
            revision = self._read_revision(connection)
            if revision is None:
                tables.metadata.create_all(connection, checkfirst=False)
                tables.version.create(connection)
                connection.execute(tables.version.insert().values(version_num=tables.REVISION))
            elif revision != tables.REVISION:
                migrate(connection)
            for table in tables.metadata.sorted_tables:  # a table or a column may be missing
                connection.execute(select(table).limit(0))
        self._is_readable = self._is_writable = True

    def _create_file(self, path: Path) -> None:
        make_folder(path.parent)
        # SQLite does not wait for its lock when it changes the journal mode.
        deadline = time.monotonic() + BUSY_TIMEOUT
        while True:
            try:
                with self.engine.connect() as connection:
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL").all()
                return
            except OperationalError as failure:
                if "locked" not in str(failure.orig) or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)

    def _damaged(self, cause: str) -> Error:
        cause = self.location.without_secrets(cause).partition("\n")[0][:200]
        recover = ", or rescue what is left with sqlite3's .recover" if self.location.path else ""
        return Error(
            f"the store is damaged, and was left as it is: {cause}",
            code="damaged_store",
            place=self.location.name,
            fix=f"name another with --store; restore this one from a backup{recover}",
        )

    def _foreign(self) -> Error:
        return Error(
            "this is not a shiftmap store, so it was left as it is",
            code="foreign_store",
            place=self.location.name,
            fix="give --store a new file, or an empty PostgreSQL database or schema",
        )


@lru_cache(maxsize=4)
def _configure_sqlite(url: URL) -> Engine:
    """Make an engine that never connects, whose compiled SQL all the stores of a file share.

    Each evaluation opens its store anew, and would otherwise compile every statement again.
    """
    return create_engine(
        url,
        max_overflow=-1,
        # Without this the driver begins transactions itself, too late to take the write lock.
        connect_args={"timeout": BUSY_TIMEOUT, "isolation_level": None},
        execution_options={"compiled_cache": LRUCache(_MOST_COMPILED)},
    )


def migrate(connection: Connection) -> None:
    """Run the migrations that the store lacks, inside the caller's transaction."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    with _MIGRATING:
        command.upgrade(config, "head")


def split_ids(ids: Sequence[_Id]) -> list[Sequence[_Id]]:
    """Split ids into lists that each fit one statement."""
    return [ids[start : start + _IDS_AT_ONCE] for start in range(0, len(ids), _IDS_AT_ONCE)]


def is_first_revision(connection: Connection) -> bool:
    """Tell whether this is a store of release 0.1.0, which is read as it is until a write."""
    query = select(tables.version).filter_by(version_num=tables.FIRST_REVISION)
    return connection.scalar(query) is not None


def upsert(
    connection: Connection, table: Table, rows: Sequence[StoreRow], *, replace_where: Any = None
) -> None:
    """Insert rows. One whose key is taken replaces the old row only where the condition holds.

    So a write may be repeated when a dropped connection leaves its fate unknown.
    """
    if rows:
        connection.execute(_build_upsert(connection.dialect.name, table, replace_where), rows)


@lru_cache(maxsize=32)  # building one takes longer than running it for a few rows
def _build_upsert(dialect: str, table: Table, replace_where: Any) -> Any:
    insert = import_module(f"sqlalchemy.dialects.{dialect}").insert(table)
    if replace_where is None:
        return insert.on_conflict_do_nothing()
    values = {column.name: column for column in insert.excluded if not column.primary_key}
    return insert.on_conflict_do_update(
        index_elements=list(table.primary_key), set_=values, where=replace_where
    )
