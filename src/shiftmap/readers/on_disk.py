"""Large tables, whose text stays in the file and is read again when it is wanted."""

from collections.abc import Iterator, Mapping

import polars as pl
from polars.io.plugins import register_io_source

from shiftmap.core.policy import Policy
from shiftmap.readers.cells import null_where
from shiftmap.readers.columns import SIDES, resolve
from shiftmap.readers.items import digest, hashed
from shiftmap.readers.table import ROW, Table

# Twelve digits fit inside a Polars string's own 16 bytes.
_DIGEST_RANGE = 10**12


def without_text(part: pl.DataFrame, table: Table, policy: Policy) -> pl.DataFrame:
    """Swap text for what reading needs of it: whether it is blank, equal, or which id it makes."""
    roles = resolve(part.columns[1:], policy.columns, table.place)
    stand_ins = {}
    for side in ("", *SIDES):
        if name := roles.get("output", side):
            stand_ins[name] = part[name].str.head(1)
        if name := roles.get("input", side):
            stand_ins[name] = _digest(part[name]) if roles.get("id") else hashed(part[name])
        if (name := roles.get("expected", side)) and roles.get("id"):
            stand_ins[name] = _digest(part[name])
    kept = {name: stand_ins[name] for name in stand_ins if name not in policy.by}
    return part.with_columns(**kept)


def _digest(texts: pl.Series) -> pl.Series:
    return (digest(texts) % _DIGEST_RANGE).cast(pl.String)


def text_scan(table: Table, columns: Mapping[str, str], trials: pl.DataFrame) -> pl.LazyFrame:
    """The text of these trials, in their order. `columns` maps our names to the table's."""
    rows, failed = trials[ROW], trials["error"].is_not_null()

    def batches(
        wanted: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        done = 0
        for part in table.parts():
            end = rows.search_sorted(part[ROW][-1], side="right") if part.height else done
            if end == done:
                continue
            if end - done < part.height:
                part = part[part[ROW].search_sorted(rows[done:end])]
            blank = pl.repeat(None, part.height, dtype=pl.String, eager=True)
            text = {ours: part.get_column(name, default=blank) for ours, name in columns.items()}
            if "output" in text:
                text["output"] = null_where(failed[done:end], text["output"].fill_null(""))
            batch = pl.DataFrame(text)
            batch = batch if predicate is None else batch.filter(predicate)
            yield batch.select(wanted or batch.columns)
            done = end
            if done == len(rows) or (predicate is None and limit is not None and done >= limit):
                return

    return register_io_source(batches, schema=dict.fromkeys(columns, pl.String))
