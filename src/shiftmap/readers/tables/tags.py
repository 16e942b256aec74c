"""The columns that only describe an item, and which of them to slice by unasked."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.schema import tag_column
from shiftmap.readers.tables.cells import labels, trimmed
from shiftmap.readers.tables.columns import Roles, find, listed, plain

# Each slice that is tested unasked takes a little power from the others.
MOST_SLICES = 100


class Tags(NamedTuple):
    columns: dict[str, pl.Series]  # under their names in a run
    slice_by: tuple[str, ...]


def groups_items(values: pl.Series, items: int) -> bool:
    """Whether a tag sorts items into groups, rather than naming each or being the same for all."""
    return 1 < values.drop_nulls().n_unique() <= min(items / 2, MOST_SLICES)


def table_tags(
    frame: pl.DataFrame,
    roles: Roles,
    spare: Iterable[str],
    policy: Policy,
    parts: Sequence[str] = (),
) -> Tags:
    """The spare columns, the category, and any other column that `--by` names.

    `parts` are the columns in which ids start again. Those are slices, as the category is.
    """
    asked = (found for name in policy.by if (found := find(name, roles.names)))
    tags = {name: frame[name] for name in (*spare, *asked)}
    slice_by = []
    if column := roles.get("category"):
        name = "category" if "category" in roles.chosen else plain(column)
        if name == plain(column):
            tags.pop(column, None)
        tags[name] = labels(frame[column])
        if name == "category" or groups_items(frame[column], frame.height):
            slice_by.append(name)
    slice_by += [
        name for name in parts if name != column and groups_items(frame[name], frame.height)
    ]
    return as_tags(tags, slice_by, policy)


def as_tags(tags: Mapping[str, pl.Series], slice_by: Sequence[str], policy: Policy) -> Tags:
    """Spell each tag that `--by` names as it was typed, and trim its values."""
    typed = {tag: name for name in policy.by if (tag := find(name, tags))}
    columns = {
        tag_column(typed.get(tag, tag)): trimmed(cells) if tag in typed else cells
        for tag, cells in tags.items()
    }
    return Tags(columns, tuple(typed.get(tag, tag) for tag in slice_by))


def check_slices(tags: Sequence[str], policy: Policy, place: str | None) -> None:
    for name in policy.by:
        if find(name, tags) is None:
            raise Error(
                f"there is no column {name!r} to slice by",
                code="missing_column",
                place=place,
                found=listed(tags) or "no column that describes the items",
                fix="give --by one of these" if tags else "add the column, or leave out --by",
            )
