"""Evidence as a flat table of every item, for `--items`."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import polars as pl

from shiftmap.core.errors import Error
from shiftmap.report.evidence import Evidence

SUFFIXES = (".csv", ".tsv", ".jsonl", ".json", ".parquet")

_BATCH_ITEMS = 250_000
# A spreadsheet runs a cell that starts with one of these, unless it is a plain number.
_FORMULA = r"^\s*[=+\-@＝＋－＠]|^[\t\r]"
_NUMBER = r"^[+-]?[0-9]*\.?[0-9]+$"
_CONTROL = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"


def check_items_path(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise Error(
            "cannot tell the format for the items from this name",
            place=str(path),
            fix=f"end it in one of: {', '.join(SUFFIXES)}",
        )


def item_batches(evidence: Evidence) -> Iterator[pl.DataFrame]:
    """One row an item. Where repeats differ, their texts are joined by a line of dashes."""
    for start in range(0, max(evidence.index.height, 1), _BATCH_ITEMS):
        index = evidence.index.slice(start, _BATCH_ITEMS)
        details = evidence.details(pl.int_range(start, start + index.height, eager=True))
        texts = [
            _joined(f"{name}s_{side}").alias(f"{name}_{side}")
            for name in ("output", "answer", "error")
            for side in evidence.sides
        ]
        asked = [name for name in ("input", "input_b", "expected") if name in details.columns]
        flat = details.select(*asked, *texts, "note")
        yield index.drop(flat.columns, strict=False).hstack(flat)


def write_items(evidence: Evidence, file: BinaryIO, suffix: str) -> None:
    batches = item_batches(evidence)
    if suffix == ".parquet":
        pl.concat(batches).write_parquet(file)
    elif suffix == ".json":
        file.write(pl.concat(batches).write_json().encode())
    elif suffix == ".jsonl":
        for batch in batches:
            batch.write_ndjson(file)
    else:
        separator = "\t" if suffix == ".tsv" else ","
        for number, batch in enumerate(batches):
            _inert(batch).write_csv(file, separator=separator, include_header=number == 0)


def _joined(column: str) -> pl.Expr:
    texts = pl.col(column).cast(pl.List(pl.String)).list.drop_nulls()
    distinct = texts.list.unique(maintain_order=True).list.join("\n---\n")
    return pl.when(texts.list.len() > 1).then(distinct).otherwise(texts.list.first())


def _inert(frame: pl.DataFrame) -> pl.DataFrame:
    def inert(column: pl.Expr) -> pl.Expr:
        text = column.str.replace_all(_CONTROL, "\ufffd")
        live = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
        return pl.when(live).then("'" + text).otherwise(text)

    names = pl.DataFrame({"name": frame.columns}).select(inert(pl.col("name"))).to_series()
    return frame.select(
        (inert(pl.nth(at).cast(pl.String)) if _is_text(dtype) else pl.nth(at)).alias(names[at])
        for at, dtype in enumerate(frame.dtypes)
    )


def _is_text(dtype: pl.DataType) -> bool:
    return not dtype.is_numeric() and dtype != pl.Boolean
