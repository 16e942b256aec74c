"""A table to runs, in its three layouts: paired, long, and one version a file."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from shiftmap.core.errors import Error
from shiftmap.core.policy import Policy
from shiftmap.core.run import Notice, Provenance, Run
from shiftmap.core.schema import TEXT
from shiftmap.readers import items
from shiftmap.readers.assemble import (
    FROM_INPUT,
    FROM_POSITION,
    IDS,
    assemble,
    is_pass_fail,
)
from shiftmap.readers.cells import blank_as_null, failures
from shiftmap.readers.columns import SIDES, Roles, resolve
from shiftmap.readers.figures import read_measures, read_scores
from shiftmap.readers.on_disk import text_scan, without_text
from shiftmap.readers.sides import find_sides, paired_versions, stacked_versions
from shiftmap.readers.spreadsheet import with_decimal_points, without_totals
from shiftmap.readers.table import ROW, Table
from shiftmap.readers.tags import table_tags


def table_runs(table: Table, policy: Policy, *, strict_ids: bool = True) -> list[Run]:
    """Every version in the table. Unless ids are strict, one with two inputs is only a notice."""
    frame = table.load(
        partial(without_text, table=table, policy=policy) if table.is_large else None
    )
    roles = resolve(frame.columns[1:], policy.columns, table.place)
    roles.check(table.place)
    frame, left_out = without_totals(frame, roles, table)
    if table.decimal_comma and not table.is_large:
        frame = with_decimal_points(frame, roles)
    sides = find_sides(roles, policy)
    scores, scorer = read_scores(frame, roles, sides, table, policy)
    if scorer is None and not all(roles.get("output", side) for side in sides):
        raise roles.missing_output(sides, table.place)
    ids, origin = _ids(frame, roles, table)
    if sides == SIDES:
        versions = paired_versions(frame, ids, roles, scores.get(scorer or ""), table)
    else:
        versions = stacked_versions(frame, ids, origin, roles, table, policy)
    spare = [*roles.unused, *roles.of("version", "system", "repeat")]
    tags, slice_by = table_tags(frame, roles, (n for n in spare if n != versions[0].column), policy)
    info = Provenance("", source=table.place, scorer=scorer, slice_by=slice_by)
    info = replace(info, settings={IDS: origin} if origin else {})
    distinct = items.all_distinct(ids)
    marked = [name for name, values in scores.items() if is_pass_fail(values.values(), policy)]

    runs = []
    for version in versions:
        side = version.side
        text = {role: name for role in TEXT if (name := roles.get(role, side))}
        measures, notices = read_measures(frame, roles, side, table)
        columns = {ROW: frame[ROW], "item": ids, **measures, **tags}
        columns |= {role: frame[name] for role, name in text.items()}
        columns |= _outcome(frame, roles, side)
        trials = version.take(pl.DataFrame(columns))
        trials = trials.with_columns(repeat=pl.lit(0, pl.UInt32))
        if not (distinct or items.all_distinct(trials["item"])):
            order = roles.get("repeat")
            order_values = version.take(frame[order]) if order else None
            trials = trials.with_columns(items.repeats(trials["item"], order_values))
            if origin is None:
                notices += _check_ids(trials, table, strict_ids)
        if table.has_keys and "expected" in text and not table.is_large:
            trials = trials.with_columns(blank_as_null(trials["expected"]))
        notices += [*left_out, *version.notices, *_guesses(roles, table.place)]
        values = {name: version.take(by_side[side]) for name, by_side in scores.items()}
        own = {name: (v, v == 1 if name in marked else None) for name, v in values.items()}
        run_info = replace(info, label=version.label, target=version.model, notices=tuple(notices))
        scan = partial(text_scan, table, text) if table.is_large and text else None
        runs.append(assemble(run_info, trials, own, policy, scan))
    return runs


def _ids(frame: pl.DataFrame, roles: Roles, table: Table) -> tuple[pl.Series, str | None]:
    if name := roles.get("id"):
        return items.given_ids(frame, name, table), None
    if name := roles.get("input", "_a"):
        roles.check(table.place, ["input"])
        ids = frame[name].alias("item") if table.is_large else items.hashed(frame[name])
        expected = roles.get("expected", "_a")
        return items.told_apart(ids, frame[expected]) if expected else ids, FROM_INPUT
    return pl.int_range(1, frame.height + 1, eager=True).cast(pl.String), FROM_POSITION


def _outcome(frame: pl.DataFrame, roles: Roles, side: str) -> dict[str, pl.Series]:
    columns = {}
    if name := roles.get("error", side):
        columns["error"] = failures(frame[name])
        if (shared := roles.get("error")) and shared != name:
            columns["error"] = columns["error"].fill_null(failures(frame[shared]))
    if name := roles.get("finish", side):
        columns["finish"] = frame[name]
    return columns


def _check_ids(trials: pl.DataFrame, table: Table, strict: bool) -> list[Notice]:
    """Rows that share an id are repeats only if they are of one question."""
    if "input" in trials.columns:
        clashing = items.conflicts(trials["item"], trials["input"])
        if clashing.any():
            error: Error = items.conflict_error(trials, clashing, table)
            if strict:
                raise error
            message = f"{error.place}: {error.message}. Rows with one id count as repeats."
            return [Notice(error.code, message)]
    if "expected" in trials.columns:
        clashing = items.conflicts(trials["item"], trials["expected"])
        if clashing.any():
            item, row = trials.filter(clashing).select("item", ROW).row(0)
            message = (
                f"{table.at(row)}: the id {item[:80]!r} has more than one expected value."
                " Its rows count as repeats; if they are different items, give each its own id."
            )
            return [Notice("conflicting_expected", message)]
    return []


def _guesses(roles: Roles, place: str) -> Sequence[Notice]:
    if not roles.rivals("input"):
        return ()
    error = roles.ambiguity("input", place)
    message = f"{place}: {roles.get('input')!r} is shown as the input. To choose: {error.fix}."
    return (Notice(error.code, message),)
