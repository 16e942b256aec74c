"""What the store keeps of evaluations beside their runs, and the queries that find a baseline."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any

import msgspec
import polars as pl
from sqlalchemy import Executable, exists, func, select, true

from shiftmap.core.references import ReferenceRuns
from shiftmap.core.run import Run, ScorerKey
from shiftmap.core.schema import Flag
from shiftmap.evaluation.sections.result import Chosen, Test
from shiftmap.evaluation.sections.trend import Outcome, Point, Reading
from shiftmap.store import rows, tables
from shiftmap.store.database import upsert
from shiftmap.store.store import DEFAULT_PIN, Store, in_parts

# Those that were measured soundly, for better or worse.
JUDGED: tuple[Outcome, ...] = ("passed", "failed", "regression")
# A run with too low a pass rate is a baseline only until some run passes, or the bar would sink.
BASELINE_OUTCOMES: tuple[Outcome, ...] = ("passed", "failed")
# The fields of a `Record` that share the JSON column `creep_ids`.
_JSON_FIELDS = ("references", "next_references", "margin_given", "simultaneous_intervals")

_runs, _pins, _evaluations = tables.runs.c, tables.pins.c, tables.evaluations.c


@dataclass(frozen=True)
class StoredAssertion:
    name: str
    definition: str
    threshold: float | None = None
    min_pass_rate: float | None = None
    pass_rate: float | None = None
    mean: float | None = None


@dataclass(frozen=True)
class StoredMode:
    label: str
    example: str
    share: float
    mean_score: float | None
    trials: Sequence[int]
    centroid: Sequence[float] | None


@dataclass(frozen=True)
class Record:
    """How a run was judged: enough to make its report again."""

    name: str
    named: bool
    prompts_digest: str
    outcome: Outcome
    assertions: Sequence[StoredAssertion]
    accepted: bool = False
    baseline_id: int | None = None
    baseline_chosen: Chosen | None = None
    references: ReferenceRuns = field(default_factory=ReferenceRuns)
    next_references: ReferenceRuns | None = None  # for the run that has this one as its baseline
    test: Test = "energy"
    margin: float = 0.03
    margin_given: bool = False
    simultaneous_intervals: bool = True
    seed: int = 0
    embedder: str | None = None
    modes: Sequence[StoredMode] = field(default=(), repr=False)


def pin_name(evaluation: str) -> str:
    return f"{DEFAULT_PIN}:{evaluation}"


class Evaluations:
    """Those of one project."""

    def __init__(self, store: Store, project: str | None) -> None:
        self.store = store
        self.project = project or ""

    def keep(
        self,
        run_id: int,
        record: Record,
        scores: Sequence[tuple[Run, ScorerKey, pl.DataFrame]] = (),
    ) -> None:
        """The last of `scores` becomes the run's default."""
        own = {it.name: getattr(record, it.name) for it in fields(Record)}
        parts = {tables.assertions: own.pop("assertions"), tables.modes: own.pop("modes")}
        own["creep_ids"] = msgspec.to_builtins({name: own.pop(name) for name in _JSON_FIELDS})
        with self.store.database.writing() as connection:
            ids = {run.info.id for run, _, _ in scores}
            # An earlier run may have been pruned since it was read.
            present = set(connection.scalars(select(_runs.id).where(_runs.id.in_(ids))))
            settled = set(map(tuple, connection.execute(_settled_scorers(ids - {run_id}))))
            for run, scorer, frame in scores:
                if run.info.id in present and (run.info.id, scorer.digest) not in settled:
                    rows.write_scores(connection, run.info.id or 0, scorer, run.trials, frame)
            if scores:
                default = tables.runs.update().values(scorer=scores[-1][1].name)
                connection.execute(default.where(_runs.id == run_id))
            row = own | {"run_id": run_id, "project": self.project}
            upsert(connection, tables.evaluations, [row], replace_where=true())
            for table, members in parts.items():
                connection.execute(table.delete().where(table.c.run_id == run_id))
                numbered = enumerate(map(asdict, members))
                upsert(
                    connection,
                    table,
                    [{**it, "run_id": run_id, "position": at} for at, it in numbered],
                )

    def record(self, run_id: int | None) -> Record | None:
        for row in self.store.query(select(tables.evaluations).filter_by(run_id=run_id)):
            modes = select(tables.modes).filter_by(run_id=run_id).order_by(tables.modes.c.position)
            assertions = self._assertions([row["run_id"]])[row["run_id"]]
            with self.store.database.decoding():
                record = Record(
                    **_of(Record, row),
                    **_read_json_fields(row, assertions),
                    assertions=assertions,
                    modes=[StoredMode(**_of(StoredMode, it)) for it in self.store.query(modes)],
                )
                for assertion in assertions:
                    msgspec.json.decode(assertion.definition or "{}")
                # SQLite does not hold a column to its type.
                return msgspec.convert(asdict(record), Record)
        return None

    def newest(
        self,
        name: str,
        outcomes: Collection[Outcome],
        *,
        limit: int = 1,
        after: int = 0,
        version: str | None = None,
    ) -> list[int]:
        query = self._named(name).where(
            _evaluations.outcome.in_(outcomes), _evaluations.run_id > after
        )
        if version is not None:
            query = query.where(
                _evaluations.run_id.in_(select(_runs.id).filter_by(version=version))
            )
        return self._ids(query.order_by(_evaluations.run_id.desc()).limit(limit))

    def baseline_end(self, name: str, *, first: bool = False) -> int | None:
        """The latest, or the first, of the runs that can serve as a baseline."""
        order = _evaluations.run_id if first else _evaluations.run_id.desc()
        for outcome in BASELINE_OUTCOMES:
            query = self._named(name).where(_evaluations.outcome == outcome)
            for run_id in self._ids(query.order_by(order).limit(1)):
                return run_id
        return None

    def find_levels(self, name: str) -> Mapping[str, Sequence[int]]:
        """Find the runs of each assertion's best sustained level, as last recorded."""
        chosen = func.coalesce(_evaluations.baseline_chosen, "latest")
        query = self._named(name).where(
            _evaluations.outcome == "passed", (chosen == "latest") | _evaluations.accepted
        )
        for run_id in self._ids(query.order_by(_evaluations.run_id.desc()).limit(1)):
            if (record := self.record(run_id)) and record.next_references:
                return record.next_references.levels
        return {}

    def find_stored(self, run_ids: Collection[int]) -> set[int]:
        """Find those of these runs that have not been pruned."""
        return set(self._ids(select(_runs.id).where(_runs.id.in_(run_ids))))

    def pinned(self, name: str) -> int | None:
        """By its own pin, or by the plain one of `Store.pin`, whichever was set last."""
        its_own = select(_runs.source).where(_runs.id == _pins.run_id).scalar_subquery() == name
        named = (_pins.name == pin_name(name)) | ((_pins.name == DEFAULT_PIN) & its_own)
        query = select(_pins.run_id).where(_pins.project == self.project, named)
        return next(iter(self._ids(query.order_by(_pins.pinned_at.desc()))), None)

    def resumable(self, name: str) -> list[int]:
        """Runs that have their verdict, but whose failed calls the runner would still retry."""
        still_open = _evaluations.run_id.in_(select(_runs.id).where(_runs.resumable))
        return self._ids(self._named(name).where(_evaluations.outcome.in_(JUDGED), still_open))

    def reopen(self, run_id: int) -> None:
        """Let the same command take up this run's answers again, as it would after failed calls."""
        with self.store.database.writing() as connection:
            connection.execute(tables.runs.update().filter_by(id=run_id).values(resumable=True))

    def unnamed(self) -> list[tuple[Record, str | None]]:
        """The newest run of each evaluation that has no name of the user's, with its target."""
        newest = select(func.max(_evaluations.run_id)).filter_by(project=self.project)
        chosen = _evaluations.run_id.in_(newest.group_by(_evaluations.name).correlate(None))
        query = select(tables.evaluations, _runs.target).join(tables.runs)
        found = self.store.query(query.where(chosen, ~_evaluations.named).order_by(_runs.id.desc()))
        assertions = self._assertions([row["run_id"] for row in found])
        return [
            (Record(**_of(Record, row), assertions=assertions[row["run_id"]]), row["target"])
            for row in found
        ]

    def versions(self, name: str, limit: int) -> list[str]:
        query = select(_runs.version).where(_runs.id.in_(self._named(name)), _runs.version != "")
        query = query.group_by(_runs.version).order_by(func.max(_runs.id).desc()).limit(limit)
        return [row["version"] for row in self.store.query(query)]

    def points(self, name: str, limit: int, up_to: int | None = None) -> list[Point]:
        """Oldest first."""
        ids = self._named(name).order_by(_evaluations.run_id.desc()).limit(limit)
        ids = ids.where(_evaluations.run_id <= up_to) if up_to else ids
        pinned = _runs.id.in_(select(_pins.run_id)).label("pinned")
        columns = _evaluations.run_id, _evaluations.outcome, _runs.version, _runs.created_at, pinned
        query = select(*columns).join(tables.runs).where(_runs.id.in_(ids.correlate(None)))
        found = self.store.query(query.order_by(_runs.id))
        assertions = self._assertions([row["run_id"] for row in found])
        points = []
        last: dict[str, tuple[str, float | None]] = {}
        with self.store.database.decoding():
            for row in found:
                readings = []
                for it in assertions[row["run_id"]]:
                    rule = it.definition, it.threshold
                    figures = {"name": it.name, "pass_rate": it.pass_rate, "mean": it.mean}
                    readings.append(Reading(**figures, redefined=last.get(it.name, rule) != rule))
                    last[it.name] = rule
                points.append(Point(**row, assertions=readings))
        return points

    def with_fingerprint(self, fingerprint: str) -> int | None:
        query = select(_runs.id).filter_by(fingerprint=fingerprint, project=self.project)
        return next(iter(self._ids(query)), None)

    def _named(self, name: str) -> Any:
        return select(_evaluations.run_id).filter_by(project=self.project, name=name)

    def _assertions(self, run_ids: Sequence[int]) -> dict[int, list[StoredAssertion]]:
        found, columns = defaultdict(list), tables.assertions.c
        for ids in in_parts(run_ids):
            some = columns.run_id.in_(ids)
            for row in self.store.query(
                select(tables.assertions).where(some).order_by(columns.position)
            ):
                found[row["run_id"]].append(StoredAssertion(**_of(StoredAssertion, row)))
        return found

    def _ids(self, query: Executable) -> list[int]:
        return [next(iter(row.values())) for row in self.store.query(query)]


def evaluation_names(store: Store, project: str | None = None) -> list[tuple[str | None, str]]:
    """Each evaluation's project and name, the one that ran last first. None is every project."""
    query = select(_evaluations.project, _evaluations.name)
    query = query.group_by(_evaluations.project, _evaluations.name)
    query = query if project is None else query.filter_by(project=project)
    found = store.query(query.order_by(func.max(_evaluations.run_id).desc()))
    return [(row["project"] or None, row["name"]) for row in found]


def _settled_scorers(run_ids: Collection[int | None]) -> Any:
    """Those of these runs' scorers that failed on no output, and so have nothing to add."""
    scorers, scores = tables.scorers.c, tables.scores.c
    failed = exists().where(scores.scorer_id == scorers.id, scores.flag == Flag.SCORER_FAILED.value)
    return select(scorers.run_id, scorers.digest).where(scorers.run_id.in_(run_ids), ~failed)


def _read_json_fields(
    row: Mapping[Any, Any], assertions: Sequence[StoredAssertion]
) -> dict[str, Any]:
    stored = row["creep_ids"]
    if isinstance(stored, list):  # from release 0.1.0: the run that creep is from, then the recent
        levels = {assertion.name: stored[:1] for assertion in assertions if stored}
        return {
            "references": ReferenceRuns(levels=levels, recent=stored[1:]),
            "margin_given": row["margin"] != Record.margin,
            "simultaneous_intervals": False,
        }
    return {
        name: ReferenceRuns(**stored[name]) if isinstance(stored[name], dict) else stored[name]
        for name in _JSON_FIELDS
    }


def _of(kind: Any, row: Mapping[Any, Any]) -> dict[str, Any]:
    return {it.name: row[it.name] for it in fields(kind) if it.name in row}
