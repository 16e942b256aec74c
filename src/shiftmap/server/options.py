"""What a client may send: the fields of the option models, narrowed to name no file or code."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, Field, StrictInt, create_model
from pydantic.fields import FieldInfo

from shiftmap.core.options import Policy, RunOptions, Usage, usage_of
from shiftmap.core.tasks import Task
from shiftmap.server.calculate.envelope import LONGEST_LABEL, WHOLE, Arguments, MetricName


def _id_as_ref(sent: Any) -> Any:
    """Lists of runs give each id as a number, and it may come back as one."""
    is_id = type(sent) in (int, float) and 0 < sent < 2**31 and sent % 1 == 0
    return f"id:{sent:.0f}" if is_id else sent


def _one_or_several(kind: Any) -> BeforeValidator:
    """Let a list be sent as its only value, or as null."""
    return BeforeValidator(
        lambda sent: [sent] if isinstance(sent, str) else [] if sent is None else sent,
        json_schema_input_type=kind | list[kind] | None,
    )


Name = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]
_Integer = Annotated[int, Field(le=2**63 - 1), WHOLE]
_Word = Annotated[Name, Field(min_length=1)]
_RunId = Annotated[int, Field(ge=1, lt=2**31)]
Ref = Annotated[_Word, BeforeValidator(_id_as_ref, json_schema_input_type=_Word | _RunId)]

# Anyone may send a request, so every type has a bound. An option not named here goes by its type.
_NARROWED: dict[object, Any] = {
    "metric": Annotated[list[MetricName], Field(max_length=20), _one_or_several(MetricName)],
    "scorer": Annotated[list[Name], Field(max_length=20), _one_or_several(Name)],
    "direction": Annotated[dict[Name, Literal["higher", "lower", "none"]], Field(max_length=100)]
    | None,
    "extract": Annotated[str, Field(max_length=2_000)] | None,
    int: _Integer,
    int | None: _Integer | None,
    StrictInt | None: _Integer | None,
    "max_listed": Annotated[int, Field(le=10_000), WHOLE],
    str | None: Name | None,
    tuple[str, ...]: Annotated[list[Name], Field(max_length=20)],
    tuple[float, float] | None: Annotated[list[float], Field(min_length=2, max_length=2)] | None,
    Mapping[str, str] | None: Annotated[dict[Name, Name], Field(max_length=40)] | None,
}


# An option whose value the command line shows as one of these could reach outside the request.
_OUTSIDE = ("FILE", "REF", "TARGET", "URL", "ADDRESS")
# The server sets these, or its allowance would not bound what is spent. `a` needs `against`.
_NOT_THE_CLIENTS = ("max_calls", "retries", "timeout", "dry_run", "progress", "a")


class OptionArguments(Arguments):
    """The base of the request models that take options."""

    def to_policy(self) -> Policy:
        options = {name: value for name, value in self if name in Policy.model_fields}
        text = options.pop("labels", None) or ""
        labels = text.encode(errors="replace") if text.strip() else None  # bytes are never a path
        return Policy(labels=labels, **options)


def _build_model(fields: Mapping[str, FieldInfo]) -> type[OptionArguments]:
    narrowed = {
        name: _narrow(name, field) for name, field in fields.items() if _is_open(name, field)
    }
    return create_model("OptionArguments", __base__=OptionArguments, **narrowed)


def _is_open(name: str, field: FieldInfo) -> bool:
    metavar = usage_of(field).metavar or ""
    return name in _NARROWED or not any(word in metavar for word in _OUTSIDE)


def _narrow(name: str, field: FieldInfo) -> Any:
    kind = _NARROWED.get(name) or _NARROWED.get(field.annotation, field.annotation)
    bounds = [part for part in field.metadata if not isinstance(part, Usage | BeforeValidator)]
    default = [] if field.default == () else field.default
    return Annotated[kind, *bounds, Field(description=field.description)], default


if TYPE_CHECKING:
    _ForFiles = OptionArguments
    _ForStored = OptionArguments
    ScenarioOptions = OptionArguments
else:
    _ForFiles = _build_model(Policy.fields_for(Task.COMPARE_FILES))
    _ForStored = _build_model(Policy.fields_for(Task.COMPARE_STORED))
    _fields = RunOptions.fields_for(Task.SCENARIO) | Policy.fields_for(Task.SCENARIO)
    ScenarioOptions = _build_model(
        {name: field for name, field in _fields.items() if name not in _NOT_THE_CLIENTS}
    )


_Labels = Annotated[
    str | None,
    Field(description="People's labels as text: a table of id, version, label, or of id, winner."),
]


class CompareRequest(_ForFiles):
    """Results as text, and how to compare them."""

    data: str | None = Field(
        default=None, description="Results as text: CSV, TSV, JSONL, JSON, or a tool's log."
    )
    data_b: str | None = Field(default=None, description="The candidate's, if they come apart.")
    labels: _Labels = None
    label_a: str | None = Field(
        default=None, max_length=LONGEST_LABEL, description="The baseline's name in the result."
    )
    label_b: str | None = Field(
        default=None, max_length=LONGEST_LABEL, description="The candidate's name in the result."
    )


class CompareStoredRequest(_ForStored):
    """Two stored runs, and how to compare them."""

    baseline: Ref = Field(description="A stored run's id, version tag or pin.")
    candidate: Ref = Field(description="The same, for the run to hold against it.")
    labels: _Labels = None


class RunsRequest(BaseModel, extra="forbid"):
    project: Name | None = Field(default=None, description="Only this project's runs.")
    version: Name | None = Field(default=None, description="Only runs with this version tag.")
    limit: int = Field(default=20, ge=1, le=100_000, description="The most runs.")


# The options of a comparison that are lists, pairs or mappings, by their JSON keys.
COMPOUND_OPTIONS = {
    CompareRequest.model_fields[name].alias or name: name
    for name, field in Policy.fields_for(Task.COMPARE_FILES).items()
    if _is_open(name, field)
    and {tuple, Mapping} & set(map(get_origin, (field.annotation, *get_args(field.annotation))))
}
