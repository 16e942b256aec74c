"""The runs that one command writes to: resumed or begun, held while it lives, and then ended."""

import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import polars as pl
from sqlalchemy import Connection, case, select

from shiftmap.core.run import Provenance, RunStatus
from shiftmap.core.schema import KEY
from shiftmap.store import rows, tables
from shiftmap.store.locks import locks_for
from shiftmap.store.store import Store

# A run that ended with failed calls is taken up again only this soon, and at the same commit.
# Otherwise one failed call would have tomorrow's job, or the next commit's, report these answers.
RETRY_WITHIN = timedelta(hours=12)

_runs = tables.runs.c


@dataclass(frozen=True)
class Wanted:
    info: Provenance
    tags: Sequence[str]
    may_resume: bool
    stops_early: bool = False


@dataclass(frozen=True)
class Ending:
    run_id: int
    status: RunStatus
    planned_calls: int
    resumable: bool


class Claims:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.locks = locks_for(store.database)
        self._locked: set[int] = set()

    def claim(
        self, wanted: Sequence[Wanted], *, fresh: bool, spared: Collection[int], at_any_age: bool
    ) -> list[int]:
        """A run for each that is wanted. `fresh` gives up those that could have been resumed."""
        with self.store.database.writing() as connection:
            free = [self._unclaimed(connection, it, spared, at_any_age or fresh) for it in wanted]
            resumed = [None if fresh or not ids else ids.pop(0) for ids in free]
            left = [run_id for ids in free for run_id in ids]
            for run_id in left if fresh else ():
                self._update(connection, run_id, resumable=False)
            run_ids = self._enter_all(connection, wanted, resumed, spared)
        for run_id in left:
            self._release(run_id, for_good=fresh)
        return run_ids

    def asked(self, run_id: int) -> pl.DataFrame:
        """The position, key and error of each trial so far."""
        with self.store.database.reading() as connection:
            return rows.read_trials(connection, run_id, (*KEY, "error"))

    def end(self, endings: Sequence[Ending]) -> None:
        """All at once: a kill between two would leave half a command to be paid for again."""
        now = datetime.now(UTC)
        with self.store.database.writing() as connection:
            for ending in endings:
                self._update(
                    connection,
                    ending.run_id,
                    status=ending.status,
                    planned_calls=ending.planned_calls,
                    resumable=ending.resumable,
                    finished_at=None if ending.status == "running" else now,
                )
        for ending in endings:
            self._release(ending.run_id, for_good=not ending.resumable)

    def discard_empty(self, run_ids: Sequence[int]) -> None:
        """A wrong key should leave no run behind it."""
        empty = [run_id for run_id, it in self.store.tallies(run_ids).items() if not it.calls]
        for run_id in empty:
            self._release(run_id, for_good=False)
        self.store.delete(empty)

    def close(self) -> None:
        self.locks.close()

    def _unclaimed(
        self, connection: Connection, wanted: Wanted, spared: Collection[int], at_any_age: bool
    ) -> list[int]:
        """Lock the runs that this one could resume, newest first."""
        if not wanted.may_resume:
            return []
        if wanted.stops_early and not at_any_age:
            # It gave its verdict. Taken up again, it would give that one for ever, with no call.
            stopped = tables.runs.update().filter_by(
                fingerprint=wanted.info.fingerprint, status="stopped_early"
            )
            connection.execute(stopped.values(resumable=False))
        query = select(_runs.id).where(
            _runs.fingerprint == wanted.info.fingerprint, _runs.resumable, _runs.id.not_in(spared)
        )
        if not at_any_age:
            recent = _runs.finished_at > datetime.now(UTC) - RETRY_WITHIN
            recent &= _runs.git_commit.is_not_distinct_from(wanted.info.commit)
            query = query.where((_runs.status != "finished") | recent)
        taken = [it for it in connection.scalars(query).all() if self._take(it)]
        # Its owner may have ended one between our reading it and taking its lock.
        still = connection.scalars(query.where(_runs.id.in_(taken))).all()
        for run_id in set(taken) - set(still):
            self._release(run_id, for_good=True)
        return sorted(still, reverse=True)

    def _enter_all(
        self,
        connection: Connection,
        wanted: Sequence[Wanted],
        resumed: Sequence[int | None],
        spared: Collection[int],
    ) -> list[int]:
        commands = select(_runs.command).where(_runs.id.in_([it for it in resumed if it]))
        earlier = set(connection.scalars(commands))
        command = earlier.pop() if len(earlier) == 1 else uuid.uuid4().hex
        run_ids = [
            run_id or self._companion(connection, it, command, spared)
            for it, run_id in zip(wanted, resumed, strict=True)
        ]
        if None in run_ids:  # other targets than before, so another command
            command = uuid.uuid4().hex
        return [
            self._enter(connection, it, run_id, command)
            for it, run_id in zip(wanted, run_ids, strict=True)
        ]

    def _companion(
        self, connection: Connection, wanted: Wanted, command: str, spared: Collection[int]
    ) -> int | None:
        """The finished side of a command whose other side is being resumed."""
        query = select(_runs.id).where(
            _runs.command == command,
            _runs.fingerprint == wanted.info.fingerprint,
            _runs.status == "finished",
            _runs.id.not_in(spared),
        )
        run_id: int | None = connection.scalar(query) if wanted.may_resume else None
        return run_id if run_id and self._take(run_id) else None

    def _enter(
        self, connection: Connection, wanted: Wanted, run_id: int | None, command: str
    ) -> int:
        if run_id is not None:
            self._update(connection, run_id, command=command, label=wanted.info.label)
            if wanted.info.kind == "dataset":  # how it was tested ends with its first new answer
                status = case((_runs.status == "finished", "finished"), else_="running")
                self._update(connection, run_id, spec=None, status=status)
            return run_id
        info = replace(wanted.info, status="running")
        run_id = rows.insert_run(connection, info, wanted.tags, command, resumable=True)
        self._take(run_id)  # before the commit shows it to anyone else
        return run_id

    def _take(self, run_id: int) -> bool:
        taken = self.locks.take(run_id)
        if taken:
            self._locked.add(run_id)
        return taken

    def _release(self, run_id: int, *, for_good: bool) -> None:
        if run_id in self._locked:
            self._locked.remove(run_id)
            self.locks.release(run_id, for_good=for_good)

    @staticmethod
    def _update(connection: Connection, run_id: int, **values: object) -> None:
        connection.execute(tables.runs.update().where(_runs.id == run_id).values(**values))
