"""Tables with typed cells: Parquet files, Excel workbooks, and Polars and pandas frames."""

import io
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from shiftmap.core.errors import Error
from shiftmap.readers.cells import as_text, as_texts, text_series
from shiftmap.readers.columns import list_names
from shiftmap.readers.files.source import (
    PART_BYTES,
    ByteSource,
    open_archive,
    read_member,
    reporting_damage,
)
from shiftmap.readers.files.table import (
    MOST_TITLE_ROWS,
    TablePart,
    TextTable,
    count_known_names,
    find_header,
    name_rows,
    no_rows,
    read_header,
    whole_table,
)

if TYPE_CHECKING:
    from fastexcel import ExcelReader


_FIRST_PART_ROWS = 1_000

# What each cell of a sheet's rectangle takes in memory, filled or not.
_CELL_BYTES = 32
_FILLED_CELL = re.compile(rb"""\sr=["']([A-Za-z]+)(\d+)["'][^>/]*>""")


def read_polars(frame: pl.DataFrame, place: str) -> TextTable:
    return whole_table(_as_text(frame, place, 1), place, "frame")


def read_pandas(frame: Any, place: str) -> TextTable:
    """Read a pandas frame column by column, which needs no Arrow and allows mixed types."""
    if any(frame.index.names):
        frame = frame.reset_index(drop=frame.index.names[0] in frame.columns)
    columns = []
    for index, (_, column) in enumerate(frame.items()):
        cells = zip(column.tolist(), column.isna().tolist(), strict=True)
        columns.append(
            text_series(
                str(index), (None if is_missing else as_text(cell) for cell, is_missing in cells)
            )
        )
    names = read_header([str(name) for name in frame.columns], place)
    return whole_table(name_rows(pl.DataFrame(columns), names, 1), place, "frame")


def read_parquet(source: ByteSource) -> TextTable:
    content = source.content
    with reporting_damage(source.place):
        file = io.BytesIO(content) if isinstance(content, bytes) else content
        scan = pl.scan_parquet(file, glob=False, hive_partitioning=False)
        height = scan.select(pl.len()).collect().item()
        source.limits.check_shape(height, len(scan.collect_schema()), source.place)
        # The file's own size says little: its text is packed, often tenfold.
        sample = _as_text(scan.head(_FIRST_PART_ROWS).collect(), source.place, 1)
    row_bytes = _text_bytes(sample) / max(sample.height, 1)
    is_large = file is content and row_bytes * height > source.limits.in_memory_bytes

    def parts() -> Iterator[TablePart]:
        row, size = 1, 0
        with reporting_damage(source.place):
            for batch in scan.collect_batches(chunk_size=int(PART_BYTES / (row_bytes + 1)) + 1):
                part = _as_text(batch, source.place, row)
                row, size = row + batch.height, size + _text_bytes(part)
                if not is_large:
                    source.limits.check_bytes(size, source.place)
                yield TablePart(part)

    return TextTable(source.place, "parquet", parts, is_large)


def read_workbook(source: ByteSource, named: Sequence[str]) -> TextTable:
    """Read the sheet whose header holds the most column names that we know."""
    import fastexcel

    _check_extent(source)
    with reporting_damage(source.place):
        book = fastexcel.read_excel(source.read())
        grids = {name: _read_sheet(book, name) for name in book.sheet_names}
    grids = {name: grid for name, grid in grids.items() if grid.height}
    if not grids:
        raise no_rows(source.place)
    headers = {
        name: find_header(grid.head(MOST_TITLE_ROWS).rows(), named) for name, grid in grids.items()
    }
    fits = {name: count_known_names(grids[name].row(row), named) for name, row in headers.items()}
    best = [name for name, fit in fits.items() if fit == max(fits.values())]
    if len(best) > 1 and fits[best[0]]:
        raise Error(
            "more than one sheet could be the table",
            place=source.place,
            found=list_names(best),
            fix="save each sheet as a file of its own, or hide the sheets to leave out",
        )
    grid, row = grids[best[0]], headers[best[0]]
    frame = name_rows(grid[row + 1 :], read_header(grid.row(row), source.place), row + 2)
    return whole_table(frame, source.place, "xlsx")


def _read_sheet(book: "ExcelReader", name: str) -> pl.DataFrame:
    """A visible sheet's cells, from its first row on, as the text that Excel shows."""
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    if sheet.visible != "visible":
        return pl.DataFrame()
    numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    columns = []
    for texts, values in zip(sheet.to_polars(), numbers, strict=True):
        # As text, a number comes rounded to nine decimals.
        rounded = (texts.cast(pl.Float64, strict=False) != values).arg_true()
        whole = texts.scatter(rounded, [f"{value:.15g}" for value in values[rounded]])
        columns.append(whole.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1"))
    return pl.DataFrame(columns)


def _check_extent(source: ByteSource) -> None:
    """Refuse a sheet with a cell so far out that its rectangle would not fit in memory."""
    with open_archive(source) as archive:
        if not any(name.startswith("xl/") for name in archive.namelist()):
            raise Error(
                "this zip file is neither an Excel workbook nor a log of Inspect",
                code="unreadable_file",
                place=source.place,
                fix="unpack it, or save it as .xlsx or CSV",
            )
        for name in archive.namelist():
            cells = _FILLED_CELL.findall(read_member(archive, name, source.place))
            rows = max((int(row[:10]) for _, row in cells), default=0)
            columns = max(map(_column_number, {letters for letters, _ in cells}), default=0)
            source.limits.check_bytes(
                rows * columns * _CELL_BYTES, source.place, packed=source.size
            )


def _column_number(letters: bytes) -> int:
    return sum(26**power * (letter - 64) for power, letter in enumerate(letters[:8].upper()[::-1]))


def _text_bytes(frame: pl.DataFrame) -> int:
    sizes = frame.select(pl.col(pl.String).str.len_bytes().cast(pl.UInt64).sum())
    return sum(sizes.row(0)) if sizes.width else 0


def _as_text(frame: pl.DataFrame, place: str, first_row: int) -> pl.DataFrame:
    cells = pl.DataFrame([as_texts(column) for column in frame])
    return name_rows(cells, read_header(frame.columns, place), first_row)
