"""Tables with typed columns: Parquet files, and Polars and pandas frames."""

import io
from collections.abc import Iterator
from typing import Any

import polars as pl

from shiftmap.readers.files.source import PART_BYTES, Source, damaged
from shiftmap.readers.files.table import Part, Table, body, header_names, whole_table
from shiftmap.readers.tables.cells import as_text, as_texts, text_series

_FIRST_PART_ROWS = 1_000


def read_polars(frame: pl.DataFrame, place: str) -> Table:
    return whole_table(_as_text(frame, place, 1), place, "frame")


def read_pandas(frame: Any, place: str) -> Table:
    """Column by column, which needs no Arrow and takes a column of mixed types."""
    if any(frame.index.names):
        frame = frame.reset_index(drop=frame.index.names[0] in frame.columns)
    columns = []
    for index, (_, column) in enumerate(frame.items()):
        cells = zip(column.tolist(), column.isna().tolist(), strict=True)
        columns.append(text_series(str(index), (None if no else as_text(it) for it, no in cells)))
    names = header_names([str(name) for name in frame.columns], place)
    return whole_table(body(pl.DataFrame(columns), names, 1), place, "frame")


def read_parquet(source: Source) -> Table:
    content = source.content
    with damaged(source.place):
        file = io.BytesIO(content) if isinstance(content, bytes) else content
        scan = pl.scan_parquet(file, glob=False, hive_partitioning=False)
        height = scan.select(pl.len()).collect().item()
        source.limits.check_shape(height, len(scan.collect_schema()), source.place)
        # The file's own size says little: its text is packed, often tenfold.
        sample = _as_text(scan.head(_FIRST_PART_ROWS).collect(), source.place, 1)
    row_bytes = _text_bytes(sample) / max(sample.height, 1)
    is_large = file is content and row_bytes * height > source.limits.in_memory_bytes

    def parts() -> Iterator[Part]:
        row, size = 1, 0
        with damaged(source.place):
            for batch in scan.collect_batches(chunk_size=int(PART_BYTES / (row_bytes + 1)) + 1):
                part = _as_text(batch, source.place, row)
                row, size = row + batch.height, size + _text_bytes(part)
                if not is_large:
                    source.limits.check_bytes(size, source.place)
                yield Part(part)

    return Table(source.place, "parquet", parts, is_large)


def _text_bytes(frame: pl.DataFrame) -> int:
    sizes = frame.select(pl.col(pl.String).str.len_bytes().cast(pl.UInt64).sum())
    return sum(sizes.row(0)) if sizes.width else 0


def _as_text(frame: pl.DataFrame, place: str, first_row: int) -> pl.DataFrame:
    cells = pl.DataFrame([as_texts(column) for column in frame])
    return body(cells, header_names(frame.columns, place), first_row)
