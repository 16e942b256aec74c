"""What people's labels say of a comparison, and of its scorer."""

from typing import Literal

from pydantic import Field

from shiftmap.readers.labels.frame import LabelKind
from shiftmap.report.result import ResultModel


class VersionAgreement(ResultModel):
    """How the scorer did on one version's outputs. The three shares add up to 1."""

    agreement: float
    false_passes: float = Field(description="Of graded scores: the mean excess, over the range.")
    false_fails: float = Field(description="Of graded scores: the mean shortfall, over the range.")
    kappa: float | None = Field(description="Cohen's, linearly weighted; null if nothing varies.")


class LabelledStratum(ResultModel):
    description: str = Field(description="What the scorer made of its items.")
    items: int
    labelled: int


class Disagreement(ResultModel):
    """A labelled item on which the scorer differs from people, in the scores' own units."""

    id: str
    score_a: float
    score_b: float
    label_a: str
    label_b: str
    input: str | None
    output_a: str | None
    output_b: str | None


class LabelFindings(ResultModel):
    """The correction by people's labels. Its rates are weighted for how the items were sampled."""

    kind: LabelKind
    reading: str | None = Field(description="How labels were put on the scores' scale, if need be.")
    items: int = Field(description="Compared items that are labelled for both versions.")
    unlabelled: int = Field(description="The other compared items whose outputs differ.")
    delta: float | None = Field(description="The corrected change; null if a stratum is empty.")
    interval: tuple[float, float] | None
    scorer_a: float | None = Field(description="A's score by the scorer alone.")
    scorer_b: float | None
    agreement: float | None
    kappa: float | None
    a: VersionAgreement | None
    b: VersionAgreement | None
    favours: Literal["a", "b"] | None = Field(description="Null unless the labels show a bias.")
    more_labels: int | None = Field(description="Items that would settle it, if like these.")
    regressions: int | None = Field(description="By people; null while any item is unlabelled.")
    improvements: int | None
    strata: list[LabelledStratum]
    disagreeing: int
    disagreements: list[Disagreement]
