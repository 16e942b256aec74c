"""The tools that a run offers: from `--tools`, a spec, or a dataset's column."""

import json
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from shiftmap.core.chat.tools import read_tools
from shiftmap.core.errors import Error
from shiftmap.core.messages import write_json
from shiftmap.core.text import decode, parse_printed
from shiftmap.readers.cells import trim
from shiftmap.readers.files.table import ROW, TextTable
from shiftmap.readers.traces.table import drop_padding

# Twice what the most generous provider takes in one request.
MOST_TOOLS = 1_024
MOST_TOOL_BYTES = 20_000_000

# A column of this name may as well list a plumber's tools, or the names of those that were called.
_DEFINES_A_TOOL = r"""(?i)\b(parameters\w*|input_?schema|function|function_?declarations)["']\s*:"""


def read_tool_lists(given: Sequence[Any]) -> list[tuple[str, str | None]]:
    """Read the `tools` option, which is files or the tools themselves. Give each list a name."""
    if not all(isinstance(entry, str | os.PathLike) for entry in given):
        is_wrapped = len(given) == 1 and read_tools(given[0])  # as in {"tools": [...]}
        return [("tools", write_tools(given[0] if is_wrapped else given, "tools"))]
    return [(str(path), write_tools(_parse_file(path), str(path))) for path in given]


def read_one_tool_list(given: Sequence[Any]) -> str | None:
    """Read the tools of a scenario or an evaluation, whose versions share one list."""
    if len(lists := read_tool_lists(given)) > 1:
        message = "only a dataset's run compares several --tools"
        raise Error(message, code="invalid_option", fix="run each by itself, with --against")
    return lists[0][1] if lists else None


def read_tools_column(frame: pl.DataFrame, name: str, table: TextTable) -> pl.Series | None:
    """Write each cell's tools in our own form, or give None if the column defines none."""
    cells = drop_padding(trim(frame[name]), table)
    if not cells.str.contains(_DEFINES_A_TOOL).any():
        return None
    distinct = frame.select(ROW, cell=cells).drop_nulls().unique("cell", maintain_order=True)
    written = {
        cell: write_tools(parse_printed(cell), table.at(row)) for row, cell in distinct.iter_rows()
    }
    return cells.replace_strict(written, return_dtype=pl.String)


def write_tools(given: Any, place: str) -> str | None:
    """Write tools in any provider's form as a trial holds them. Raise for any that none takes."""
    tools = read_tools(given)
    if tools is None:
        fix = 'write a list such as [{"name": "refund", "description": "...", "parameters": {...}}]'
        raise Error("these are not tools, each with a name", place=place, fix=fix)
    if len(tools) > MOST_TOOLS:
        message = f"there are more than the limit of {MOST_TOOLS:,} tools"
        raise Error(message, code="too_large", place=place, fix="offer fewer")
    for name, times in Counter(tool["name"] for tool in tools).most_common(1):
        if times > 1:
            raise Error(f"two tools are named {name!r}", place=place, fix="rename or remove one")
    for tool in tools:
        schema = tool["parameters"]
        tool["parameters"] = {"type": "object", **schema}
        if schema.get("type", "object") != "object" or _lists_bare_parameters(schema):
            raise Error(
                f"the parameters of {tool['name']!r} are not the JSON Schema of an object",
                place=place,
                fix='write them as {"type": "object", "properties": {...}}',
            )
    return write_json(tools).encode(errors="replace").decode() if tools else None


def _lists_bare_parameters(schema: dict[str, Any]) -> bool:
    """Tell whether the parameters stand where keywords should, so that a model would see none."""
    return schema.keys().isdisjoint(("type", "properties", "$ref", "anyOf", "oneOf", "allOf"))


def _parse_file(source: str | os.PathLike[str]) -> Any:
    place = os.fspath(source)
    try:
        with Path(source).expanduser().open("rb") as file:
            data = file.read(MOST_TOOL_BYTES + 1)
    except (OSError, ValueError) as cause:
        problem = f"cannot read this file: {getattr(cause, 'strerror', cause)}"
        fix = "give the path of a JSON or YAML file of tools"
        raise Error(problem, code="not_found", place=place[:200], fix=fix) from None
    if len(data) > MOST_TOOL_BYTES:
        message = f"it passes the limit of {MOST_TOOL_BYTES:,} bytes"
        raise Error(message, code="too_large", place=place, fix="offer fewer tools")
    text = decode(data, place)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as cause:
        if place.lower().endswith(".json"):
            raise Error(f"this is not valid JSON: {cause}", place=place, fix="mend it") from None
    from shiftmap.core.yaml_document import load

    return load(text, place).typed_at(())
