"""A table of questions to ask."""

import polars as pl

from shiftmap.core.canonical import canonical, digest
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.schema import tag_names
from shiftmap.readers.cells import blank_as_null, text_series, trim
from shiftmap.readers.columns import (
    Roles,
    assign_roles,
    column_option,
    find_name,
    list_names,
    normalize_name,
)
from shiftmap.readers.files.source import DEFAULT_LIMITS, ByteSource, Limits
from shiftmap.readers.files.table import ROW, TextTable
from shiftmap.readers.formats import Folder, Readable, open_and_read, read_table
from shiftmap.readers.items import (
    conflict_error,
    find_conflicts,
    hash_ids,
    qualify_restarted_ids,
    read_id_column,
    release_shared_id,
    split_by_detail,
)
from shiftmap.readers.tables.chats import split_chat
from shiftmap.readers.tables.exports import restore_decimal_points
from shiftmap.readers.tables.offered_tools import read_tools_column
from shiftmap.readers.tags import check_slices, name_tag_columns, read_table_tags
from shiftmap.readers.traces.table import drop_padding

COLUMN_PREFIX = "column:"


def read_dataset(
    source: Readable,
    policy: Policy,
    *,
    templated: bool = False,
    name: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> pl.DataFrame:
    """Read a row for each item: `item`, and any of `input`, `expected` and what else is sent.

    Every column of the file is there too, for templates, as `column:NAME`; those that play no
    other part are tags as well. Only a dataset that is `templated` may lack an input.
    """

    def read(opened: ByteSource | Folder | TextTable) -> pl.DataFrame:
        if isinstance(opened, Folder):
            raise Error("this is a folder", place=opened.place, fix="name a file in it")
        table = opened if isinstance(opened, TextTable) else read_table(opened, policy)
        return _build_dataset(table, policy, templated)

    return open_and_read(source, name, limits, read)


def _build_dataset(table: TextTable, policy: Policy, templated: bool) -> pl.DataFrame:
    frame = table.load()
    roles = assign_roles(frame.columns[1:], policy.columns, table.place, dataset=True)
    roles.check(table.place, ["id", "expected"] if templated else ["id", "expected", "input"])
    roles = release_shared_id(frame, roles)
    if table.decimal_comma:
        frame = restore_decimal_points(frame, roles)
    columns = {role: frame[n] for role in ("input", "expected", "system") if (n := roles.get(role))}
    if not templated:
        _check_inputs(frame, roles, table)
    spare, name = roles.unused, find_name("tools", roles.unused)
    if name and (tools := read_tools_column(frame, name, table)) is not None:
        columns["tools"] = tools
        spare.remove(name)
    also_asked = roles.unused if templated else [name] if name and "tools" in columns else []
    columns["item"] = _make_ids(frame, roles, table, also_asked)
    if "expected" in columns and columns["expected"].str.contains('"arguments"').any():
        columns["expected"] = drop_padding(columns["expected"], table)
    if "input" in columns:
        columns |= _from_chat(frame, columns, table)
    for role in ("expected", "system"):
        if role in columns:
            columns[role] = blank_as_null(columns[role])
    tags, _ = read_table_tags(frame, roles, spare, policy)
    columns |= name_tag_columns(tags, policy)
    columns |= {COLUMN_PREFIX + name: frame[name].fill_null("") for name in roles.names}
    dataset = pl.DataFrame(columns).select("item", pl.exclude("item"))
    check_slices(tag_names(dataset), policy, table.place)
    return dataset.unique("item", keep="first", maintain_order=True)


def _check_inputs(frame: pl.DataFrame, roles: Roles, table: TextTable) -> None:
    name = roles.get("input")
    if name is None:
        raise Error(
            "there is no column for the input",
            code="missing_column",
            place=table.place,
            found=list_names(roles.names),
            fix=f"{column_option('input')}, or build it from the columns with --prompt",
        )
    if (blank := trim(frame[name]).is_null()).any():
        place = table.at(frame[ROW].filter(blank)[0])
        raise Error(f"the {name!r} cell is blank", place=place, fix="fill it in, or delete the row")


def _make_ids(frame: pl.DataFrame, roles: Roles, table: TextTable, others: list[str]) -> pl.Series:
    asked = roles.of("input", "system", "expected") + others
    asked = sorted(asked or roles.names, key=normalize_name)
    parts = [canonical(frame[name]).alias(str(index)) for index, name in enumerate(asked)]
    question = pl.DataFrame(parts).select(pl.concat_str(pl.all(), separator="\x1f")).to_series()
    if name := roles.get("id"):
        ids, _ = qualify_restarted_ids(frame, read_id_column(frame, name, table), roles)
        # Two rows with one id would be asked once, so they must be the same question.
        if (clashing := find_conflicts(ids, digest(question))).any():
            raise conflict_error(frame.select(ROW).with_columns(ids), clashing, table)
        return ids
    if (name := roles.get("input")) is None:
        return hash_ids(question)
    ids = hash_ids(frame[name])
    if expected := roles.get("expected"):
        ids = split_by_detail(ids, frame[expected])
    return split_by_detail(ids, question)


def _from_chat(
    frame: pl.DataFrame, columns: dict[str, pl.Series], table: TextTable
) -> dict[str, pl.Series]:
    """Split chat messages into the system prompt, the earlier turns and the last user message."""
    inputs = columns["input"]
    if not inputs.str.contains("role|part_kind").any():
        return {}
    turns = []
    for text, chat, row in zip(inputs, drop_padding(inputs, table), frame[ROW], strict=True):
        try:
            turns.append(split_chat(chat or "") or {"input": text})
        except Error as error:
            error.place = table.at(row)
            raise
    split = {}
    for name in ("input", "system", "history", "expected"):
        if any(turn.get(name) is not None for turn in turns):
            cells = text_series(name, (turn.get(name) for turn in turns))
            column = columns.get(name) if name != "input" else None
            split[name] = cells if column is None else blank_as_null(column).fill_null(cells)
    return split
