"""Where each version lies in a table: in columns of its own, or in rows of its own."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import polars as pl

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Notice
from shiftmap.core.text import is_blank
from shiftmap.readers.assemble import FROM_INPUT, FROM_POSITION
from shiftmap.readers.baseline import explain_order, find_baseline, is_version_mark
from shiftmap.readers.cells import read_errors, read_numbers, unify_spellings
from shiftmap.readers.columns import (
    SIDES,
    Roles,
    assign_roles,
    column_option,
    find_name,
    is_score,
    list_names,
    normalize_name,
    split_side,
    suggests_output,
)
from shiftmap.readers.files.source import stem
from shiftmap.readers.files.table import ROW, TablePart, TextTable
from shiftmap.readers.items import all_distinct, count_distinct
from shiftmap.readers.tables.score_columns import find_score_names
from shiftmap.readers.versions import match_labels

_Rows = TypeVar("_Rows", pl.DataFrame, pl.Series)

MOST_VERSIONS = 200
# That this many items all end in a blank, and start with none, is no accident of the model's.
_LEAST_PADDED_ITEMS = 6
_TIMES = ("timestamp", "created_at", "created", "started_at", "run_at", "run_date", "date", "time")

# A column called just `prod` or `Old model` holds that version's results.
_BARE = ("", "model", "version")
_LONGEST_NAME = 100


@dataclass(frozen=True)
class TableVersion:
    """One version's place in a table."""

    label: str
    side: str = ""
    rows: pl.Series | None = None  # a mask; None is all of them
    column: str | None = None  # the one that names the versions
    model: str | None = None  # the name that a file of one version gives it
    notices: tuple[Notice, ...] = ()
    reason: str | None = None  # why it comes first, if it does and more than its place says so

    def take(self, values: _Rows) -> _Rows:
        return values if self.rows is None else values.filter(self.rows)


def find_sides(roles: Roles, policy: Policy) -> Sequence[str]:
    """Give both sides for a paired table, and the one side '' for any other."""
    if any(roles.get("output", side) or roles.chosen.get("score" + side) for side in SIDES):
        return SIDES
    scored = [set(columns) for columns in find_score_names(roles, policy).values()]
    if any(sides >= set(SIDES) for sides in scored):
        return SIDES
    unsided = roles.get("output") or any("" in sides for sides in scored)
    return SIDES if scored and not unsided else ("",)


def find_paired_versions(
    frame: pl.DataFrame,
    ids: pl.Series,
    roles: Roles,
    scores: Mapping[str, pl.Series] | None,
    table: TextTable,
) -> list[TableVersion]:
    """Find sides A and B of a paired table, each without the rows that it did not run."""
    versions = []
    for side, label in zip(SIDES, "AB", strict=True):
        names = roles.of("output" + side, "score" + side, "error" + side)
        blank = pl.repeat(True, frame.height, eager=True)
        if output := roles.get("output", side):
            blank &= is_blank(frame[output])
        if scores:
            blank &= scores[side].is_null()
        if error := roles.get("error", side):
            blank &= read_errors(frame[error]).is_null()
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
                absent, notices = _find_padding(ids, blank, label, table.place)
        versions.append(
            TableVersion(label, side, None if absent is None else ~absent, notices=notices)
        )
    return versions


def find_stacked_versions(
    frame: pl.DataFrame,
    ids: pl.Series,
    origin: str | None,
    roles: Roles,
    table: TextTable,
    policy: Policy,
) -> list[TableVersion]:
    """Find a long table's versions, by timestamp or else as they appear; or a table's only one."""
    candidates = roles.candidates.get("version", ())
    values = {name: unify_spellings(frame[name]) for name in candidates}
    varied = {name: cells for name, cells in values.items() if cells.drop_nulls().n_unique() > 1}
    if varied and origin == FROM_POSITION:
        raise Error(
            "there are several versions here, but no id or input to pair their rows by",
            code="missing_column",
            place=table.place,
            found=list_names(roles.names),
            fix=column_option("id"),
        )
    if "version" not in roles.chosen:
        # A change of prompt leaves two versions with no input in common, and they are still two.
        varied = _keep_likeliest_columns(varied, ids, policy) or (
            varied if origin == FROM_INPUT else {}
        )
    if not varied:
        named = (cells.drop_nulls() for cells in values.values())
        model = next((cells[0] for cells in named if cells.n_unique() == 1), None)
        return [TableVersion(stem(table.place), model=model)]
    if len(varied) > 1:
        raise Error(
            "more than one column could name the versions",
            code="ambiguous_column",
            place=table.place,
            found=list_names(varied),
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
    versions = [TableVersion(label, rows=cells == label, column=name) for label in names]
    return _sort_by_time(versions, frame, roles)


def missing_output(roles: Roles, sides: Sequence[str], place: str) -> Error:
    """Make the error for a table with nothing to score, with the likeliest `--column` to add."""
    if any(roles.get("score", side) for side in sides):
        side = next((side for side in sides if not roles.get("score", side)), None)
        return Error(
            "every score is blank" if side is None else f"there is no column score{side}",
            code="missing_column",
            place=place,
            found=list_names(roles.names),
            fix=f"{column_option('score' + (side or sides[0]))}, or add the outputs",
        )
    side = next(side for side in sides if not roles.get("output", side))
    spare, answer = roles.unused, find_name("answer", roles.of("expected"))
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
        if paired := [base for base, side in map(split_side, spare) if base and side == SIDES[1]]:
            fix += f"; if they are scores, --scorer {paired[0]}"
    elif not (spare or answer):
        fix = f"add the outputs to the table, or name their column with {fix}"
    if answer and not side and "expected" not in roles.chosen:
        message = f"the column {answer!r} could be the model's output or the expected value"
        code, fix = "ambiguous_column", f"{column_option('output', answer)}; or else {fix}"
    return Error(message, code=code, place=place, found=list_names(roles.names), fix=fix)


class SideNames:
    """Renames columns such as `output_v9` and `output_v10` to sides A and B, and says why."""

    def __init__(self, table: TextTable, policy: Policy) -> None:
        self._original = table
        self._policy = policy
        self._renamed: dict[str, str] | None = None
        self.evidence: str | None = None
        self.table = replace(table, parts=self._rename_parts)

    def _rename_parts(self) -> Iterator[TablePart]:
        for part in self._original.parts():
            if self._renamed is None and part.rows.height:
                self._renamed = self._choose_names(part.rows)
            if self._renamed:
                reread = part.reread and partial(_reread, part.reread, self._renamed)
                yield TablePart(part.rows.rename(self._renamed, strict=False), reread)
            else:
                yield part

    def _choose_names(self, rows: pl.DataFrame) -> dict[str, str]:
        names = rows.columns[1:]
        by_base = _group_by_base(names)
        base = _find_results(by_base, names)
        if base is None or _are_chosen(by_base[base].values(), self._policy):
            return {}
        pair, place = by_base[base], self._original.place
        is_bare = base in _BARE and not (self._policy.metric or self._policy.columns)
        holds_scores = _are_bare_scores(rows, pair.values()) if is_bare else is_score(base)
        role = "score" if holds_scores else "output"
        fix = " ".join(column_option(role + side) for side in SIDES)
        if len(pair) > 2:
            raise Error(
                "these columns hold more than two versions",
                code="ambiguous_column",
                place=place,
                found=list_names(pair.values()),
                fix=f"choose the baseline and the candidate with {fix}",
            )
        position, evidence = find_baseline(list(pair.values()), fix=fix, place=place)
        marks = list(pair)[::-1] if position else list(pair)
        is_read_so = [split_side(pair[mark]) for mark in marks] == [(base, s) for s in SIDES]
        if evidence is None or (is_read_so and base not in _BARE[1:]):
            return {}
        renamed = {
            columns[mark]: (role if column_base == base and base in _BARE else column_base) + side
            for column_base, columns in by_base.items()
            for mark, side in zip(marks, SIDES, strict=True)
            if mark in columns and (column_base or not base)
        }
        if any(find_name(name, set(names) - set(renamed)) for name in renamed.values()):
            return {}
        self.evidence = evidence
        return renamed


def _find_padding(
    ids: pl.Series, blank: pl.Series, label: str, place: str
) -> tuple[pl.Series | None, tuple[Notice, ...]]:
    """Find the blank cells that only fill out the rows of a side that was run fewer times.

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


def _sort_by_time(
    versions: list[TableVersion], frame: pl.DataFrame, roles: Roles
) -> list[TableVersion]:
    """Put first a version that ended before any other began: exports are often newest first."""
    for name in (name for name in roles.unused if normalize_name(name) in _TIMES):
        # Only these forms sort as text.
        if frame[name].str.contains(r"^(\d{4}-\d\d-\d\d|1\d{9})").fill_null(False).all():
            times = [version.take(frame[name]) for version in versions]
            starts = sorted((str(cells.min()), index) for index, cells in enumerate(times))
            first = starts[0][1]
            if str(times[first].max()) < starts[1][0]:
                earliest = replace(versions.pop(first), reason=f"its {name!r} is the earliest")
                return [earliest, *versions]
    return versions


def _keep_likeliest_columns(
    columns: Mapping[str, pl.Series], ids: pl.Series, policy: Policy
) -> dict[str, pl.Series]:
    """Keep the columns that give some item two versions, less any that follow from another."""
    items = count_distinct(ids) if columns else 0
    shared = {name: cells for name, cells in columns.items() if count_distinct(ids, cells) > items}
    if wanted := policy.a or policy.b:
        held = {name: cells.drop_nulls().unique().to_list() for name, cells in columns.items()}
        holding = {name: columns[name] for name in columns if match_labels(wanted, held[name])}
        shared = holding or shared
    for name in reversed(list(shared)):
        others = (cells for other, cells in shared.items() if other != name)
        if any(count_distinct(cells, shared[name]) == cells.n_unique() for cells in others):
            del shared[name]
    return shared


def _find_results(by_base: Mapping[str, Mapping[str, str]], names: Sequence[str]) -> str | None:
    """The base of the columns that hold several versions' outputs or, failing that, scores."""
    # Beside a plain `output`, `original_output` and `revised_output` are one version's steps.
    roles = assign_roles(names, None, "")
    if roles.candidates.get("output") or roles.candidates.get("score"):
        return None
    several = [base for base, columns in by_base.items() if len(columns) > 1]
    bases = [*filter(suggests_output, several), *filter(is_score, several)]
    if not any(
        suggests_output(name) or is_score(name)
        for name in names
        if name not in roles.of("expected")
    ):
        bases += [base for base in several if base in _BARE]
    return next(iter(bases), None)


def _are_bare_scores(rows: pl.DataFrame, columns: Collection[str]) -> bool:
    """Whether these hold only numbers, with no expected value that would make those answers."""
    if assign_roles(rows.columns[1:], None, "").get("expected"):
        return False
    return not any(read_numbers(rows[name], decimal_comma=None)[1].any() for name in columns)


def _are_chosen(columns: Collection[str], policy: Policy) -> bool:
    """Whether the user has said what these columns are, or which others hold the results."""
    chosen = policy.columns or {}
    return any(find_name(name, columns) for name in (*chosen.values(), *policy.by)) or any(
        split_side(role)[0] in ("output", "score") and name for role, name in chosen.items()
    )


def _group_by_base(names: Sequence[str]) -> dict[str, dict[str, str]]:
    """For each base such as `output`, the columns of that base under their versions' marks."""
    by_base: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        words = normalize_name(name).split("_") if len(name) < _LONGEST_NAME else []
        cuts = range(len(words))
        splits = [(words[:cut], words[cut:]) for cut in cuts]
        splits += [(words[cut:], words[:cut]) for cut in reversed(cuts[1:])]
        for base, mark in splits:
            text = "_".join(mark)
            # `pass_1_v2` is version 2 of `pass_1`, and `test_score` is no version's.
            starts_well = not mark[0].isdigit() or re.search(r"20\d\d", text)
            if starts_well and text not in ("test", "a", "b") and is_version_mark(text):
                by_base["_".join(base)][text] = name
                break
    return by_base


def _reread(
    reread: Callable[[Sequence[str]], pl.DataFrame], renamed: dict[str, str], names: Sequence[str]
) -> pl.DataFrame:
    originals = {ours: theirs for theirs, ours in renamed.items()}
    return reread([originals.get(name, name) for name in names]).rename(renamed, strict=False)
