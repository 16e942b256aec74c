"""Excel workbooks."""

import re
from collections.abc import Sequence

import fastexcel
import polars as pl

from shiftmap.core.errors import Error
from shiftmap.readers.files.archive import open_archive, read_member
from shiftmap.readers.files.source import Source, damaged
from shiftmap.readers.files.table import (
    MOST_TITLE_ROWS,
    Table,
    body,
    find_header,
    header_fit,
    header_names,
    no_rows,
    whole_table,
)
from shiftmap.readers.tables.columns import listed

# What each cell of a sheet's rectangle takes in memory, filled or not.
_CELL_BYTES = 32
_FILLED_CELL = re.compile(rb"""\sr=["']([A-Za-z]+)(\d+)["'][^>/]*>""")


def read_workbook(source: Source, named: Sequence[str]) -> Table:
    """The sheet whose header holds the most column names that we know."""
    _check_extent(source)
    with damaged(source.place):
        book = fastexcel.read_excel(source.read())
        grids = {name: _grid(book, name) for name in book.sheet_names}
    grids = {name: grid for name, grid in grids.items() if grid.height}
    if not grids:
        raise no_rows(source.place)
    headers = {
        name: find_header(grid.head(MOST_TITLE_ROWS).rows(), named) for name, grid in grids.items()
    }
    fits = {name: header_fit(grids[name].row(row), named) for name, row in headers.items()}
    best = [name for name, fit in fits.items() if fit == max(fits.values())]
    if len(best) > 1 and fits[best[0]]:
        raise Error(
            "more than one sheet could be the table",
            place=source.place,
            found=listed(best),
            fix="save each sheet as a file of its own, or hide the sheets to leave out",
        )
    grid, row = grids[best[0]], headers[best[0]]
    frame = body(grid[row + 1 :], header_names(grid.row(row), source.place), row + 2)
    return whole_table(frame, source.place, "xlsx")


def _grid(book: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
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


def _check_extent(source: Source) -> None:
    """One cell in a sheet's far corner would have the whole rectangle up to it built in memory."""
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
