"""The inputs and the envelope of `calculate`: a fixed contract, in percent and points."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field

from shiftmap.report.result import ResultModel

MOST_CHARACTERS = 5_000_000
LONGEST_LABEL = 60

MetricName = Literal["exact", "normalized", "contains", "numeric", "regex", "auto"]
Uri = Annotated[str, Field(json_schema_extra={"format": "uri"})]
# To JSON Schema, 5.0 is an integer. To a strict model it is not.
WHOLE = BeforeValidator(lambda sent: int(sent) if type(sent) is float and sent % 1 == 0 else sent)


class Closed(ResultModel):
    """A model that takes no keys but its own."""

    model_config = ConfigDict(extra="forbid")


class Arguments(Closed):
    """What a client sends: JSON keys only, and no coercion."""

    model_config = ConfigDict(strict=True, validate_by_name=False, allow_inf_nan=False)


class Inputs(Arguments):
    data: str = Field(
        max_length=MOST_CHARACTERS,
        description="The results as CSV, JSONL or a JSON array, with the columns id, expected,"
        " output_a and output_b, and optionally input and category. Rows that share an id are"
        " repeats of one item.",
    )
    metric: MetricName = Field(
        default="normalized",
        description="How an output is held against its expected value. For outputs that are"
        " sentences, choose auto: it finds the final answer first.",
    )
    tolerance: float = Field(
        default=0.01, ge=0, description="How far a number may be from the expected one."
    )
    label_a: str = Field(default="A", max_length=LONGEST_LABEL, description="The baseline's name.")
    label_b: str = Field(default="B", max_length=LONGEST_LABEL, description="The candidate's name.")
    max_listed: Annotated[int, Field(ge=1, le=500), WHOLE] = Field(
        default=50, description="The most items in each list."
    )


class Cells(Closed):
    both_correct: int
    only_a: int
    only_b: int
    both_wrong: int
    excluded: int = Field(description="Items that are flaky, or lack a score on either side.")


class Category(Closed):
    category: str
    n: int
    accuracy_a: float | None
    accuracy_b: float | None
    delta: float | None
    regressions: int
    improvements: int


class Changed(Closed):
    id: str
    category: str
    input: str
    expected: str
    output_a: str | None
    output_b: str | None


class Flaky(Closed):
    id: str
    runs_a: int
    runs_b: int
    note: str


class Ambiguous(Closed):
    id: str
    reason: str


class Tallies(Closed):
    format: Literal["csv", "jsonl", "json"]
    metric: str
    items: int = Field(description="How many different ids there are.")
    accuracy_a: float | None = Field(description="Percent, each item by its repeats' majority.")
    accuracy_b: float | None
    delta: float | None = Field(description="B's accuracy less A's, in points.")
    contingency: Cells
    mcnemar_p: float = Field(description="Exact and two-sided, of onlyA against onlyB.")
    significant: bool = Field(description="Of mcnemarP alone. The verdict is in the summary.")
    categories: list[Category]
    regressions: list[Changed]
    improvements: list[Changed]
    flaky: list[Flaky]
    ambiguous: list[Ambiguous]


class Tool(Closed):
    id: str
    name: str
    version: str


class Citation(Closed):
    title: str
    url: str
    note: str


class Links(Closed):
    human: Uri
    api: Uri
    openapi: Uri
    methodology: Uri

    @classmethod
    def under(cls, base_url: object) -> Self:
        """The links of the server at this address."""
        base = str(base_url).rstrip("/")
        return cls(
            human=f"{base}/",
            api=f"{base}/api/v1/calculate",
            openapi=f"{base}/openapi.json",
            methodology=f"{base}/methodology",
        )


class Envelope(Closed):
    schema_version: Literal["1.0"] = "1.0"
    tool: Tool
    computed_at: datetime
    inputs: dict[str, Any] = Field(description="As used, with the defaults filled in.")
    summary: str = Field(description="The verdict. It leads with any doubt about `result`.")
    result: Tallies
    units: dict[str, str]
    assumptions: list[str]
    sources: list[Citation]
    warnings: list[str]
    presentation: list[dict[str, Any]] = Field(description="The blocks that the report draws.")
    links: Links
