"""What a comparison finds in fields and classes. Scores are shares, from 0 to 1."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from shiftmap.report.result import PValue, ResultModel, Verdict
from shiftmap.stats.paired import ChangeEstimate

# The evidence's columns for the class that an item expects, and those that A and B gave.
CLASS_FACETS = ("expected_class", "class_a", "class_b")
NO_LABEL = "(no label)"

# Each is a column of the evidence, and a filter on a page.
_MOST_LINKED_FIELDS = 5


class PartChange(ResultModel):
    """The change in one part of the answers, tested in one family with the slices."""

    name: str
    items: int
    a: float
    b: float
    delta: float
    interval: tuple[float, float] | None = Field(description="Not corrected for the others.")
    p_value: PValue | None
    adjusted_p_value: PValue | None
    verdict: Verdict

    @property
    def title(self) -> str:
        return self.name


class FieldOutcomes(ResultModel):
    """The share of items on which one version got a field wrong in each way."""

    missing: float = Field(description="Absent or null, or the output holds no JSON.")
    wrong: float
    invented: float = Field(description="Given where none, or null, is expected.")


class FieldChange(PartChange):
    """How often each version gets a field right, on the items that expect or were given it."""

    outcomes_a: FieldOutcomes
    outcomes_b: FieldOutcomes

    @property
    def title(self) -> str:
        return f"field {self.name}"


class FieldDifference(ResultModel):
    """One value on which an item's two outputs differ. Values are JSON, or null if absent."""

    place: str
    expected: str | None
    a: str | None
    b: str | None


class ClassChange(PartChange):
    """One class, with the items that expect it. `a`, `b` and the verdict are about its recall."""

    precision_a: float
    precision_b: float
    f1_a: float
    f1_b: float

    @property
    def title(self) -> str:
        return f"class {self.name}"


class Confusion(ResultModel):
    """How many items of one class each version took for another. Repeats share their item."""

    expected: str
    answer: str | None = Field(description="Null for an output that gives none of the labels.")
    a: float
    b: float


class ClassFindings(ResultModel):
    macro_f1: PartChange = Field(description="Without a test if the run could stop early.")
    labels: list[ClassChange] = Field(description="The worst first.")
    confusions: list[Confusion] = Field(
        description="Among the classes of the ten that grew most, the largest growth first."
    )


def describe_test(
    a: float, b: float, change: ChangeEstimate | None, verdict: Verdict
) -> dict[str, Any]:
    """Give the fields of a `PartChange`, apart from its name and items."""
    return {
        "a": round(a, 12),
        "b": round(b, 12),
        "delta": round(b - a, 12) + 0.0,
        "interval": change and (change.low, change.high),
        "p_value": change and change.p,
        "adjusted_p_value": change and change.adjusted_p,
        "verdict": verdict,
    }


def list_linked_fields(fields: Sequence[PartChange]) -> list[str]:
    """Name the fields whose changes the evidence records: the worst of those that moved."""
    moved = [field.name for field in fields if field.verdict in ("worse", "better")]
    return moved[:_MOST_LINKED_FIELDS]


def name_field_facet(field: str) -> str:
    return f"field {field}"


def rank_worst_first(part: PartChange) -> tuple[bool, float, str]:
    return part.verdict != "worse", part.delta, part.name
