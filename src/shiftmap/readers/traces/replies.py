"""A column of messages or conversations, as the text and transcript columns of trials."""

from collections.abc import Callable
from itertools import repeat
from typing import Any

import polars as pl

from shiftmap.core.chat.conversations import DividedChat, read_exchange, write_context
from shiftmap.core.chat.plain_data import as_plain_data
from shiftmap.core.chat.usage import ResponseFacts
from shiftmap.core.errors import Error
from shiftmap.core.messages import (
    ToolResultPart,
    UserPart,
    encode_parts,
)
from shiftmap.core.schema import TRIALS
from shiftmap.core.text import parse_printed
from shiftmap.readers.cells import text_series
from shiftmap.readers.traces.common_replies import read_common_reply
from shiftmap.readers.traces.signs import holds_calls, looks_like_json

# `output` is null for a cell that holds no message. `ending` is the role of its last turn.
_COLUMNS = ("output", "parts", "system", "history", "input", "ending", *ResponseFacts._fields)
_Row = tuple[Any, ...]
_NOTHING = (None,) * len(_COLUMNS)
_LONE_REPLY = (None, None, None, "assistant", *ResponseFacts())
# Python's objects take many times the memory of their text, so few are kept at once.
_BATCH_ROWS = 5_000


def read_replies(
    cells: pl.Series, questions: pl.Series | None, locate: Callable[[int], str]
) -> pl.DataFrame:
    """Read each cell as a reply to its question. `locate` names a row's place, for an error."""
    cells = cells.set(~looks_like_json(cells), None)
    read, batches = _read_calls if holds_calls(cells.name) else _read_reply, []
    for start in range(0, len(cells), _BATCH_ROWS):
        asked = repeat(None) if questions is None else questions.slice(start, _BATCH_ROWS).to_list()
        rows: list[_Row] = []
        try:
            rows += map(read, cells.slice(start, _BATCH_ROWS).to_list(), asked)
        except Error as error:
            error.place = locate(start + len(rows))
            raise
        batches.append(pl.DataFrame(map(_as_column, _COLUMNS, zip(*rows, strict=True))))
    return pl.concat(batches)


def _as_column(name: str, cells: _Row) -> pl.Series:
    kind = TRIALS.get(name, pl.String())
    if cells.count(None) == len(cells):
        return pl.repeat(None, len(cells), dtype=kind, eager=True).alias(name)
    return text_series(name, cells) if kind == pl.String else pl.Series(name, cells, kind)


def _read_reply(cell: str | None, question: str | None) -> _Row:
    if cell is None:
        return _NOTHING
    if common := read_common_reply(cell):
        return common[0], encode_parts(common[1]), *_LONE_REPLY
    return _tabulate(read_exchange(parse_printed(cell), question))


def _read_calls(cell: str | None, question: str | None) -> _Row:
    """Read a reply as `_read_reply` does, or else a list of calls with `name` and `arguments`."""
    if (row := _read_reply(cell, question)) is not _NOTHING or cell is None:
        return row
    return _tabulate(read_exchange({"tool_calls": as_plain_data(parse_printed(cell))}))


def _tabulate(exchange: DividedChat | None) -> _Row:
    if exchange is None:
        return _NOTHING
    asked, output, parts, facts = exchange
    context = write_context(asked).values() if asked else (None, None, None)
    ending = "assistant"
    if (asked and not parts and not output) or (parts and isinstance(parts[-1], UserPart)):
        ending = "user"
    elif parts and isinstance(parts[-1], ToolResultPart):
        ending = "tool"
    return output, encode_parts(parts), *context, ending, *facts
