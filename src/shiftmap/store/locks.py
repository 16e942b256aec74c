"""Marking a run as some live process's own.

The system drops these locks when their process dies, so a killed run can be resumed at once, and a
slow one is never taken for dead.
"""

import sqlite3
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection, func, literal, select
from sqlalchemy.exc import DBAPIError

from shiftmap.store.database import LOCK_SPACE, Database


class FileLocks:
    """An empty SQLite file for each run: its lock works on every system, and between threads.

    Release 0.1.0 marks its runs so too, and a lock of another kind would not see them.
    """

    def __init__(self, store: Path) -> None:
        self._store = store
        self._held: dict[int, sqlite3.Connection] = {}

    def take(self, run_id: int) -> bool:
        lock = sqlite3.connect(self._path(run_id), timeout=0, check_same_thread=False)
        try:
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as failure:
            lock.close()
            if failure.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            return False
        self._held[run_id] = lock
        return True

    def release(self, run_id: int, *, for_good: bool) -> None:
        if run_id not in self._held:
            return
        self._held.pop(run_id).close()
        # Were the file of a resumable run removed, two processes could each lock one of that name.
        if for_good:
            with suppress(OSError):
                self._path(run_id).unlink()

    def renew(self) -> None:
        pass

    def close(self) -> None:
        while self._held:
            self._held.popitem()[1].close()

    def _path(self, run_id: int) -> Path:
        return self._store.with_name(f"{self._store.name}-run{run_id}.lock")


class ServerLocks:
    """PostgreSQL's advisory locks, which last as long as the connection that took them."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._connection: Connection | None = None
        self._held: set[int] = set()
        self._lost: set[int] = set()

    def take(self, run_id: int) -> bool:
        # A connection is granted its own lock again, so the server cannot refuse this for us.
        if run_id in self._held or not self._ask("pg_try_advisory_lock", run_id):
            return False
        self._held.add(run_id)
        return True

    def release(self, run_id: int, *, for_good: bool) -> None:
        if run_id not in self._held | self._lost:
            return
        self._held.discard(run_id)
        self._lost.discard(run_id)
        with suppress(DBAPIError):  # a dropped connection has released it
            self._ask("pg_advisory_unlock", run_id)

    def renew(self) -> None:
        """Notice a dropped connection, and take its locks again."""
        for _ in range(2):
            try:
                self._connected().execute(select(literal(1)))
                self._lost = {run_id for run_id in self._lost if not self.take(run_id)}
                return
            except DBAPIError:
                self._lost |= self._held
                self.close()

    def close(self) -> None:
        self._held.clear()
        if self._connection is not None:
            self._connection.invalidate()  # back in the pool, it would keep its locks
            self._connection.close()
            self._connection = None

    def _ask(self, function: str, run_id: int) -> bool:
        # Stores in two schemas of one database have runs with the same ids.
        space = func.hashtext(func.current_schema()).bitwise_xor(LOCK_SPACE)
        return bool(self._connected().scalar(select(getattr(func, function)(space, run_id))))

    def _connected(self) -> Connection:
        if self._connection is None:
            connection = self._database.engine.connect()
            self._connection = connection.execution_options(isolation_level="AUTOCOMMIT")
        return self._connection


def make_locks(database: Database) -> FileLocks | ServerLocks:
    path = database.location.path
    return FileLocks(path) if path else ServerLocks(database)
