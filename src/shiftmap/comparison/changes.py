"""What happened to each unit, and the trials that show it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

import numpy as np
import polars as pl

from shiftmap.comparison.effects import BLANK_TAG, unit_tags
from shiftmap.comparison.outcomes import Outcomes, Side
from shiftmap.comparison.result import Contingency, Item, Kind
from shiftmap.comparison.sections.reasons import EXPECTED_DIFFERS, FLAG_REASONS, only_in
from shiftmap.core.schema import UNSCORABLE, Flag
from shiftmap.report.evidence import SIDES, Evidence, describe_context, tag_facet
from shiftmap.stats.tally import Booleans, Integers

# In the order in which they are shown.
CHANGES = ("regression", "error", "improvement", "unscored", "unpaired", "unchanged")
KINDS = get_args(Kind)
_CELLS = ("both right", "only A", "only B", "both wrong")

_LONGEST_LISTED_TEXT = 2_000
_ID_ORDER = (pl.col("id").str.len_bytes(), pl.col("id"))  # so that q2 comes before q10


@dataclass(frozen=True, eq=False)
class Changes:
    """Masks over the units."""

    outcomes: Outcomes
    sliced_by: Sequence[str]

    @cached_property
    def down(self) -> Booleans:
        return self.outcomes.changes < 0

    @cached_property
    def up(self) -> Booleans:
        return self.outcomes.changes > 0

    @cached_property
    def flaky(self) -> Booleans:
        return self.outcomes.compared & (self.outcomes.a.unit_flaky | self.outcomes.b.unit_flaky)

    @cached_property
    def failed(self) -> Booleans:
        return (self.outcomes.a.unit_failed > 0) | (self.outcomes.b.unit_failed > 0)

    @cached_property
    def ambiguous(self) -> Booleans:
        a, b = (side.unit_flagged(Flag.NEAR_MISS, *UNSCORABLE) for side in self._sides)
        return (a > 0) | (b > 0) | self.outcomes.expected_differs

    @cached_property
    def kinds(self) -> dict[str, Booleans]:
        """A change is of the kind of what the lower side got wrong."""

        def mostly(trials: Callable[[Side], Booleans]) -> Booleans:
            a, b = (it.groups.count(trials(it)) > it.unit_scored // 2 for it in self._sides)
            return (self.up & a | self.down & b) & ~self.flaky

        moved = self.up | self.down
        format = mostly(lambda side: side.flagged(Flag.NEAR_MISS))
        no_answer = mostly(lambda side: side.unanswered)
        return {
            "answer": moved & ~(self.flaky | format | no_answer),
            "format": format,
            "no_answer": no_answer,
            "flaky": self.flaky,
            "error": self.failed & self.outcomes.shared & ~self.outcomes.compared,
        }

    @cached_property
    def _cells(self) -> list[Booleans]:
        steady = self.outcomes.compared & ~self.flaky
        a, b = (side.unit_means == 1 for side in self._sides)
        return [steady & a & b, steady & a & ~b, steady & ~a & b, steady & ~a & ~b]

    @property
    def _sides(self) -> tuple[Side, Side]:
        return self.outcomes.a, self.outcomes.b

    def contingency(self) -> Contingency:
        both, only_a, only_b, neither = (int(np.count_nonzero(cell)) for cell in self._cells)
        excluded = int(self.outcomes.shared.sum()) - both - only_a - only_b - neither
        return Contingency(
            both_correct=both, only_a=only_a, only_b=only_b, both_wrong=neither, excluded=excluded
        )

    def kind_counts(self, among: Booleans) -> dict[str, int]:
        return {kind: int(np.count_nonzero(self.kinds[kind] & among)) for kind in KINDS[:-1]}

    def listed(self, most: int, **lists: Booleans) -> dict[str, list[Item]]:
        """The first items of each list, the largest changes first."""
        chosen = {name: self._first(np.flatnonzero(mask), most) for name, mask in lists.items()}
        units = np.concatenate(list(chosen.values()))
        if units.size == 0:
            return {name: [] for name in lists}
        rows = self._index(units, self.sliced_by).hstack(self._details(units)).iter_rows(named=True)
        return {name: [self._item(next(rows)) for _ in part] for name, part in chosen.items()}

    def evidence(self, common_answers: Sequence[str]) -> Evidence:
        units = np.arange(self.outcomes.shared.size)
        tags = list(dict.fromkeys(tag for side in self._sides for tag in side.run.tags))
        index = self._index(units, tags).with_columns(
            self._flags(side).alias(f"flag_{name}")
            for name, side in zip(SIDES, self._sides, strict=True)
        )
        if common_answers:
            index = index.with_columns(
                pl.when(answers.is_in(common_answers)).then(answers).alias(f"answer_{name}")
                for name, side in zip(SIDES, self._sides, strict=True)
                if side.answers is not None
                for answers in [side.groups.pick(side.answers)]
            )
        rank = pl.col("change").cast(pl.Enum(CHANGES))
        index = index.with_row_index("\0unit").sort(
            rank, -pl.col("delta").abs(), pl.col("kind").is_null(), *_ID_ORDER, nulls_last=True
        )
        order = index.drop_in_place("\0unit").to_numpy()
        unsliced = {tag_facet(tag) for tag in tags if tag not in self.sliced_by}
        plain = {"id", "score_a", "score_b", "delta", *unsliced}
        return Evidence(
            labels=[side.run.label for side in self._sides],
            index=index,
            facets=[name for name in index.columns if name not in plain],
            details=lambda rows: self._details(order[rows.to_numpy()], with_context=True),
        )

    def _first(self, units: Integers, most: int) -> Integers:
        if most == 0 or units.size < 2:
            return units[:most]
        frame = self.outcomes.pairing.units[units].rename({"item": "id"})
        frame = frame.with_columns(unit=units, size=-np.abs(self.outcomes.changes[units]))
        order = [pl.col("size").fill_nan(0), *_ID_ORDER, *frame.columns[1:-2]]
        return frame.bottom_k(most, by=order).sort(order)["unit"].to_numpy()

    def _index(self, units: Integers, tags: Sequence[str]) -> pl.DataFrame:
        outcomes, scale = self.outcomes, self.outcomes.a.scale

        def label(name: str, masks: dict[str, Booleans]) -> pl.Series:
            codes = np.select(
                [mask[units] for mask in masks.values()], range(len(masks)), len(masks)
            )
            return pl.Series(name, [*masks, None], dtype=pl.String).gather(codes)

        a, b = (
            pl.Series(scale.from_unit(side.unit_means[units]).round(12), nan_to_null=True)
            for side in self._sides
        )
        change = {
            "regression": self.down,
            "improvement": self.up,
            "unchanged": outcomes.compared,
            "error": self.kinds["error"],
            "unscored": outcomes.shared,
            "unpaired": ~outcomes.shared,
        }
        columns = [
            *outcomes.pairing.units[units].rename({"item": "id"}),
            a.alias("score_a"),
            b.alias("score_b"),
            (b - a).round(12).set(pl.Series(~outcomes.compared[units]), None).alias("delta"),
            label("change", change),
            label("kind", self.kinds),
            *(
                []
                if scale.graded
                else [label("outcome", dict(zip(_CELLS, self._cells, strict=True)))]
            ),
            label("ambiguous", {"yes": self.ambiguous}),
            label("failed", {"yes": self.failed}),
        ]
        for tag in tags:
            values = unit_tags(outcomes, tag).gather(units).alias(tag_facet(tag))
            columns.append(values.fill_null(BLANK_TAG) if tag in self.sliced_by else values)
        return pl.DataFrame(columns)

    def _flags(self, side: Side) -> pl.Series:
        """One flag of each unit's trials, where any has one."""
        codes = side.groups.highest(side.flag_codes.astype(float))
        names = pl.Series([*(flag.value for flag in Flag), None])
        return names.gather(np.nan_to_num(codes, nan=-1).astype(int))

    def _details(self, units: Integers, *, with_context: bool = False) -> pl.DataFrame:
        with_context &= any(side.run.transcripts for side in self._sides)
        a, b = (_trials(side, units, with_context) for side in self._sides)
        labels = [side.run.label for side in self._sides]
        note = pl.coalesce(
            pl.when(pl.Series(self.outcomes.expected_differs[units])).then(
                pl.lit(EXPECTED_DIFFERS)
            ),
            pl.when(b["outputs"].is_null()).then(pl.lit(only_in(labels[0]))),
            pl.when(a["outputs"].is_null()).then(pl.lit(only_in(labels[1]))),
            *(pl.lit(f"{label}: ") + it["note"] for label, it in ((labels[1], b), (labels[0], a))),
        )
        if with_context:
            note = _add_context(note, a["context"], b["context"], labels)
        repeats = ("outputs", "answers", "values", "errors")
        return pl.DataFrame(
            [
                a["input"].fill_null(b["input"]),
                b["input"].set((a["input"] == b["input"]).fill_null(True), None).alias("input_b"),
                a["expected"].fill_null(b["expected"]),
                *(
                    (it.fill_null([]) if it.has_nulls() else it).alias(f"{it.name}_{side}")
                    for side, frame in zip(SIDES, (a, b), strict=True)
                    for it in map(frame.get_column, repeats)
                ),
            ]
        ).with_columns(note=note)

    def _item(self, row: dict[str, Any]) -> Item:
        # Of several repeats, show the one that makes the change plainest.
        rose = (row["delta"] or 0) > 0
        shown: dict[str, str | None] = {}
        for side, best in zip(SIDES, (not rose, rose), strict=True):
            repeats = zip(
                *(row[f"{it}_{side}"] for it in ("values", "outputs", "answers")), strict=True
            )
            direction = -1 if best else 1
            _, output, answer = min(
                repeats,
                key=lambda it: (it[0] is None, direction * (it[0] or 0), it[1] or ""),
                default=(None, None, None),
            )
            shown |= {f"output_{side}": _cut(output), f"answer_{side}": _cut(answer)}
        return Item(
            **{name: row.get(name) for name in ("id", "variant", "kind", "score_a", "score_b")},
            **{name: _cut(row[name]) for name in ("input", "expected", "note")},
            **shown,
            runs_a=len(row["values_a"]),
            runs_b=len(row["values_b"]),
            tags={tag: row[tag_facet(tag)] for tag in self.sliced_by},
        )


def _trials(side: Side, units: Integers, with_context: bool) -> pl.DataFrame:
    """One row for each of these units, with its repeats as lists; nulls if it has none."""
    codes, rows = side.groups.codes, units
    if codes is not None:
        rows = np.flatnonzero(np.isin(codes, units))
        rows = rows[np.lexsort((side.run.trials["repeat"][rows].to_numpy(), codes[rows]))]
    chosen = pl.Series(rows, dtype=pl.UInt32)
    errors, scores = side.run.trials["error"][chosen], side.scores[chosen]
    trials = side.run.text_at(chosen).hstack([errors, *scores, _notes(errors, scores)])
    context = [describe_context(side.run, chosen)] if with_context else []
    lists = {"outputs": "output", "answers": "answer", "values": "value", "errors": "error"}
    if codes is None:
        alone = (trials[one].reshape((-1, 1)).arr.to_list().alias(it) for it, one in lists.items())
        return pl.DataFrame([trials["input"], trials["expected"], trials["note"], *context, *alone])
    grouped = (
        trials.hstack(context)
        .group_by(pl.Series("unit", codes[rows]), maintain_order=True)
        .agg(
            pl.col("input", "expected").first(),
            pl.col("note").min(),
            pl.col("^context$").first(),
            **lists,
        )
    )
    places = pl.Series(np.searchsorted(grouped["unit"].to_numpy(), units), dtype=pl.UInt32)
    return grouped[places.scatter(np.flatnonzero(side.groups.sizes[units] == 0), None)]


def _add_context(note: pl.Expr, a: pl.Series, b: pl.Series, labels: Sequence[str]) -> pl.Expr:
    """Follow a note with the messages before the input: once, or for each side if they differ."""
    alike = pl.when(a.eq_missing(b))
    both = pl.concat_str(
        note,
        alike.then(a).otherwise(f"{labels[0]}:\n" + a),
        alike.then(None).otherwise(f"{labels[1]}:\n" + b),
        separator="\n",
        ignore_nulls=True,
    )
    return both.replace("", None)


def _notes(errors: pl.Series, scores: pl.DataFrame) -> pl.Series:
    if not scores["flag"].count():
        return errors.alias("note")
    reason = pl.col("flag").replace_strict(FLAG_REASONS, default=None, return_dtype=pl.String)
    scorer_error = pl.when(flag=Flag.SCORER_FAILED.value).then(reason + ": " + pl.col("answer"))
    return scores.select(note=pl.coalesce(errors, scorer_error, reason)).to_series()


def _cut(text: str | None) -> str | None:
    """Keep both ends: the question starts an output, and the answer ends it."""
    if text is None or len(text) <= _LONGEST_LISTED_TEXT:
        return text
    half = _LONGEST_LISTED_TEXT // 2
    return f"{text[:half]} […] {text[-half:]}"
