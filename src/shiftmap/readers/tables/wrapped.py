"""Text that an export wrapped: as a JSON string, or as the only element of a list."""

import ast
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from shiftmap.core.options import Policy
from shiftmap.core.run import TextOnDisk
from shiftmap.core.schema import TEXT
from shiftmap.readers.tables.cells import text_series

Unwrappers = Mapping[str, Callable[[pl.Series], pl.Series]]

# A few cells clear an ordinary column, so the rest of it is never searched.
FIRST_CELLS = 200

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_QUOTED = rf"\A{_STRING}\z"
# An export that writes text as JSON writes its other values as JSON too.
_JSON_VALUE = rf"{_QUOTED}|\A(?:[\[{{]|(?:-?[0-9.]+|true|false|null)?\z)"
_ONE_ELEMENT = rf"\A(?:\[\s*(?:{_STRING}|'(?:[^'\\\n]|\\.)*'|-?[0-9.]+|null)?\s*\])?\z"


def find_unwrappers(text: pl.DataFrame, policy: Policy) -> Unwrappers:
    """Choose how to unwrap each text column in which every cell is wrapped."""
    columns = {name: text[name] for name in TEXT if name in text.columns}
    quoted = [name for name, cells in columns.items() if _all_match(cells, _JSON_VALUE, _QUOTED)]
    # The model may have written the quotes or brackets, which these metrics are there to catch.
    is_strict = policy.metric not in (None, "auto", "normalized", "contains", "numeric")
    if quoted == ["output"] and (is_strict or not columns["output"].str.contains(r"\\").any()):
        quoted = []
    unwrappers = dict.fromkeys(quoted, _unquote)
    if not is_strict and "output" in columns and _all_match(text["output"], _ONE_ELEMENT, r"\A\["):
        expects_lists = "expected" in columns and text["expected"].str.starts_with("[").any()
        if not expects_lists:
            return {**unwrappers, "output": _only_element}
    return unwrappers


def unwrap(text: pl.DataFrame, unwrappers: Unwrappers) -> pl.DataFrame:
    """Apply each unwrapper to its column."""
    return text.with_columns(step(text[name]).alias(name) for name, step in unwrappers.items())


@dataclass(frozen=True, eq=False)
class UnwrappedText:
    """A `TextOnDisk` that unwraps another's text as it is read."""

    wrapped: TextOnDisk
    unwrappers: Unwrappers

    @property
    def names(self) -> Sequence[str]:
        return self.wrapped.names

    def batches(self) -> Iterator[pl.DataFrame]:
        return (unwrap(batch, self.unwrappers) for batch in self.wrapped.batches())

    def at(self, rows: pl.Series) -> pl.DataFrame:
        return unwrap(self.wrapped.at(rows), self.unwrappers)


def _all_match(cells: pl.Series, every: str, some: str) -> bool:
    first = cells.head(FIRST_CELLS)
    if not (first.str.contains(every).all() and first.str.contains(some).any()):
        return False
    return bool(cells.str.contains(every).all())


def _unquote(cells: pl.Series) -> pl.Series:
    decoded = ("[" + cells + "]").str.json_path_match("$[0]").fill_null(cells)
    return decoded.zip_with(cells.str.contains(_QUOTED).fill_null(False), cells)


def _only_element(cells: pl.Series) -> pl.Series:
    is_list = cells.str.contains(_ONE_ELEMENT).fill_null(False)
    elements = cells.str.json_path_match("$[0]")
    elements = elements.set(cells.str.contains(r"\A\[\s*(?:null)?\s*\]").fill_null(False), "")
    # pandas writes a list to CSV as Python prints it.
    is_printed = is_list & elements.is_null()
    if is_printed.any():
        printed = text_series(cells.name, map(_printed_element, cells.filter(is_printed)))
        elements = elements.scatter(is_printed.arg_true(), printed)
    return elements.zip_with(is_list, cells)


def _printed_element(cell: str) -> str:
    with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        return str(ast.literal_eval(cell)[0])
    return cell
