"""The trials behind a comparison or a single run: a row for each unit, with its repeats."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from shiftmap.answers.rows import drop_checksums
from shiftmap.comparison.changes import UnitChanges
from shiftmap.comparison.findings import BehaviourMeasure, Item
from shiftmap.comparison.paired_scores import BLANK_TAG, PairedScores, RunScores, UnitScores
from shiftmap.comparison.scores.reasons import list_judged_scores, write_reasons
from shiftmap.comparison.sections.words import (
    EXPECTED_DIFFERS,
    FLAG_REASONS,
    describe_unpaired,
    name_answer,
)
from shiftmap.comparison.structure.findings import FieldDifference
from shiftmap.core.options import METRICS, Policy
from shiftmap.core.schema import UNSCORABLE, Flag
from shiftmap.report.conversations import describe_replies, shows_calls
from shiftmap.report.evidence import (
    BETWEEN_REPEATS,
    SIDES,
    Evidence,
    describe_context,
    has_context,
    tag_facet,
)
from shiftmap.scorers.kinds.match import Match
from shiftmap.stats.tally import Booleans, Integers

_CHANGE_ORDER = ("regression", "error", "improvement", "unscored", "unpaired", "unchanged")
_ID_ORDER = (pl.col("id").str.len_bytes(), pl.col("id"))  # so that q2 comes before q10
# The lists that hold a unit's repeats, and the column of the trials that each is made from.
_REPEATS = {"outputs": "output", "answers": "answer", "values": "value", "errors": "error"}
_SHOWN = {
    f"{name}_{side}": pl.String
    for name in ("output", "answer", "reason", "calls")
    for side in SIDES
}
_LONGEST_LISTED_TEXT = 2_000


def comparison_evidence(
    changes: UnitChanges, slice_tags: Sequence[str], measures: Sequence[BehaviourMeasure]
) -> Evidence:
    """Make a comparison's evidence, with the largest regressions first."""
    scores = changes.scores
    index = _describe_changes(changes, np.arange(scores.units.height))
    index = _with_facets(index, scores, slice_tags)
    index = index.hstack(list(_list_answers(scores, measures)))
    rank = pl.col("change").cast(pl.Enum(_CHANGE_ORDER))
    order = [rank, -pl.col("delta").abs(), pl.col("kind").is_null()]
    return _sort_evidence(index, order, scores, slice_tags)


def _list_answers(
    scores: PairedScores, measures: Sequence[BehaviourMeasure]
) -> Iterator[pl.Series]:
    """Give each side's answers that the measures count, in the units that both sides answered."""
    counted = [measure for measure in measures if name_answer(measure) and (measure.a or measure.b)]
    if not counted:
        return
    a, b = (side.groups.count(~side.failed) > 0 for side in scores.sides)
    for name, side in zip(SIDES, scores.sides, strict=True):
        masks = {name_answer(measure): _mark_answer(side, measure) for measure in counted}
        said = _label(f"answer_{name}", masks, np.arange(side.failed.size))
        yield _join_repeats(side, said).set(pl.Series(~(a & b & scores.comparable)), None)


def _mark_answer(side: RunScores, measure: BehaviourMeasure) -> Booleans:
    if measure.answer is None:
        assert side.traits is not None
        gave = side.traits[measure.name].fill_null(False)
    else:
        assert side.answers is not None
        gave = side.answers.eq_missing(measure.answer)
    marked: Booleans = gave.to_numpy() & ~side.failed
    return marked


def run_evidence(scores: UnitScores, slice_tags: Sequence[str]) -> Evidence:
    """Make a single run's evidence, with what went wrong first."""
    units = np.arange(scores.units.height)
    index = _describe_scores(scores, units)
    shares = scores.scale.to_unit(index["score_a"].to_numpy())
    outcomes = {"error": scores.failed & ~scores.scored, "unscored": ~scores.scored}
    outcomes["flaky"] = scores.flaky
    if scores.scale.graded:
        outcomes["scored"] = scores.scored
    outcome = _label("outcome", outcomes | {"right": shares == 1, "wrong": scores.scored}, units)
    index = index.with_columns(
        *([] if scores.scale.graded else [outcome]),
        _label("ambiguous", {"yes": scores.flagged(Flag.NEAR_MISS, *UNSCORABLE)}, units),
        _label("failed", {"yes": scores.failed}, units),
    )
    index = _with_facets(index, scores, slice_tags).with_columns(outcome)
    lowest = pl.lit(pl.Series(np.nan_to_num(shares, nan=-np.inf)))
    order = [lowest, ~pl.col("outcome").is_in(["error", "flaky"])]
    evidence = _sort_evidence(index, order, scores, slice_tags)
    return replace(evidence, facets=list(dict.fromkeys(["outcome", *evidence.facets])))


def with_reader(evidence: Evidence, side: RunScores, policy: Policy) -> Evidence:
    """Let a report ask the metric that read this run's answers where it read them."""
    metric = (side.scorer or "").partition(" (")[0] if side.run.info.answers is None else "auto"
    if metric not in METRICS or not side.run.has("expected"):
        return evidence
    options = {"extract": policy.extract, "field": policy.field, "tolerance": policy.tolerance}
    kind = policy.answer_kind if metric == "auto" else None
    scorer = Match.model_validate({"type": metric, "answer_kind": kind, **options}).fitted(
        [side.run]
    )
    reader = replace(evidence.reader, read=lambda rows: scorer.match(rows)["answer"])
    if metric == "auto":
        reader = replace(reader, quote=partial(scorer.quote_answers, column=scorer.answer_column))
    return replace(evidence, reader=reader)


@dataclass(frozen=True, eq=False)
class UnitMarks:
    """The units that a finding is about, for a facet that holds its `text` beside them."""

    facet: str
    text: str
    units: pl.DataFrame  # rows of `UnitScores.units`


def with_marks(evidence: Evidence, marks: Sequence[UnitMarks]) -> Evidence:
    """Add the marks' facets. Those that share one must not share a unit."""
    index, facets = evidence.index, list(dict.fromkeys(own.facet for own in marks))
    for facet in facets:
        marked = pl.concat(
            own.units.rename({"item": "id"}).with_columns(pl.lit(own.text).alias(facet))
            for own in marks
            if own.facet == facet
        )
        index = index.drop(facet, strict=False).join(
            marked, on=marked.columns[:-1], how="left", maintain_order="left"
        )
    return replace(evidence, index=index, facets=list(dict.fromkeys([*evidence.facets, *facets])))


def list_items(
    changes: UnitChanges,
    slice_tags: Sequence[str],
    most: int,
    list_differences: Callable[[pl.DataFrame], Sequence[list[FieldDifference]]],
) -> dict[str, list[Item]]:
    """Make a comparison's lists of items, each cut to its `most` largest changes."""
    scores = changes.scores
    masks = {
        "regressions": changes.down,
        "improvements": changes.up,
        "flaky": scores.flaky,
        "ambiguous": changes.ambiguous,
        "unsure": changes.unsure,
        "failed": scores.failed,
        "unpaired": ~scores.shared,
    }
    chosen = {name: _pick_largest(scores, mask, most) for name, mask in masks.items()}
    units = np.concatenate(list(chosen.values()))
    if units.size == 0:
        return {name: [] for name in masks}
    tags = {tag: scores.tag_values(tag).gather(units).fill_null(BLANK_TAG) for tag in slice_tags}
    rows = _describe_changes(changes, units).hstack(fetch_details(scores, units))
    shown = pl.DataFrame(list(map(_pick_repeats, rows.iter_rows(named=True))), _SHOWN)
    rows = rows.with_columns(shown).with_columns(
        drop_checksums(shown[f"answer_{side}"]) for side in SIDES
    )
    rows_and_differences = zip(rows.iter_rows(named=True), list_differences(rows), strict=True)
    items = (
        _make_item(row, {tag: values[place] for tag, values in tags.items()}, differences)
        for place, (row, differences) in enumerate(rows_and_differences)
    )
    return {name: [next(items) for _ in part] for name, part in chosen.items()}


def _pick_largest(scores: PairedScores, among: Booleans, most: int) -> Integers:
    units = np.flatnonzero(among)
    if most == 0 or units.size < 2:
        return units[:most]
    frame = scores.units[units].rename({"item": "id"})
    order = [pl.col("size").fill_nan(0), *_ID_ORDER, *frame.columns[1:]]
    frame = frame.with_columns(unit=units, size=-np.abs(scores.changes[units]))
    return frame.bottom_k(most, by=order).sort(order)["unit"].to_numpy()


def _describe_scores(scores: UnitScores, units: Integers) -> pl.DataFrame:
    means = (scores.scale.from_unit(side.unit_means[units]).round(12) for side in scores.sides)
    columns = [
        pl.Series(f"score_{name}", values, nan_to_null=True)
        for name, values in zip(SIDES, means, strict=False)
    ]
    return scores.units[units].rename({"item": "id"}).hstack(columns)


def _describe_changes(changes: UnitChanges, units: Integers) -> pl.DataFrame:
    scores = changes.scores
    index = _describe_scores(scores, units)
    delta = (index["score_b"] - index["score_a"]).round(12)
    change = {
        "regression": changes.down,
        "improvement": changes.up,
        "unchanged": scores.scored,
        "error": changes.kinds["error"],
        "unscored": scores.shared,
        "unpaired": ~scores.shared,
    }
    columns = [
        delta.set(pl.Series(~scores.scored[units]), None).alias("delta"),
        _label("change", change, units),
        _label("kind", changes.kinds, units),
        *([] if scores.scale.graded else [_label("outcome", changes.cells, units)]),
        _label("ambiguous", {"yes": changes.ambiguous}, units),
        _label("unsure", {"yes": changes.unsure}, units),
        _label("failed", {"yes": scores.failed}, units),
    ]
    return index.hstack(columns)


def _label(name: str, masks: Mapping[str, Booleans], units: Integers) -> pl.Series:
    """Label each unit by the first mask that holds it, or else with null."""
    codes = np.select([mask[units] for mask in masks.values()], range(len(masks)), len(masks))
    return pl.Series(name, [*masks, None], dtype=pl.String).gather(codes)


def _with_facets(
    index: pl.DataFrame, scores: UnitScores, slice_tags: Sequence[str]
) -> pl.DataFrame:
    """Add every unit's tags and, for each side, the flags of its trials."""
    columns = []
    for tag in dict.fromkeys(tag for side in scores.sides for tag in side.run.tags):
        values = scores.tag_values(tag).alias(tag_facet(tag))
        columns.append(values.fill_null(BLANK_TAG) if tag in slice_tags else values)
    for name, side in zip(SIDES, scores.sides, strict=False):
        flags = pl.Series(f"flag_{name}", [*(flag.value for flag in Flag), None])
        columns.append(_join_repeats(side, flags.gather(side.flag_codes.astype(int))))
    return index.hstack(columns)


def _join_repeats(side: RunScores, values: pl.Series) -> pl.Series:
    """Join the distinct values of each unit's trials; null for a unit that has none."""
    if side.groups.codes is None:
        return values
    trials = pl.DataFrame({"unit": side.groups.codes, "value": values}).drop_nulls().unique()
    units = trials.group_by("unit").agg(pl.col("value").sort().str.join(BETWEEN_REPEATS))
    return values.clear(side.groups.size).scatter(units["unit"], units["value"])


def _sort_evidence(
    index: pl.DataFrame, order: Sequence[pl.Expr], scores: UnitScores, slice_tags: Sequence[str]
) -> Evidence:
    index = index.with_row_index("\0unit").sort(*order, *_ID_ORDER, nulls_last=True)
    units = index.drop_in_place("\0unit").to_numpy()
    tags = sorted({tag for side in scores.sides for tag in side.run.tags})
    plain = {"id", "score_a", "score_b", "delta", *map(tag_facet, set(tags) - set(slice_tags))}
    return Evidence(
        labels=[side.run.label for side in scores.sides],
        index=index,
        facets=[name for name in index.columns if name not in plain],
        details=lambda rows: fetch_details(scores, units[rows.to_numpy()], with_context=True),
        tags=list(map(tag_facet, tags)),
    )


def fetch_details(
    scores: UnitScores, units: Integers, *, with_context: bool = False
) -> pl.DataFrame:
    """Fetch the text of these units, as `Evidence.details` gives it."""
    runs = [side.run for side in scores.sides]
    is_judged = any(map(list_judged_scores, scores.sides))
    lists = _REPEATS | ({"reasons": "reason"} if is_judged else {})
    if any(map(shows_calls, runs)):
        lists |= {"calls": "calls"} | ({"lines": "lines"} if with_context else {})
    with_context &= any(map(has_context, runs))
    trials = [_fetch_repeats(side, units, lists, with_context) for side in scores.sides]
    labels = [side.run.label for side in scores.sides]
    a, b = trials[0], trials[-1]
    columns = [a["input"].fill_null(b["input"]), a["expected"].fill_null(b["expected"])]
    notes = [
        pl.lit(f"{label}: ") + side["note"] for label, side in zip(labels, trials, strict=True)
    ]
    notes.reverse()  # the candidate's note says more
    if isinstance(scores, PairedScores):
        asked_alike = (a["input"] == b["input"]).fill_null(True)
        columns.insert(1, b["input"].set(asked_alike, None).alias("input_b"))
        notes = [
            pl.when(pl.Series(scores.expected_differs[units])).then(pl.lit(EXPECTED_DIFFERS)),
            pl.when(b["outputs"].is_null()).then(pl.lit(describe_unpaired(labels[0]))),
            pl.when(a["outputs"].is_null()).then(pl.lit(describe_unpaired(labels[1]))),
            *notes,
        ]
    for name, side in zip(SIDES, trials, strict=False):
        for repeats in map(side.get_column, lists):
            filled = repeats.fill_null([]) if repeats.has_nulls() else repeats
            columns.append(filled.alias(f"{repeats.name}_{name}"))
    note = pl.coalesce(notes)
    if with_context:
        note = _add_context(note, a["context"], b["context"], labels)
    return pl.DataFrame(columns).with_columns(note=note)


def _add_context(note: pl.Expr, a: pl.Series, b: pl.Series, labels: Sequence[str]) -> pl.Expr:
    """Follow a note with the messages before the input: once, or for each side if they differ."""
    alike = pl.when(a.eq_missing(b))
    of_a = alike.then(a).otherwise(f"{labels[0]}:\n" + a)
    of_b = alike.then(None).otherwise(f"{labels[-1]}:\n" + b)
    return pl.concat_str(note, of_a, of_b, separator="\n", ignore_nulls=True).replace("", None)


def _fetch_repeats(
    side: RunScores, units: Integers, lists: Mapping[str, str], with_context: bool
) -> pl.DataFrame:
    """Fetch one row for each of these units, with its repeats as lists; nulls if it has none."""
    codes, rows = side.groups.codes, units
    if codes is not None:
        rows = np.flatnonzero(np.isin(codes, units))
        rows = rows[np.lexsort((side.run.trials["repeat"][rows].to_numpy(), codes[rows]))]
    chosen = pl.Series(rows, dtype=pl.UInt32)
    errors, scores = side.run.trials["error"][chosen], side.scores[chosen]
    if "reasons" in lists:
        scores = scores.with_columns(write_reasons(side, chosen))
    trials = side.run.text_at(chosen).hstack([errors, *scores, _write_notes(errors, scores)])
    if "calls" in lists:
        trials = trials.hstack(describe_replies(side.run, chosen))
    once = ["input", "expected"]  # these are the same for every repeat
    if with_context:
        trials = trials.hstack([describe_context(side.run, chosen)])
        once.append("context")
    if codes is None:
        columns = (_wrap_in_lists(trials[column]).alias(name) for name, column in lists.items())
        return pl.DataFrame([*trials.select(*once, "note"), *columns])
    grouped = trials.group_by(pl.Series("unit", codes[rows]), maintain_order=True).agg(
        pl.col(once).first(), pl.col("note").min(), **lists
    )
    places = pl.Series(np.searchsorted(grouped["unit"].to_numpy(), units), dtype=pl.UInt32)
    return grouped[places.scatter(np.flatnonzero(side.groups.sizes[units] == 0), None)]


def _wrap_in_lists(values: pl.Series) -> pl.Series:
    if values.dtype.is_nested():
        return values.to_frame().select(pl.first().repeat_by(1)).to_series()
    return values.reshape((-1, 1)).arr.to_list()


def _write_notes(errors: pl.Series, scores: pl.DataFrame) -> pl.Series:
    if not scores["flag"].count():
        return errors.alias("note")
    reason = pl.col("flag").replace_strict(FLAG_REASONS, default=None, return_dtype=pl.String)
    scorer_error = pl.when(flag=Flag.SCORER_FAILED.value).then(reason + ": " + pl.col("answer"))
    return scores.select(note=pl.coalesce(errors, scorer_error, reason)).to_series()


def _pick_repeats(row: dict[str, Any]) -> dict[str, str | None]:
    """Pick the output and answer of each side's repeat that makes the change plainest."""
    direction = 1 if (row["delta"] or 0) > 0 else -1
    shown: dict[str, str | None] = {}
    for side, sign in zip(SIDES, (direction, -direction), strict=True):
        values, outputs, answers = (
            row[f"{name}_{side}"] for name in ("values", "outputs", "answers")
        )
        reasons, calls = (
            row.get(f"{name}_{side}") or [None] * len(values) for name in ("reasons", "calls")
        )
        _, output, answer, reason, called = min(
            zip(values, outputs, answers, reasons, calls, strict=True),
            key=lambda repeat: (repeat[0] is None, sign * (repeat[0] or 0), repeat[1] or ""),
            default=(None,) * 5,
        )
        shown |= {f"output_{side}": output, f"answer_{side}": answer, f"reason_{side}": reason}
        shown[f"calls_{side}"] = called
    return shown


def _make_item(
    row: dict[str, Any], tags: dict[str, str], differences: list[FieldDifference]
) -> Item:
    return Item(
        **{name: row.get(name) for name in ("id", "variant", "kind", "score_a", "score_b")},
        **{name: shorten_text(row[name]) for name in ("input", "expected", "note", *_SHOWN)},
        differences=differences,
        runs_a=len(row["values_a"]),
        runs_b=len(row["values_b"]),
        tags=tags,
    )


def shorten_text(text: str | None) -> str | None:
    """Cut out the middle of a long text: the question starts an output, and the answer ends it."""
    if text is None or len(text) <= _LONGEST_LISTED_TEXT:
        return text
    half = _LONGEST_LISTED_TEXT // 2
    return f"{text[:half]} […] {text[-half:]}"
