"""Keeping evaluations' records, and the queries that find a baseline."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any

import msgspec
import polars as pl
from sqlalchemy import exists, func, select, true

from shiftmap.core.run import Run, ScorerKey
from shiftmap.core.schema import Flag
from shiftmap.store import rows, tables
from shiftmap.store.database import split_ids, upsert
from shiftmap.store.evaluation_record import (
    EvaluationRecord,
    ReferenceRuns,
    RunOutcome,
    StoredAssertion,
    StoredMode,
)
from shiftmap.store.store import DEFAULT_PIN, Store

# The outcomes of runs that were measured soundly, for better or worse.
JUDGED: tuple[RunOutcome, ...] = ("passed", "failed", "regression")
# The fields of a record that share the JSON column `creep_ids`.
_JSON_FIELDS = ("references", "next_references", "margin_given", "simultaneous_intervals")

_runs, _pins, _evaluations = tables.runs.c, tables.pins.c, tables.evaluations.c


def pin_name_of(evaluation: str) -> str:
    return f"{DEFAULT_PIN}:{evaluation}"


def list_evaluations(store: Store, project: str | None = None) -> list[tuple["Evaluations", str]]:
    """List each evaluation's project and name, the one that ran last first."""
    columns = _evaluations.project, _evaluations.name
    query = select(*columns).group_by(*columns).order_by(func.max(_evaluations.run_id).desc())
    query = query if project is None else query.filter_by(project=project)
    return [(Evaluations(store, row["project"]), row["name"]) for row in store.query(query)]


class Evaluations:
    """The stored evaluations of one project. Its queries give ids of runs, unless they say not."""

    def __init__(self, store: Store, project: str | None) -> None:
        self.store = store
        self.project = project or ""

    def keep(
        self,
        run_id: int,
        record: EvaluationRecord,
        scores: Sequence[tuple[Run, ScorerKey, pl.DataFrame]] = (),
    ) -> None:
        """Store a run's record, with scores of it and of earlier runs. The last is its default."""
        row: dict[str, Any] = asdict(record) | {"run_id": run_id, "project": self.project}
        parts = {tables.assertions: row.pop("assertions"), tables.modes: row.pop("modes")}
        row["creep_ids"] = {name: row.pop(name) for name in _JSON_FIELDS}
        ids = {run.info.id for run, _, _ in scores}
        with self.store.database.writing() as connection:
            # An earlier run may have been pruned since it was read.
            present = set(connection.scalars(select(_runs.id).where(_runs.id.in_(ids))))
            complete = set(map(tuple, connection.execute(_select_complete_scorers(ids - {run_id}))))
            for run, scorer, frame in scores:
                if run.info.id in present and (run.info.id, scorer.digest) not in complete:
                    rows.write_scores(connection, run.info.id or 0, scorer, run.trials, frame)
            if scores:
                default = tables.runs.update().values(scorer=scores[-1][1].name)
                connection.execute(default.filter_by(id=run_id))
            upsert(connection, tables.evaluations, [row], replace_where=true())
            for table, members in parts.items():
                connection.execute(table.delete().filter_by(run_id=run_id))
                numbered = [
                    member | {"run_id": run_id, "position": position}
                    for position, member in enumerate(members)
                ]
                upsert(connection, table, numbered)

    def reopen(self, run_id: int) -> None:
        """Let the same command take up this run's answers again, as it would after failed calls."""
        with self.store.database.writing() as connection:
            connection.execute(tables.runs.update().filter_by(id=run_id).values(resumable=True))

    def load_record(self, run_id: int | None) -> EvaluationRecord | None:
        for row in self.store.query(select(tables.evaluations).filter_by(run_id=run_id)):
            modes = select(tables.modes).filter_by(run_id=run_id).order_by(tables.modes.c.position)
            assertions = self._load_assertions([row["run_id"]])[row["run_id"]]
            with self.store.database.decoding():
                for assertion in assertions:
                    msgspec.json.decode(assertion.definition or "{}")
                stored = {**row, **_read_json_fields(row, assertions), "assertions": assertions}
                stored["modes"] = [
                    _build_from_row(StoredMode, mode) for mode in self.store.query(modes)
                ]
                # SQLite does not hold a column to its type.
                return msgspec.convert(
                    asdict(_build_from_row(EvaluationRecord, stored)), EvaluationRecord
                )
        return None

    def load_unnamed(self) -> list[tuple[EvaluationRecord, str | None]]:
        """Load the newest record and target of each evaluation that the user did not name."""
        newest = select(func.max(_evaluations.run_id)).filter_by(project=self.project)
        is_newest = _evaluations.run_id.in_(newest.group_by(_evaluations.name).correlate(None))
        query = select(tables.evaluations, _runs.target).join(tables.runs)
        query = query.where(is_newest, ~_evaluations.named).order_by(_runs.id.desc())
        return [
            (_build_from_row(EvaluationRecord, row), row["target"])
            for row in self._query_with_assertions(query)
        ]

    def load_history(self, name: str, limit: int, up_to: int | None) -> list[dict[str, Any]]:
        """Load a summary of each of an evaluation's newest runs, oldest first."""
        ids = self._select_runs(name).limit(limit)
        ids = ids.where(_evaluations.run_id <= up_to) if up_to else ids
        pinned = _runs.id.in_(select(_pins.run_id)).label("pinned")
        columns = _evaluations.run_id, _evaluations.outcome, _runs.version, _runs.created_at, pinned
        query = select(*columns).join(tables.runs).where(_runs.id.in_(ids.correlate(None)))
        return self._query_with_assertions(query.order_by(_runs.id))

    def load_levels(self, name: str) -> Mapping[str, Sequence[int]]:
        """Load the runs of each assertion's best sustained level, as last recorded."""
        against_latest = func.coalesce(_evaluations.baseline_chosen, "latest") == "latest"
        query = self._select_runs(name, ["passed"]).where(against_latest | _evaluations.accepted)
        record = self.load_record(self._query_first(query))
        return record.next_references.levels if record and record.next_references else {}

    def list_versions(self, name: str, limit: int) -> list[str]:
        """List an evaluation's version tags, newest first."""
        is_tagged = _runs.id.in_(self._select_runs(name).order_by(None)) & (_runs.version != "")
        query = select(_runs.version).where(is_tagged).group_by(_runs.version)
        return self._query_column(query.order_by(func.max(_runs.id).desc()).limit(limit))

    def find_recent(self, name: str, *, after: int, limit: int) -> list[int]:
        """Find the newest runs that had a verdict, oldest first."""
        query = self._select_runs(name, JUDGED).where(_evaluations.run_id > after)
        return self._query_column(query.limit(limit))[::-1]

    def find_tagged(self, name: str, version: str, outcomes: Collection[RunOutcome]) -> int | None:
        is_tagged = _evaluations.run_id.in_(select(_runs.id).filter_by(version=version))
        return self._query_first(self._select_runs(name, outcomes).where(is_tagged))

    def find_baseline(self, name: str, *, first: bool = False) -> int | None:
        """Find the latest, or the first, of the runs that can serve as a baseline."""
        # One with too low a pass rate serves only until some run passes, or the bar would sink.
        for query in (self._select_runs(name, ["passed"]), self._select_runs(name, ["failed"])):
            ordered = query.order_by(None).order_by(_evaluations.run_id) if first else query
            if run_id := self._query_first(ordered):
                return run_id
        return None

    def find_pinned(self, name: str) -> int | None:
        """Find an evaluation's run by its own pin or the plain one, whichever was set last."""
        is_its_run = select(_runs.source).where(_runs.id == _pins.run_id).scalar_subquery() == name
        is_its_pin = (_pins.name == pin_name_of(name)) | ((_pins.name == DEFAULT_PIN) & is_its_run)
        query = select(_pins.run_id).where(_pins.project == self.project, is_its_pin)
        return self._query_first(query.order_by(_pins.pinned_at.desc()))

    def find_resumable(self, name: str) -> list[int]:
        """Find runs that have their verdict, but whose failed calls the runner would retry."""
        is_open = _evaluations.run_id.in_(select(_runs.id).where(_runs.resumable))
        return self._query_column(self._select_runs(name, JUDGED).where(is_open))

    def find_stored(self, run_ids: Collection[int]) -> set[int]:
        """Find those of these runs that have not been pruned."""
        return set(self._query_column(select(_runs.id).where(_runs.id.in_(run_ids))))

    def find_by_fingerprint(self, fingerprint: str) -> int | None:
        query = select(_runs.id).filter_by(fingerprint=fingerprint, project=self.project)
        return self._query_first(query)

    def _select_runs(self, name: str, outcomes: Collection[RunOutcome] = ()) -> Any:
        """Select an evaluation's runs, newest first: all, or those with these outcomes."""
        query = select(_evaluations.run_id).filter_by(project=self.project, name=name)
        query = query.where(_evaluations.outcome.in_(outcomes)) if outcomes else query
        return query.order_by(_evaluations.run_id.desc())

    def _query_column(self, query: Any) -> list[Any]:
        return [next(iter(row.values())) for row in self.store.query(query)]

    def _query_first(self, query: Any) -> int | None:
        return next(iter(self._query_column(query.limit(1))), None)

    def _query_with_assertions(self, query: Any) -> list[dict[str, Any]]:
        runs = self.store.query(query)
        assertions = self._load_assertions([row["run_id"] for row in runs])
        return [dict(row, assertions=assertions[row["run_id"]]) for row in runs]

    def _load_assertions(self, run_ids: Sequence[int]) -> dict[int, list[StoredAssertion]]:
        by_run, columns = defaultdict(list), tables.assertions.c
        query = select(tables.assertions).order_by(columns.position)
        for ids in split_ids(run_ids):
            for row in self.store.query(query.where(columns.run_id.in_(ids))):
                by_run[row["run_id"]].append(_build_from_row(StoredAssertion, row))
        return by_run


def _select_complete_scorers(run_ids: Collection[int | None]) -> Any:
    """Select those of these runs' scorers that failed on no output, and so have nothing to add."""
    scorers, scores = tables.scorers.c, tables.scores.c
    failed = exists().where(scores.scorer_id == scorers.id, scores.flag == Flag.SCORER_FAILED.value)
    return select(scorers.run_id, scorers.digest).where(scorers.run_id.in_(run_ids), ~failed)


def _read_json_fields(
    row: Mapping[Any, Any], assertions: Sequence[StoredAssertion]
) -> dict[str, Any]:
    stored = row["creep_ids"]
    if not isinstance(stored, list):
        return {name: stored[name] for name in _JSON_FIELDS}
    # Release 0.1.0 stored the run that creep is measured from, and then the recent runs.
    levels = {assertion.name: stored[:1] for assertion in assertions if stored}
    return {
        "references": ReferenceRuns(levels=levels, recent=stored[1:]),
        "margin_given": row["margin"] != EvaluationRecord.margin,
        "simultaneous_intervals": False,
    }


def _build_from_row(kind: Any, row: Mapping[Any, Any]) -> Any:
    return kind(**{field.name: row[field.name] for field in fields(kind) if field.name in row})
