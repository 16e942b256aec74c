"""Storing what a trial holds beyond its input and output, and reading it back on demand."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import polars as pl
from sqlalchemy import Connection, select

from shiftmap.core.errors import Error
from shiftmap.core.run import TranscriptSource
from shiftmap.core.schema import CALL_MARK, CONTEXT, KEY, TRANSCRIPT, TRIALS
from shiftmap.store import tables
from shiftmap.store.database import Database, StoreRow, is_first_revision, split_ids, upsert

_transcripts, _texts = tables.transcripts.c, tables.texts.c
# Many trials have these in common, so each distinct one is kept once.
_SHARED = (*CONTEXT, "tools")


def write_transcripts(connection: Connection, trials: Sequence[StoreRow]) -> None:
    """Add a row for each trial that has any `TRANSCRIPT` column, and each new text once."""
    texts, transcripts = [], []

    @cache
    def keep_text(run_id: int, text: str) -> str:
        digest = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]
        texts.append({"run_id": run_id, "digest": digest, "text": text})
        return digest

    for trial in trials:
        if any(map(trial.get, TRANSCRIPT)):
            row = {name: trial.get(name) or None for name in TRANSCRIPT}
            row |= {name: keep_text(trial["run_id"], row[name]) for name in _SHARED if row[name]}
            row["has_calls"] = CALL_MARK in (row["parts"] or "")
            transcripts.append(row | {"run_id": trial["run_id"], "position": trial["position"]})
    upsert(connection, tables.texts, texts)
    # A failed call has no parts, and gains them when a resumed run answers it.
    upsert(connection, tables.transcripts, transcripts, replace_where=_transcripts.parts.is_(None))


def find_transcripts(
    database: Database, connection: Connection, run_id: int
) -> TranscriptSource | None:
    """Give the source of a stored run's transcripts, or None if all its trials are plain."""
    is_old = is_first_revision(connection)
    first = select(_transcripts.position).filter_by(run_id=run_id).limit(1)
    if is_old or connection.scalar(first) is None:
        return None
    return _StoredTranscripts(database, run_id)


@dataclass(eq=False)
class _StoredTranscripts:
    database: Database
    run_id: int
    _positions: pl.DataFrame | None = None  # of each `KEY`; kept, as evidence is read page by page

    def read(self, keys: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
        with self.database.reading() as connection:
            if not find_transcripts(self.database, connection, self.run_id):
                message = f"run {self.run_id} has been deleted, and its transcripts with it"
                raise Error(message, code="not_found", place=self.database.location.name)
            if self._positions is None:
                self._positions = self._read_positions(connection)
            wanted = keys.join(self._positions, on=KEY, how="left", maintain_order="left")
            columns = _transcripts["position", *names]
            rows = self._select(connection, columns, wanted["position"])
            stored = pl.DataFrame(
                rows, {"position": pl.Int64} | dict.fromkeys(names, pl.String), orient="row"
            )
            for name in set(names) & set(_SHARED):
                if texts := dict(self._select(connection, _texts["digest", "text"], stored[name])):
                    stored = stored.with_columns(pl.col(name).replace_strict(texts))
        return wanted.join(stored, on="position", how="left", maintain_order="left").select(names)

    def has_calls(self) -> bool:
        query = select(_transcripts.position).filter_by(run_id=self.run_id, has_calls=True)
        with self.database.reading() as connection:
            return connection.scalar(query.limit(1)) is not None

    def _read_positions(self, connection: Connection) -> pl.DataFrame:
        schema = {"position": pl.Int64()} | {name: TRIALS[name] for name in KEY}
        query = select(*tables.trials.c[tuple(schema)]).filter_by(run_id=self.run_id)
        return pl.DataFrame(list(map(tuple, connection.execute(query))), schema, orient="row")

    def _select(self, connection: Connection, columns: Any, keys: pl.Series) -> list[Any]:
        """Read the run's rows whose first column holds one of `keys`."""
        query = select(*columns).filter_by(run_id=self.run_id)
        return [
            tuple(row)
            for some_keys in split_ids(keys.drop_nulls().unique().to_list())
            for row in connection.execute(query.where(columns[0].in_(some_keys)))
        ]
