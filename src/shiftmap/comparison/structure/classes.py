"""Comparing two versions in each class of a closed set of labels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from shiftmap.answers.documents import read_expected_field
from shiftmap.comparison.findings import ComparisonFindings
from shiftmap.comparison.groups import Slicing
from shiftmap.comparison.inference import FixedTest, SideChecks
from shiftmap.comparison.paired_scores import RunScores
from shiftmap.comparison.structure.base import AnswerParts
from shiftmap.comparison.structure.findings import (
    CLASS_FACETS,
    NO_LABEL,
    ClassChange,
    ClassFindings,
    Confusion,
    PartChange,
    describe_test,
    rank_worst_first,
)
from shiftmap.core.run import Notice
from shiftmap.stats.macro_f1 import MOST_BLOCKS, estimate_macro_f1, measure_f1
from shiftmap.stats.paired import ChangeEstimate
from shiftmap.stats.tally import Booleans, Floats, Integers

_MOST_CLASSES = 1_000  # the confusion matrix grows with their square
_MOST_GROWN = 10


@dataclass(frozen=True, eq=False)
class ClassComparison(AnswerParts):
    """The classes of a comparison whose expected values are labels."""

    labels: Mapping[str, str]  # as in `AnswerColumn`

    @cached_property
    def unit_labels(self) -> pl.Series:
        """The class that each unit expects."""
        side = self.test.scores.a
        expected = side.groups.pick(pl.concat(batch["expected"] for batch in side.run.batches()))
        if (field := self.test.policy.field) is not None:
            expected = read_expected_field(expected, field)
        return expected.replace_strict(self.labels, default=None, return_dtype=pl.String)

    @cached_property
    def slicing(self) -> Slicing | None:
        """The compared units by their class; None if there are too few classes, or too many."""
        scores = self.test.scores
        among = scores.scored & self.unit_labels.is_not_null().to_numpy()
        slicing = Slicing.of(self.unit_labels, among, scores.levels) if among.any() else None
        return slicing if slicing and 1 < len(slicing.values) <= _MOST_CLASSES else None

    def list_warnings(self) -> list[Notice]:
        if self.slicing or self.unit_labels.drop_nulls().n_unique() <= _MOST_CLASSES:
            return []
        message = f"The classes are not tested: there are more than {_MOST_CLASSES:,}."
        return [Notice("too_many_classes", message)]

    def check(self) -> SideChecks:
        if (slicing := self.slicing) is None:
            return super().check()
        scores = self.test.scores
        tallies = [self._tally(side, slicing) for side in scores.sides]
        # On the items of one class, the share that a version gets right is its recall.
        estimates = self.test.estimate_slices([slicing])
        # Swapping and resampling do not allow for a stop that depended on the answers.
        if isinstance(self.test, FixedTest):
            estimates.append(self._estimate_macro_f1(slicing, tallies))
        return SideChecks(estimates, lambda changes: self._describe(slicing, tallies, changes))

    def list_facets(self, result: ComparisonFindings) -> Iterator[pl.Series]:
        """Give each unit's class and each version's answer: of repeats, the first."""
        if result.classes is None:
            return
        yield self.unit_labels.alias(CLASS_FACETS[0])
        names = [label.name for label in result.classes.labels]
        for facet, side in zip(CLASS_FACETS[1:], self.test.scores.sides, strict=True):
            answer = pl.col("answer")
            given = pl.when(answer.is_in(names)).then(answer).otherwise(pl.lit(NO_LABEL))
            scored = side.scores.select(pl.when(pl.col("value").is_not_null()).then(given))
            yield side.groups.pick(scored.to_series()).alias(facet)

    def _tally(
        self, side: RunScores, slicing: Slicing, dropped: Booleans | None = None
    ) -> "_Tally":
        counted = ~np.isnan(side.values) if dropped is None else ~np.isnan(side.values) & ~dropped
        unit_classes = np.full(side.groups.size, -1)
        unit_classes[slicing.chosen] = slicing.units.of_members()
        units = side.groups.of_members()
        trials = np.flatnonzero(counted & (unit_classes[units] >= 0))
        units, size = units[trials], len(slicing.values)
        named = side.scores["answer"].cast(pl.Enum(slicing.values), strict=False).to_physical()
        answers = named.cast(pl.Int32).fill_null(size).to_numpy()[trials]
        expected = unit_classes[units]
        # The score decides what is right, so that recall agrees with accuracy.
        answers = np.where(
            side.values[trials] == 1, expected, np.where(answers == expected, size, answers)
        )
        weights = self.weights[units] / side.groups.count(counted)[units]
        return _Tally(size, units, expected, answers, weights)

    def _estimate_macro_f1(self, slicing: Slicing, tallies: Sequence["_Tally"]) -> ChangeEstimate:
        test, scores = self.test, self.test.scores
        blocks = self._assign_blocks()
        counts = even = np.array([tally.count_by_block(blocks) for tally in tallies])
        if scores.surplus is not None:
            pairs = zip(scores.sides, scores.surplus, strict=True)
            even = np.array(
                [
                    self._tally(side, slicing, surplus).count_by_block(blocks)
                    for side, surplus in pairs
                ]
            )
        # With few changed items, resampling sees little noise. Accuracy's interval allows for it.
        overall = test.overall
        assert overall is not None
        least = overall.mean - overall.low, overall.high - overall.mean
        return estimate_macro_f1(counts, even, least, test.rule.alpha, test.policy.seed)

    def _assign_blocks(self) -> Integers:
        """Put each unit in a block with its whole item or cluster, whatever the order of rows."""
        scores = self.test.scores
        members = scores.clusters.codes if scores.clusters else scores.items.of_members()
        lots = np.zeros(members.max() + 1, dtype=np.int64)
        np.maximum.at(lots, members, (scores.units["item"].hash().to_numpy() >> 1).astype(np.int64))
        if lots.size > MOST_BLOCKS:
            return (lots % MOST_BLOCKS)[members]
        return lots.argsort().argsort()[members]

    def _describe(
        self, slicing: Slicing, tallies: Sequence["_Tally"], changes: Sequence[ChangeEstimate]
    ) -> dict[str, Any]:
        names: list[str] = slicing.values.to_list()
        matrices = [tally.count_confusions() for tally in tallies]
        counts = np.array(
            [[own.diagonal(), own.sum(axis=0)[:-1], own.sum(axis=1)] for own in matrices]
        )
        right, predicted, expected = counts.swapaxes(0, 1)
        recall, f1 = right / expected, measure_f1(counts).round(12)
        precision = (right / np.maximum(predicted, 1e-9)).round(12)
        scores = self.test.scores
        overall = changes[-1] if len(changes) > len(names) else None
        macro_f1 = PartChange(
            name="macro-F1",
            items=scores.count_items(scores.scored),
            **describe_test(f1[0].mean(), f1[1].mean(), overall, self.test.rule.verdict(overall)),
        )
        labels = []
        for place, (name, change) in enumerate(zip(names, changes, strict=False)):
            (a, b), verdict = recall[:, place], self.test.judge_slice(change)
            # A rare class cannot outlast the correction. Once macro-F1 has raised the alarm, its
            # own test may name it as a cause, which adds no false alarm to a gate.
            if macro_f1.verdict == "worse" and b <= a / 2 and change.p < self.test.rule.alpha:
                verdict = "worse"
            label = ClassChange(
                name=name,
                items=int(slicing.items.sizes[place]),
                **describe_test(a, b, change, verdict),
                precision_a=precision[0, place],
                precision_b=precision[1, place],
                f1_a=f1[0, place],
                f1_b=f1[1, place],
            )
            labels.append(label)
        labels.sort(key=rank_worst_first)
        confusions = _list_confusions(names, *matrices)
        return {"classes": ClassFindings(macro_f1=macro_f1, labels=labels, confusions=confusions)}


@dataclass(frozen=True, eq=False)
class _Tally:
    """One version's compared trials. The answer numbered `size` is none of the classes."""

    size: int
    units: Integers
    expected: Integers
    answers: Integers
    weights: Floats

    def count_confusions(self) -> Floats:
        """Count the items by their class and their answer."""
        return self._count(self.expected, self.size, self.answers, self.weights)

    def count_by_block(self, unit_blocks: Integers) -> Floats:
        """Count each block's right, predicted and expected items of each class."""
        blocks, size = unit_blocks[self.units], int(unit_blocks.max()) + 1
        parts = (
            (self.expected, self.weights * (self.answers == self.expected)),
            (self.answers, self.weights),
            (self.expected, self.weights),
        )
        return np.stack([self._count(blocks, size, *part)[:, :-1] for part in parts], axis=1)

    def _count(self, rows: Integers, height: int, columns: Integers, weights: Floats) -> Floats:
        width = self.size + 1
        cells = np.bincount(rows * width + columns, weights, height * width)
        return cells.astype(float, copy=False).reshape(height, width)


def _list_confusions(names: Sequence[str], a: Floats, b: Floats) -> list[Confusion]:
    """List the confusions that grew most, and the other cells of their rows and columns."""
    growth = (b - a).round(9)
    np.fill_diagonal(growth, 0)
    largest = np.argsort(-growth, axis=None, kind="stable")[:_MOST_GROWN]
    rows, columns = np.divmod(largest[growth.flat[largest] > 0], growth.shape[1])
    answers = [*names, None]
    cells = [(row, column) for row in np.unique(rows) for column in np.unique(columns)]
    return [
        Confusion(
            expected=names[row],
            answer=answers[column],
            a=round(float(a[row, column]), 9),
            b=round(float(b[row, column]), 9),
        )
        for row, column in sorted(cells, key=lambda cell: -growth[cell])
        if row != column
    ]
