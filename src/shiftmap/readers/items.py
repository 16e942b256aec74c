"""Which item a row belongs to, and which repeat of it the row is."""

from collections.abc import Iterable
from hashlib import blake2b

import polars as pl

from shiftmap.core.canonical import canonical, composed
from shiftmap.core.errors import Error
from shiftmap.readers.files.table import ROW, Table
from shiftmap.readers.tables.cells import trimmed

# From here on, sorting hashes in NumPy is quicker than a hash table, its import included.
_MANY_IDS = 200_000


def hashed(texts: pl.Series) -> pl.Series:
    """Ids from text. They are stored, so this hash must never change; Polars' own may."""
    digests: Iterable[str] = (
        blake2b(text, digest_size=8).hexdigest() for text in canonical(texts).cast(pl.Binary)
    )
    return pl.Series("item", list(digests), dtype=pl.String)


def given_ids(frame: pl.DataFrame, column: str, table: Table) -> pl.Series:
    ids = composed(trimmed(frame[column])).alias("item")
    if ids.has_nulls():
        raise Error(
            f"the {column!r} cell is blank",
            code="missing_id",
            place=table.at(frame[ROW].filter(ids.is_null())[0]),
            fix="give the row an id or delete it; --column id= matches rows by input instead",
        )
    # pandas writes whole numbers this way from any column that once had a gap.
    if ids[0].endswith(".0") and ids.str.contains(r"^\d+\.0$").all():
        return ids.str.strip_suffix(".0")
    return ids


def told_apart(ids: pl.Series, detail: pl.Series) -> pl.Series:
    """Rows that share an input but differ in `detail` are different items, not repeats."""
    if all_distinct(ids):
        return ids
    frame = pl.DataFrame({"item": ids, "detail": canonical(detail)})
    rows = frame.select(pl.col("detail").n_unique().over("item") > 1).to_series().arg_true()
    return ids.clone().scatter(rows, hashed(ids[rows] + "\n" + frame["detail"][rows]))


def all_distinct(ids: pl.Series) -> bool:
    """May say no wrongly, once in an age."""
    if len(ids) < _MANY_IDS:
        return ids.n_unique() == len(ids)
    hashes = ids.to_frame().lazy().select(pl.first().hash()).collect().to_series()
    ordered = hashes.to_numpy(writable=True)
    ordered.sort()
    return not (ordered[1:] == ordered[:-1]).any()


def repeats(items: pl.Series, order: pl.Series | None = None) -> pl.Series:
    """Number each item's rows from 0: by `order` if there is one, and then as they come."""
    place = pl.int_range(pl.len(), dtype=pl.UInt32)
    if order is None:
        return items.to_frame("item").select(repeat=place.over("item")).to_series()
    frame = pl.DataFrame({"item": items, "order": order})
    # Run 10 comes after run 9.
    keys = [pl.col("order").cast(pl.Float64, strict=False), pl.col("order")]
    ordered = frame.with_row_index().sort(keys, maintain_order=True)
    return ordered.with_columns(repeat=place.over("item")).sort("index")["repeat"]


def conflicts(items: pl.Series, digests: pl.Series) -> pl.Series:
    """A mask of rows whose text is not that of their item's first row. Blank agrees with any."""
    frame = pl.DataFrame({"item": items, "text": digests})
    first = pl.col("text").first(ignore_nulls=True).over("item")
    return frame.select((pl.col("text") != first).fill_null(False)).to_series()


def conflict_error(frame: pl.DataFrame, clashing: pl.Series, table: Table) -> Error:
    item, row = frame.filter(clashing).select("item", ROW).row(0)
    first = frame.filter(pl.col("item") == item)[ROW][0]
    return Error(
        f"the id {item[:80]!r} has a different input here than in row {first}",
        code="conflicting_id",
        place=table.at(row),
        fix="give each input its own id, or match rows by input with --column id= ;"
        " if the rows are two versions, name their column with --column version=NAME",
    )
