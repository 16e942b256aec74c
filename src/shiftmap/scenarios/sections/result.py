"""The results of a scenario, run or dry, and what a gate reads from a map."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from pydantic import Field, computed_field

from shiftmap.report.blocks import Block, Cell, Headline, Note, Table, Verbatim, lay_out
from shiftmap.report.dry_run import Estimate, Preview, estimate_table
from shiftmap.report.gate import WHOLE
from shiftmap.report.result import Check, ResultModel, Scope, widen_bounds
from shiftmap.report.wording import count, listing
from shiftmap.scenarios.sections.findings import AxisCard, MapFindings, Scorecard, Variant
from shiftmap.scenarios.sections.layout import (
    SECTIONS,
    format_accuracy,
    format_transcript,
    write_headline,
)

_SHARES = frozenset({"accuracy", "answered", "spurious_change", "error_rate"})


class Map(MapFindings):
    @computed_field  # type: ignore[prop-decorator]
    @property
    def summary(self) -> str:
        return write_headline(self).text

    def blocks(self) -> list[Block]:
        return lay_out(self, SECTIONS)

    def checks(self) -> list[Check]:
        checks = []
        for card in self.wholes:
            if card.unusable:
                reason = card.unusable.message
                checks.append(Check(name=card.target, status="unusable", reason=reason))
            elif card.is_mostly_wrong:
                reason = f"most answers are wrong: accuracy {format_accuracy(card)}."
                checks.append(Check(name=card.target, status="failed", reason=reason))
            checks += filter(None, (_check_axis(card, axis) for axis in card.axes))
        return checks + (self.comparison.checks() if self.comparison else [])

    def scopes(self) -> list[Scope]:
        lenient = [_scope_of(card.lenient) for card in self.scorecards if card.lenient]
        scopes = widen_bounds([_scope_of(card) for card in self.scorecards], lenient)
        diverging = [
            (f"{pair.a} and {pair.b}", None if pair.divergences is None else len(pair.divergences))
            for pair in self.contrasts
        ]
        scopes += [Scope(who, (WHOLE,), {"divergences": n}) for who, n in diverging or [("", None)]]
        taken = scopes[0].quantities
        for scope in self.comparison.scopes() if self.comparison else []:
            rest = {name: value for name, value in scope.quantities.items() if name not in taken}
            scopes.append(replace(scope, quantities=rest))
        return scopes


def _check_axis(card: Scorecard, axis: AxisCard) -> Check | None:
    name = f"{card.target}: {axis.name}"
    if flaws := [flaw for flaw in card.flaws if flaw.axis == axis.name]:
        return Check(name=name, status="failed", reason=flaws[0].summary)
    if axis.shifts_unexpectedly:
        return None  # Its flaw fails the check of another axis.
    if axis.unmeasured:
        return Check(name=name, status="undecided", reason=f"not measured: {axis.unmeasured}")
    return Check(name=name, status="passed", reason="no flaw found")


def _scope_of(card: Scorecard) -> Scope:
    unsure = card.unusable or any(axis.unmeasured for axis in card.axes)
    # A limit on errors must not be met by answers that nothing could score.
    errors = card.errors + card.scorer_errors
    quantities = {
        "accuracy": card.accuracy.value,
        "answered": card.answered,
        "spurious_change": card.spurious_change,
        "missed_change": card.missed_change,
        "invariant_shifts": card.invariant_shifts,
        "flaws": len(card.flaws) or (None if unsure else 0),
        "errors": errors,
        "error_rate": errors / card.calls if card.calls else None,
    }
    subject = card.target if card.group == WHOLE else f"{card.target}, {card.group}"
    return Scope(subject, (card.group,), quantities, _SHARES)


class PlannedAxis(ResultModel):
    name: str
    kind: Literal["nominal", "ordinal"]
    role: Literal["causal", "invariant"]
    levels: Sequence[str]


class MapPreview(Preview):
    """What a scenario would ask: a dry run."""

    scenario: str
    cases: int
    prompts: int
    fewest_calls: int = Field(description="To each target, if its answers never disagree.")
    most_calls: int
    axes: list[PlannedAxis]
    groups: list[str]
    samples: list[Variant] = Field(description="A baseline, and a variant for each axis.")
    runs: list[Estimate]

    def blocks(self) -> list[Block]:
        calls = count(self.most_calls, "call")
        if self.fewest_calls < self.most_calls:
            calls = f"{self.fewest_calls:,} to at most {calls}"
        size = f"{count(self.cases, 'case')} and {count(self.prompts, 'prompt')}"
        rows = [
            [Cell(text) for text in (axis.name, axis.kind, axis.role, listing(axis.levels, 8))]
            for axis in self.axes
        ]
        footer = f"Groups: {listing(self.groups, 8)}" if self.groups else ""
        blocks: list[Block] = [
            Headline(f"Dry run: {self.scenario} has {size}, and would make {calls} a target."),
            *(Note(notice.message, "unknown") for notice in self.warnings),
            Table("", ("Axis", "Kind", "Role", "Levels"), rows, footer=footer),
            *([estimate_table(self.runs)] if self.runs else []),
        ]
        for number, sample in enumerate(self.samples):
            repeated = number > 0 and sample.system == self.samples[0].system
            shown = sample.model_copy(update={"system": None}) if repeated else sample
            blocks.append(Verbatim(sample.variant or "original", format_transcript(shown)))
        return blocks
