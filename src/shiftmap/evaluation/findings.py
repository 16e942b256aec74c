"""What an evaluation found: the fields of its result."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from shiftmap.report.result import Check, PValue, Result, ResultModel, Status
from shiftmap.store.evaluation_record import BaselineOrigin, DriftTest, RunOutcome

ShiftDirection = Literal["regression", "improvement", "changed", "none"]

NO_REGRESSION = "no regression"  # the check against the baseline


class KsResult(ResultModel):
    statistic: float
    p_value: PValue = Field(description="Exact under ties, and not corrected.")


class Creep(ResultModel):
    """The last few runs together, against the pinned or named run, or the best sustained level."""

    since_run_id: int | None = Field(description="The first run of that level.")
    since_version: str | None
    runs: int
    shift: float = Field(description="This run's pass rate, less that level's.")
    mean_shift: float
    p_value: PValue = Field(description="Corrected for the number of assertions.")
    significant: bool = Field(description="Below 0.01, and this run too is lower by the margin.")


class ShiftFigures(ResultModel):
    """Rates and means are over the prompts that both runs have, each prompt weighing the same.

    They are null when the runs have no scores to set side by side.
    """

    baseline_version: str | None
    baseline_pass_rate: float | None = None
    current_pass_rate: float | None = None
    shift: float | None = Field(None, description="The current pass rate, less the baseline's.")
    interval: tuple[float, float] | None = Field(None, description="About 95%, for `shift`.")
    baseline_mean: float | None = None
    current_mean: float | None = None
    mean_shift: float | None = None
    p_value: PValue | None = Field(description="Corrected for all that was tested with it.")
    raw_p_value: PValue | None = None
    significant: bool = Field(description="Whether pValue is below 0.05.")
    evidence: Literal["none", "significant", "strong"] = Field(description="Strong: below 0.01.")
    direction: ShiftDirection
    ks: KsResult | None = None
    creep: Creep | None = None


class AssertionShift(ShiftFigures):
    name: str
    baseline_pass_rate: float
    current_pass_rate: float
    shift: float
    interval: tuple[float, float] = Field(description="About 95%, for all assertions at once.")
    baseline_mean: float
    current_mean: float
    mean_shift: float
    p_value: PValue
    raw_p_value: PValue
    ks: KsResult
    reweighted: bool = Field(
        False, description="Weighing prompts alike gives other figures than the assertion's own."
    )


class EvaluationBaseline(ResultModel):
    run_id: int | None
    version: str | None
    chosen: BaselineOrigin
    created_at: datetime | None
    target: str | None
    calls: int
    errors: int
    pooled_run_ids: list[int] = Field(
        [], description="Earlier unchanged runs, which count with it in the comparison's figures."
    )


class ErrorShift(ResultModel):
    baseline: float
    current: float
    p_value: PValue
    rose: bool


class PromptShift(ResultModel):
    id: str
    name: str = Field("", description="The id if one was given, or else words of the prompt.")
    input: str | None
    baseline_pass_rate: float
    current_pass_rate: float


class BaselineComparison(ShiftFigures):
    """Pass rates are of outputs that pass every assertion, and means are on a scale of 0 to 1.

    `rawPValue`, `ks` and `creep` are those of the assertion that moved most clearly.
    """

    test: DriftTest
    paired: bool = Field(description="Several prompts: scores are shuffled within each.")
    margin: float = Field(description="A share of the range, or of an unbounded typical score.")
    prompts: int
    assertions: list[AssertionShift]
    error_rate: ErrorShift
    moved_prompts: list[PromptShift] = Field(description="Of several; the largest moves first.")


class AnswerMode(ResultModel):
    """One kind of answer."""

    label: str
    example: str = Field(description="The most typical output.")
    count: int
    share: float
    mean_score: float | None = Field(description="Over the assertions, from 0 to 1.")
    scores: dict[str, float | None] = Field(description="The mean under each assertion.")
    baseline_count: int | None = None
    baseline_share: float | None = None
    change: Literal["new", "gone", "grown", "shrunk", "steady"] | None = Field(
        None, description="Grown and shrunk need pValue below 0.05. Modes decide no verdict."
    )
    p_value: PValue | None = None


class Uq(ResultModel):
    baseline_comparison: BaselineComparison | None = Field(description="Null on a first run.")
    modes: list[AnswerMode]
    grouped_by: Literal["wording", "embedding"]


class ScoreBin(ResultModel):
    label: str
    baseline: int | None
    current: int


class AssertionResult(ResultModel):
    name: str
    type: str
    threshold: float
    scale: tuple[float, float]
    min_pass_rate: float
    pass_rate: float | None = Field(description="Among the outputs that have a score.")
    pass_rate_bounds: tuple[float, float] = Field(description="With the rest failing, or passing.")
    mean: float | None
    scored: int
    errors: int = Field(description="Failed calls, and outputs that the scorer failed on.")
    status: Status = Field(description="Of the pass rate against minPassRate.")
    reason: str
    distribution: list[ScoreBin]
    baseline_comparison: AssertionShift | None


class ShiftCause(ResultModel):
    """Something recorded that differs between the two runs."""

    what: Literal["prompt", "system", "model", "served_model", "settings", "commit"]
    summary: str
    diff: str | None = None


class ShiftExample(ResultModel):
    side: Literal["baseline", "current"]
    assertion: str
    score: float
    output: str


class Diagnosis(ResultModel):
    summary: str
    moved: list[str]
    probable_cause: str
    causes: list[ShiftCause]
    examples: list[ShiftExample]


class TrendValue(ResultModel):
    name: str
    pass_rate: float | None
    mean: float | None
    # Its scorer or threshold is not that of the run before, so the step is not the model's alone.
    redefined: bool = False


class TrendPoint(ResultModel):
    run_id: int
    version: str | None
    created_at: datetime
    outcome: RunOutcome
    pinned: bool
    assertions: list[TrendValue]


class EvaluationFindings(Result):
    passed: bool = Field(description="Every pass rate is high enough, and nothing regressed.")
    status: Status
    accepted: bool = Field(description="This run was pinned as the baseline, on request.")
    name: str
    project: str | None
    version: str | None
    run_id: int | None
    target: str | None
    simulated: bool
    prompts: int
    calls: int
    errors: int
    cost: float | None = Field(description="Of the model's calls, without the judge's.")
    pass_rate: float | None = Field(description="The share of outputs that pass every assertion.")
    pass_rate_bounds: tuple[float, float]
    pass_k: list[float] = Field([], description="That k outputs of a prompt all do, from k = 1 up.")
    assertions: list[AssertionResult]
    baseline: EvaluationBaseline | None
    uq: Uq
    diagnosis: Diagnosis | None
    findings: list[Check] = Field(description="All that `passed` rests on.")
    trend: list[TrendPoint] = Field([], description="Earlier runs and this one, oldest first.")
