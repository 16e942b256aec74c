"""What a comparison infers from paired scores, and the test for runs of a size fixed beforehand."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from typing import Any, Self

import numpy as np
import polars as pl

from shiftmap.comparison.data_quality import FailedCalls, check_left_out, find_unusable
from shiftmap.comparison.early_stop.result import Stopping
from shiftmap.comparison.findings import (
    ComparisonReach,
    Contingency,
    ErrorRate,
    LenientResult,
    Slice,
)
from shiftmap.comparison.groups import MOST_SLICES, Slicing
from shiftmap.comparison.paired_scores import BLANK_TAG, PairedScores
from shiftmap.comparison.readings.lenient import forgive
from shiftmap.comparison.sections.words import VERDICTS
from shiftmap.core.data_quality import too_many_failed
from shiftmap.core.options import Policy
from shiftmap.core.run import Notice
from shiftmap.core.schema import Flag
from shiftmap.report.result import Verdict
from shiftmap.stats.paired import (
    MIN_DIFFERING_ITEMS,
    ChangeEstimate,
    correct_together,
    estimate,
    items_to_settle,
    mcnemar,
    smallest_visible_change,
)
from shiftmap.stats.tally import Booleans, Floats, ValueTally


@dataclass(frozen=True)
class VerdictRule:
    """The margin and the error rate that turn an estimated change into a verdict."""

    margin: float  # a share of the scale
    alpha: float

    def verdict(self, change: ChangeEstimate | None) -> Verdict:
        if change is None:
            return "inconclusive"
        if change.sign:
            return "better" if change.sign > 0 else "worse"
        return "no_worse" if change.low > -self.margin else "inconclusive"


@dataclass(frozen=True)
class SideChecks:
    """Tests beside the main one, such as of slices. They can fail a gate, and need not pass it."""

    estimates: Sequence[ChangeEstimate]  # each as if it were the only test
    # Turns the same estimates, once corrected, into fields of the result.
    describe: Callable[[Sequence[ChangeEstimate]], Mapping[str, Any]]


@dataclass(frozen=True, eq=False)
class PairedTest(ABC):
    """A statistical test of two runs' scores. Arrays have an entry for each unit."""

    scores: PairedScores
    policy: Policy
    alpha: float
    stopping: Stopping | None = None  # set if the candidate was run with --stop-early

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def overall(self) -> ChangeEstimate | None:
        """The change in the score; None if no item tells of it."""

    @abstractmethod
    def estimate(
        self, changes: Floats, even_changes: Floats | None = None
    ) -> ChangeEstimate | None:
        """Estimate the mean of any changes. `even_changes` is as in `PairedScores`."""

    @abstractmethod
    def estimate_slices(self, slicings: Sequence[Slicing]) -> list[ChangeEstimate]:
        """Estimate the change in the score of every slice, with no correction."""

    @abstractmethod
    def find_reach(self, change: ChangeEstimate) -> ComparisonReach:
        """Work out what these items can show, where they leave the verdict open."""

    @abstractmethod
    def check_failures(self, failures: FailedCalls) -> Notice | None:
        """Say so if failed calls leave the scores' verdict open."""

    @cached_property
    def rule(self) -> VerdictRule:
        return VerdictRule(self.scores.scale.unit_margin(self.policy.margin_share), self.alpha)

    @property
    def verdict(self) -> Verdict:
        return self.rule.verdict(self.overall)

    @property
    def unit_means(self) -> Sequence[Floats]:
        """The scores of A and of B that are tested, from 0 to 1."""
        return [side.unit_means for side in self.scores.sides]

    @property
    def confirmed(self) -> Booleans:
        """The units whose change by the scorer is one that the verdict rests on."""
        return self.scores.scored

    def average(self, unit_means: Floats, *, with_unpaired: bool = False) -> float | None:
        """Average the compared items' scores, in the scores' own units."""
        items = self.scores.per_item(unit_means, None if with_unpaired else self.scores.scored)
        return round(float(self.scores.scale.from_unit(items).mean()), 12) if items.size else None

    def average_slices(self, slicing: Slicing, unit_means: Floats) -> Floats:
        return slicing.mean(unit_means)

    def settle_side_checks(self, *parts: SideChecks) -> dict[str, Any]:
        """Correct all side checks as one family, and gather the fields that they describe.

        The family and the main test each cry "worse" falsely at most half of `alpha` of the time.
        """
        estimates = [change for part in parts for change in part.estimates]
        corrected = iter(correct_together(estimates, self.rule.alpha))
        fields: dict[str, Any] = {}
        for part in parts:
            fields |= part.describe(list(islice(corrected, len(part.estimates))))
        return fields

    def judge_slice(self, change: ChangeEstimate) -> Verdict:
        return self.rule.verdict(change)

    def test_table(self, table: Contingency) -> float | None:
        """Find the p-value of the 2x2 table, where one is valid."""
        return None

    def check_left_out(self) -> Notice | None:
        """Say so if most items were not compared."""
        return check_left_out(self.scores)

    def find_unusable(self) -> Notice | None:
        """Say why the scores measured nothing, if so."""
        return find_unusable(self.scores, self.policy)

    def may_have_dropped(self, failures: FailedCalls) -> bool:
        """Tell whether any item got worse, or could have done so unseen."""
        return bool((self.scores.changes < 0).any()) or self.may_hide_a_drop(failures)

    def may_hide_a_drop(self, failures: FailedCalls) -> bool:
        """Tell whether an item could have got worse unseen."""
        return failures.any and bool((failures.fill_changes(0.0) < 0).any())

    def compare_error_rates(self, failures: FailedCalls) -> ErrorRate:
        if not failures.any:
            return ErrorRate(a=0, b=0, p_value=1, rose=False)
        a, b = failures.error_shares
        rise = self.estimate((b - a).round(12))
        return ErrorRate(
            a=round(self.scores.per_item(a).mean(), 12),
            b=round(self.scores.per_item(b).mean(), 12),
            p_value=rise.p if rise else 1,
            rose=rise is not None and rise.sign > 0,
        )

    def forgive(self, flag: Flag) -> Self | None:
        """Set up the same test with the outputs that have this flag as right; None if none has."""
        if not any(side.flagged(flag).any() for side in self.scores.sides):
            return None
        sides = [replace(side, run=forgive(side.run, flag)) for side in self.scores.sides]
        policy = self.policy.updated(behaviour=False, max_listed=0)
        return replace(self, scores=replace(self.scores, sides=sides), policy=policy)

    def summarise(self) -> LenientResult | None:
        """Give the overall figures alone, as a result does of a lenient reading."""
        if not self.scores.scored.any() or (change := self.overall) is None:
            return None
        a, b = map(self.average, self.unit_means)
        return LenientResult(
            verdict=self.verdict, score_a=a, score_b=b, delta=change.mean, p_value=change.p
        )

    def compare_slices(self, tags: Sequence[str]) -> tuple[SideChecks, list[Notice]]:
        """Test every slice, whatever the overall result."""
        scores = self.scores
        slicings, warnings = [], []
        for tag in tags if scores.scored.any() else ():
            values = scores.tag_values(tag).fill_null(BLANK_TAG)
            if slicing := Slicing.of(values, scores.scored, scores.levels):
                slicings.append(slicing)
            else:
                message = f"Not sliced by {tag}: it has more than {MOST_SLICES:,} values."
                warnings.append(Notice("too_many_slices", message))
        estimates = self.estimate_slices(slicings) if slicings else []
        return SideChecks(estimates, partial(self._list_slices, slicings)), warnings

    def _list_slices(
        self, slicings: Sequence[Slicing], changes: Sequence[ChangeEstimate]
    ) -> dict[str, list[Slice]]:
        """Describe the slices, the worst first."""
        scale = self.scores.scale
        rows = (row for part in slicings for row in self._describe_slices(part).to_dicts())
        slices = [
            Slice(
                **row,
                delta=round(row["score_b"] - row["score_a"], 12),
                interval=scale.interval(change.low, change.high),
                p_value=change.p,
                adjusted_p_value=change.adjusted_p,
                verdict=self.judge_slice(change),
            )
            for row, change in zip(rows, changes, strict=True)
        ]
        slices.sort(key=lambda part: (part.column, part.value))
        slices.sort(key=lambda part: (part.verdict != "worse", scale.gain(part.delta)))
        return {"slices": slices}

    def _describe_slices(self, slicing: Slicing) -> pl.DataFrame:
        changes, scale = self.scores.changes, self.scores.scale
        if self.scores.clusters:
            sums = slicing.tally(changes, self.scores.clusters)
            differing = sums.total(np.abs(np.sign(sums.values))).astype(int)
        else:
            differing = slicing.items.count(slicing.per_item(changes) != 0)
        a, b = (self.average_slices(slicing, means) for means in self.unit_means)
        columns = {
            "column": slicing.values.name,
            "value": slicing.values,
            "items": slicing.items.sizes,
            "score_a": scale.from_unit(a).round(12),
            "score_b": scale.from_unit(b).round(12),
            "regressions": slicing.units.count(changes[slicing.chosen] < 0),
            "improvements": slicing.units.count(changes[slicing.chosen] > 0),
            "too_few": differing < MIN_DIFFERING_ITEMS,
        }
        return pl.DataFrame(columns)


class FixedTest(PairedTest):
    """The test of runs whose size did not depend on their answers."""

    @property
    def name(self) -> str:
        scores = self.scores
        if scores.unequal_by_design:
            return "Gaffke"
        repeated = max(side.groups.sizes.max(initial=0) for side in scores.sides) > 1
        return "sign-flip" if repeated or self._is_grouped or scores.scale.graded else "McNemar"

    @cached_property
    def overall(self) -> ChangeEstimate | None:
        return self.estimate(self.scores.changes, self.scores.even_changes)

    def estimate(
        self, changes: Floats, even_changes: Floats | None = None
    ) -> ChangeEstimate | None:
        if np.isnan(changes).all():
            return None
        even = None if even_changes is None else self.scores.tally(even_changes)
        return self._estimate_family(self.scores.tally(changes), even)[0]

    def estimate_slices(self, slicings: Sequence[Slicing]) -> list[ChangeEstimate]:
        scores, slices = self.scores, []
        for slicing in slicings:
            tally = partial(slicing.tally, clusters=scores.clusters)
            even = None if scores.even_changes is None else tally(scores.even_changes)
            slices += self._estimate_family(tally(scores.changes), even)
        return slices

    def test_table(self, table: Contingency) -> float | None:
        return None if self._is_grouped else mcnemar(table.only_a, table.only_b)

    def find_reach(self, change: ChangeEstimate) -> ComparisonReach:
        return self._find_reach_of(self.scores.changes, change)

    def estimate_with_failures(self, failures: FailedCalls, score: float) -> ChangeEstimate | None:
        """Estimate the change if B's failed trials had this score, and A's the opposite."""
        return self.estimate(failures.fill_changes(score))

    def _find_reach_of(self, changes: Floats, change: ChangeEstimate) -> ComparisonReach:
        tally = self.scores.tally(changes)
        needed = items_to_settle(tally, self.rule.margin, self.alpha)
        more_items = None if needed is None else needed - int(tally.members[0])
        return ComparisonReach.of(
            self.scores.scale, smallest_visible_change(tally), change.low, more_items
        )

    def check_failures(self, failures: FailedCalls) -> Notice | None:
        if not failures.any:
            return None
        if too_many_failed(failures.larger_share):
            return failures.warn(", which is most of them")
        worst, best = (self.estimate_with_failures(failures, score) for score in (0.0, 1.0))
        extremes = {self.rule.verdict(worst), self.rule.verdict(best)}
        if extremes != {self.verdict}:
            low, high = (VERDICTS[self.rule.verdict(change)][0] for change in (worst, best))
            span = low if low == high else f"anything from {low} to {high}"
            return failures.warn(f"; with their scores the verdict could be {span}")
        if self.verdict == "worse" and self._tolerates(self.overall) and not self._tolerates(worst):
            return failures.warn("; with their scores the drop could exceed the margin")
        return None

    @property
    def _is_grouped(self) -> bool:
        """Units are not independent: items have variants, or come in clusters."""
        return self.scores.items.size < self.scores.shared.size or bool(self.scores.clusters)

    def _estimate_family(
        self, changes: ValueTally, even: ValueTally | None
    ) -> list[ChangeEstimate]:
        exchangeable = None if self.scores.unequal_by_design else even or changes
        return estimate(changes, exchangeable, self.alpha)

    def _tolerates(self, change: ChangeEstimate | None) -> bool:
        """Tell whether a gate lets a drop pass, because a given margin holds its whole interval."""
        margin_given = self.policy.margin is not None
        return margin_given and change is not None and change.low > -self.rule.margin
