"""What defines an evaluation, whether it is written in Python, in YAML or in a request."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import polars as pl
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from shiftmap.core.errors import Error
from shiftmap.evaluation.analysis.assessment import MIN_PASS_RATE
from shiftmap.evaluation.sections.result import Test
from shiftmap.readers.items import hashed, repeats
from shiftmap.scorers.base import VERDICT_KEYS, ExpectedText, Scorer, Share
from shiftmap.scorers.catalog import AnyScorer, all_keys
from shiftmap.targets.replies import storable

if TYPE_CHECKING:
    from shiftmap.core.yaml_document import Document

# Each is shuffled ten thousand times for each assertion. More are a job for a dataset run.
MOST_OUTPUTS = 20_000
MOST_ASSERTIONS = 100
# PostgreSQL cannot index much more, at four bytes a character.
_LONGEST_NAME = 300

_Checked = TypeVar("_Checked", bound=BaseModel)


class Strict(BaseModel):
    model_config = ConfigDict(**Scorer.model_config)

    @field_validator("*")
    @classmethod
    def _storable(cls, given: Any) -> Any:
        return storable(given) if isinstance(given, str) else given


class Prompt(Strict):
    """Text alone stands for `input`."""

    input: str | None = None
    id: str | None = Field(None, description="Keeps it the same prompt, however it is reworded.")
    expected: ExpectedText = None

    @model_validator(mode="before")
    @classmethod
    def _bare_text(cls, given: Any) -> Any:
        return {"input": given} if isinstance(given, str) else given


class Judging(Strict):
    """All that does not depend on where the outputs come from."""

    name: str | None = Field(None, description="Runs of one name are compared with each other.")
    project: Annotated[str, Field(max_length=_LONGEST_NAME)] | None = None
    version: Annotated[str, Field(max_length=_LONGEST_NAME)] | None = None
    assertions: Annotated[list[AnyScorer], Field(max_length=MOST_ASSERTIONS)] = []
    min_pass_rate: Share = MIN_PASS_RATE
    test: Test = "energy"
    margin: Annotated[float, Field(ge=0, lt=100)] | None = Field(None, description="In points.")
    accept: bool = Field(False, description="Pin this run as the baseline, if it is good enough.")
    system: str | None = None

    @field_validator("name", "project", "version")
    @classmethod
    def _blank_is_unset(cls, given: str | None) -> str | None:
        return given or None  # as an unset variable in a CI script gives


class Spec(Judging):
    prompt: Annotated[list[Prompt], Field(min_length=1)]
    runs: Annotated[int, Field(ge=1)] = 20

    @field_validator("prompt", "assertions", mode="before")
    @classmethod
    def _one_or_several(cls, given: Any) -> Any:
        return [given] if isinstance(given, str | Mapping) or callable(given) else given


def checked(kind: type[_Checked], given: Any, document: "Document | None" = None) -> _Checked:
    try:
        return kind.model_validate(given)
    except ValidationError as failure:
        from shiftmap.core.yaml_document import Document

        keys = [*kind.model_fields, *all_keys(), *VERDICT_KEYS, "type", *Prompt.model_fields]
        raise (document or Document("evaluate")).invalid(failure, keys) from None


def settled(assertions: Sequence[Scorer], min_pass_rate: float) -> list[Scorer]:
    """Each with a name of its own, and with the pass rate that it needs."""
    if not assertions:
        raise Error(
            "there are no assertions, so nothing could fail",
            code="invalid_spec",
            fix='add one, such as {"type": "contains", "expected": "sorry"}',
        )
    found: dict[str, Scorer] = {}
    for it in assertions:
        name, copy = it.name, 1
        while name in found:
            name = f"{it.name} #{(copy := copy + 1)}"
        needed = min_pass_rate if it.min_pass_rate is None else it.min_pass_rate
        found[name] = it.model_copy(update={"name": name, "min_pass_rate": needed})
    return list(found.values())


def name_of(given: str | None, assertions: Sequence[Scorer]) -> str:
    """An evaluation with no name is known by its assertions, which outlast a prompt's wording."""
    name = given or ", ".join(sorted(it.name for it in assertions))
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[: _LONGEST_NAME - 20]}… {digest_of([name])}"


def digest_of(texts: Sequence[str]) -> str:
    return hashlib.sha256(repr(sorted(texts)).encode()).hexdigest()[:16]


def keyed(prompts: Sequence[Prompt], times: int = 1) -> pl.DataFrame:
    """A row with its key, `input` and `expected` for each prompt, each so many times over."""
    if len(prompts) * times > MOST_OUTPUTS:
        raise Error(
            f"an evaluation takes at most {MOST_OUTPUTS:,} outputs",
            code="too_large",
            found=f"{len(prompts) * times:,}",
            fix="lower runs, or run the prompts as a dataset with `shiftmap run --against`",
        )
    columns = {name: [getattr(it, name) for it in prompts] for name in Prompt.model_fields}
    frame = pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
    frame = frame.with_columns(text=hashed(frame["input"]))
    frame = frame.with_columns(item=pl.coalesce("id", "text"))
    clashing = frame.filter(pl.struct("text", "expected").n_unique().over("item") > 1)
    if clashing.height:
        raise Error(
            "two prompts have one id or text, but differ in their input or expected value",
            code="conflicting_id",
            found=(clashing["id"][0] or clashing["input"][0] or "")[:80],
            fix="give each an id of its own",
        )
    rows = frame[pl.int_range(frame.height * times, eager=True) // times]
    return rows.select(
        "item", variant=pl.lit(""), repeat=repeats(rows["item"]), input="input", expected="expected"
    )
