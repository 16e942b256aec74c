"""What a comparison finds. Scores and changes are in the scores' own units."""

import math
from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from shiftmap.comparison.discovery.findings import DiscoveredGroup
from shiftmap.comparison.early_stop.result import Stopping
from shiftmap.comparison.labels.findings import LabelFindings
from shiftmap.comparison.pairwise.findings import PairwiseTally
from shiftmap.comparison.structure.findings import (
    ClassFindings,
    FieldChange,
    FieldDifference,
    PartChange,
)
from shiftmap.comparison.tools.findings import DIRECTED, ToolChange
from shiftmap.core.run import Notice
from shiftmap.report.result import PValue, Result, ResultModel, Verdict

ChangeKind = Literal[
    "answer",
    "format",
    "no_answer",
    "unsure",
    "flaky",
    "error",
    "no_call",
    "needless_call",
    "wrong_tool",
    "missing_call",
    "extra_call",
    "wrong_argument",
    "invalid_arguments",
    "wrong_order",
]


class Scale(ResultModel):
    """The range of the scores, and which way is good."""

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
    is_preference: bool = Field(default=False, exclude=True)  # 1 for a win, 0.5 a tie, 0 a loss

    @property
    def in_points(self) -> bool:
        """Whether scores are shown as percentages, and their changes as points."""
        return not self.graded or self.is_preference

    @property
    def margin_base(self) -> float:
        """What the margin is a share of, in the scores' own units."""
        # The interval allows for no change beyond the range, so it could not check a wider margin.
        return min(self.typical or math.inf, self.high - self.low)

    def unit_margin(self, share: float) -> float:
        """Turn a margin from a share of its base into a share of the range."""
        return share * (self.margin_base / (self.high - self.low))

    def to_unit(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """Rescale scores to 0 for the worst and 1 for the best."""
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


class ComparedVersion(ResultModel):
    label: str
    score: float | None = Field(description="The mean over the compared items.")
    score_with_unpaired: float | None = Field(description="The mean over all of its scored items.")
    pass_k: list[float] = Field(default=[], description="From pass^1 up, with pass/fail repeats.")
    calls: int
    errors: int = Field(description="Failed calls.")
    scorer_errors: int = Field(default=0, description="Answers on which the scorer failed.")
    unsure: int = Field(default=0, description="Outputs that may be right, and count as wrong.")
    judged: int = Field(
        default=0, exclude_if=lambda judged: not judged, description="Outputs that a judge decided."
    )
    cost: float | None = Field(default=None, description="US dollars a call; null if unknown.")
    latency: float | None = Field(default=None, description="Seconds a call; null if unknown.")
    simulated: bool
    run_id: int | None


class Clusters(ResultModel):
    """Groups of items that are not independent, each of which is tested as one."""

    column: str = Field(description="What a cluster's items share: a column, or 'input'.")
    count: int = Field(description="Those with a scored item.")


class Contingency(ResultModel):
    """Items counted by whether each version got them right."""

    both_correct: int
    only_a: int
    only_b: int
    both_wrong: int
    excluded: int = Field(description="Flaky, failed or unscorable, or with two expected values.")


class Counts(ResultModel):
    regressions: int
    improvements: int
    unchanged: int
    regression_kinds: dict[ChangeKind, int]
    improvement_kinds: dict[ChangeKind, int]
    flaky: int
    ambiguous: int
    unsure: int = Field(default=0, description="Items with an unsure output.")
    failed: int = Field(description="Items with a failed call.")
    unscorable: int
    expected_differs: int
    only_in_a: int
    only_in_b: int


class Slice(ResultModel):
    """The comparison of the items that have one value in one column."""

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
    why: str | None = Field(default=None, exclude_if=lambda why: why is None)

    @property
    def name(self) -> str:
        return f"{self.column}={self.value}"


class ErrorRate(ResultModel):
    """Each version's share of failed calls, and whether B's is significantly higher."""

    a: float = 0
    b: float = 0
    p_value: PValue = 1
    rose: bool = False


class LenientResult(ResultModel):
    """The comparison with its near misses, or its unsure outputs, counted as right."""

    verdict: Verdict
    score_a: float | None
    score_b: float | None
    delta: float
    p_value: PValue


class ComparisonReach(ResultModel):
    """What an inconclusive set of items can show."""

    smallest_change: float | None = Field(description="Found four times in five; null if none is.")
    more_items: int | None = Field(description="Or clusters, to settle it, if like these.")
    margin_points: float = Field(description="The smallest --margin that these items certify.")

    @classmethod
    def of(
        cls, scale: Scale, smallest: float | None, least_gain: float, more_items: int | None = None
    ) -> Self:
        """Build it from the smallest visible change and the interval's worse end, as shares."""
        span = scale.high - scale.low
        return cls(
            smallest_change=None if smallest is None else round(smallest * span, 9),
            more_items=more_items,
            margin_points=math.floor(-least_gain / scale.unit_margin(1) * 1000 + 1) / 10,
        )


class ScoreChange(ResultModel):
    """The comparison of one score, in its own units."""

    name: str
    named: bool = Field(description="It counts in the verdict. Any other counts as a slice does.")
    a: float | None
    b: float | None
    pass_k: dict[str, list[float]] = Field(
        default={"a": [], "b": []}, description="Of `a` and of `b`."
    )
    delta: float | None
    interval: tuple[float, float] | None = Field(description="Not corrected for the other scores.")
    p_value: PValue | None
    adjusted_p_value: PValue | None
    verdict: Verdict
    needs_direction: bool = Field(
        default=False, description="It moved beyond noise, and nothing says which way is good."
    )
    compared: int
    regressions: int
    improvements: int
    scale: Scale
    margin: float
    unusable: Notice | None = None
    nothing_worse: bool = False
    reach: ComparisonReach | None = None
    pairwise: PairwiseTally | None = None


class BehaviourMeasure(ResultModel):
    """Each version's mean of something other than the score, such as length or latency."""

    name: str
    answer: str | None = Field(description="For the name 'answer': whose share this is.")
    a: float
    b: float
    p_value: PValue
    adjusted_p_value: PValue = 1
    shifted: bool = False


class AnswersDiffer(ResultModel):
    """How often the two versions give different answers, right or wrong."""

    share: float
    noise: float | None = Field(default=None, description="The share between one side's repeats.")
    p_value: PValue | None = None
    beyond_noise: bool | None = Field(default=None, description="Null without repeats.")


class Behaviour(ResultModel):
    answers_differ: AnswersDiffer | None
    measures: list[BehaviourMeasure]
    percentiles: dict[str, float] = Field(default={}, description="Of B's calls: latency_p95.")


class Item(ResultModel):
    """One item as a report lists it, with each version's answer."""

    id: str
    variant: str | None
    kind: ChangeKind | None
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
    reason_a: str | None = Field(default=None, exclude_if=lambda reason: reason is None)
    reason_b: str | None = Field(default=None, exclude_if=lambda reason: reason is None)
    calls_a: str | None = Field(default=None, exclude_if=lambda calls: calls is None)
    calls_b: str | None = Field(default=None, exclude_if=lambda calls: calls is None)
    note: str | None
    differences: list[FieldDifference] = Field(default=[], description="Of two JSON documents.")


class PromptChange(ResultModel):
    """A template that differs between the versions."""

    part: Literal["system", "prompt"]
    a: str
    b: str
    diff: str = Field(description="Lines that start with -, + or a space, and @@ headings.")


class ComparisonFindings(Result):
    """The fields of a `Comparison`, which is all that its report's sections and its gate read."""

    verdict: Verdict = Field(
        description="For the whole, over the named scores. A gate also reads each slice's."
    )
    why: str | None = Field(
        default=None, description="What B's regressed outputs share; null if nothing stands out."
    )
    metric: str | None
    answer_kinds: dict[str, float] = Field(description="The share of items that auto read as each.")
    items: int = Field(description="Items that both versions have.")
    compared: int = Field(description="Those of them that are scored on both sides.")
    clusters: Clusters | None = Field(default=None, description="Null if items are independent.")
    a: ComparedVersion
    b: ComparedVersion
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
    pairwise: PairwiseTally | None = Field(default=None, description="Null without --pairwise.")
    scores: list[ScoreChange] = Field(
        default=[], description="Every score. The keys beside this one describe the first."
    )
    slices: list[Slice]
    discovered: list[DiscoveredGroup] | None = Field(
        default=None, description="Worse groups that nobody named; null if there was no search."
    )
    fields: list[FieldChange] = Field(default=[], description="Of JSON answers, the worst first.")
    classes: ClassFindings | None = Field(default=None, description="Of a closed set of labels.")
    tools: list[ToolChange] = Field(default=[], description="Those that shifted come first.")
    labels: LabelFindings | None = Field(default=None, description="Null without --labels.")
    near_miss_reading: LenientResult | None = None
    unsure_reading: LenientResult | None = None
    reach: ComparisonReach | None
    stopping: Stopping | None = Field(default=None, description="Null without --stop-early.")
    prompt_changes: list[PromptChange] = Field(default_factory=list)
    behaviour: Behaviour
    regressions: list[Item]
    improvements: list[Item]
    flaky: list[Item]
    ambiguous: list[Item]
    unsure: list[Item]
    failed: list[Item]
    unpaired: list[Item]

    @property
    def further_scores(self) -> list[ScoreChange]:
        """The scores but for the first named one, which the other fields describe."""
        return [score for place, score in enumerate(self.scores) if place or not score.named]

    @property
    def of_first_score(self) -> Self:
        """This result with the first score's own verdict, which is what its figures describe."""
        is_shared = any(score.named for score in self.further_scores)
        return self.model_copy(update={"verdict": self.scores[0].verdict}) if is_shared else self

    def of_score(self, score: ScoreChange) -> Self:
        """Put one score in place of the first, so that it is worded and gated in the same way."""
        update = {name: value for name, value in score if name in type(self).model_fields}
        update["labels"] = self.labels if score is self.scores[0] else None
        update["a"] = self.a.model_copy(update={"score": score.a})
        update["b"] = self.b.model_copy(update={"score": score.b})
        return self.model_copy(update=update)

    def name_parts(self) -> dict[str, PartChange]:
        """Gather the fields, classes, macro-F1 and tools that can fail a gate, by their titles."""
        of_classes = [*self.classes.labels, self.classes.macro_f1] if self.classes else []
        tools = (part for part in self.tools if part.measure in DIRECTED)
        return {part.title: part for part in (*self.fields, *of_classes, *tools)}

    def name_side_checks(self) -> list[tuple[str, Slice | PartChange]]:
        """List all that can fail a gate beside the whole, each with its name."""
        return [*((part.name, part) for part in self.slices), *self.name_parts().items()]

    def revise_parts(self, judge: Callable[[PartChange], Verdict]) -> dict[str, Any]:
        """Give `fields`, `classes` and `tools` with the verdicts of `judge` for their own."""

        def revise(part: PartChange) -> PartChange:
            return part.model_copy(update={"verdict": judge(part)})

        if classes := self.classes:
            labels, macro_f1 = list(map(revise, classes.labels)), revise(classes.macro_f1)
            classes = classes.model_copy(update={"labels": labels, "macro_f1": macro_f1})
        tools = [revise(part) if part.measure in DIRECTED else part for part in self.tools]
        return {"fields": list(map(revise, self.fields)), "classes": classes, "tools": tools}

    @property
    def is_tied_to_baseline(self) -> bool:
        """Whether B was judged, labelled or stopped in a way that holds only against A."""
        is_preference = any(score.scale.is_preference for score in self.scores)
        return bool(is_preference or self.labels or self.stopping)

    @property
    def independent(self) -> tuple[int, str]:
        """How many independent things were compared, and the noun for one."""
        return (self.clusters.count, "cluster") if self.clusters else (self.compared, "item")

    def tolerates(self, part: "ComparisonFindings | Slice | PartChange") -> bool:
        """Whether the whole or a slice has a real drop that lies inside a margin the user set."""
        if part.verdict != "worse" or not self.margin_given or part.interval is None:
            return False
        return not self.error_rate.rose and max(map(abs, part.interval)) < self.margin
