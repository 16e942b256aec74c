"""A table's columns of numbers: ready-made scores, latency, tokens and cost."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from shiftmap.core.direction import DIRECTIONS
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Notice
from shiftmap.core.schema import TRIALS
from shiftmap.readers.assemble import SCORE_GUESSED, unknown_scorer
from shiftmap.readers.files.table import ROW, Table
from shiftmap.readers.tables.cells import has_grades, numbers
from shiftmap.readers.tables.columns import (
    MEASURES,
    Roles,
    find,
    is_main_score,
    is_score,
    listed,
    plain,
    split_side,
)


@dataclass(frozen=True)
class Scores:
    # For each scorer, each side's values. The only side of a table that is not paired is ''.
    values: Mapping[str, Mapping[str, pl.Series]] = field(default_factory=dict)
    scorer: str | None = None
    notices: tuple[Notice, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)  # for each of the table's runs


def read_scores(
    frame: pl.DataFrame, roles: Roles, sides: Sequence[str], table: Table, policy: Policy
) -> Scores:
    can_score = all(roles.get("output", side) and roles.get("expected", side) for side in sides)
    scores: dict[str, dict[str, pl.Series]] = {}
    default = None
    directions: dict[str, str] = {}
    is_chosen = any(map(roles.chosen.get, _score_roles(sides)))
    for name, columns in _score_columns(roles, sides, policy).items():
        asked = find(policy.scorer or "", [name]) or is_chosen
        is_main = is_main_score(name, paired=len(sides) > 1)
        read = {
            side: numbers(frame[column], decimal_comma=table.decimal_comma)
            for side, column in columns.items()
        }
        has_numbers = any(values.count() for values, _ in read.values())
        if bad := [side for side, (_, unread) in read.items() if unread.any()]:
            # Words throughout, as in a column "correct" that holds the answer, are not scores.
            is_meant = (is_main and has_numbers) or (not can_score and (is_main or has_numbers))
            if asked or (is_meant and not (policy.scorer or policy.metric or default)):
                raise _not_a_score(frame.filter(read[bad[0]][1]), columns[bad[0]], table)
        elif has_numbers:
            scores[name] = {side: values for side, (values, _) in read.items()}
            if any(has_grades(frame[column]) for column in columns.values()):
                directions[name] = "higher"
            if default is None and (asked or is_main or not can_score):
                default = name
    settings: dict[str, Any] = {DIRECTIONS: directions} if directions else {}
    if policy.scorer:
        if found := find(policy.scorer, scores):
            scores[policy.scorer] = scores.pop(found)
            if found in directions:
                directions[policy.scorer] = directions.pop(found)
            return Scores(scores, policy.scorer, settings=settings)
        raise unknown_scorer(policy.scorer, list(scores), table.place)
    if default or not scores:
        guessed = {SCORE_GUESSED: True} if default and not is_chosen else {}
        return Scores(scores, default, settings=settings | guessed)
    message = f"{table.place}: to judge by {listed(scores)} and not by the outputs, give --scorer."
    return Scores(notices=() if policy.metric else (Notice("unused_scores", message),))


def score_names(roles: Roles) -> dict[str, dict[str, str]]:
    """For each name such as `f1`, the columns of that name on each side."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for column in [*roles.candidates.get("score", ()), *_sided_scores(roles), *roles.unused]:
        base, side = split_side(column)
        found[base].setdefault(side, column)
    return found


def _score_roles(sides: Sequence[str]) -> list[str]:
    return ["score" + side for side in sides]


def _sided_scores(roles: Roles) -> list[str]:
    return [name for side in ("_a", "_b") for name in roles.candidates.get("score" + side, ())]


def _score_columns(roles: Roles, sides: Sequence[str], policy: Policy) -> dict[str, dict[str, str]]:
    if any(role in roles.chosen for role in _score_roles(sides)):
        columns = {side: column for side in sides if (column := roles.get("score", side))}
        return {_chosen_name(columns): columns} if len(columns) == len(sides) else {}
    wanted = plain(policy.scorer or "")
    offered = {
        name: {side: columns[side] for side in sides}
        for name, columns in score_names(roles).items()
        if (is_score(name) or name == wanted != "") and all(side in columns for side in sides)
    }
    if len(sides) == 1 and (column := find(wanted, roles.unused)):
        offered[wanted] = {"": column}
    return offered


def _chosen_name(columns: Mapping[str, str]) -> str:
    """Name the score after the user's columns, whose names may say which way is good."""
    if "" in columns:
        return plain(columns[""])
    first, *rest = (plain(column).split("_") for column in columns.values() or ["score"])
    return "_".join(word for word in first if all(word in other for other in rest)) or "score"


def _not_a_score(rows: pl.DataFrame, column: str, table: Table) -> Error:
    return Error(
        f"cannot read {rows[column][0][:60]!r} in the column {column!r} as a score",
        code="invalid_score",
        place=table.at(rows[ROW][0]),
        fix="write a number such as 0.75, pass or fail, or nothing for a failed call;"
        " or score the outputs with --metric auto",
    )


def read_measures(
    frame: pl.DataFrame, roles: Roles, side: str, table: Table
) -> tuple[dict[str, pl.Series], list[Notice]]:
    measures, notices = {}, []
    for role in MEASURES:
        if (column := roles.get(role, side)) is None:
            continue
        cells, unit = frame[column], 1000 if plain(column).count("_ms") else 1
        if role == "latency" and cells.str.ends_with("s").any():
            unit = 1000 if cells.str.ends_with("ms").all() else unit
            cells = cells.str.strip_suffix("ms" if unit == 1000 else "s")
        is_count = TRIALS[role].is_integer()
        values, unread = numbers(cells, decimal_comma=False if is_count else table.decimal_comma)
        if unread.any():
            row, cell = frame.filter(unread).select(ROW, column).row(0)
            message = (
                f"{table.at(row)}: {cell[:60]!r} is not a number."
                f" Cells of {column!r} left out for this reason: {unread.sum():,}."
            )
            notices.append(Notice("unreadable_measure", message))
        if values.count():
            measures[role] = (values / unit).cast(TRIALS[role], strict=False)
    return measures, notices
