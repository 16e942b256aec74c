"""The result of comparing versions. Scores and changes are in the scores' own units."""

import math
from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, computed_field

from shiftmap.comparison import gate as comparison_gate
from shiftmap.comparison.early_stop.result import Stopping
from shiftmap.comparison.sections import layout as comparison_layout
from shiftmap.comparison.sections import words as comparison_words
from shiftmap.core.run import Notice
from shiftmap.report.blocks import Block
from shiftmap.report.result import Check, Model, PValue, Result, Scope, Verdict

Kind = Literal["answer", "format", "no_answer", "flaky", "error"]

_WORST_FIRST: tuple[Verdict, ...] = ("worse", "inconclusive", "no_worse", "better")


class Scale(Model):
    low: float
    high: float
    graded: bool = Field(description="False for pass/fail scores.")
    inferred: bool
    lower_is_better: bool
    direction_reason: str | None = Field(
        default=None, description="Why that way is good; null if higher is merely assumed to be."
    )
    typical: float | None = Field(
        default=None, description="A's typical score, for scores with no natural bounds; else null."
    )

    @property
    def margin_base(self) -> float:
        """What the margin is a share of, in the scores' own units."""
        # The interval allows for no change beyond the range, so it could not check a wider margin.
        return min(self.typical or math.inf, self.high - self.low)

    def unit_margin(self, share: float) -> float:
        """Turn a margin from a share of its base into a share of the range."""
        return share * (self.margin_base / (self.high - self.low))

    def to_unit(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """To 0 for the worst score and 1 for the best."""
        worst, span = self._worst_and_span
        return scores if (worst, span) == (0, 1) else (scores - worst) / span

    def from_unit(self, shares: NDArray[np.float64]) -> NDArray[np.float64]:
        worst, span = self._worst_and_span
        return shares if (worst, span) == (0, 1) else shares * span + worst

    def gain(self, change: float) -> float:
        """A change as a share of the range, positive when for the better."""
        return change / self._worst_and_span[1]

    def interval(self, least_gain: float, most_gain: float) -> tuple[float, float]:
        low, high = sorted(gain * self._worst_and_span[1] + 0.0 for gain in (least_gain, most_gain))
        return low, high

    @property
    def _worst_and_span(self) -> tuple[float, float]:
        worst, best = (self.high, self.low) if self.lower_is_better else (self.low, self.high)
        return worst, best - worst


class Version(Model):
    label: str
    score: float | None = Field(description="The mean over the compared items.")
    score_with_unpaired: float | None = Field(description="The mean over all of its scored items.")
    calls: int
    errors: int = Field(description="Failed calls.")
    scorer_errors: int = Field(default=0, description="Answers on which the scorer failed.")
    simulated: bool
    run_id: int | None


class Contingency(Model):
    both_correct: int
    only_a: int
    only_b: int
    both_wrong: int
    excluded: int = Field(description="Flaky, failed or unscorable, or with two expected values.")


class Counts(Model):
    regressions: int
    improvements: int
    unchanged: int
    regression_kinds: dict[Kind, int]
    improvement_kinds: dict[Kind, int]
    flaky: int
    ambiguous: int
    failed: int = Field(description="Items with a failed call.")
    unscorable: int
    expected_differs: int
    only_in_a: int
    only_in_b: int


class Slice(Model):
    column: str
    value: str
    items: int
    score_a: float
    score_b: float
    delta: float
    interval: tuple[float, float] = Field(description="Not corrected for the other slices.")
    p_value: PValue
    adjusted_p_value: PValue
    verdict: Verdict
    too_few: bool = Field(description="Too few items differ for any change to be significant.")
    regressions: int
    improvements: int

    @property
    def name(self) -> str:
        return f"{self.column}={self.value}"


class ErrorRate(Model):
    a: float = 0
    b: float = 0
    p_value: PValue = 1
    rose: bool = False


class Reading(Model):
    """The comparison with near misses counted as right."""

    verdict: Verdict
    score_a: float | None
    score_b: float | None
    delta: float
    p_value: PValue


class Reach(Model):
    """What an inconclusive set of items can show."""

    smallest_change: float | None = Field(description="Found four times in five; null if none is.")
    more_items: int | None = Field(description="To settle it, if they behave as these did.")
    margin_points: float = Field(description="The smallest --margin that these items certify.")

    @classmethod
    def of(
        cls, scale: Scale, smallest: float | None, least_gain: float, more_items: int | None = None
    ) -> Self:
        """From shares of the scale: the smallest visible change, and the interval's worse end."""
        span = scale.high - scale.low
        return cls(
            smallest_change=None if smallest is None else round(smallest * span, 9),
            more_items=more_items,
            margin_points=math.floor(-least_gain / scale.unit_margin(1) * 1000 + 1) / 10,
        )


class Measure(Model):
    name: str
    answer: str | None = Field(description="For the name 'answer': whose share this is.")
    a: float
    b: float
    p_value: PValue
    adjusted_p_value: PValue = 1
    shifted: bool = False


class AnswersDiffer(Model):
    share: float
    noise: float | None = Field(default=None, description="The share between one side's repeats.")
    p_value: PValue | None = None
    beyond_noise: bool | None = Field(default=None, description="Null without repeats.")


class Behaviour(Model):
    answers_differ: AnswersDiffer | None
    measures: list[Measure]


class Item(Model):
    id: str
    variant: str | None
    kind: Kind | None
    score_a: float | None
    score_b: float | None
    runs_a: int
    runs_b: int
    tags: dict[str, str]
    input: str | None
    expected: str | None
    output_a: str | None
    output_b: str | None
    answer_a: str | None
    answer_b: str | None
    note: str | None


class Comparison(Result):
    verdict: Verdict = Field(description="For the whole. A gate also reads each slice's.")
    metric: str | None
    items: int = Field(description="Items that both versions have.")
    compared: int = Field(description="Those of them that are scored on both sides.")
    a: Version
    b: Version
    baseline_reason: str = Field(
        default="it was given first", description="Why `a` is the baseline."
    )
    delta: float | None
    interval: tuple[float, float] | None
    p_value: PValue | None = Field(description="Never 0: at least the smallest normal float.")
    test: str
    alpha: float
    margin: float
    margin_given: bool
    scale: Scale
    unusable: Notice | None = Field(default=None, description="Why the scores give no verdict.")
    nothing_worse: bool = False
    error_rate: ErrorRate = Field(default_factory=ErrorRate)
    contingency: Contingency | None = Field(description="Null for graded scores.")
    mcnemar_p: PValue | None = Field(
        description="Of the contingency table, so without flaky items."
    )
    counts: Counts
    slices: list[Slice]
    near_miss_reading: Reading | None
    reach: Reach | None
    stopping: Stopping | None = Field(default=None, description="Null without --stop-early.")
    behaviour: Behaviour
    regressions: list[Item]
    improvements: list[Item]
    flaky: list[Item]
    ambiguous: list[Item]
    failed: list[Item]
    unpaired: list[Item]
    # A gate counts the items that B lacks as failed calls. This is the result if one is applied.
    under_gate: "Comparison | None" = Field(default=None, exclude=True, repr=False)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def summary(self) -> str:
        return comparison_words.headline(self).text

    def blocks(self) -> list[Block]:
        return comparison_layout.blocks(self)

    def checks(self) -> list[Check]:
        return comparison_gate.checks(self.under_gate or self)

    def scopes(self) -> list[Scope]:
        return comparison_gate.scopes(self.under_gate or self)


class Comparisons(Result):
    """Several versions, each against the first."""

    verdict: Verdict = Field(description="The least favourable of them.")
    comparisons: list[Comparison]

    @classmethod
    def of(cls, comparisons: Sequence[Comparison]) -> Self:
        return cls(
            verdict=min((it.verdict for it in comparisons), key=_WORST_FIRST.index),
            comparisons=list(comparisons),
            warnings=list(dict.fromkeys(notice for it in comparisons for notice in it.warnings)),
        )

    def blocks(self) -> list[Block]:
        return comparison_layout.family_blocks(self)

    def checks(self) -> list[Check]:
        return [
            check.model_copy(update={"name": f"{it.b.label}: {check.name}"})
            for it in self.comparisons
            for check in it.checks()
        ]

    def scopes(self) -> list[Scope]:
        return [scope for it in self.comparisons for scope in it.scopes()]
