"""Telling expected tool calls from other expected values, and reading them."""

from collections.abc import Sequence
from typing import Any

import msgspec
import polars as pl

from shiftmap.answers.calls.assignment import ToolCall
from shiftmap.answers.kinds.json_fields import ABSENT
from shiftmap.answers.rows import search_where
from shiftmap.core.chat.conversations import read_exchange
from shiftmap.core.errors import Error
from shiftmap.core.messages import ToolCallPart
from shiftmap.core.schema import CALL_MARK, NO_KNOWN_TOOLS
from shiftmap.core.text import is_blank, parse_printed

# Calls with alternatives in every argument can only be told apart by trying each pair.
MOST_EXPECTED_CALLS = 1_000

_ARGUMENTS = ("arguments", "args", "kwargs", "parameters", "input")
# Curly quotes are no JSON, but calls that have them must be flagged, and not taken for text.
_QUOTE = r"""\\*["'“”‘’]"""
_NAME = rf"{_QUOTE}(?:name|tool_name){_QUOTE}\s*:"
_NO_CALL = r"\A\s*\[\s*\]\s*\z"
_WITH_ARGUMENTS = rf"{_QUOTE}(?:{'|'.join(_ARGUMENTS)}){_QUOTE}\s*:\s*(?:{_QUOTE})?\{{"
_NAMES_ALONE = rf"""\A\s*\[(?:[\s"]*\{{\s*{_NAME}\s*{_QUOTE}[\w.-]+{_QUOTE}\s*\}}[\s",]*)+\]\s*\z"""

_decode_plain = msgspec.json.Decoder(list[ToolCall]).decode


def find_call_share(sides: Sequence[pl.DataFrame]) -> float | None:
    """Find the share of expected values that are to be read as calls. None until there are outputs.

    `[]` alone could be any empty list, and a model with no tools may be asked to write calls as
    JSON. So the outputs have a say: those that write JSON are scored as JSON.
    """
    first, *others = (side["expected"] for side in sides)
    expected = pl.concat([first, *(own for own in others if not own.equals(first))])
    expected = expected.filter(~is_blank(expected))
    is_empty, marked = expected.str.contains(_NO_CALL), mark_expected_calls(expected)
    has_calls, share = (marked & ~is_empty).any(), int(marked.sum()) / max(len(marked), 1)
    for side in sides:
        is_offered = "tools" in side.columns and (side["tools"] != NO_KNOWN_TOOLS).any()
        if is_offered or ("parts" in side.columns and side["parts"].str.contains(CALL_MARK).any()):
            return share if has_calls or is_empty.all() else 0
    if is_empty.all() and any("tools" in side.columns and side["tools"].count() for side in sides):
        return (
            0
            if any(side["output"].str.contains(r"\[\s*[\]\"{]").any() for side in sides)
            else share
        )
    if not (has_calls and expected.str.contains(_WITH_ARGUMENTS).any()):
        return 0
    if not any(side["output"].count() for side in sides):
        return None
    return 0 if any(side["output"].str.contains(_NAME).any() for side in sides) else share


def mark_expected_calls(expected: pl.Series) -> pl.Series:
    """Mark the expected values that look like calls, or like none."""
    is_named = search_where(expected.str.contains(r"\A\s*[\[{]"), expected, _NAME)
    marked = search_where(is_named, expected, _WITH_ARGUMENTS)
    return marked | search_where(~marked, expected, f"{_NO_CALL}|{_NAMES_ALONE}")


def read_expected_calls(text: str) -> list[ToolCall] | None:
    """Read calls in our form or a provider's, or just tools' names. None if they are neither."""
    try:
        try:
            calls = _decode_plain(text)
            if not all(type(call.arguments) is dict for call in calls):
                calls = _read_calls(text)
        except msgspec.DecodeError:
            calls = _read_calls(text)
    except (ValueError, RecursionError):
        return None
    if len(calls) > MOST_EXPECTED_CALLS:
        message = f"an item expects more than the limit of {MOST_EXPECTED_CALLS:,} tool calls"
        raise Error(message, code="too_large", fix="expect fewer, with tool_calls,allow_extra=true")
    return calls


def _read_calls(value: Any) -> list[ToolCall]:
    if isinstance(value, str):
        if value.lstrip().startswith(("[", "{")):
            return _read_calls(_parse(value))
        if len(value.split()) == 1:
            return [ToolCall(value.strip())]
    elif isinstance(value, dict) and isinstance(value.get("name"), str) and "role" not in value:
        arguments = next((value[key] for key in _ARGUMENTS if key in value), ABSENT)
        if arguments is not ABSENT or len(value) == 1:
            return [_make_call(value["name"], arguments)]
    elif isinstance(value, list) and not any(map(_is_list_or_message, value)):
        return [call for part in value for call in _read_calls(part)]
    if isinstance(value, dict) and value.keys() == {"function"}:
        return _read_calls(value["function"])
    if exchange := read_exchange(value):
        parts = (part for part in exchange.parts if isinstance(part, ToolCallPart))
        return [_make_call(part.name, part.arguments) for part in parts]
    raise ValueError("not a call")


def _is_list_or_message(value: Any) -> bool:
    return isinstance(value, list) or (isinstance(value, dict) and "role" in value)


def _make_call(name: str, arguments: Any) -> ToolCall:
    if arguments is None or isinstance(arguments, str):
        arguments = _parse(arguments or "{}")
    if arguments is not ABSENT and not isinstance(arguments, dict):
        raise ValueError("the arguments are not an object")
    return ToolCall(name, arguments)


def _parse(text: str) -> Any:
    """Parse JSON, or a value as Python prints it, which is how pandas saves one."""
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        if isinstance(value := parse_printed(text.strip()), str):
            raise ValueError("neither JSON nor Python") from None
        return value
