"""Writing a `Run` as rows, and reading it back."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields, replace
from datetime import UTC, datetime
from typing import Any

import msgspec
import polars as pl
from sqlalchemy import Connection, Table, select

from shiftmap.core.run import Notice, Provenance, Run, ScorerKey
from shiftmap.core.schema import (
    JUDGED_SCORES,
    KEY,
    REQUIRED,
    SCORES,
    TAG_PREFIX,
    TRIALS,
    Flag,
    drop_empty_reasons,
    tag_column,
    with_missing,
)
from shiftmap.store import tables
from shiftmap.store.database import Database, StoreRow, is_first_revision, upsert
from shiftmap.store.transcripts import find_transcripts, write_transcripts

# Rows become Python objects on their way to the driver, so only this many do at a time.
CHUNK_ROWS = 10_000

_SCORER_FAILED = tables.scores.c.flag == Flag.SCORER_FAILED.value
_POSITION = {"position": pl.Int64()}
_SAME_NAME = [field.name for field in fields(Provenance) if field.name in tables.runs.c]


def insert_run(
    connection: Connection, info: Provenance, tags: Sequence[str], command: str, *, resumable: bool
) -> int:
    """Add a run with no trials, and give its id."""
    now = datetime.now(UTC)
    row = {name: getattr(info, name) for name in _SAME_NAME if name != "id"} | {
        "command": command,
        "project": info.project or "",
        "created_at": info.created_at or now,
        "finished_at": None if info.status == "running" else now,
        "resumable": resumable,
        "settings": dict(info.settings),
        "git_commit": info.commit,
        "tag_names": list(tags),
        "notices": [asdict(notice) for notice in info.notices],
    }
    run_id: int = connection.execute(
        tables.runs.insert().returning(tables.runs.c.id), row
    ).scalar_one()
    return run_id


def read_provenance(row: Mapping[Any, Any]) -> Provenance:
    values: dict[str, Any] = {name: row[name] for name in _SAME_NAME}
    values |= {
        "project": row["project"] or None,
        "commit": row["git_commit"],
        "slice_by": tuple(row["slice_by"]),
        "notices": tuple(Notice(**notice) for notice in row["notices"]),
    }
    if row["kind"] == "dataset" and row["spec"]:  # how it was tested for stopping early
        msgspec.json.decode(row["spec"])
    return msgspec.convert(values, Provenance)  # SQLite does not hold a column to its type


def write_trials(connection: Connection, rows: Sequence[StoreRow]) -> None:
    """Store trials, never replacing an answer.

    Each row has `run_id`, `position`, all of `TRIALS`, and any tags and `TRANSCRIPT` columns.
    """
    upsert(connection, tables.trials, rows, replace_where=tables.trials.c.error.is_not(None))
    tags = [
        {
            "run_id": row["run_id"],
            "position": row["position"],
            "name": column.removeprefix(TAG_PREFIX),
            "value": value,
        }
        for row in rows
        for column, value in row.items()
        if column.startswith(TAG_PREFIX) and value is not None
    ]
    upsert(connection, tables.tags, tags)
    write_transcripts(connection, rows)


def write_run(connection: Connection, run_id: int, run: Run) -> None:
    """Store all of a run's trials, with their tags and transcripts."""
    start = 0
    for batch in run.batches():
        whole = with_missing(batch, TRIALS).with_row_index("position", start)
        whole = whole.cast({tag_column(name): pl.String for name in run.tags})
        whole = whole.with_columns(run_id=run_id)
        for chunk in whole.iter_slices(CHUNK_ROWS):
            if run.transcripts:
                chunk = chunk.with_columns(run.transcript_at(chunk["position"]))
            write_trials(connection, chunk.to_dicts())
        start += batch.height


def write_scores(
    connection: Connection,
    run_id: int,
    scorer: ScorerKey,
    trials: pl.DataFrame,
    scores: pl.DataFrame,
) -> None:
    """Add the scores that are not yet stored, and replace those where the scorer failed."""
    row = {"run_id": run_id, **asdict(scorer), "digest": scorer.digest}
    upsert(connection, tables.scorers, [row])
    scorer_id = find_scorer(connection, run_id, scorer)
    # A failed call has no score, so none is left standing when a resumed run answers it.
    answered = trials.select(*KEY, "error").hstack(scores).filter(pl.col("error").is_null())
    placed = answered.join(read_trials(connection, run_id, KEY), on=KEY)
    names = [name for name in JUDGED_SCORES if name in scores.columns]
    for chunk in placed.select("position", *names, scorer_id=scorer_id).iter_slices(CHUNK_ROWS):
        upsert(connection, tables.scores, chunk.to_dicts(), replace_where=_SCORER_FAILED)


def find_scorer(connection: Connection, run_id: int, scorer: ScorerKey) -> int | None:
    columns = tables.scorers.c
    query = select(columns.id).where(columns.run_id == run_id, columns.digest == scorer.digest)
    scorer_id: int | None = connection.scalar(query)
    return scorer_id


def read_trials(connection: Connection, run_id: int, names: Sequence[str]) -> pl.DataFrame:
    """Read `position` and the named columns of a run's trials, in order."""
    schema = {name: TRIALS[name] for name in names}
    return _read_frame(connection, tables.trials, schema, tables.trials.c.run_id == run_id)


def read_scores(connection: Connection, scorer_id: int | None) -> pl.DataFrame:
    schema = SCORES if is_first_revision(connection) else JUDGED_SCORES
    is_its_own = tables.scores.c.scorer_id == scorer_id
    return drop_empty_reasons(_read_frame(connection, tables.scores, schema, is_its_own))


def read_run(database: Database, connection: Connection, row: StoreRow, scored: bool) -> Run:
    """Read a run with the newest scores of each name, among those that cover every answer."""
    info, tags, scorers = read_provenance(row), tables.tags.c, tables.scorers.c
    trials = read_trials(connection, row["id"], list(TRIALS))
    for name in row["tag_names"]:
        is_this_tag = (tags.run_id == info.id) & (tags.name == name)
        values = _read_frame(connection, tables.tags, {"value": pl.String()}, is_this_tag)
        trials = _join_by_position(trials, values.rename({"value": tag_column(name)}))
    scores = {}
    query = select(scorers.id, scorers.name).where(scorers.run_id == info.id).order_by(scorers.id)
    for scorer_id, name in connection.execute(query).all() if scored else ():
        stored = read_scores(connection, scorer_id)
        if stored.height == trials["error"].null_count():
            scores[name] = _join_by_position(trials.select("position"), stored).drop("position")
    if info.kind == "imported":  # as its reader gave it: only the columns that its source had
        optional = (name for name in TRIALS if name not in REQUIRED)
        trials = trials.drop(name for name in optional if trials[name].is_null().all())
    if info.scorer not in scores:
        info = replace(info, scorer=None)
    transcripts = find_transcripts(database, connection, row["id"])
    return Run(info, trials.drop("position"), scores, transcripts=transcripts)


def _join_by_position(left: pl.DataFrame, right: pl.DataFrame) -> pl.DataFrame:
    return left.join(right, on="position", how="left", maintain_order="left")


def _read_frame(
    connection: Connection, table: Table, columns: Mapping[str, pl.DataType], where: Any
) -> pl.DataFrame:
    schema = {**_POSITION, **columns}
    query = select(*(table.c[name] for name in schema)).where(where).order_by(table.c.position)
    parts = [
        pl.DataFrame(list(zip(*rows, strict=True)), schema, orient="col")
        for rows in connection.execute(query).partitions(CHUNK_ROWS)
    ]
    return pl.concat(parts, rechunk=True) if parts else pl.DataFrame(schema=schema)
