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
from shiftmap.store.locks import make_locks
from shiftmap.store.store import Store

# A run that ended with failed calls is taken up again only this soon, and at the same commit.
# Otherwise one failed call would have tomorrow's job, or the next commit's, report these answers.
RETRY_WITHIN = timedelta(hours=12)

_runs = tables.runs.c


@dataclass(frozen=True)
class WantedRun:
    """A run that a command needs, whether it is resumed or begun."""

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
class ClaimedRun:
    """A run that this process holds, with the earlier one that it continues or was begun beside."""

    run_id: int
    resumed: EarlierRun | None = None
    passed_over: EarlierRun | None = None


@dataclass(frozen=True)
class RunEnding:
    run_id: int
    status: RunStatus
    planned_calls: int
    resumable: bool


class Claims:
    """One command's hold on its runs.

    `spared` runs are never taken up. `fresh` gives up those that could be resumed, and `forced`
    resumes one whatever speaks against it.
    """

    def __init__(
        self,
        store: Store,
        *,
        spared: Collection[int] = (),
        fresh: bool = False,
        forced: bool = False,
    ) -> None:
        self.store = store
        self.locks = make_locks(store.database)
        self._is_available = _runs.id.not_in(spared)
        self._fresh, self._forced = fresh, forced

    def claim(self, wanted_runs: Sequence[WantedRun]) -> list[ClaimedRun]:
        """Resume or begin each run, and hold it until `end` or `close`."""
        with self.store.database.writing() as connection, self.store.database.decoding():
            open_runs = [self._lock_open_runs(connection, wanted) for wanted in wanted_runs]
            chosen = [self._choose(runs) for runs in open_runs]
            left = [run.run_id for runs in open_runs for run in runs if run not in chosen]
            for run_id in left if self._fresh else ():
                _update_run(connection, run_id, resumable=False)
            latest = [
                _find_unreported(connection, wanted, runs[0]) if runs and not self._fresh else None
                for wanted, runs in zip(wanted_runs, open_runs, strict=True)
            ]
            command, chosen = self._join_command(connection, wanted_runs, chosen)
            claimed = [
                _resume(connection, wanted, run, command)
                if run
                else ClaimedRun(self._begin(connection, wanted, command), passed_over=passed_over)
                for wanted, run, passed_over in zip(wanted_runs, chosen, latest, strict=True)
            ]
        for run_id in left:
            self.locks.release(run_id, for_good=self._fresh)
        return claimed

    def keep_snapshot(self, run_id: int, snapshot: Mapping[str, Any] | None) -> None:
        """Record the files behind a run's answers, or with None forget them."""
        with self.store.database.writing() as connection:
            connection.execute(tables.snapshots.delete().filter_by(run_id=run_id))
            if snapshot:
                upsert(connection, tables.snapshots, [{"run_id": run_id, "snapshot": snapshot}])

    def read_asked(self, run_id: int) -> pl.DataFrame:
        """Read the position, key and error of each trial so far."""
        with self.store.database.reading() as connection:
            return rows.read_trials(connection, run_id, (*KEY, "error"))

    def end(self, endings: Sequence[RunEnding]) -> None:
        """End the runs all at once: a kill between two would leave one to be paid for again."""
        now = datetime.now(UTC)
        with self.store.database.writing() as connection:
            for ending in endings:
                _update_run(
                    connection,
                    ending.run_id,
                    status=ending.status,
                    planned_calls=ending.planned_calls,
                    resumable=ending.resumable,
                    finished_at=None if ending.status == "running" else now,
                )
        for ending in endings:
            self.locks.release(ending.run_id, for_good=not ending.resumable)

    def discard_empty(self, run_ids: Sequence[int]) -> None:
        """Delete the runs that have no trial: a wrong key should leave none behind it."""
        empty = [
            run_id for run_id, totals in self.store.tallies(run_ids).items() if not totals.calls
        ]
        for run_id in empty:
            self.locks.release(run_id, for_good=False)
        self.store.delete(empty)

    def close(self) -> None:
        self.locks.close()

    def _lock_open_runs(self, connection: Connection, wanted: WantedRun) -> list[EarlierRun]:
        """Lock the open runs of the same command, and list them newest first."""
        if not wanted.may_resume:
            return []
        if wanted.stops_early and not (self._forced or self._fresh):
            # It gave its verdict. Taken up again, it would give that one for ever, with no call.
            stopped = tables.runs.update().filter_by(
                fingerprint=wanted.info.fingerprint, status="stopped_early"
            )
            connection.execute(stopped.values(resumable=False))
        is_open = _runs.resumable & self._is_available
        taken = [
            row for row in _find_same(connection, wanted, is_open) if self.locks.take(row["id"])
        ]
        # Its owner may have ended one between our reading it and taking its lock.
        still = _find_same(connection, wanted, is_open & _runs.id.in_([row["id"] for row in taken]))
        for run_id in {row["id"] for row in taken} - {row["id"] for row in still}:
            self.locks.release(run_id, for_good=True)
        return [_examine(row, wanted) for row in still]

    def _choose(self, runs: Sequence[EarlierRun]) -> EarlierRun | None:
        allowed = [run for run in runs if not run.objection] or (runs if self._forced else [])
        return allowed[0] if allowed and not self._fresh else None

    def _join_command(
        self,
        connection: Connection,
        wanted_runs: Sequence[WantedRun],
        chosen: Sequence[EarlierRun | None],
    ) -> tuple[str, list[EarlierRun | None]]:
        """Give the id of the command that these runs continue, and add its finished sides."""
        commands = select(_runs.command).where(_runs.id.in_([run.run_id for run in chosen if run]))
        earlier = set(connection.scalars(commands))
        command = earlier.pop() if len(earlier) == 1 else uuid.uuid4().hex
        runs = [
            run or self._lock_finished_side(connection, wanted, command)
            for wanted, run in zip(wanted_runs, chosen, strict=True)
        ]
        # With other targets than before, it is another command.
        return uuid.uuid4().hex if None in runs else command, runs

    def _lock_finished_side(
        self, connection: Connection, wanted: WantedRun, command: str
    ) -> EarlierRun | None:
        where = (_runs.command == command) & (_runs.status == "finished") & self._is_available
        for row in _find_same(connection, wanted, where) if wanted.may_resume else ():
            run = EarlierRun(row["id"], _describe_changes(row, wanted), row["snapshot"])
            if (self._forced or not run.objection) and self.locks.take(run.run_id):
                return run
        return None

    def _begin(self, connection: Connection, wanted: WantedRun, command: str) -> int:
        info = replace(wanted.info, status="running")
        run_id = rows.insert_run(connection, info, wanted.tags, command, resumable=True)
        self.locks.take(run_id)  # before the commit shows it to anyone else
        return run_id


def _resume(connection: Connection, wanted: WantedRun, run: EarlierRun, command: str) -> ClaimedRun:
    run_id, info = run.run_id, wanted.info
    _update_run(connection, run_id, command=command, label=info.label)
    if wanted.list_changes:  # the user vouched for any change, so it is asked about once
        _update_run(connection, run_id, fingerprint=info.fingerprint, git_commit=info.commit)
    if info.kind == "dataset":  # how it was tested ends with its first new answer
        status = case((_runs.status == "finished", "finished"), else_="running")
        _update_run(connection, run_id, spec=None, status=status)
    return ClaimedRun(run_id, resumed=run)


def _update_run(connection: Connection, run_id: int, **values: object) -> None:
    connection.execute(tables.runs.update().where(_runs.id == run_id).values(**values))


def _find_unreported(
    connection: Connection, wanted: WantedRun, run: EarlierRun
) -> EarlierRun | None:
    """Give back an open run, unless a later command has already been told about it."""
    info = wanted.info
    command = select(_runs.command).where(_runs.id == run.run_id).scalar_subquery()
    later = select(_runs.id).where(_runs.id > run.run_id, _runs.command != command)
    later = later.filter_by(target=info.target, source=info.source, version=info.version)
    return None if connection.scalar(later.limit(1)) else run


def _find_same(
    connection: Connection, wanted: WantedRun, where: ColumnElement[bool]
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


def _examine(row: StoreRow, wanted: WantedRun) -> EarlierRun:
    objection = _describe_changes(row, wanted)
    if objection is None and row["status"] == "finished":
        if row["git_commit"] != wanted.info.commit:
            objection = "the git commit has changed"
        elif row["finished_at"] <= datetime.now(UTC) - RETRY_WITHIN:
            objection = f"it ended over {RETRY_WITHIN / timedelta(hours=1):g} hours ago"
    return EarlierRun(row["id"], objection, row["snapshot"])


def _describe_changes(row: StoreRow, wanted: WantedRun) -> str | None:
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
