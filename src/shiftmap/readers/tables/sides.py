"""Where each version lies in a table: in columns of its own, or in rows of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import polars as pl

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Notice
from shiftmap.readers.assemble import FROM_INPUT, FROM_POSITION
from shiftmap.readers.baseline import explain_order
from shiftmap.readers.files.source import stem
from shiftmap.readers.files.table import ROW, Table
from shiftmap.readers.items import all_distinct
from shiftmap.readers.tables.cells import failures, is_blank, labels
from shiftmap.readers.tables.columns import (
    SIDES,
    Roles,
    column_option,
    find,
    is_score,
    listed,
    plain,
    suggests_output,
)
from shiftmap.readers.tables.score_columns import score_names
from shiftmap.readers.versions import matching

Rows = TypeVar("Rows", pl.DataFrame, pl.Series)

MOST_VERSIONS = 200
# That this many items all end in a blank, and start with none, is no accident of the model's.
_LEAST_PADDED_ITEMS = 6
_TIMES = ("timestamp", "created_at", "created", "started_at", "run_at", "run_date", "date", "time")


@dataclass(frozen=True)
class Version:
    label: str
    side: str = ""
    rows: pl.Series | None = None  # a mask; None is all of them
    column: str | None = None  # the one that names the versions
    model: str | None = None  # the name that a file of one version gives it
    notices: tuple[Notice, ...] = ()
    reason: str | None = None  # why it comes first, if it does and more than its place says so

    def take(self, values: Rows) -> Rows:
        return values if self.rows is None else values.filter(self.rows)


def find_sides(roles: Roles, policy: Policy) -> Sequence[str]:
    """Both sides for a paired table, and the one side '' for any other."""
    if any(roles.get("output", side) or roles.chosen.get("score" + side) for side in SIDES):
        return SIDES
    wanted = plain(policy.scorer or "")
    scored = [
        set(columns)
        for name, columns in score_names(roles).items()
        if is_score(name) or name == wanted != ""
    ]
    if any(sides >= set(SIDES) for sides in scored):
        return SIDES
    unsided = roles.get("output") or any("" in sides for sides in scored)
    return SIDES if scored and not unsided else ("",)


def missing_output(roles: Roles, sides: Sequence[str], place: str) -> Error:
    if any(roles.get("score", side) for side in sides):
        side = next((side for side in sides if not roles.get("score", side)), None)
        return Error(
            "every score is blank" if side is None else f"there is no column score{side}",
            code="missing_column",
            place=place,
            found=listed(roles.names),
            fix=f"{column_option('score' + (side or sides[0]))}, or add the outputs",
        )
    side = next(side for side in sides if not roles.get("output", side))
    spare, answer = roles.unused, find("answer", roles.of("expected"))
    code, message = "missing_column", "there is no column for the model's output"
    fix = column_option("output" + side, spare[0] if len(spare) == 1 else "NAME")
    if side:
        message = f"there is no column for version {side[1].upper()}'s output"
        taken = roles.of("output_a", "output_b")
        if len(spare) == len(taken) == 1:
            a, b = (*spare, *taken) if side == "_a" else (*taken, *spare)
            if explain_order(b, a):
                fix = f"{column_option('output_a', b)} {column_option('output_b', a)}"
    elif len(spare) > 1:
        likely = [name for name in spare if suggests_output(name)] or spare
        a, b = likely if len(likely) == 2 else ("NAME", "NAME")
        if explain_order(b, a):
            a, b = b, a
        both = f"{column_option('output_a', a)} {column_option('output_b', b)}"
        fix = f"{both}, or for one version {fix}"
    if answer and not side and "expected" not in roles.chosen:
        message = f"the column {answer!r} could be the model's output or the expected value"
        code, fix = "ambiguous_column", f"{column_option('output', answer)}; or else {fix}"
    return Error(message, code=code, place=place, found=listed(roles.names), fix=fix)


def paired_versions(
    frame: pl.DataFrame,
    ids: pl.Series,
    roles: Roles,
    scores: Mapping[str, pl.Series] | None,
    table: Table,
) -> list[Version]:
    versions = []
    for side, label in zip(SIDES, "AB", strict=True):
        names = roles.of("output" + side, "score" + side, "error" + side)
        blank = pl.repeat(True, frame.height, eager=True)
        if output := roles.get("output", side):
            blank &= is_blank(frame[output])
        if scores:
            blank &= scores[side].is_null()
        if error := roles.get("error", side):
            blank &= failures(frame[error]).is_null()
        absent = None
        notices: tuple[Notice, ...] = ()
        if blank.any():
            if table.has_keys and names:
                keyless = frame.select(pl.all_horizontal(pl.col(n).is_null() for n in names))
                absent = blank & keyless.to_series()
            if absent is not None and absent.any():
                first = table.at(frame[ROW].filter(absent)[0])
                message = f"Records with nothing for {label}: {absent.sum():,}, first at {first}."
                notices = (Notice("one_sided_rows", message),)
            else:
                absent, notices = _padding(ids, blank, label, table.place)
        versions.append(Version(label, side, None if absent is None else ~absent, notices=notices))
    return versions


def _padding(
    ids: pl.Series, blank: pl.Series, label: str, place: str
) -> tuple[pl.Series | None, tuple[Notice, ...]]:
    """Blank cells that only fill out the rows of the side that was run fewer times.

    A blank is an answer, and wrong, unless whole runs are missing: every item ends in blanks.
    """
    if all_distinct(ids):
        return None, ()
    cell = pl.col("blank")
    frame = pl.DataFrame({"item": ids, "blank": blank})
    trailing = cell.cum_min(reverse=True) & ~cell.all()
    frame = frame.with_columns(trailing=trailing.over("item"))
    padded = frame.filter("trailing")["item"].n_unique()
    answered = frame.filter(~cell)["item"].n_unique()
    if padded < _LEAST_PADDED_ITEMS:
        return None, ()
    if padded == answered:
        # Only the runs that every item lacks: a blank before those is the model's own.
        runs = frame.group_by("item").agg(pl.col("trailing").sum()).filter(pl.col("trailing") > 0)
        last = pl.int_range(pl.len(), 0, -1).over("item") <= runs["trailing"].min()
        absent = frame.select(cell & last).to_series()
        message = (
            f"{place}: every item's last rows are blank for {label}, so {label} is taken to have"
            f" fewer repeats, and {absent.sum():,} blank cells are not counted."
        )
        return absent, (Notice("fewer_repeats", message),)
    if (frame["blank"] != frame["trailing"]).any():
        return None, ()
    message = (
        f"{place}: {padded:,} items end in blank rows for {label}, which count against it. If"
        f" {label} was just run fewer times, give one file a version or add a version column."
    )
    return None, (Notice("blank_repeats", message),)


def stacked_versions(
    frame: pl.DataFrame,
    ids: pl.Series,
    origin: str | None,
    roles: Roles,
    table: Table,
    policy: Policy,
) -> list[Version]:
    """The versions of a long table, by their timestamps or else as they appear; or its only one."""
    candidates = roles.candidates.get("version", ())
    values = {name: labels(frame[name]) for name in candidates}
    varied = {name: cells for name, cells in values.items() if cells.drop_nulls().n_unique() > 1}
    if varied and origin == FROM_POSITION:
        raise Error(
            "there are several versions here, but no id or input to pair their rows by",
            code="missing_column",
            place=table.place,
            found=listed(roles.names),
            fix=column_option("id"),
        )
    if "version" not in roles.chosen:
        # A change of prompt leaves two versions with no input in common, and they are still two.
        varied = _likeliest(varied, ids, policy) or (varied if origin == FROM_INPUT else {})
    if not varied:
        named = (cells.drop_nulls() for cells in values.values())
        model = next((cells[0] for cells in named if cells.n_unique() == 1), None)
        return [Version(stem(table.place), model=model)]
    if len(varied) > 1:
        raise Error(
            "more than one column could name the versions",
            code="ambiguous_column",
            place=table.place,
            found=listed(varied),
            fix=" or ".join(column_option("version", name) for name in varied),
        )
    [(name, cells)] = varied.items()
    if cells.has_nulls():
        place = table.at(frame[ROW].filter(cells.is_null())[0])
        raise Error(f"the {name!r} cell is blank", place=place, fix="name the row's version")
    names = cells.unique(maintain_order=True)
    if len(names) > MOST_VERSIONS:
        raise Error(
            f"the column {name!r} names {len(names):,} versions; the limit is {MOST_VERSIONS}",
            code="too_large",
            place=table.place,
            fix=f"if another column names the versions: {column_option('version')}",
        )
    versions = [Version(label, rows=cells == label, column=name) for label in names]
    return _sort_by_time(versions, frame, roles)


def _sort_by_time(versions: list[Version], frame: pl.DataFrame, roles: Roles) -> list[Version]:
    """Put first a version that ended before any other began: exports are often newest first."""
    for name in (name for name in roles.unused if plain(name) in _TIMES):
        # Only these forms sort as text.
        if frame[name].str.contains(r"^(\d{4}-\d\d-\d\d|1\d{9})").fill_null(False).all():
            times = [version.take(frame[name]) for version in versions]
            starts = sorted((str(cells.min()), index) for index, cells in enumerate(times))
            first = starts[0][1]
            if str(times[first].max()) < starts[1][0]:
                earliest = replace(versions.pop(first), reason=f"its {name!r} is the earliest")
                return [earliest, *versions]
    return versions


def _likeliest(
    columns: Mapping[str, pl.Series], ids: pl.Series, policy: Policy
) -> dict[str, pl.Series]:
    """Those that give some item two versions, less any that only follow from another."""
    items = ids.n_unique() if columns else 0
    shared = {name: cells for name, cells in columns.items() if _pairs(ids, cells) > items}
    if wanted := policy.a or policy.b:
        held = {name: cells.drop_nulls().unique().to_list() for name, cells in columns.items()}
        holding = {name: columns[name] for name in columns if matching(wanted, held[name])}
        shared = holding or shared
    for name in reversed(list(shared)):
        others = (cells for other, cells in shared.items() if other != name)
        if any(_pairs(cells, shared[name]) == cells.n_unique() for cells in others):
            del shared[name]
    return shared


def _pairs(first: pl.Series, second: pl.Series) -> int:
    return pl.DataFrame({"first": first, "second": second}).hash_rows().n_unique()
