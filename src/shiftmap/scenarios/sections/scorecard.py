"""What a map finds of one target. Rates are of the first round, which every variant has."""

from typing import Literal

from pydantic import Field, computed_field

from shiftmap.core.run import Notice
from shiftmap.report.result import Model, PValue, Verdict
from shiftmap.scenarios.sections import words as map_words


class Accuracy(Model):
    value: float | None = None
    interval: tuple[float, float] | None = Field(default=None, description="95%, over cases.")


class Shift(Model):
    level: str
    against: str = Field(description="The baseline, or on an ordinal axis the level before.")
    expected: bool = Field(description="Whether the correct answer moves here too.")
    p_value: PValue = Field(description="Corrected for the other axes and levels.")
    confirmed: bool = Field(description="False if the axis shifts and this is its likeliest level.")


class Rate(Model):
    share: float
    noise: float | None = Field(description="How far asking again would move it, 95% of the time.")


class Level(Model):
    level: str
    variants: int
    accuracy: float | None
    answers: dict[str, Rate]


class AxisCard(Model):
    name: str
    kind: Literal["nominal", "ordinal"]
    role: Literal["causal", "invariant"]
    shifts: list[Shift]
    p_value: PValue | None = Field(description="For shifts where the correct answer stays.")
    spurious_change: float | None
    missed_change: float | None
    unmeasured: str | None = Field(description="Why finding no flaw here shows nothing.")
    levels: list[Level]

    @property
    def shifts_unexpectedly(self) -> bool:
        """Whether answers shift where they should not. The flaw may be named on another axis."""
        return not all(shift.expected for shift in self.shifts)


class Variant(Model):
    variant: str
    input: str
    system: str | None
    history: str | None
    expected: str | None


class Exchange(Variant):
    output: str


class Flaw(Model):
    kind: Literal["shift", "ignored", "backwards"]
    axis: str
    level: str
    against: str
    context: dict[str, list[str]] = Field(description="The levels of other axes where it shows.")
    combined_with: list[str] = Field(
        default=[], description="The invariant axes in `context`: the flaw needs them together."
    )
    answer: str = Field(description="Whose rates these are: an answer, 'wrong' or 'other'.")
    rate: float
    against_rate: float
    cases: int
    changed_cases: int
    consistent: bool = Field(description="The level pushes answers the same way across cases.")
    example: tuple[Exchange, Exchange]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def summary(self) -> str:
        return map_words.flaw(self)


class GridCell(Model):
    row: str
    column: str
    share: float


class Grid(Model):
    """The share of one answer, or of right ones, over two axes."""

    rows: str
    columns: str
    answer: str
    cells: list[GridCell]


class Scorecard(Model):
    target: str
    group: str
    run_id: int | None
    simulated: bool
    cases: int
    calls: int
    errors: int = Field(description="Failed calls.")
    accuracy: Accuracy
    answered: float | None = Field(description="The share of calls that gave a readable answer.")
    spurious_change: float | None
    missed_change: float | None
    invariant_shifts: int | None = Field(description="Shifts where the correct answer stays.")
    unusable: Notice | None
    axes: list[AxisCard]
    flaws: list[Flaw]
    grid: Grid | None


class Divergence(Model):
    axis: str
    level: str
    share: float = Field(description="Of pairs of answers that differ between the targets.")
    p_value: PValue


class Contrast(Model):
    """A later target against the first."""

    a: str
    b: str
    verdict: Verdict | None = Field(description="On accuracy; null without correct answers.")
    delta: float | None
    divergences: list[Divergence] | None = Field(description="Null if none could have shown.")
    gained: list[str] = Field(description="Flaws found in B alone.")
    lost: list[str]
