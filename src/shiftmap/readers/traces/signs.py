"""Cheap signs that a table holds conversations or tools. Other tables load nothing more."""

import polars as pl

from shiftmap.answers.documents import starts_with
from shiftmap.answers.rows import null_as_false
from shiftmap.readers.columns import SIDES, Roles, split_side

CONVERSATION_NAMES = (
    *("messages", "all_messages", "conversation", "traj", "trajectory", "trace", "transcript"),
    "tool_calls",
)
TOOL_NAMES = ("tools", "functions")
# The text of every message, and of every list of calls, has one of these keys or values.
_MESSAGE = r"""(?:role|part_kind|tool_calls?|tool_use|toolUse|function(?:_call|Call)?|_call)["']"""


def find_column(roles: Roles, names: tuple[str, ...], side: str) -> str | None:
    """Find the side's column with the earliest of these names, unless it has another role."""
    free = (*roles.unused, *roles.of("input" + side))
    found = {split_side(name): name for name in free}
    return next((found[name, side] for name in names if (name, side) in found), None)


def looks_like_json(cells: pl.Series) -> pl.Series:
    """Mark the cells that start as a JSON object or array does."""
    return null_as_false(starts_with(cells, "{") | starts_with(cells, "["))


def holds_calls(name: str) -> bool:
    """Tell from a column's name that its lists are calls, even if they could be any JSON."""
    return split_side(name)[0] == "tool_calls"


def may_hold_messages(cells: pl.Series) -> bool:
    """Tell whether any cell could be a message or a conversation."""
    cells = cells.filter(looks_like_json(cells))
    if holds_calls(cells.name):
        return not cells.is_empty()
    return cells.head(1).str.contains(_MESSAGE).any() or cells.str.contains(_MESSAGE).any()


def may_hold_conversations(frame: pl.DataFrame, roles: Roles) -> bool:
    """Tell whether a table is worth a closer look for replies that are messages, or for tools."""
    for side in ("", *SIDES):
        replies = (roles.get("output", side), find_column(roles, CONVERSATION_NAMES, side))
        if any(name and may_hold_messages(frame[name]) for name in replies):
            return True
        if (tools := find_column(roles, TOOL_NAMES, side)) and looks_like_json(frame[tools]).any():
            return True
    return False
