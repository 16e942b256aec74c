"""Evidence as a flat table of every item, for `--items`."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import polars as pl

from shiftmap.core.errors import Error
from shiftmap.core.parallel import in_threads
from shiftmap.report.evidence import BETWEEN_REPEATS, Evidence

SUFFIXES = (".csv", ".tsv", ".jsonl", ".json", ".parquet")

# Each column of a side's repeats, and the list in the evidence that it is made of.
_REPEATED = {name: f"{name}s" for name in ("output", "answer", "error", "reason")} | {
    "calls": "calls"
}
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
    """Yield one row an item. Where repeats differ, their texts are joined by a line of dashes."""
    for start in range(0, max(evidence.index.height, 1), _BATCH_ITEMS):
        index = evidence.index.slice(start, _BATCH_ITEMS)
        details = evidence.fetch(pl.int_range(start, start + index.height, eager=True))
        texts = [
            _join_repeats(details[f"{listed}_{side}"]).alias(f"{name}_{side}")
            for name, listed in _REPEATED.items()
            for side in evidence.sides
            if f"{listed}_{side}" in details.columns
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
            safe = pl.DataFrame(list(in_threads(make_inert, batch)))
            safe.columns = make_inert(pl.Series(batch.columns)).to_list()
            safe.write_csv(file, separator=separator, include_header=number == 0)


def _join_repeats(repeats: pl.Series) -> pl.Series:
    texts = repeats.cast(pl.List(pl.String))
    if not (texts.list.len() > 1).any():
        return texts.list.first()
    distinct = texts.list.drop_nulls().list.unique(maintain_order=True)
    return distinct.list.join(BETWEEN_REPEATS).set(distinct.list.len() == 0, None)


def make_inert(column: pl.Series) -> pl.Series:
    """Escape formulas and control characters, which a spreadsheet or a terminal would run."""
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column
    texts = column.cast(pl.String)
    suspects = texts.str.contains(f"{_FORMULA}|{_CONTROL}").arg_true()
    if suspects.is_empty():
        return texts
    text = pl.first().str.replace_all(_CONTROL, "\ufffd")
    live = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    mended = texts[suspects].to_frame().select(pl.when(live).then("'" + text).otherwise(text))
    return texts.clone().scatter(suspects, mended.to_series())
