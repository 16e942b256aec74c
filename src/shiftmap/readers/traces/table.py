"""A table's conversations and tools: flat text for its cells, and transcripts for its sides."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec
import polars as pl

from shiftmap.answers.documents import is_json
from shiftmap.core.chat.calls import list_calls
from shiftmap.core.chat.plain_data import as_plain_data
from shiftmap.core.chat.tools import read_tools
from shiftmap.core.chat.usage import ResponseFacts
from shiftmap.core.messages import TextPart, UserPart, decode_parts, encode_parts, write_json
from shiftmap.core.options import Policy
from shiftmap.core.schema import CALL_MARK, NO_KNOWN_TOOLS, TRANSCRIPT
from shiftmap.core.text import is_blank, parse_printed
from shiftmap.readers.cells import as_text, read_errors, text_series
from shiftmap.readers.columns import SIDES, Roles, assign_roles, find_name, split_side
from shiftmap.readers.files.table import ROW, TextTable
from shiftmap.readers.traces.replies import read_replies
from shiftmap.readers.traces.signs import (
    CONVERSATION_NAMES,
    TOOL_NAMES,
    find_column,
    looks_like_json,
    may_hold_messages,
)

_ROLE = r"""["']role["']:"""
# What a provider sends in place of a response.
_ERROR_BODY = r"""\A\{\s*(?:["']type["']:\s*["']error["'],\s*)?["']error["']:\s*\{"""
_USER_MARK = '{"type":"user"'
_UNREAD = "the conversation cannot be read: its JSON is broken or cut off, or a role is unknown"


def read_conversations(
    frame: pl.DataFrame, roles: Roles, table: TextTable, policy: Policy
) -> tuple[pl.DataFrame, Roles, dict[str, dict[str, pl.Series]]]:
    """Give the table with plain text for its messages, its roles, and each side's transcript."""
    cells = _TableCells(frame, roles, table)
    is_paired = any(
        roles.get("output", side) or find_column(roles, CONVERSATION_NAMES, side) for side in SIDES
    )
    transcripts = {}
    for side in SIDES if is_paired else ("",):
        transcripts[side] = cells.read_side(side) | cells.read_offered_tools(side, policy)
    frame = frame.drop(cells.used - cells.written.keys()).with_columns(**cells.written)
    roles = assign_roles(frame.columns[1:], policy.columns, table.place)
    return frame.with_columns(_mark_no_calls(frame, roles, table, transcripts)), roles, transcripts


def _mark_no_calls(
    frame: pl.DataFrame,
    roles: Roles,
    table: TextTable,
    transcripts: Mapping[str, Mapping[str, pl.Series]],
) -> Iterator[pl.Series]:
    """Write `[]` for the empty outputs of a table that keeps only calls, lest they be wrong."""
    outputs = {side: frame[name] for side in transcripts if (name := roles.get("output", side))}
    parts = {side: own["parts"] for side, own in transcripts.items() if "parts" in own}
    if not parts or not all(is_blank(own.replace("[]", "")).all() for own in outputs.values()):
        return
    for side, cells in outputs.items():
        is_empty = cells.is_not_null() | (not table.has_keys)  # a record may lack a version
        yield cells.set(is_empty & parts[side].is_null() if side in parts else is_empty, "[]")


class _TableCells:
    """Reads a table's sides, and notes the columns that this rewrites and uses up."""

    def __init__(self, frame: pl.DataFrame, roles: Roles, table: TextTable) -> None:
        self.frame, self.roles, self.table = frame, roles, table
        self.written: dict[str, pl.Series] = {}
        self.used: set[str] = set()
        self._tools: dict[str, pl.Series | None] = {}

    def read_side(self, side: str) -> dict[str, pl.Series]:
        """Read a side's replies from its output column or, failing that, its conversations."""
        output, question = self.roles.get("output", side), self.roles.get("input", side)
        source, replies = output, self._read_column(output, question)
        if replies is not None and not self._are_replies(replies, output or "", side):
            return {}
        if output and replies is not None and replies["output"].has_nulls():
            cells = self.frame[output]
            self._fail(cells.set(~cells.str.contains(_ERROR_BODY), None), side)
        if replies is None or not _any_has(replies["parts"], CALL_MARK):
            whole = find_column(self.roles, CONVERSATION_NAMES, side)
            found = self._read_column(whole, None if question == whole else question)
            if whole and found is not None and self._are_answered(found, whole, output):
                source, question = whole, None if question == whole else question
                self._fail_unread(self.frame[whole].set(found["output"].is_not_null(), None), side)
                if output:
                    text = self.frame[output]
                    found = _end_with(found, text if replies is None else _flatten(replies, text))
                replies = found
        elif output and replies["output"].has_nulls():
            cells = self.frame[output].set(replies["output"].is_not_null(), None)
            self._fail_unread(cells.set(is_json(cells), None), side)  # JSON may be an answer
        if replies is None or source is None:
            return {}
        if source not in self.roles.chosen.values():
            self.used.add(source)
        texts = _flatten(replies, self.frame[source])
        if output and source != output:
            texts = texts.replace("[]", "")
        self.written[output or "output" + side] = texts
        if question is None and replies["input"].count():
            # A user who answers back, as in tau-bench, words even the first turn anew each time.
            if self.roles.get("id") and _any_has(replies["parts"], _USER_MARK):
                replies = _start_with_input(replies)
            else:
                name = self.roles.chosen.get("input" + side) or "input" + side
                self.written[name] = replies["input"]
        self._read_expected(side)
        if not _any_has(replies["parts"], CALL_MARK):
            replies = replies.with_columns(tools=pl.lit(NO_KNOWN_TOOLS))
        facts = [name for name in ResponseFacts._fields if not self.roles.get(name, side)]
        return {name: replies[name] for name in (*TRANSCRIPT, *facts) if _is_filled(replies, name)}

    def read_offered_tools(self, side: str, policy: Policy) -> dict[str, pl.Series]:
        """Read a side's tools. A column with anything else in it stays an ordinary column."""
        name = find_column(self.roles, TOOL_NAMES, side) or find_column(self.roles, TOOL_NAMES, "")
        if name is None:
            return {}
        if name not in self._tools:
            self._tools[name] = _rewrite_tools(self._take(name))
        if (tools := self._tools[name]) is None:
            return {}
        if not find_name(name, (*policy.by, policy.cluster or "", *self.roles.chosen.values())):
            self.used.add(name)
        return {"tools": tools}

    def _fail_unread(self, cells: pl.Series, side: str) -> None:
        """Make failed calls of cells that were meant as messages. As text, they'd call no tool."""
        is_meant = looks_like_json(cells) & cells.str.contains(_ROLE)
        self._fail(pl.select(pl.when(is_meant).then(pl.lit(_UNREAD))).to_series(), side)

    def _fail(self, errors: pl.Series, side: str) -> None:
        """Add errors to a side's, on the rows that have none."""
        if not errors.count():
            return
        column = next(iter(self.roles.of("error" + side)), "error" + side)
        if column in self.written:
            errors = self.written[column].fill_null(errors)
        elif name := self.roles.get("error", side):
            errors = read_errors(self.frame[name]).fill_null(errors)
        self.written[column] = errors

    def _take(self, name: str) -> pl.Series:
        return drop_padding(self.frame[name], self.table)

    def _read_column(self, name: str | None, question: str | None) -> pl.DataFrame | None:
        if name is None or not may_hold_messages(self.frame[name]):
            return None
        questions = self.frame[question] if question else None
        rows = self.frame[ROW]
        replies = read_replies(self._take(name), questions, lambda row: self.table.at(rows[row]))
        return replies if replies["output"].count() else None

    def _are_replies(self, replies: pl.DataFrame, output: str, side: str) -> bool:
        """Tell messages from JSON answers that look like them, as when a model writes dialogues."""
        if _any_has(replies["parts"], CALL_MARK):
            return True
        answered = replies["output"].filter(replies["ending"] != "user")
        if 2 * len(answered) < looks_like_json(self.frame[output]).sum():
            return False
        name = self.roles.get("expected", side)
        if name is None or not (has_role := self.frame[name].str.contains(_ROLE)).any():
            return True
        expected = self._read_column(name, None)
        if expected is None or expected["input"].count():
            return False
        return not expected["output"].filter(has_role).has_nulls()

    def _are_answered(self, replies: pl.DataFrame, name: str, output: str | None) -> bool:
        """Tell conversations that hold the reply from those that are only the prompt."""
        if output is None and split_side(name)[0] != "messages":
            return True
        endings = replies["ending"].drop_nulls()
        if output is None:
            if (endings != "user").any() or _any_has(replies["parts"], CALL_MARK):
                return True
            # With no scores either, the earlier turns are all that there is to judge.
            return replies["parts"].count() > 0 and not self.roles.of("score", "score_a")
        is_prompt = name in self.roles.of("input", "input_a", "input_b")
        if is_prompt and 2 * (endings == "assistant").sum() <= len(endings):
            return False
        return _any_has(replies["parts"], CALL_MARK)

    def _read_expected(self, side: str) -> None:
        """Write an expected message as its text or, if it has any, as the list of its calls."""
        name = self.roles.get("expected", side)
        if name is None or name in self.written:
            return
        cells = self._take(name)
        if cells.str.starts_with("[{'").any():
            cells = _rewrite_distinct(cells, lambda cell: as_text(parse_printed(cell)))
        self.written[name] = cells
        if not cells.str.contains(_ROLE).any():
            return
        if (expected := self._read_column(name, None)) is not None:
            calls = map(_write_expected_calls, list_calls(expected["parts"])["calls"].to_list())
            texts = expected["output"].fill_null(cells)  # `[]` stays, as it means no call
            self.written[name] = text_series(name, calls).fill_null(texts)


def drop_padding(cells: pl.Series, table: TextTable) -> pl.Series:
    """Give a column's JSON as it was before a typed table gave every object the same keys."""
    is_typed = table.format in ("parquet", "frame")
    return _rewrite_distinct(cells, _drop_padding) if is_typed else cells


def _any_has(cells: pl.Series, mark: str) -> bool:
    return cells.head(100).str.contains(mark, literal=True).any() or (
        cells.str.contains(mark, literal=True).any()
    )


def _is_filled(replies: pl.DataFrame, name: str) -> bool:
    return name in replies.columns and replies[name].count() > 0


def _flatten(replies: pl.DataFrame, cells: pl.Series) -> pl.Series:
    """Give each reply's text. A cell that is no message stays as it is."""
    return replies["output"].fill_null(cells)


def _end_with(replies: pl.DataFrame, outputs: pl.Series) -> pl.DataFrame:
    """Take the text from a column of its own, and add it to a reply that has only calls."""
    parts = (
        encode_parts([*decode_parts(encoded), TextPart(output)]) if output and not text else encoded
        for encoded, text, output in zip(replies["parts"], replies["output"], outputs, strict=True)
    )
    return replies.with_columns(text_series("parts", parts), output=outputs)


def _start_with_input(replies: pl.DataFrame) -> pl.DataFrame:
    """Move each first user message into the reply."""
    parts = (
        encode_parts([UserPart(question), *(decode_parts(encoded) or [TextPart(output)])])
        if question
        else encoded
        for question, encoded, output in replies.select("input", "parts", "output").iter_rows()
    )
    return replies.with_columns(text_series("parts", parts))


def _write_expected_calls(calls: list[Mapping[str, Any]]) -> str | None:
    listed = [{"name": c["name"], "arguments": as_plain_data(c["arguments"])} for c in calls]
    return write_json(listed) if calls else None


def _rewrite_distinct(cells: pl.Series, rewrite: Callable[[str], str | None]) -> pl.Series:
    """Rewrite each distinct cell once. Equal cells then share their memory."""
    distinct = cells.drop_nulls().unique()
    rewritten = text_series(cells.name, map(rewrite, distinct))
    return cells.replace_strict(distinct, rewritten, default=None, return_dtype=pl.String)


def _rewrite_tools(cells: pl.Series) -> pl.Series | None:
    def rewrite(cell: str) -> str | None:
        with suppress(ValueError, TypeError, RecursionError):
            if (tools := read_tools(parse_printed(cell))) is not None:
                return msgspec.json.encode(tools).decode()
        return None

    tools = _rewrite_distinct(cells, rewrite)
    unread = cells.filter(tools.is_null())
    return tools if is_blank(unread).all() and (tools != "[]").any() else None


def _drop_padding(cell: str) -> str:
    """Drop the nulls with which a typed column gives every object the keys of all the others."""

    def drop(value: Any) -> Any:
        if isinstance(value, dict):
            return {k: drop(v) for k, v in value.items() if v is not None or k == "content"}
        return list(map(drop, value)) if isinstance(value, list) else value

    with suppress(RecursionError):
        if "null" in cell and isinstance(value := as_plain_data(cell), dict | list):
            return write_json(drop(value))
    return cell
