"""Undoing what a table goes through in a spreadsheet."""

import re

import polars as pl

from shiftmap.core.run import Notice
from shiftmap.readers.files.table import ROW, Table
from shiftmap.readers.tables.cells import THOUSANDS
from shiftmap.readers.tables.columns import Roles

_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|avg|overall|accuracy):?", re.IGNORECASE)
_FIGURE = re.compile(r"[-+$\d.,%\s]+")
_MOST_SUMMARY_ROWS = 3
_COMMA_DECIMAL = r"^(-?\d+),(\d+)$"


def without_totals(
    frame: pl.DataFrame, roles: Roles, table: Table
) -> tuple[pl.DataFrame, list[Notice]]:
    """A row of totals under the data would be an item, and its sums would stretch the scale."""
    notices: list[Notice] = []
    for row in reversed(frame[1:].tail(_MOST_SUMMARY_ROWS).to_dicts()):
        number = row.pop(ROW)
        label, *rest = [cell.strip() for cell in row.values() if cell and cell.strip()] or [""]
        is_item = any(row[name] for name in roles.of("input", "expected")[:1])
        if is_item or not _SUMMARY.fullmatch(label) or not all(map(_FIGURE.fullmatch, rest)):
            break
        message = f"{table.at(number)}: {label!r} sums up the rows above, so it is left out."
        notices.append(Notice("summary_row", message))
    return frame[: frame.height - len(notices)], notices


def with_decimal_points(frame: pl.DataFrame, roles: Roles) -> pl.DataFrame:
    """A spreadsheet that saves with semicolons turns the answer 12.5 into 12,5.

    It leaves sentences alone. So if a sentence has such an answer in it, the comma was typed.
    """
    outputs = [frame[name] for name in roles.of("output", "output_a", "output_b")]
    answers = [frame[name] for name in roles.of("expected", "expected_a", "expected_b")]
    for expected in answers:
        is_decimal = expected.str.contains(_COMMA_DECIMAL)
        for output in outputs:
            quoted = pl.lit(output).str.contains(pl.lit(expected), literal=True)
            if (is_decimal & pl.select(quoted).to_series() & (output != expected)).any():
                return frame
    cells = pl.concat([pl.Series(dtype=pl.String), *answers, *outputs])
    commas = cells.filter(cells.str.contains(_COMMA_DECIMAL))
    if commas.str.contains(THOUSANDS).all() or cells.str.contains(r"^-?\d+\.\d{1,2}$").any():
        return frame
    return frame.with_columns(
        column.str.replace(_COMMA_DECIMAL, "${1}.${2}") for column in (*answers, *outputs)
    )
