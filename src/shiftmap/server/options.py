"""What a client may send: the fields of `Policy`, narrowed to name no file or function."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, create_model
from pydantic.fields import FieldInfo

from shiftmap.core.options import Policy, Usage
from shiftmap.core.tasks import Task
from shiftmap.server.calculate.envelope import LONGEST_LABEL, WHOLE, Arguments, MetricName


def _id_as_ref(given: Any) -> Any:
    """Lists of runs give each id as a number, and it may come back as one."""
    is_id = type(given) in (int, float) and 0 < given < 2**31 and given % 1 == 0
    return f"id:{given:.0f}" if is_id else given


Name = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]
_Word = Annotated[Name, Field(min_length=1)]
_RunId = Annotated[int, Field(ge=1, lt=2**31)]
Ref = Annotated[_Word, BeforeValidator(_id_as_ref, json_schema_input_type=_Word | _RunId)]

# Anyone may send a request, so every type has a bound. An option not named here goes by its type.
_NARROWED: dict[object, Any] = {
    "metric": MetricName | None,
    "extract": Annotated[str, Field(max_length=2_000)] | None,
    int: Annotated[int, Field(le=2**63 - 1), WHOLE],
    "max_listed": Annotated[int, Field(le=10_000), WHOLE],
    str | None: Name | None,
    tuple[str, ...]: Annotated[list[Name], Field(max_length=20)],
    tuple[float, float] | None: Annotated[list[float], Field(min_length=2, max_length=2)] | None,
    Mapping[str, str] | None: Annotated[dict[Name, Name], Field(max_length=40)] | None,
}


class PolicyArguments(Arguments):
    def policy(self) -> Policy:
        return Policy(**{name: value for name, value in self if name in Policy.model_fields})


def arguments_for(task: Task) -> type[PolicyArguments]:
    """A request model with each field of `Policy` that the task reads."""
    fields = {name: _narrowed(name, field) for name, field in Policy.fields_for(task).items()}
    return create_model("PolicyArguments", __base__=PolicyArguments, **fields)


def _narrowed(name: str, field: FieldInfo) -> Any:
    kind = _NARROWED.get(name) or _NARROWED.get(field.annotation, field.annotation)
    bounds = [part for part in field.metadata if not isinstance(part, Usage | BeforeValidator)]
    default = [] if field.default == () else field.default
    return Annotated[kind, *bounds, Field(description=field.description)], default


if TYPE_CHECKING:
    _ForFiles = PolicyArguments
    _ForStored = PolicyArguments
else:
    _ForFiles, _ForStored = arguments_for(Task.COMPARE_FILES), arguments_for(Task.COMPARE_STORED)


class Pasted(_ForFiles):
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


class Stored(_ForStored):
    baseline: Ref = Field(description="A stored run's id, version tag or pin.")
    candidate: Ref = Field(description="The same, for the run to hold against it.")


class Listing(BaseModel, extra="forbid"):
    project: Name | None = Field(default=None, description="Only this project's runs.")
    version: Name | None = Field(default=None, description="Only runs with this version tag.")
    limit: int = Field(default=20, ge=1, le=100_000, description="The most runs.")
