"""Tables whose rows are objects: JSONL, JSON arrays and lists of dicts."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

import msgspec
import polars as pl

from shiftmap.core.errors import Error
from shiftmap.readers.files.jsontext import parse, parse_block
from shiftmap.readers.files.source import PART_BYTES, Limits, Source
from shiftmap.readers.files.table import ROW, Format, Part, Table, header_names, whole_table
from shiftmap.readers.tables.cells import as_text, text_series
from shiftmap.readers.tables.columns import listed

# Objects whose fields people think of as columns of the row.
_GROUPS = ("metadata", "meta", "usage")


def read_jsonl(source: Source) -> Table:
    def reread(start: int, size: int, row: int, names: Sequence[str]) -> pl.DataFrame:
        cells = pl.read_ndjson(source.span(start, size), schema=dict.fromkeys(names, pl.String))
        return cells.with_row_index(ROW, row)

    def parts() -> Iterator[Part]:
        row, start = 1, 0
        large = (Source(source.place, block) for block in source.blocks(size=PART_BYTES))
        for piece in large if source.is_large else [source]:
            uniform = _uniform(piece, source.limits)
            again = None if uniform is None else partial(reread, start, piece.size, row)
            for cells in _varied(piece, source, start, row) if uniform is None else [uniform]:
                source.limits.check_shape(row + cells.height, cells.width, source.place)
                yield Part(cells.with_row_index(ROW, row), again)
                row += cells.height
            start += piece.size

    return Table(source.place, "jsonl", parts, source.is_large, limits=source.limits)


def _varied(piece: Source, source: Source, start: int, row: int) -> Iterator[pl.DataFrame]:
    for block in piece.blocks(size=PART_BYTES // 4):
        try:
            records = parse_block(block, source.place)
        except Error:  # Lines are counted only when a message needs one.
            parse_block(block, source.place, line=source.line_at(start))
            raise
        yield _frame(records, source.place, source.limits, row)
        row, start = row + len(records), start + len(block)


def read_json(source: Source) -> Table:
    document = parse(source.read(), source.place)
    records = _records(document, source.place)
    is_one_line = bool(records) and records[0] is document
    return read_records(records, source.place, source.limits, "jsonl" if is_one_line else "json")


def read_records(
    records: Sequence[Any], place: str, limits: Limits, format: Format = "records"
) -> Table:
    frame = _frame(records, place, limits, 1).with_row_index(ROW, 1)
    return whole_table(frame, place, format)


def _records(document: Any, place: str) -> list[Any]:
    """The rows of a JSON document, in any of the ways that pandas and people arrange them."""
    if isinstance(document, list):
        return document
    values = list(document.values())
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        with suppress(TypeError, ValueError):
            return [dict(zip(document["columns"], row, strict=True)) for row in document["data"]]
    tables = [key for key, rows in document.items() if key != "messages" and _is_table(rows)]
    if len(tables) > 1:
        raise Error(
            "this JSON holds more than one list of rows",
            place=place,
            found=listed(tables),
            fix="save one array of objects, with a version field to tell the lists apart",
        )
    if tables:
        return list(document[tables[0]])
    if values and all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if values and all(isinstance(value, dict) for value in values):
        if not all(key.isdigit() for key in values[0]):
            return [{"id": key} | row for key, row in document.items()]
        return [{name: cells.get(row) for name, cells in document.items()} for row in values[0]]
    return [document]


def _is_table(rows: Any) -> bool:
    return isinstance(rows, list) and bool(rows) and isinstance(rows[0], dict)


def _uniform(source: Source, limits: Limits) -> pl.DataFrame | None:
    """Read lines that all have the first one's plain keys, without an object for each value."""
    with suppress(msgspec.DecodeError, RecursionError, ValueError, pl.exceptions.PolarsError):
        first = msgspec.json.decode(source.first_line(), type=dict[str, Any])
        keys = list(first)
        limits.check_shape(1, len(keys), source.place)
        nested = any(isinstance(value, dict | list) for value in first.values())
        if nested or not keys or header_names(keys, source.place) != keys:
            return None
        fields = {f"field{index}": key for index, key in enumerate(keys)}
        kinds = [(field, msgspec.Raw) for field in fields]
        row = msgspec.defstruct("Row", kinds, rename=fields, forbid_unknown_fields=True, gc=False)
        decoder = msgspec.json.Decoder(row)
        # Polars passes over a key that it was not told of, so msgspec looks for one meanwhile.
        with source.open() as file, ThreadPoolExecutor(1) as pool:
            frame = pool.submit(pl.read_ndjson, file, schema=dict.fromkeys(keys, pl.String))
            for block in source.blocks():
                decoder.decode_lines(block)
        cells = frame.result()
        return cells.with_columns(column.fill_null("") for column in cells if column.has_nulls())
    return None


def _frame(records: Sequence[Any], place: str, limits: Limits, first_row: int) -> pl.DataFrame:
    for number, record in enumerate(records, first_row):
        if not isinstance(record, dict | Mapping):
            raise Error(
                "this record is not an object",
                code="malformed_row",
                place=f"{place}, record {number}",
                found=as_text(record)[:80],
                fix='write each row as in {"id": "q1", "expected": "4", "output": "4"}',
            )
    keys = dict.fromkeys(chain.from_iterable(records))
    for group in (group for group in _GROUPS if group in keys):
        records = [_ungrouped(record, group) for record in records]
        keys = dict.fromkeys(chain.from_iterable(records))
    limits.check_shape(len(records), len(keys), place)
    names = header_names([str(key) for key in keys], place)
    return pl.DataFrame(
        [
            text_series(
                name, [as_text(record[key]) if key in record else None for record in records]
            )
            for key, name in zip(keys, names, strict=True)
            if name is not None
        ]
    )


def _ungrouped(record: Mapping[str, Any], group: str) -> Mapping[str, Any]:
    if not isinstance(record.get(group), Mapping):
        return record
    rest = {key: value for key, value in record.items() if key != group}
    return rest | {key: value for key, value in record[group].items() if key not in rest}
