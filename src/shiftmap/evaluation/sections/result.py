"""The result of an evaluation."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from shiftmap.evaluation.sections.trend import Point
from shiftmap.report.blocks import Block
from shiftmap.report.result import Check, Model, PValue, Result, Scope, Status

Direction = Literal["regression", "improvement", "changed", "none"]
Test = Literal["energy", "ks"]
# named: by `compare_against`. latest: the newest that passed, or else that was no regression.
Chosen = Literal["named", "pinned", "latest"]
Side = Literal["baseline", "current"]

NO_REGRESSION = "no regression"  # the check against the baseline


class Ks(Model):
    statistic: float
    p_value: PValue = Field(description="Exact under ties, and not corrected.")


class Creep(Model):
    """The last few runs together, against the pinned or named run, or the best sustained level."""

    since_run_id: int | None = Field(description="The first run of that level.")
    since_version: str | None
    runs: int
    shift: float = Field(description="This run's pass rate, less that level's.")
    mean_shift: float
    p_value: PValue = Field(description="Corrected for the number of assertions.")
    significant: bool = Field(description="Below 0.01, and this run too is lower by the margin.")


class Shift(Model):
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
    direction: Direction
    ks: Ks | None = None
    creep: Creep | None = None


class AssertionShift(Shift):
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
    ks: Ks


class Baseline(Model):
    run_id: int | None
    version: str | None
    chosen: Chosen
    created_at: datetime | None
    target: str | None
    calls: int
    errors: int
    pooled_run_ids: list[int] = Field(
        [], description="Earlier unchanged runs, which count with it in the comparison's figures."
    )


class ErrorShift(Model):
    baseline: float
    current: float
    p_value: PValue
    rose: bool


class PromptShift(Model):
    id: str
    input: str | None
    baseline_pass_rate: float
    current_pass_rate: float


class BaselineComparison(Shift):
    """Pass rates are of outputs that pass every assertion, and means are on a scale of 0 to 1.

    `rawPValue`, `ks` and `creep` are those of the assertion that moved most clearly.
    """

    test: Test
    paired: bool = Field(description="Several prompts: scores are shuffled within each.")
    margin: float = Field(description="A share of the range, or of an unbounded typical score.")
    prompts: int
    assertions: list[AssertionShift]
    error_rate: ErrorShift
    moved_prompts: list[PromptShift] = Field(description="Of several; the largest moves first.")


class Mode(Model):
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


class Uq(Model):
    baseline_comparison: BaselineComparison | None = Field(description="Null on a first run.")
    modes: list[Mode]
    grouped_by: Literal["wording", "embedding"]


class Bin(Model):
    label: str
    baseline: int | None
    current: int


class AssertionResult(Model):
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
    distribution: list[Bin]
    baseline_comparison: AssertionShift | None


class Cause(Model):
    """Something recorded that differs between the two runs."""

    what: Literal["prompt", "system", "model", "served_model", "settings", "commit"]
    summary: str
    diff: str | None = None


class Example(Model):
    side: Side
    assertion: str
    score: float
    output: str


class Diagnosis(Model):
    summary: str
    moved: list[str]
    probable_cause: str
    causes: list[Cause]
    examples: list[Example]


class Evaluation(Result):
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
    assertions: list[AssertionResult]
    baseline: Baseline | None
    uq: Uq
    diagnosis: Diagnosis | None
    findings: list[Check] = Field(description="All that `passed` rests on.")
    trend: list[Point] = Field([], description="Earlier runs and this one, oldest first.")

    def blocks(self) -> list[Block]:
        from shiftmap.evaluation.sections.layout import layout

        return layout(self)

    def checks(self) -> list[Check]:
        return self.findings

    def scopes(self) -> list[Scope]:
        overall = self.uq.baseline_comparison
        whole = _scope("", "all", self.pass_rate, self.pass_rate_bounds, overall, self.errors)
        parts = [
            _scope(it.name, it.name, it.pass_rate, it.pass_rate_bounds, shift, it.errors, it.mean)
            for it in self.assertions
            for shift in [it.baseline_comparison]
        ]
        return [whole, *parts]


def _scope(
    subject: str,
    group: str,
    pass_rate: float | None,
    bounds: tuple[float, float],
    shift: Shift | None,
    errors: int,
    *mean: float | None,
) -> Scope:
    quantities: dict[str, float | str | None] = {"pass_rate": pass_rate, "errors": errors}
    for name in ("direction", "shift", "mean_shift", "p_value"):
        quantities[name] = getattr(shift, name, None)
    if shift and shift.p_value is None:
        quantities["direction"] = None
    quantities |= zip(("mean",), mean, strict=False)
    shares = frozenset({"pass_rate", "shift", "p_value"})
    return Scope(subject, (group,), quantities, shares, {"pass_rate": bounds})
