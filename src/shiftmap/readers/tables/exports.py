"""Undoing what spreadsheets and exports do to a table: totals, decimal commas and wrapped text."""

import re
from collections.abc import Callable, Mapping

import polars as pl

from shiftmap.answers.documents import requote
from shiftmap.answers.rows import apply_where, map_texts
from shiftmap.core.options import Policy
from shiftmap.core.run import Notice
from shiftmap.core.schema import TEXT
from shiftmap.core.text import parse_literal
from shiftmap.readers.cells import THOUSANDS, text_series
from shiftmap.readers.columns import Roles
from shiftmap.readers.files.table import ROW, TextTable

_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|avg|overall|accuracy):?", re.IGNORECASE)
_FIGURE = re.compile(r"[-+$\d.,%\s]+")
_MOST_SUMMARY_ROWS = 3
_COMMA_DECIMAL = r"^(-?\d+),(\d+)$"

Unwrappers = Mapping[str, Callable[[pl.Series], pl.Series]]

# A few cells clear an ordinary column, so the rest of it is never searched.
FIRST_CELLS = 200

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_QUOTED = rf"\A{_STRING}\z"
# An export that writes text as JSON writes its other values as JSON too.
_JSON_VALUE = rf"{_QUOTED}|\A(?:[\[{{]|(?:-?[0-9.]+|true|false|null)?\z)"
_PRINTED_DICT = r"\A\{(?:'[^\n]*)?\}\z"
_ONE_ELEMENT = rf"\A(?:\[\s*(?:{_STRING}|'(?:[^'\\\n]|\\.)*'|-?[0-9.]+|null)?\s*\])?\z"


def drop_totals(
    frame: pl.DataFrame, roles: Roles, table: TextTable
) -> tuple[pl.DataFrame, list[Notice]]:
    """Drop rows of totals under the data, which would be items and would stretch the scale."""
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


def restore_decimal_points(frame: pl.DataFrame, roles: Roles) -> pl.DataFrame:
    """Turn 12,5 back into 12.5 in the answers of a spreadsheet that was saved with semicolons.

    Saving leaves sentences alone. So if a sentence has such an answer in it, the comma was typed.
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


def find_unwrappers(text: pl.DataFrame, policy: Policy) -> Unwrappers:
    """Choose how to unwrap each text column of JSON strings, or of lists with one element."""
    columns = {name: text[name] for name in TEXT if name in text.columns}
    quoted = [name for name, cells in columns.items() if _all_match(cells, _JSON_VALUE, _QUOTED)]
    # The model may have written the quotes or brackets, which these metrics are there to catch.
    is_strict = any(
        metric not in ("auto", "normalized", "contains", "numeric") for metric in policy.metric
    )
    if quoted == ["output"] and (is_strict or not columns["output"].str.contains(r"\\").any()):
        quoted = []
    unwrappers = dict.fromkeys(quoted, _unquote)
    # pandas writes a column of dicts as Python prints them. Only as JSON do they have fields.
    is_auto = policy.metric in ((), ("auto",)) and not policy.answer_kind
    if is_auto and "expected" in columns and _all_match(text["expected"], _PRINTED_DICT, "'"):
        return dict.fromkeys(columns.keys() - {"input"}, _requote_dicts) | unwrappers
    if not is_strict and "output" in columns and _all_match(text["output"], _ONE_ELEMENT, r"\A\["):
        expects_lists = "expected" in columns and text["expected"].str.starts_with("[").any()
        if not expects_lists:
            return {**unwrappers, "output": _take_only_element}
    return unwrappers


def unwrap(text: pl.DataFrame, unwrappers: Unwrappers) -> pl.DataFrame:
    """Apply each unwrapper to its column."""
    return text.with_columns(step(text[name]).alias(name) for name, step in unwrappers.items())


def _all_match(cells: pl.Series, every: str, at_least_once: str) -> bool:
    first = cells.head(FIRST_CELLS)
    if not (first.str.contains(every).all() and first.str.contains(at_least_once).any()):
        return False
    return bool(cells.str.contains(every).all())


def _unquote(cells: pl.Series) -> pl.Series:
    decoded = ("[" + cells + "]").str.json_path_match("$[0]").fill_null(cells)
    return decoded.zip_with(cells.str.contains(_QUOTED).fill_null(False), cells)


def _requote_dicts(cells: pl.Series) -> pl.Series:
    is_dict = cells.str.contains(_PRINTED_DICT).fill_null(False)
    return apply_where(is_dict, cells, lambda some: map_texts(some, requote))


def _take_only_element(cells: pl.Series) -> pl.Series:
    is_list = cells.str.contains(_ONE_ELEMENT).fill_null(False)
    elements = cells.str.json_path_match("$[0]")
    elements = elements.set(cells.str.contains(r"\A\[\s*(?:null)?\s*\]").fill_null(False), "")
    # pandas writes a list to CSV as Python prints it.
    is_printed = is_list & elements.is_null()
    if is_printed.any():
        printed = text_series(cells.name, map(_parse_printed_element, cells.filter(is_printed)))
        elements = elements.scatter(is_printed.arg_true(), printed)
    return elements.zip_with(is_list, cells)


def _parse_printed_element(cell: str) -> str:
    return str(value[0]) if isinstance(value := parse_literal(cell), list) else cell
