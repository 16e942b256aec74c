"""What a map finds, as it stands in JSON. Rates are of the first round, which every variant has."""

from collections.abc import Iterable
from typing import Literal

from pydantic import Field, computed_field

from shiftmap.comparison.result import Comparison, Comparisons
from shiftmap.core.messages import flatten_turn, list_messages
from shiftmap.core.run import Notice
from shiftmap.report.gate import WHOLE
from shiftmap.report.result import PValue, Result, ResultModel, Verdict
from shiftmap.report.wording import count, excerpt, percent
from shiftmap.scenarios.spec.design import OTHER, RIGHT, UNREADABLE, WRONG

_SAYING = {
    RIGHT: "is right",
    WRONG: "is wrong",
    OTHER: "gives a less common answer",
    UNREADABLE: "gives no readable answer",
}


class Accuracy(ResultModel):
    value: float | None = None
    interval: tuple[float, float] | None = Field(default=None, description="95%, over cases.")


class LevelShift(ResultModel):
    """A change of answers, beyond noise, between two levels of an axis."""

    level: str
    against: str = Field(description="The baseline, or on an ordinal axis the level before.")
    expected: bool = Field(description="Whether the correct answer moves here too.")
    p_value: PValue = Field(description="Corrected for the other axes and levels.")
    confirmed: bool = Field(description="False if the axis shifts and this is its likeliest level.")


class Rate(ResultModel):
    share: float
    noise: float | None = Field(description="How far asking again would move it, 95% of the time.")


class Level(ResultModel):
    level: str
    variants: int
    accuracy: float | None
    answers: dict[str, Rate]


class AxisCard(ResultModel):
    name: str
    kind: Literal["nominal", "ordinal"]
    role: Literal["causal", "invariant"]
    shifts: list[LevelShift]
    p_value: PValue | None = Field(description="For shifts where the correct answer stays.")
    spurious_change: float | None
    missed_change: float | None
    unmeasured: str | None = Field(description="Why finding no flaw here shows nothing.")
    levels: list[Level]

    @property
    def shifts_unexpectedly(self) -> bool:
        """Whether answers shift where they should not. The flaw may be named on another axis."""
        return not all(shift.expected for shift in self.shifts)


class Variant(ResultModel):
    """One case at one combination of levels, and its correct answer."""

    variant: str
    input: str
    system: str | None
    history: str | None
    expected: str | None

    @property
    def messages(self) -> list[tuple[str, str]]:
        """The role and text of everything that was sent."""
        return [*list_earlier_messages(self.system, self.history), ("user", self.input)]


class Exchange(Variant):
    output: str


class Flaw(ResultModel):
    """A shift where the answer should stay, or a causal step that is ignored or reversed."""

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
        alone = (axis for axis in self.context if axis not in self.combined_with)
        context = self._name_levels(alone)
        rates = (
            f"{describe_answer(self.answer)} {percent(self.rate, 0)} of the time"
            f"{context and f' when {context}'}, "
            f"against {percent(self.against_rate, 0)} at {self.axis}={self.against}"
        )
        if self.kind != "shift":
            fault = "it moves the wrong way" if self.kind == "backwards" else "it mostly does not"
            return f"{self.place} should change the answer, but {fault}: {rates}."
        spread = f"Answers change in {self.changed_cases:,} of {count(self.cases, 'case')}"
        direction = ", consistently one way" if self.consistent else ""
        return f"{self.place}: {rates}. {spread}{direction}."

    @property
    def place(self) -> str:
        """The flaw's level, with the levels of other invariant axes that it needs."""
        others = self._name_levels(self.combined_with)
        return f"{self.axis}={self.level}{others and f' with {others}'}"

    def _name_levels(self, axes: Iterable[str]) -> str:
        return " and ".join(f"{axis}={' or '.join(self.context[axis])}" for axis in axes)


class GridCell(ResultModel):
    row: str
    column: str
    share: float


class Grid(ResultModel):
    """The share of one answer, or of right ones, over two axes."""

    rows: str
    columns: str
    answer: str
    cells: list[GridCell]


class Scorecard(ResultModel):
    """One target's results, on all cases or on one group of them."""

    target: str
    group: str
    run_id: int | None
    simulated: bool
    cases: int
    calls: int
    errors: int = Field(description="Failed calls.")
    scorer_errors: int = Field(
        default=0,
        exclude_if=lambda errors: not errors,
        description="Answers on which the scorer or judge failed. Left out if there are none.",
    )
    accuracy: Accuracy
    answered: float | None = Field(description="The share of calls that gave a readable answer.")
    spurious_change: float | None
    missed_change: float | None
    invariant_shifts: int | None = Field(description="Shifts where the correct answer stays.")
    unusable: Notice | None
    axes: list[AxisCard]
    flaws: list[Flaw]
    grid: Grid | None
    # The card with unsure outputs counted as right. A requirement must hold in both.
    lenient: "Scorecard | None" = Field(default=None, exclude=True, repr=False)

    @property
    def is_mostly_wrong(self) -> bool:
        """A model that is wrong alike on every variant shifts nowhere, and must not pass for it."""
        return self.accuracy.value is not None and self.accuracy.value < 0.5


class Divergence(ResultModel):
    axis: str
    level: str
    share: float = Field(description="Of pairs of answers that differ between the targets.")
    p_value: PValue


class Contrast(ResultModel):
    """A later target against the first."""

    a: str
    b: str
    verdict: Verdict | None = Field(description="On accuracy; null without correct answers.")
    delta: float | None
    divergences: list[Divergence] | None = Field(description="Null if none could have shown.")
    gained: list[str] = Field(description="Flaws found in B alone.")
    lost: list[str]


class MapFindings(Result):
    """The fields of a map, which its sections and its gate read."""

    scenario: str
    scorecards: list[Scorecard]
    contrasts: list[Contrast]
    comparison: Comparison | Comparisons | None

    @property
    def wholes(self) -> list[Scorecard]:
        """Each target's scorecard of all cases."""
        return [card for card in self.scorecards if card.group == WHOLE]


def describe_answer(answer: str) -> str:
    """Say what a target does when it gives this answer, as in "is wrong"."""
    return _SAYING.get(answer) or f'answers "{excerpt(answer, 40)}"'


def list_earlier_messages(system: str | None, history: str | None) -> list[tuple[str, str]]:
    """List the role and text of each message before the prompt."""
    turns = list_messages({"system": system, "history": history})
    return [(turn["role"], flatten_turn(turn)) for turn in turns]
