"""What an evaluation asks of each output, and the scores of those kinds that need no model."""

import json
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, Literal, Self

import polars as pl
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, field_validator, model_validator
from pydantic.alias_generators import to_camel

from shiftmap.core.errors import Error
from shiftmap.core.options import METRICS, Policy
from shiftmap.core.schema import FLAG, SCORES, Flag
from shiftmap.scorers.function import call_each
from shiftmap.scorers.score import score

Type = Literal[
    "semantic",
    "auto",
    "exact",
    "normalized",
    "contains",
    "numeric",
    "regex",
    "json_schema",
    "length",
    "latency",
    "function",
    "score",
]
Score = Annotated[float, Field(ge=-1e15, le=1e15)]
Share = Annotated[float, Field(ge=0, le=1)]

# What the scoring functions read. Equal rows get one score.
SUBJECT = ("input", "expected", "output", "finish", "latency")

_OWN_KEYS = {
    "semantic": ("criterion",),
    **dict.fromkeys(METRICS, ("expected", "tolerance", "extract", "field")),
    "json_schema": ("json_schema",),
    "length": ("min", "max", "unit"),
    "latency": ("max",),
    "function": ("function", "expected", "version", "scale"),
    "score": ("version", "scale"),
}
# These decide what a score means for the verdict, not the score.
_JUDGING = {"name", "threshold", "min_pass_rate"}
# A limit this high was meant as milliseconds, and would pass everything.
_LONGEST_LATENCY = 500


class Assertion(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    type: Type
    name: str = Field("", description="By default made from the other keys.")
    threshold: Score | None = Field(None, description="The score that passes; 0.5 if unset.")
    min_pass_rate: Share | None = None
    criterion: str | None = None
    expected: str | None = None
    tolerance: Annotated[FiniteFloat, Field(ge=0)] | None = None
    extract: str | None = None
    field: str | None = None
    json_schema: dict[str, Any] | None = Field(None, alias="schema")
    min: Annotated[FiniteFloat, Field(ge=0)] | None = None
    max: Annotated[FiniteFloat, Field(ge=0)] | None = None
    unit: Literal["characters", "words"] | None = None
    function: Any = Field(None, exclude=True)
    version: str | None = Field(None, description="Change it whenever the scorer changes.")
    scale: tuple[Score, Score] | None = None

    @model_validator(mode="before")
    @classmethod
    def _bare_function(cls, given: Any) -> Any:
        return {"type": "function", "function": given} if callable(given) else given

    @field_validator("expected", mode="before")
    @classmethod
    def _as_text(cls, given: Any) -> Any:
        return expected_text(given)

    @field_validator("*")
    @classmethod
    def _whole_characters(cls, given: Any) -> Any:
        if isinstance(given, str):
            given.encode()  # half a surrogate pair raises a ValueError
        return given

    @model_validator(mode="after")
    def _complete(self) -> Self:
        own = _OWN_KEYS[self.type]
        for key in self.model_fields_set - {"type", *_JUDGING, *own}:
            if getattr(self, key) is not None:
                takes = ", ".join(own).replace("json_", "")
                raise ValueError(f"leave out {key}: the type {self.type} takes {takes}")
        if self.type == "semantic" and not (self.criterion or "").strip():
            raise ValueError("add a criterion, such as 'demonstrates empathy'")
        if self.type in ("length", "latency") and self.min is None and self.max is None:
            raise ValueError("add max" + (", min or both" if self.type == "length" else " seconds"))
        if self.type == "latency" and (self.max or 0) >= _LONGEST_LATENCY:
            raise ValueError(f"give max in seconds, under {_LONGEST_LATENCY}")
        if self.type == "score" and not self.name:
            raise ValueError("add the name that its scores are given under")
        if self.max is not None and (self.min or 0) > self.max:
            raise ValueError("give a min that is no more than max")
        if self.scale and self.scale[0] + 1e-9 >= self.scale[1]:
            raise ValueError("give the scale's lowest score first")
        bounds = self.scale or (None if self.type in ("function", "score") else (0, 1))
        if bounds and self.threshold is not None and not bounds[0] <= self.threshold <= bounds[1]:
            raise ValueError(f"give a threshold from {bounds[0]:g} to {bounds[1]:g}")
        object.__setattr__(self, "name", self.name.strip() or self._default_name())
        return self

    def _default_name(self) -> str:
        if self.type == "function":
            named = getattr(self.function, "func", self.function)
            name = getattr(named, "__name__", type(named).__name__).strip("<>")
            return self.function.rpartition(":")[2] if isinstance(named, str) else name
        words = self.criterion or " ".join(filter(None, (self.field, self.type, self.expected)))
        return " ".join(words.split())

    @property
    def is_built_in(self) -> bool:
        """Its scores follow from the stored outputs alone, at no cost."""
        return self.type not in ("semantic", "function", "score")

    @property
    def pass_mark(self) -> float:
        low, high = self.scale or (0, 1)
        return (low + high) / 2 if self.threshold is None else self.threshold

    def definition(self, scorer: str | None = None) -> str:
        """All that decides a score. `scorer` tells one judge or function from another."""
        keys = self.model_dump(mode="json", by_alias=True, exclude=_JUDGING, exclude_none=True)
        return json.dumps(keys | ({"scorer": scorer} if scorer else {}), sort_keys=True)

    @classmethod
    def defined(cls, definition: str, **judging: Any) -> Self:
        keys = json.loads(definition)
        keys.pop("scorer", None)
        return cls.model_validate(keys | judging)


def expected_text(given: Any) -> Any:
    """Several acceptable answers, a JSON value or a truth value, as the metrics read them."""
    if isinstance(given, list | tuple):
        given = [it if isinstance(it, str) else json.dumps(it) for it in given]
    return json.dumps(given, ensure_ascii=False) if isinstance(given, list | dict | bool) else given


def score_rows(assertion: Assertion, rows: pl.DataFrame) -> pl.DataFrame:
    """`schema.SCORES` for rows of `SUBJECT`, under a built-in assertion."""
    if assertion.type in METRICS:
        options = assertion.model_dump(include={"tolerance", "extract", "field"}, exclude_none=True)
        return score(_expecting(assertion, rows), Policy(metric=assertion.type, **options))
    if assertion.type == "json_schema":
        from shiftmap.scorers.json_schema import conforms

        return scores_of(conforms(rows["output"], assertion.json_schema or {}))
    outputs = rows["output"].str.strip_chars()
    if assertion.type == "latency":
        measured = rows["latency"]
    elif assertion.unit == "words":
        measured = outputs.str.count_matches(r"\S+")
    else:
        measured = outputs.str.len_chars()
    most = float("inf") if assertion.max is None else assertion.max
    # A blank output is an answer, and wrong, however short or quick.
    return scores_of(measured.is_between(assertion.min or 0, most) & (outputs != ""))


def call_function(assertion: Assertion, rows: pl.DataFrame) -> tuple[pl.DataFrame, str | None]:
    """As `score_rows` for a user's function, with what it first raised."""
    function: Callable[..., Any] = assertion.function
    raised: list[str] = []

    @wraps(function)
    def watched(*positional: Any, **named: Any) -> Any:
        try:
            return function(*positional, **named)
        except Exception as cause:
            raised.append(f"{type(cause).__name__}: {cause}")
            raise

    values = call_each(watched, _expecting(assertion, rows))["value"]
    otherwise = "it returned no number or truth value" if values.has_nulls() else None
    return scores_of(values), next(iter(raised), otherwise)


def scores_of(values: pl.Series) -> pl.DataFrame:
    """A null value is the scorer's failure."""
    failed = pl.when(pl.col("value").is_null()).then(pl.lit(Flag.SCORER_FAILED.value, FLAG))
    frame = values.cast(pl.Float64).alias("value").to_frame()
    return frame.with_columns(passed=None, answer=None, flag=failed).cast(SCORES)


def check_scorable(assertion: Assertion, expected: pl.Series) -> None:
    """Refuse, before any call is paid for, an assertion that could score no output."""
    if assertion.type not in (*METRICS, "json_schema"):
        return
    rows = pl.DataFrame({"expected": expected.unique()}).with_columns(
        input=pl.lit(""), output=pl.lit("{}"), finish=None, latency=0.0
    )
    fixes = {
        Flag.NO_EXPECTED: "give it an `expected` value, or give one to every prompt",
        Flag.NO_NUMBER: "give a number as the expected value",
        Flag.BAD_PATTERN: "give a valid regular expression as the expected value",
    }
    flags = score_rows(assertion, rows)["flag"].to_list()
    for flag, fix in fixes.items():
        if flag in flags:
            raise Error(f"the assertion {assertion.name!r} cannot be scored", fix=fix)


def _expecting(assertion: Assertion, rows: pl.DataFrame) -> pl.DataFrame:
    return (
        rows
        if assertion.expected is None
        else rows.with_columns(expected=pl.lit(assertion.expected))
    )
