"""What every result offers, so that one `Report`, one gate and one set of renderers serve all."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from shiftmap.core.run import Notice, Run
from shiftmap.report.blocks import Block
from shiftmap.report.wording import SMALLEST_P, count, dollars, shown_name

Verdict = Literal["worse", "better", "no_worse", "inconclusive"]

PValue = Annotated[float, AfterValidator(lambda p: max(p, SMALLEST_P))]

# undecided: too few items. unusable: the data cannot support any verdict.
Status = Literal["passed", "failed", "undecided", "unusable"]

# By name, what `--require` can read. None was not measured, and never passes.
Quantities = Mapping[str, float | str | None]


class ResultModel(BaseModel):
    """A frozen part of a result, whose fields are snake_case in Python and camelCase in JSON."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        json_schema_serialization_defaults_required=True,
        frozen=True,
        defer_build=True,
    )


class Check(ResultModel):
    """One thing that a gate looks at; a test case in JUnit."""

    name: str
    status: Status
    reason: str


class Gate(ResultModel):
    """What `--gate` and `--require` made of a result."""

    exit_status: Literal[0, 1, 3]
    checks: list[Check]


@dataclass(frozen=True)
class Scope:
    """Quantities of one subject, such as a target. A requirement must hold in each that it names.

    `groups` are the prefixes that select it, as "math" does in `math:regressions<=2`. The
    whole, which a requirement without a prefix reads, has the group "all".
    """

    subject: str
    groups: tuple[str, ...]
    quantities: Quantities
    # Those that lie within -1..1, so that `delta>=-3`, meant as points, is refused and not passed.
    shares: frozenset[str] = frozenset()
    # A quantity at its lowest and highest, given failed calls and unsure outputs. Both must agree.
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)


class JudgeUse(ResultModel):
    """What the command that made this report asked of its judge."""

    name: str
    simulated: bool
    calls: int
    failed: int = Field(description="Calls that gave no verdict. None of them counts as a zero.")
    reused: int = Field(description="Verdicts that the store had already.")
    cost: float | None = Field(description="US dollars; null when the price is unknown.")

    def describe(self) -> str:
        parts = [count(self.calls, "call")]
        if self.calls:
            parts.append(f"cost {dollars(self.cost)}")
        if self.failed:
            parts.append(f"{self.failed:,} failed")
        if self.reused:
            parts.append(f"{count(self.reused, 'verdict')} from the store")
        return f"Judged by {shown_name(self.name, self.simulated)}: {', '.join(parts)}."


class Result(ResultModel):
    schema_version: Literal[1] = 1
    warnings: list[Notice] = []
    gate: Gate | None = None
    judge: JudgeUse | None = Field(
        default=None, exclude_if=lambda use: use is None, description="Left out without a judge."
    )

    @abstractmethod
    def blocks(self) -> list[Block]:
        """Lay out the report, headline first."""

    @abstractmethod
    def checks(self) -> list[Check]:
        """List what `--gate` reads. An unusable check also stops a `--require` from passing."""

    @abstractmethod
    def scopes(self) -> list[Scope]:
        """List what `--require` reads."""


def widen_bounds(scopes: list[Scope], lenient: list[Scope]) -> list[Scope]:
    """Stretch each quantity's bounds to what it is with unsure outputs counted as right."""
    if not lenient:
        return scopes
    others = {(other.subject, name): other for other in lenient for name in other.quantities}
    widened = []
    for scope in scopes:
        bounds = dict(scope.bounds)
        for name, value in scope.quantities.items():
            other = others.get((scope.subject, name), scope)
            ends = value, other.quantities[name], *bounds.get(name, ()), *other.bounds.get(name, ())
            if numbers := [end for end in ends if isinstance(end, int | float)]:
                bounds[name] = min(numbers), max(numbers)
        widened.append(replace(scope, bounds=bounds))
    return widened


def warn_unfinished(run: Run, planned: int | None, cause: str | None = None) -> Notice:
    """Make the warning on a run that was cut short."""
    asked = run.trials.height
    made = f"{count(asked, 'call')} made"
    if planned and asked < planned:
        made = f"{asked:,} of {planned:,} calls made"
    return Notice(
        "unfinished",
        f"Run {run.info.id} ({run.label}) is unfinished{f', as {cause}' if cause else ''}: {made}."
        " The same command goes on from there.",
    )
