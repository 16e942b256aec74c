"""An evaluation's result, and a comparison of its runs, with their reports and gates."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

from pydantic import Field, computed_field

from shiftmap.comparison.result import Comparison, Comparisons
from shiftmap.comparison.sections.items import key_of
from shiftmap.evaluation.findings import AssertionResult, EvaluationFindings, ShiftFigures
from shiftmap.evaluation.sections.layout import SECTIONS
from shiftmap.evaluation.sections.words import write_headline
from shiftmap.report.blocks import Block, Heading, Headline, Note, Table, Verbatim, lay_out
from shiftmap.report.gate import WHOLE
from shiftmap.report.result import Check, Scope, Verdict, widen_bounds


class Evaluation(EvaluationFindings):
    # The result with unsure outputs counted as right. A requirement must hold in both.
    lenient: "Evaluation | None" = Field(default=None, exclude=True, repr=False)

    def blocks(self) -> list[Block]:
        return lay_out(self, SECTIONS)

    def checks(self) -> list[Check]:
        return self.findings

    def scopes(self) -> list[Scope]:
        whole = _build_scope(self, self.uq.baseline_comparison)
        parts = (_build_scope(part, part.baseline_comparison) for part in self.assertions)
        return widen_bounds([whole, *parts], self.lenient.scopes() if self.lenient else [])


class EvaluationComparison(Comparison):
    """Two runs' items side by side, under the verdict and figures of the second's evaluation."""

    evaluation: Evaluation = Field(description="B judged against A, as `show` gives it.")

    @classmethod
    def combine(cls, items: Comparison, evaluation: Evaluation) -> Self:
        verdict = _translate_verdict(evaluation)
        fields: dict[str, Any] = dict(items) | {
            "verdict": verdict,
            "evaluation": evaluation,
            "warnings": evaluation.warnings,
            "nothing_worse": items.nothing_worse and evaluation.passed,
            "slices": [],
            **dict.fromkeys(("unusable", "reach", "near_miss_reading", "under_gate")),
            "lenient": None,
        }
        if shift := evaluation.uq.baseline_comparison:
            fields |= {
                "a": items.a.model_copy(update={"score": shift.baseline_pass_rate}),
                "b": items.b.model_copy(update={"score": shift.current_pass_rate}),
                "delta": shift.shift,
                "interval": shift.interval,
                "p_value": shift.p_value,
                "test": shift.test,
                "margin": shift.margin,
            }
        return cls(**fields)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def summary(self) -> str:
        return write_headline(self.evaluation)

    def blocks(self) -> list[Block]:
        return [*_unlink(self.evaluation.blocks()), key_of(self)]

    def checks(self) -> list[Check]:
        return self.evaluation.checks()

    def scopes(self) -> list[Scope]:
        """Give a comparison's quantities and an evaluation's, so that `--require` reads either."""
        whole = next(scope for scope in super().scopes() if WHOLE in scope.groups)
        whole = replace(whole, quantities={**whole.quantities, "verdict": self.verdict})
        return [whole, *self.evaluation.scopes()]


class EvaluationComparisons(Comparisons):
    """Several runs of an evaluation, each against the first."""

    comparisons: list[EvaluationComparison]  # type: ignore[assignment]

    def blocks(self) -> list[Block]:
        parts = [comparison.blocks() for comparison in self.comparisons]
        worst = [comparison.verdict for comparison in self.comparisons].index(self.verdict)
        blocks = [parts[worst][0]]
        for comparison, (first, *rest, _) in zip(self.comparisons, parts, strict=True):
            assert isinstance(first, Headline)
            blocks += [Heading(comparison.b.label), Note(first.text, first.tone), *rest]
        return [*blocks, parts[0][-1]]


def _build_scope(subject: Evaluation | AssertionResult, shift: ShiftFigures | None) -> Scope:
    """Gather what `--require` reads of the whole evaluation, or of one assertion."""
    quantities: dict[str, Any] = {"pass_rate": subject.pass_rate, "errors": subject.errors}
    for name in ("direction", "shift", "mean_shift", "p_value"):
        quantities[name] = getattr(shift, name, None)
    if shift and shift.p_value is None:
        quantities["direction"] = None
    shares = frozenset({"pass_rate", "shift", "p_value"})
    bounds = {"pass_rate": subject.pass_rate_bounds}
    if isinstance(subject, Evaluation):
        return Scope("", (WHOLE,), quantities, shares, bounds)
    return Scope(subject.name, (subject.name,), quantities | {"mean": subject.mean}, shares, bounds)


def _translate_verdict(evaluation: Evaluation) -> Verdict:
    """Say in a comparison's words what the evaluation found against its baseline."""
    shift, status = evaluation.uq.baseline_comparison, evaluation.findings[0].status
    if status == "failed":
        return "worse"
    if status != "passed" or shift is None or evaluation.status == "unusable":
        return "inconclusive"
    if shift.direction == "improvement":
        return "better"
    return "no_worse" if shift.interval and shift.interval[0] > -shift.margin else "inconclusive"


def _unlink(blocks: Sequence[Block]) -> Iterator[Block]:
    """Keep the text and tables without their links, which select outputs and not items."""
    for block in blocks:
        match block:
            case Note():
                yield replace(block, link=None)
            case Table():
                rows = [[replace(cell, link=None) for cell in row] for row in block.rows]
                yield replace(block, rows=rows)
            case Headline() | Verbatim():
                yield block
