"""Writing answers as they arrive, from a thread that a busy or blocked event loop cannot delay."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Literal

from shiftmap.core.errors import Error
from shiftmap.store.database import Database, StoreRow

# Seconds between writes. With the write itself, this is what `kill -9` can lose.
INTERVAL = 0.05
# No call starts while an answer has waited this long: it might be paid for and never kept.
MOST_LAG = 0.2
RENEW_LOCKS_EVERY = 1.0
# Seconds to keep trying. A server restarts or fails over; a full disk seldom mends itself.
SERVER_PATIENCE = 60.0
FILE_PATIENCE = 2.0


class Journal:
    """A queue of rows that its own thread writes, retrying while the store is away."""

    def __init__(
        self,
        database: Database,
        write: Callable[[list[StoreRow]], None],
        renew_locks: Callable[[], None] = lambda: None,
    ) -> None:
        self._database, self._write_rows, self._renew_locks = database, write, renew_locks
        self._waiting: deque[tuple[float, StoreRow]] = deque()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_writing, name="shiftmap-journal")
        self.failure: Exception | None = None

    def __enter__(self) -> "Journal":
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self._thread.join()
        if self.failure:
            raise self.failure

    def add(self, row: StoreRow) -> None:
        self._waiting.append((time.monotonic(), row))

    def admit(self) -> Literal["go", "wait", "store_failed"]:
        """Say whether another call may start, which it may not while the store is behind."""
        if self.failure:
            return "store_failed"
        try:
            return "wait" if time.monotonic() - self._waiting[0][0] > MOST_LAG else "go"
        except IndexError:
            return "go"

    def _keep_writing(self) -> None:
        patience = FILE_PATIENCE if self._database.location.path else SERVER_PATIENCE
        written = renewed = time.monotonic()
        while True:
            closing = self._closing.wait(INTERVAL)
            try:
                self._write()
                written = time.monotonic()
                if written - renewed > RENEW_LOCKS_EVERY:
                    self._renew_locks()
                    renewed = written
                self.failure = None
                if closing:
                    return
            except Exception as failure:
                if not isinstance(failure, Error) or time.monotonic() - written > patience:
                    self.failure = failure  # stops the calls; those in flight get one more try
                    if closing:
                        return
                time.sleep(MOST_LAG)

    def _write(self) -> None:
        if rows := [row for _, row in self._waiting.copy()]:
            self._write_rows(rows)
            for _ in rows:
                self._waiting.popleft()
