"""The runs that one command writes to: resumed or begun, held while it lives, and then ended."""

import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

import polars as pl
from sqlalchemy import ColumnElement, Connection, case, select

from shiftmap.core.run import Provenance, RunStatus
from shiftmap.core.schema import KEY
from shiftmap.store import rows, tables
from shiftmap.store.database import StoreRow, upsert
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
    # For a target that is the user's own code: a digest of what is asked, whatever the code, and
    # a function that names the files which differ from a stored snapshot.
    request: str | None = None
    list_changes: Callable[[Mapping[str, Any]], list[str]] | None = None


@dataclass(frozen=True)
class EarlierRun:
    """A run of the same command, with what speaks against using its answers."""

    run_id: int
    objection: str | None
    snapshot: Mapping[str, Any] | None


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
        self.resumed: dict[int, EarlierRun] = {}
        self.passed_over: dict[int, EarlierRun] = {}  # by the id of the run that began instead

    def claim(
        self, wanted: Sequence[Wanted], *, fresh: bool, spared: Collection[int], at_any_age: bool
    ) -> list[int]:
        """Give a run for each that is wanted. `fresh` gives up those that could be resumed.

        `at_any_age` resumes a run whatever speaks against it.
        """
        with self.store.database.writing() as connection, self.store.database.decoding():
            free = [self._unclaimed(connection, one, spared, at_any_age or fresh) for one in wanted]
            chosen = [None if fresh else _choose(runs, at_any_age) for runs in free]
            left = [run.run_id for runs in free for run in runs if run not in chosen]
            for run_id in left if fresh else ():
                self._update(connection, run_id, resumable=False)
            latest = [
                self._find_latest(connection, *pair) for pair in zip(wanted, free, strict=True)
            ]
            run_ids = self._enter_all(connection, wanted, chosen, spared, at_any_age)
            for run_id, earlier in zip(run_ids, latest, strict=True):
                if earlier and not fresh and run_id not in self.resumed:
                    self.passed_over[run_id] = earlier
        for run_id in left:
            self._release(run_id, for_good=fresh)
        return run_ids

    def keep_snapshot(self, run_id: int, snapshot: Mapping[str, Any] | None) -> None:
        """Record the files behind a run's answers, or with None forget them."""
        with self.store.database.writing() as connection:
            connection.execute(tables.snapshots.delete().filter_by(run_id=run_id))
            if snapshot:
                upsert(connection, tables.snapshots, [{"run_id": run_id, "snapshot": snapshot}])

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
    ) -> list[EarlierRun]:
        """Lock the open runs of the same command, and list them newest first."""
        if not wanted.may_resume:
            return []
        if wanted.stops_early and not at_any_age:
            # It gave its verdict. Taken up again, it would give that one for ever, with no call.
            stopped = tables.runs.update().filter_by(
                fingerprint=wanted.info.fingerprint, status="stopped_early"
            )
            connection.execute(stopped.values(resumable=False))
        is_open = _runs.resumable & _runs.id.not_in(spared)
        taken = [row for row in _find_same(connection, wanted, is_open) if self._take(row["id"])]
        # Its owner may have ended one between our reading it and taking its lock.
        still = _find_same(connection, wanted, is_open & _runs.id.in_([row["id"] for row in taken]))
        for run_id in {row["id"] for row in taken} - {row["id"] for row in still}:
            self._release(run_id, for_good=True)
        return [_examine(row, wanted) for row in still]

    @staticmethod
    def _find_latest(
        connection: Connection, wanted: Wanted, runs: Sequence[EarlierRun]
    ) -> EarlierRun | None:
        """Give the newest open run, unless a later command has already been told about it."""
        if not runs:
            return None
        info = wanted.info
        command = select(_runs.command).where(_runs.id == runs[0].run_id).scalar_subquery()
        later = select(_runs.id).where(_runs.id > runs[0].run_id, _runs.command != command)
        later = later.filter_by(target=info.target, source=info.source, version=info.version)
        return None if connection.scalar(later.limit(1)) else runs[0]

    def _enter_all(
        self,
        connection: Connection,
        wanted: Sequence[Wanted],
        chosen: Sequence[EarlierRun | None],
        spared: Collection[int],
        at_any_age: bool,
    ) -> list[int]:
        commands = select(_runs.command).where(_runs.id.in_([run.run_id for run in chosen if run]))
        earlier = set(connection.scalars(commands))
        command = earlier.pop() if len(earlier) == 1 else uuid.uuid4().hex
        runs = [
            run or self._companion(connection, one, command, spared, at_any_age)
            for one, run in zip(wanted, chosen, strict=True)
        ]
        if None in runs:  # other targets than before, so another command
            command = uuid.uuid4().hex
        return [
            self._enter(connection, one, run, command)
            for one, run in zip(wanted, runs, strict=True)
        ]

    def _companion(
        self,
        connection: Connection,
        wanted: Wanted,
        command: str,
        spared: Collection[int],
        at_any_age: bool,
    ) -> EarlierRun | None:
        """The finished side of a command whose other side is being resumed."""
        where = (_runs.command == command) & (_runs.status == "finished") & _runs.id.not_in(spared)
        for row in _find_same(connection, wanted, where) if wanted.may_resume else ():
            run = EarlierRun(row["id"], _describe_changes(row, wanted), row["snapshot"])
            if (at_any_age or not run.objection) and self._take(run.run_id):
                return run
        return None

    def _enter(
        self, connection: Connection, wanted: Wanted, run: EarlierRun | None, command: str
    ) -> int:
        if run is not None:
            run_id, info = run.run_id, wanted.info
            self.resumed[run_id] = run
            self._update(connection, run_id, command=command, label=info.label)
            if wanted.list_changes:  # the user vouched for any change, so it is asked about once
                self._update(
                    connection, run_id, fingerprint=info.fingerprint, git_commit=info.commit
                )
            if info.kind == "dataset":  # how it was tested ends with its first new answer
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


def _find_same(
    connection: Connection, wanted: Wanted, where: ColumnElement[bool]
) -> list[StoreRow]:
    """Find the runs that asked the same as is wanted, of any state of the user's code."""
    info = wanted.info
    same = _runs.fingerprint == info.fingerprint
    if wanted.request:
        same |= _runs.target == info.target
    query = select(tables.runs, tables.snapshots.c.snapshot).outerjoin(tables.snapshots)
    query = query.where(where, same).order_by(_runs.id.desc())
    return [
        dict(row)
        for row in connection.execute(query).mappings().all()
        if row["fingerprint"] == info.fingerprint
        or (row["snapshot"] or {}).get("request") == wanted.request
    ]


def _examine(row: StoreRow, wanted: Wanted) -> EarlierRun:
    objection = _describe_changes(row, wanted)
    if objection is None and row["status"] == "finished":
        if row["git_commit"] != wanted.info.commit:
            objection = "the git commit has changed"
        elif row["finished_at"] <= datetime.now(UTC) - RETRY_WITHIN:
            objection = f"it ended over {RETRY_WITHIN / timedelta(hours=1):g} hours ago"
    return EarlierRun(row["id"], objection, row["snapshot"])


def _describe_changes(row: StoreRow, wanted: Wanted) -> str | None:
    if wanted.list_changes is None:
        return None
    snapshot = row["snapshot"]
    if snapshot is None:
        return "it has no record of the code that answered"
    if names := wanted.list_changes(snapshot):
        more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
        return f"{', '.join(names[:3])}{more} {'has' if len(names) == 1 else 'have'} changed"
    if row["git_commit"] != wanted.info.commit:
        return "the git commit has changed"
    return None if row["fingerprint"] == wanted.info.fingerprint else "its code has changed"


def _choose(runs: Sequence[EarlierRun], at_any_age: bool) -> EarlierRun | None:
    allowed = [run for run in runs if not run.objection] or (runs if at_any_age else [])
    return allowed[0] if allowed else None
