"""The parts of a scenario, in the shapes that YAML and Python both write."""

from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    WithJsonSchema,
    model_validator,
)
from typing_extensions import TypeAliasType

Kind = Literal["nominal", "ordinal"]
Perturbation = Literal["typos", "letter_case", "distractor", "option_order"]


def _as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return (
        "" if value is None else str(value) if isinstance(value, int | float | Decimal) else value
    )


Text = Annotated[
    str,
    BeforeValidator(_as_text),
    WithJsonSchema({"type": ["string", "number", "boolean", "null"]}),
]
Number = Annotated[
    Decimal, Field(gt=-(10**18), lt=10**18, decimal_places=10), WithJsonSchema({"type": "number"})
]


class Part(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, use_attribute_docstrings=True
    )


class Range(Part):
    """The numbers from `from` to `to`, both included."""

    start: Number = Field(alias="from")
    to: Number
    step: Number = Decimal(1)

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.step <= 0 or self.to < self.start:
            raise ValueError("give the smaller number as `from`, and a `step` above 0")
        return self


def _value_form(value: Any) -> str:
    return "<record>" if isinstance(value, dict) else "<text>"


def _slot_form(slot: Any) -> str:
    if isinstance(slot, dict):
        return "<range>" if {"from", "to"} <= slot.keys() else "<map>"
    return "<range>" if isinstance(slot, Range) else "<list>"


def _rule_form(rule: Any) -> str:
    if isinstance(rule, dict):
        computed = "expression" in rule and not isinstance(rule["expression"], dict)
        return "<computed>" if computed else "<table>"
    return "<computed>" if isinstance(rule, Computed) else "<text>"


Value = Annotated[
    Annotated[Text, Tag("<text>")] | Annotated[dict[Text, Text], Tag("<record>")],
    Discriminator(_value_form),
]
Slot = Annotated[
    Annotated[list[Value], Tag("<list>")]
    | Annotated[Range, Tag("<range>")]
    | Annotated[dict[Text, Value], Tag("<map>")],
    Discriminator(_slot_form),
]


class Computed(Part):
    expression: Text
    """Arithmetic, comparisons and `a if test else b` over the variables."""


Rule = TypeAliasType(
    "Rule",
    Annotated[
        Annotated[Text, Tag("<text>")]
        | Annotated[Computed, Tag("<computed>")]
        | Annotated["dict[str, dict[Text, Rule]]", Tag("<table>")],
        Discriminator(_rule_form),
    ],
)


class Answer(Part):
    """How to read an output, and what it should say."""

    field: str | None = None
    """The JSON field that holds the answer."""
    extract: str | None = None
    """A regular expression whose last match is the answer."""
    judge: str | None = None
    """A question about each output, which the `--judge` model answers with one of `choices`."""
    type: Literal["choice", "number", "text"] | None = None
    """By default choice with `choices`, and otherwise whatever each correct answer is."""
    choices: list[Text] = []
    """The answers that a model may give."""
    tolerance: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """How far a number may be from the correct one. By default, 0.01."""
    correct: Rule | None = None
    """An answer, `{expression: ...}`, or `{variable: {value: ...}}`. Without it, every axis is
    invariant."""


class Turn(Part):
    """A message before the prompt: one of `user` and `assistant`."""

    user: Text | None = None
    assistant: Text | None = None

    @model_validator(mode="after")
    def _one_speaker(self) -> Self:
        if (self.user is None) == (self.assistant is None):
            raise ValueError("write each turn as `- user: ...` or `- assistant: ...`")
        return self

    @property
    def role(self) -> str:
        return "assistant" if self.user is None else "user"

    @property
    def text(self) -> str:
        return self.user or self.assistant or ""
