"""The store: runs, their trials and scores, and pins, in SQLite or PostgreSQL."""

import os
import uuid
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any, Self

import polars as pl
from sqlalchemy import Connection, Executable, Select, Table, func, null, select, true

from shiftmap.core.errors import Error
from shiftmap.core.run import Provenance, Run, RunKind, RunStatus, ScorerKey
from shiftmap.core.schema import KEY
from shiftmap.store import rows, tables
from shiftmap.store.database import Database, StoreRow, is_first_revision, split_ids, upsert
from shiftmap.store.location import locate
from shiftmap.store.locks import make_locks
from shiftmap.store.transcripts import find_transcripts

DEFAULT_PIN = "baseline"
LARGEST_ID = 2**31 - 1
# An unfinished run this young may still be running, or hold answers that a rerun will use.
_UNFINISHED_STAYS = timedelta(days=7)

_runs, _pins = tables.runs.c, tables.pins.c


@dataclass(frozen=True)
class Pin:
    """A name for a run, within its project."""

    name: str
    project: str | None
    run_id: int


@dataclass(frozen=True)
class RunTotals:
    """A stored run's totals, as `shiftmap history` lists them."""

    calls: int = 0
    errors: int = 0
    cost: float | None = None  # None unless the cost of every answer is known
    score: float | None = None  # the mean under the run's own scorer
    graded: bool = False  # some score is neither 0 nor 1


class Store:
    """The database of runs, which threads and processes may share.

    `location` is a path or a postgresql:// URL: by default $SHIFTMAP_STORE, else
    .shiftmap/store.db. The first write creates it.
    """

    def __init__(self, location: str | os.PathLike[str] | None = None) -> None:
        self.database = Database(locate(location))

    @property
    def name(self) -> str:
        """The path, or the URL without its password."""
        return self.database.location.name

    def exists(self) -> bool:
        return self.database.exists()

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Store({self.name!r})"

    def save(
        self,
        run: Run,
        *,
        project: str | None = None,
        version: str | None = None,
        definitions: Mapping[str, str] | None = None,
    ) -> Run:
        """Add a whole run, such as one from `shiftmap.read`, and give it back with its id."""
        info = replace(
            run.info, project=project or run.info.project, version=version or run.info.version
        )
        with self.database.writing() as connection:
            run_id = rows.insert_run(connection, info, run.tags, uuid.uuid4().hex, resumable=False)
            rows.write_run(connection, run_id, run)
            for name, scores in run.scores.items():
                scorer = ScorerKey(name, (definitions or {}).get(name, ""))
                rows.write_scores(connection, run_id, scorer, run.trials, scores)
            info = rows.read_provenance(self._read_row(connection, run_id))
            return replace(
                run, info=info, transcripts=find_transcripts(self.database, connection, run_id)
            )

    def load(self, run_id: int, *, scored: bool = True) -> Run:
        """Read a run's trials and scores. Its transcripts are read only when they are asked for."""
        if not self.exists():
            raise self._no_run(run_id)
        with self.database.reading() as connection:
            return rows.read_run(
                self.database, connection, self._read_row(connection, run_id), scored
            )

    def find(
        self,
        *,
        run_id: int | None = None,
        project: str | None = None,
        version: str | None = None,
        kind: RunKind | None = None,
        status: RunStatus | None = None,
        source: str | None = None,
        before: int | None = None,
        limit: int | None = None,
    ) -> list[Provenance]:
        """List runs, newest first. None matches anything; the project "" matches runs with none."""
        if run_id is not None and not 0 < run_id <= LARGEST_ID:
            return []
        query = _select_matching(
            tables.runs,
            id=run_id,
            project=project,
            version=version,
            kind=kind,
            status=status,
            source=source,
        )
        if before is not None:
            query = query.where(_runs.id < before)
        return self._list_runs(query.order_by(_runs.id.desc()).limit(limit))

    def newest_tagged(self, version: str, *, project: str | None = None) -> list[Provenance]:
        """Find the newest run with this tag in each project and source, a finished one if any."""
        finished = func.max(_runs.id).filter(_runs.status == "finished")
        newest = select(func.coalesce(finished, func.max(_runs.id))).filter_by(version=version)
        if project is not None:
            newest = newest.filter_by(project=project)
        chosen = _runs.id.in_(newest.group_by(_runs.project, _runs.source).correlate(None))
        query = select(tables.runs).where(chosen).order_by(_runs.id.desc())
        return self._list_runs(query)

    def together_with(self, run_id: int) -> list[Provenance]:
        """List the runs that one command made, this one among them, in its targets' order."""
        command = select(_runs.command).where(_runs.id == run_id).scalar_subquery()
        query = select(tables.runs).where(_runs.command == command).order_by(_runs.id)
        return self._list_runs(query)

    def tallies(self, run_ids: Sequence[int]) -> dict[int, RunTotals]:
        """Total each run's calls, errors, cost and score, without loading its trials."""
        trials, scorers, scores = tables.trials.c, tables.scorers.c, tables.scores.c
        tallies = dict.fromkeys(run_ids, RunTotals())
        for ids in split_ids(run_ids):
            sums = func.count(), func.count(trials.error), func.count(trials.cost)
            counts = select(trials.run_id, *sums, func.sum(trials.cost))
            for row in self.query(counts.where(trials.run_id.in_(ids)).group_by(trials.run_id)):
                run_id, calls, errors, priced, cost = row.values()
                tallies[run_id] = RunTotals(
                    calls, errors, cost if priced >= calls - errors else None
                )
            # Repeats are averaged first: a variant that was asked more often counts no more.
            between = func.count().filter(scores.value.not_in((0.0, 1.0))).label("between")
            same_trial = (trials.run_id == _runs.id) & (trials.position == scores.position)
            units = (
                select(_runs.id, scores.scorer_id, func.avg(scores.value).label("mean"), between)
                .select_from(tables.runs.join(tables.scorers).join(tables.scores))
                .join(tables.trials, same_trial)
                .where(_runs.id.in_(ids), scorers.name == _runs.scorer)
                .group_by(_runs.id, scores.scorer_id, trials.item, trials.variant)
                .subquery()
                .c
            )
            means = (
                select(units.id, func.avg(units.mean), func.sum(units["between"]))
                .group_by(units.id, units.scorer_id)
                .order_by(units.scorer_id)
            )
            for row in self.query(means):
                run_id, score, graded = row.values()
                tallies[run_id] = replace(tallies[run_id], score=score, graded=graded > 0)
        return tallies

    def add_scores(
        self, run: Run, scorer: ScorerKey, scores: pl.DataFrame, *, as_default: bool = False
    ) -> None:
        """Keep scores that line up with a stored run's trials. Those already stored stay."""
        with self.database.writing() as connection:
            run_id = self._read_row(connection, run.info.id)["id"]
            rows.write_scores(connection, run_id, scorer, run.trials, scores)
            if as_default:
                change = tables.runs.update().values(scorer=scorer.name)
                connection.execute(change.where(_runs.id == run_id))

    def set_settings(self, run_id: int, settings: Mapping[str, Any]) -> None:
        with self.database.writing() as connection:
            change = tables.runs.update().values(settings=dict(settings))
            connection.execute(change.where(_runs.id == run_id))

    def set_spec(self, run_id: int, spec: str) -> None:
        with self.database.writing() as connection:
            connection.execute(tables.runs.update().values(spec=spec).where(_runs.id == run_id))

    def scorers(self, run_id: int) -> list[ScorerKey]:
        """List the scorers that have scored this run, oldest first."""
        columns = tables.scorers.c
        query = select(columns.name, columns.definition).where(columns.run_id == run_id)
        return [ScorerKey(**row) for row in self.query(query.order_by(columns.id))]

    def scores(self, run: Run, scorer: ScorerKey) -> pl.DataFrame:
        """Read one scorer's scores, lined up with a stored run's trials: null where it has none."""
        with self.database.reading() as connection:
            run_id = self._read_row(connection, run.info.id)["id"]
            stored = rows.read_scores(connection, rows.find_scorer(connection, run_id, scorer))
            keyed = rows.read_trials(connection, run_id, KEY).join(stored, on="position")
        wanted = run.trials.select(KEY)
        return wanted.join(keyed, on=KEY, how="left", maintain_order="left").drop(*KEY, "position")

    def judgements(self, digests: Sequence[str]) -> dict[str, tuple[float, str | None]]:
        """Look up paid scores and their reasons, by a digest of their scorer and subject."""
        if not self.exists():
            return {}
        table = tables.judgements
        with self.database.reading() as connection:
            kept_reason = null() if is_first_revision(connection) else table.c.reason
            query = select(table.c.digest, table.c.value, kept_reason)
            return {
                digest: (value, reason)
                for batch in split_ids(digests)
                for digest, value, reason in connection.execute(
                    query.where(table.c.digest.in_(batch))
                )
            }

    def keep_judgements(self, judgements: Sequence[StoreRow]) -> None:
        if judgements:
            with self.database.writing() as connection:
                upsert(connection, tables.judgements, judgements)

    def check_writable(self) -> None:
        """Raise now if what is about to be paid for could not be kept."""
        with self.database.writing():
            pass

    def pin(self, run_id: int, name: str = DEFAULT_PIN) -> Pin:
        """Give a finished run a name within its project, taking it from any run that has it."""
        if not self.exists():
            raise self._no_run(run_id)
        with self.database.writing() as connection:
            run = self._read_row(connection, run_id)
            if run["status"] != "finished":
                raise Error(
                    f"run {run_id} is not finished, so it cannot be pinned",
                    code="unfinished_run",
                    fix="run its command again to finish it",
                )
            pin = {"project": run["project"], "name": name, "run_id": run_id}
            pin["pinned_at"] = datetime.now(UTC)
            upsert(connection, tables.pins, [pin], replace_where=true())
            # A baseline stays as it was accepted, failed calls and all.
            close = tables.runs.update().values(resumable=False)
            connection.execute(close.where(_runs.id == run_id))
        return Pin(name, run["project"] or None, run_id)

    def unpin(self, name: str = DEFAULT_PIN, *, project: str | None = None) -> bool:
        """Remove a pin, and say whether there was one."""
        if not self.exists():
            return False
        with self.database.writing() as connection:
            chosen = tables.pins.delete().filter_by(name=name, project=project or "")
            return connection.execute(chosen).rowcount > 0

    def pins(self, *, name: str | None = None, project: str | None = None) -> list[Pin]:
        query = _select_matching(tables.pins, name=name, project=project)
        pins = self.query(query.order_by(_pins.project, _pins.name))
        return [Pin(row["name"], row["project"] or None, row["run_id"]) for row in pins]

    def delete(self, run_ids: Iterable[int]) -> list[int]:
        """Remove runs with all that they hold, and say which.

        A pinned run stays, and so does one that a live process is writing to.
        """
        if not self.exists():
            return []
        deleted: list[int] = []
        locked: set[int] = set()
        unpinned = tables.runs.delete().where(_runs.id.not_in(select(_pins.run_id)))
        with closing(make_locks(self.database)) as locks:
            with self.database.writing() as connection:
                for ids in split_ids(list(run_ids)):
                    resumable = select(_runs.id).where(_runs.id.in_(ids), _runs.resumable)
                    live = set(connection.scalars(resumable))
                    locked |= set(filter(locks.take, live))
                    chosen = unpinned.where(_runs.id.in_(set(ids) - (live - locked)))
                    deleted += connection.scalars(chosen.returning(_runs.id))
            for run_id in locked:
                locks.release(run_id, for_good=run_id in deleted)
        return sorted(deleted)

    def query(self, query: Executable) -> Sequence[Mapping[Any, Any]]:
        """Run a SELECT. A store that does not exist gives no rows, and is not created."""
        if not self.exists():
            return []
        with self.database.reading() as connection:
            return connection.execute(query).mappings().all()

    def _list_runs(self, query: Executable) -> list[Provenance]:
        with self.database.decoding():
            return [rows.read_provenance(row) for row in self.query(query)]

    def _read_row(self, connection: Connection, run_id: int | None) -> Mapping[Any, Any]:
        if run_id is not None and 0 < run_id <= LARGEST_ID:
            query = select(tables.runs).where(_runs.id == run_id)
            if row := connection.execute(query).mappings().first():
                return row
        raise self._no_run(run_id)

    def _no_run(self, run_id: int | None) -> Error:
        return Error(
            f"there is no run {run_id}",
            code="not_found",
            place=self.name,
            fix="`shiftmap history` lists the stored runs",
        )


StoreLike = Store | str | os.PathLike[str] | None


def open_store(store: StoreLike) -> Store:
    """Give the store at a location, or the one that is already open."""
    return store if isinstance(store, Store) else Store(store)


def find_old_runs(
    store: Store, keep: int, older_than: timedelta | None, project: str | None
) -> list[int]:
    """Find the runs to prune: those past the newest `keep` of their project, source and target."""
    now = datetime.now(UTC)
    alike = _runs.project, _runs.kind, _runs.source, _runs.target
    rank = func.row_number().over(partition_by=alike, order_by=_runs.id.desc()).label("rank")
    ranked = select(_runs.id, _runs.status, _runs.created_at, rank)
    candidates = (ranked if project is None else ranked.filter_by(project=project)).subquery().c
    ended = (candidates.status != "running") | (candidates.created_at < now - _UNFINISHED_STAYS)
    query = select(candidates.id).where(candidates.rank > keep, ended).order_by(candidates.id)
    if older_than is not None:
        query = query.where(candidates.created_at < now - older_than)
    return [row["id"] for row in store.query(query)]


def _select_matching(table: Table, **values: object) -> Select[Any]:
    """Select the rows with these values, of which None matches anything."""
    return select(table).filter_by(
        **{name: value for name, value in values.items() if value is not None}
    )
