"""The options that a client may set: `Policy`, without anything that names a file or a function."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from shiftmap.core.policy import Policy
from shiftmap.report.envelope import LONGEST_LABEL, WHOLE, Arguments, MetricName


def _id_as_ref(given: Any) -> Any:
    """Lists of runs give each id as a number, and it may come back as one."""
    is_id = type(given) in (int, float) and 0 < given < 2**31 and given % 1 == 0
    return f"id:{given:.0f}" if is_id else given


Name = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]
_Word = Annotated[Name, Field(min_length=1)]
_RunId = Annotated[int, Field(ge=1, lt=2**31)]
Ref = Annotated[_Word, BeforeValidator(_id_as_ref, json_schema_input_type=_Word | _RunId)]
_Names = Annotated[list[Name], Field(max_length=20)]


class Scoring(Arguments):
    metric: MetricName | None = Field(
        default=None, description="By default the results' own scores, or else auto."
    )
    scorer: Name | None = Field(default=None, description="Which of their own scores to use.")
    tolerance: float = Field(
        default=Policy.tolerance, ge=0, description="How far a number may be from the expected one."
    )
    extract: Annotated[str, Field(max_length=2_000)] | None = Field(
        default=None, description="A pattern whose last match is the answer."
    )
    field: Name | None = Field(default=None, description="The JSON field that holds the answer.")
    scale: Annotated[list[float], Field(min_length=2, max_length=2)] | None = Field(
        default=None, description="The lowest and the highest of graded scores."
    )
    lower_is_better: bool | None = Field(
        default=None, description="A fall in the score is a gain. By default, as its name says."
    )
    by: _Names = Field(default=[], description="More columns to slice by.")
    margin: float | None = Field(
        default=None, ge=0, lt=100, description="The drop that you can accept, in points (3)."
    )
    gate: bool = Field(default=False, description="Add `gate`, with the exit status of --gate.")
    require: _Names = Field(default=[], description="Conditions for `gate`, such as accuracy>=0.9.")
    max_listed: Annotated[int, Field(ge=0, le=10_000), WHOLE] = Field(
        default=Policy.max_listed, description="The most items in each list."
    )

    def policy(self) -> Policy:
        given: dict[str, Any] = {
            name: value for name, value in self if name in Policy.__dataclass_fields__
        }
        return Policy().updated(given | {"scale": self.scale and tuple(self.scale)})


class Reading(Scoring):
    columns: Annotated[dict[Name, Name], Field(max_length=40)] = Field(
        default={}, description='Our names to the file\'s, such as {"output_b": "candidate"}.'
    )
    a: Name | None = Field(default=None, description="The baseline, among several versions.")
    b: Name | None = Field(default=None, description="The candidate, among several versions.")


class Pasted(Reading):
    data: str | None = Field(
        default=None, description="Results as text: CSV, TSV, JSONL, JSON, or a tool's log."
    )
    data_b: str | None = Field(default=None, description="The candidate's, if they come apart.")
    label_a: str | None = Field(
        default=None, max_length=LONGEST_LABEL, description="The baseline's name in the result."
    )
    label_b: str | None = Field(
        default=None, max_length=LONGEST_LABEL, description="The candidate's name in the result."
    )


class Stored(Scoring):
    baseline: Ref = Field(description="A stored run's id, version tag or pin.")
    candidate: Ref = Field(description="The same, for the run to hold against it.")


class Listing(BaseModel, extra="forbid"):
    project: Name | None = Field(default=None, description="Only this project's runs.")
    version: Name | None = Field(default=None, description="Only runs with this version tag.")
    limit: int = Field(default=20, ge=1, le=100_000, description="The most runs.")
