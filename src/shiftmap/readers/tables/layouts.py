"""A table to runs, in its three layouts: paired, long, and one version a file."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import polars as pl

from shiftmap.core.canonical import digest
from shiftmap.core.options import Policy
from shiftmap.core.parallel import in_threads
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
from shiftmap.readers.files.table import ROW, Table
from shiftmap.readers.renumbered import match_if_renumbered
from shiftmap.readers.tables.cells import blank_as_null, failures
from shiftmap.readers.tables.columns import SIDES, Roles, resolve
from shiftmap.readers.tables.on_disk import VersionText, load_without_text
from shiftmap.readers.tables.paired_columns import SideNames
from shiftmap.readers.tables.restarted import qualify_restarted_ids
from shiftmap.readers.tables.score_columns import read_measures, read_scores
from shiftmap.readers.tables.sides import (
    Version,
    find_sides,
    missing_output,
    paired_versions,
    stacked_versions,
)
from shiftmap.readers.tables.spreadsheet import with_decimal_points, without_totals
from shiftmap.readers.tables.tags import table_tags


def table_runs(table: Table, policy: Policy, *, strict_ids: bool = True) -> list[Run]:
    """Every version in the table. Unless ids are strict, one with two inputs is only a notice."""
    side_names = SideNames(table, policy)
    table = side_names.table
    frame, on_disk = load_without_text(table, policy) if table.is_large else (table.load(), None)
    roles = resolve(frame.columns[1:], policy.columns, table.place)
    roles.check(table.place)
    frame, left_out = without_totals(frame, roles, table)
    if table.decimal_comma and not table.is_large:
        frame = with_decimal_points(frame, roles)
    sides = find_sides(roles, policy)
    scores = read_scores(frame, roles, sides, table, policy)
    if scores.scorer is None and not all(roles.get("output", side) for side in sides):
        raise missing_output(roles, sides, table.place)
    ids, origin = _ids(frame, roles, table)
    marks = scores.values.get(scores.scorer or "")
    if sides == SIDES:
        versions = paired_versions(frame, ids, roles, marks, table)
    else:
        versions = stacked_versions(frame, ids, origin, roles, table, policy)
    spare = [*roles.unused, *roles.of("version", "system", "repeat")]
    distinct = items.all_distinct(ids)
    parts: list[str] = []
    if origin is None and not distinct:
        qualified, parts = qualify_restarted_ids(frame, ids, roles, versions[0].column)
        left_out = [*left_out, *_note_restarts(parts, table, strict_ids)]
        if parts and strict_ids:
            ids, distinct = qualified, items.all_distinct(qualified)
            if sides == SIDES:  # blanks that looked like padding may be other items' answers
                versions = paired_versions(frame, ids, roles, marks, table)
    spare = [name for name in spare if name != versions[0].column]
    tags, slice_by = table_tags(frame, roles, spare, policy, parts)
    reason = versions[0].reason
    if sides == SIDES:
        column = next(iter(roles.of("output_a", "score_a")), None)
        reason = side_names.evidence or (
            f"it is the column {column!r}" if column else "it is side A"
        )
    marked = [name for name, it in scores.values.items() if is_pass_fail(it.values(), policy)]
    common = (*left_out, *_guesses(roles, table), *scores.notices)

    def repeats(take: Callable[[pl.Series], pl.Series]) -> pl.Series:
        return items.repeats(take(ids), *(take(frame[name]) for name in roles.of("repeat")))

    repeats_of_all = cache(partial(repeats, lambda every: every))

    def run(version: Version) -> Run:
        text = {role: name for role in TEXT if (name := roles.get(role, version.side))}
        scan = partial(VersionText, on_disk, text) if on_disk and text else None
        # Of text that is on disk, only the outputs' marks are of use, and only beside scores.
        held = [it for it in TEXT if not scan or (it == "output" and scores.scorer)]
        columns, notices = _columns(frame, roles, version.side, table, held)
        trials = version.take(pl.DataFrame({ROW: frame[ROW], "item": ids, **columns, **tags}))
        if distinct or (version.rows is not None and items.all_distinct(trials["item"])):
            trials = trials.with_columns(repeat=pl.lit(0, pl.UInt32))
        else:
            numbered = repeats_of_all() if version.rows is None else repeats(version.take)
            trials = trials.with_columns(numbered)
            notices += _check_ids(trials, scan, table, strict_ids) if origin is None else []
        info = Provenance(
            version.label,
            source=table.place,
            target=version.model,
            settings={**scores.settings, **({IDS: origin} if origin else {})},
            scorer=scores.scorer,
            slice_by=slice_by,
            baseline_reason=reason if version is versions[0] else None,
            notices=(*common, *version.notices, *notices),
        )
        values = {name: version.take(it[version.side]) for name, it in scores.values.items()}
        return assemble(info, trials, values, marked, policy, scan)

    runs = [run(version) for version in versions]
    is_long = versions[0].column is not None
    return match_if_renumbered(runs) if is_long and origin is None else runs


def _note_restarts(columns: Sequence[str], table: Table, strict: bool) -> list[Notice]:
    if not columns:
        return []
    message = f"{table.place}: the ids start again in each {' and '.join(map(repr, columns))}"
    if strict:
        return [Notice("restarted_ids", f"{message}, so both together name an item.")]
    return [Notice("conflicting_id", f"{message}. Rows with one id count as repeats.")]


def _ids(frame: pl.DataFrame, roles: Roles, table: Table) -> tuple[pl.Series, str | None]:
    if name := roles.get("id"):
        return items.given_ids(frame, name, table), None
    if name := roles.get("input", "_a"):
        roles.check(table.place, ["input"])
        ids = frame[name].alias("item") if table.is_large else items.hashed(frame[name])
        expected = roles.get("expected", "_a")
        return items.told_apart(ids, frame[expected]) if expected else ids, FROM_INPUT
    return pl.int_range(1, frame.height + 1, eager=True).cast(pl.String), FROM_POSITION


def _columns(
    frame: pl.DataFrame, roles: Roles, side: str, table: Table, text: Sequence[str]
) -> tuple[dict[str, pl.Series], list[Notice]]:
    """One side's columns, under our names."""
    columns, notices = read_measures(frame, roles, side, table)
    columns |= {role: frame[name] for role in (*text, "finish") if (name := roles.get(role, side))}
    if "expected" in columns and table.has_keys:
        columns["expected"] = blank_as_null(columns["expected"])
    if name := roles.get("error", side):
        columns["error"] = failures(frame[name])
        if (shared := roles.get("error")) and shared != name:
            columns["error"] = columns["error"].fill_null(failures(frame[shared]))
    return columns, notices


def _check_ids(
    trials: pl.DataFrame,
    on_disk: Callable[[pl.Series, pl.Series], VersionText] | None,
    table: Table,
    strict: bool,
) -> list[Notice]:
    """Rows that share an id are repeats only if they are of one question."""

    texts = [name for name in ("input", "expected") if name in trials.columns]
    if not on_disk and trials[["item", *texts]].hash_rows().n_unique() == trials["item"].n_unique():
        return []  # the repeats agree to the letter

    def of(batch: pl.DataFrame) -> pl.DataFrame:
        names = (name for name in ("input", "expected") if name in batch.columns)
        return pl.DataFrame({name: digest(batch[name]) for name in names})

    batches = (
        on_disk(trials[ROW].rechunk(), trials[ROW].is_null()).batches() if on_disk else [trials]
    )
    digests = pl.concat(in_threads(of, batches))
    if "input" in digests.columns:
        clashing = items.conflicts(trials["item"], digests["input"])
        if clashing.any():
            error = items.conflict_error(trials, clashing, table)
            if strict:
                raise error
            message = f"{error.place}: {error.message}. Rows with one id count as repeats."
            return [Notice(error.code, message)]
    if "expected" in digests.columns:
        clashing = items.conflicts(trials["item"], digests["expected"])
        if clashing.any():
            item, row = trials.filter(clashing).select("item", ROW).row(0)
            message = (
                f"{table.at(row)}: the id {item[:80]!r} has more than one expected value."
                " Its rows count as repeats; if they are different items, give each its own id."
            )
            return [Notice("conflicting_expected", message)]
    return []


def _guesses(roles: Roles, table: Table) -> Sequence[Notice]:
    if not roles.rivals("input"):
        return ()
    error = roles.ambiguity("input", table.place)
    message = (
        f"{table.place}: {roles.get('input')!r} is shown as the input. To choose: {error.fix}."
    )
    return (Notice(error.code, message),)
