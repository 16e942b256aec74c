"""Large tables, whose text stays in the file and is read again when it is wanted."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl
from polars.io.plugins import register_io_source

from shiftmap.core.policy import Policy
from shiftmap.readers.cells import is_blank, null_where
from shiftmap.readers.columns import SIDES, find, resolve
from shiftmap.readers.items import digest, hashed
from shiftmap.readers.table import ROW, Table

# Twelve digits fit inside a Polars string's own 16 bytes.
_DIGEST_RANGE = 10**12


@dataclass(frozen=True)
class OnDisk:
    table: Table
    rereads: Sequence[Callable[[Sequence[str]], pl.DataFrame] | None]

    def scan(self, columns: Mapping[str, str], rows: pl.Series, failed: pl.Series) -> pl.LazyFrame:
        """The text of these numbered rows, in order. `columns` maps our names to the table's."""
        rows = rows.rechunk()

        def batches(
            wanted: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: int | None
        ) -> Iterator[pl.DataFrame]:
            names = {ours: columns[ours] for ours in wanted or columns}
            done = 0
            for part in self._parts(list(dict.fromkeys(names.values()))):
                end = rows.search_sorted(part[ROW][-1], side="right") if part.height else done
                if end > done:
                    batch = _text(part, rows[done:end], failed[done:end], names)
                    yield batch if predicate is None else batch.filter(predicate)
                done = end
                if done == len(rows) or (predicate is None and limit is not None and done >= limit):
                    return

        return register_io_source(batches, schema=dict.fromkeys(columns, pl.String))

    def _parts(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        if all(self.rereads):
            return (reread(names) for reread in self.rereads if reread)
        return (part.rows for part in self.table.parts())


def _text(
    part: pl.DataFrame, rows: pl.Series, failed: pl.Series, names: Mapping[str, str]
) -> pl.DataFrame:
    if len(rows) < part.height:
        part = part[part[ROW].search_sorted(rows)]
    absent = pl.repeat(None, part.height, dtype=pl.String, eager=True)
    text = {ours: part.get_column(name, default=absent) for ours, name in names.items()}
    if "output" in text:
        text["output"] = null_where(failed, text["output"].fill_null(""))
    # One chunk is one batch to those who read it, and each batch has its costs.
    return pl.DataFrame(text).rechunk()


def load_without_text(table: Table, policy: Policy) -> tuple[pl.DataFrame, OnDisk]:
    parts = [(_without_text(part.rows, table, policy), part.reread) for part in table.parts()]
    return table.joined([rows for rows, _ in parts]), OnDisk(table, [again for _, again in parts])


def _without_text(part: pl.DataFrame, table: Table, policy: Policy) -> pl.DataFrame:
    """Swap text for what reading needs of it: whether it is blank, equal, or which id it makes."""
    if part.is_empty():
        return part
    roles = resolve(part.columns[1:], policy.columns, table.place)
    stand_ins = {}
    for side in ("", *SIDES):
        if name := roles.get("output", side):
            marks = is_blank(part[name]).replace_strict({True: "", False: "x"})
            stand_ins[name] = null_where(part[name].is_null(), marks)
        if (name := roles.get("input", side)) and name not in stand_ins:
            stand_ins[name] = _digest(part[name]) if roles.get("id") else hashed(part[name])
        if (name := roles.get("expected", side)) and name not in stand_ins and roles.get("id"):
            stand_ins[name] = _digest(part[name])
    sliced = [name for name in stand_ins if name != roles.get("input") and find(name, policy.by)]
    kept = {name: cells for name, cells in stand_ins.items() if name not in sliced}
    return part.with_columns(**kept).rechunk()


def _digest(texts: pl.Series) -> pl.Series:
    return (digest(texts) % _DIGEST_RANGE).cast(pl.String)
