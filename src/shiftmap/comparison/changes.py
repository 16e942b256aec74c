"""What happened to each unit: which way it moved, and what kind of change that was."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from operator import methodcaller

import numpy as np

from shiftmap.comparison.findings import Contingency, Counts
from shiftmap.comparison.paired_scores import PairedScores, RunScores
from shiftmap.core.schema import CALL_MISTAKES, UNSCORABLE, Flag
from shiftmap.stats.tally import Booleans


@dataclass(frozen=True, eq=False)
class UnitChanges:
    """The units of a comparison, sorted into masks by what happened to them."""

    scores: PairedScores

    @cached_property
    def down(self) -> Booleans:
        return self.scores.changes < 0

    @cached_property
    def up(self) -> Booleans:
        return self.scores.changes > 0

    @cached_property
    def ambiguous(self) -> Booleans:
        return self.scores.flagged(Flag.NEAR_MISS, *UNSCORABLE) | self.scores.expected_differs

    @cached_property
    def unsure(self) -> Booleans:
        return self.scores.flagged(Flag.UNSURE)

    @cached_property
    def kinds(self) -> dict[str, Booleans]:
        """The changes of each `Kind`, which is that of what the lower side got wrong."""
        scores = self.scores

        def mostly(trials: Callable[[RunScores], Booleans]) -> Booleans:
            a, b = (
                side.groups.count(trials(side)) > side.unit_scored // 2 for side in scores.sides
            )
            return (self.up & a | self.down & b) & ~scores.flaky

        misformatted = mostly(lambda side: side.flagged(Flag.NEAR_MISS))
        unanswered = mostly(lambda side: side.unanswered)
        unsure = mostly(lambda side: side.flagged(Flag.UNSURE))
        other = (self.up | self.down) & ~(scores.flaky | misformatted | unanswered | unsure)
        calls = {}
        for flag in CALL_MISTAKES if scores.b.run.has("calls") else ():
            calls[flag.value] = other & mostly(methodcaller("flagged", flag))
            other &= ~calls[flag.value]
        return {
            **calls,
            "answer": other,
            "format": misformatted,
            "no_answer": unanswered,
            "unsure": unsure,
            "flaky": scores.flaky,
            "error": scores.failed & scores.shared & ~scores.scored,
        }

    @cached_property
    def cells(self) -> dict[str, Booleans]:
        """The four cells of the 2x2 table of pass/fail scores, which leaves out flaky units."""
        steady = self.scores.scored & ~self.scores.flaky
        a, b = (side.unit_means == 1 for side in self.scores.sides)
        return {
            "both right": steady & a & b,
            "only A": steady & a & ~b,
            "only B": steady & ~a & b,
            "both wrong": steady & ~a & ~b,
        }

    def tabulate(self) -> Contingency:
        both, only_a, only_b, neither = map(_count, self.cells.values())
        excluded = _count(self.scores.shared) - both - only_a - only_b - neither
        return Contingency(
            both_correct=both, only_a=only_a, only_b=only_b, both_wrong=neither, excluded=excluded
        )

    def count(self) -> Counts:
        scores = self.scores
        kinds = {kind: units for kind, units in self.kinds.items() if kind != "error"}
        return Counts(
            regressions=_count(self.down),
            improvements=_count(self.up),
            unchanged=_count(scores.changes == 0),
            regression_kinds={kind: _count(units & self.down) for kind, units in kinds.items()},
            improvement_kinds={kind: _count(units & self.up) for kind, units in kinds.items()},
            flaky=_count(scores.flaky),
            ambiguous=_count(self.ambiguous),
            unsure=_count(self.unsure),
            failed=_count(scores.failed),
            unscorable=_count(scores.flagged(*UNSCORABLE) & scores.comparable & ~scores.scored),
            expected_differs=_count(scores.expected_differs),
            only_in_a=_count(scores.b.groups.sizes == 0),
            only_in_b=_count(scores.a.groups.sizes == 0),
        )


def _count(units: Booleans) -> int:
    return int(np.count_nonzero(units))
