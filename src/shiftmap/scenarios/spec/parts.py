"""The keys of a scenario and their parts, in the shapes that YAML and Python both write."""

from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    PrivateAttr,
    Tag,
    WithJsonSchema,
    field_validator,
    model_validator,
)
from typing_extensions import TypeAliasType

from shiftmap.core.yaml_document import Document

AxisKind = Literal["nominal", "ordinal"]
Perturbation = Literal["typos", "letter_case", "distractor", "option_order"]


def _as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return (
        "" if value is None else str(value) if isinstance(value, int | float | Decimal) else value
    )


SpecText = Annotated[
    str,
    BeforeValidator(_as_text),
    WithJsonSchema({"type": ["string", "number", "boolean", "null"]}),
]
Number = Annotated[
    Decimal, Field(gt=-(10**18), lt=10**18, decimal_places=10), WithJsonSchema({"type": "number"})
]


class SpecPart(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, use_attribute_docstrings=True
    )


class Range(SpecPart):
    """The numbers from `from` to `to`, both included."""

    start: Number = Field(alias="from")
    to: Number
    step: Number = Decimal(1)

    @model_validator(mode="after")
    def _check_rises(self) -> Self:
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


SlotValue = Annotated[
    Annotated[SpecText, Tag("<text>")] | Annotated[dict[SpecText, SpecText], Tag("<record>")],
    Discriminator(_value_form),
]
SlotSpec = Annotated[
    Annotated[list[SlotValue], Tag("<list>")]
    | Annotated[Range, Tag("<range>")]
    | Annotated[dict[SpecText, SlotValue], Tag("<map>")],
    Discriminator(_slot_form),
]


class Computed(SpecPart):
    expression: SpecText
    """Arithmetic, comparisons and `a if test else b` over the variables."""


ValueRule = TypeAliasType(
    "ValueRule",
    Annotated[
        Annotated[SpecText, Tag("<text>")]
        | Annotated[Computed, Tag("<computed>")]
        | Annotated["dict[str, dict[SpecText, ValueRule]]", Tag("<table>")],
        Discriminator(_rule_form),
    ],
)


class AnswerSpec(SpecPart):
    """How to read an output, and what it should say."""

    field: str | None = None
    """The JSON field that holds the answer."""
    extract: str | None = None
    """A regular expression whose last match is the answer."""
    tool: bool = False
    """The answer is the tool that is called, or `none`. With `choices`, other tools are ignored."""
    argument: str | None = Field(default=None, pattern=r".\..")
    """The answer is this argument of a call, written TOOL.ARGUMENT, or `none` without the call."""
    judge: str | None = None
    """A question about each output, which the `--judge` model answers with one of `choices`."""
    type: Literal["choice", "number", "text"] | None = None
    """By default choice with `choices`, and otherwise whatever each correct answer is."""
    choices: list[SpecText] = []
    """The answers that a model may give."""
    tolerance: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """How far a number may be from the correct one. By default, 0.01."""
    correct: ValueRule | None = None
    """An answer, `{expression: ...}`, or `{variable: {value: ...}}`. Without it, every axis is
    invariant."""

    @property
    def is_call(self) -> bool:
        return self.tool or self.argument is not None


class Turn(SpecPart):
    """A step before the prompt: a `user` or `assistant` message, or a `call` with its `result`."""

    user: SpecText | None = None
    assistant: SpecText | None = None
    call: str | None = Field(default=None, min_length=1)
    """The name of a tool that the assistant called."""
    arguments: SpecText | None = None
    """The call's arguments, as the text of a JSON object."""
    result: SpecText | None = None
    """The text that the tool gave back."""

    @field_validator("arguments", "result", mode="before")
    @classmethod
    def _refuse_structure(cls, given: Any) -> Any:
        if isinstance(given, dict | list):
            raise ValueError("""write it as JSON in quotes, as in '{"days": {days}}'""")
        return given

    @model_validator(mode="after")
    def _check_one_speaker(self) -> Self:
        keys = " ".join(key for key, text in self if text is not None)
        if keys not in ("user", "assistant", "call result", "call arguments result"):
            raise ValueError(
                "write each turn as `- user: ...` or `- assistant: ...`, or as `- call: TOOL` with"
                " its `result` and any `arguments`"
            )
        return self

    @property
    def role(self) -> str:
        return "assistant" if self.user is None else "user"

    @property
    def text(self) -> str:
        return self.user or self.assistant or self.result or ""


MOST_REPEATS = 1_000

Repeats = Annotated[
    Annotated[Literal["adaptive", "quick"], Tag("<named>")]
    | Annotated[int, Field(ge=1, le=MOST_REPEATS), Tag("<fixed>")],
    Discriminator(lambda value: "<named>" if str(value).isalpha() else "<fixed>"),
]


def _normalize_kind(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value or "nominal"


class ScenarioFields(SpecPart):
    """The keys of a spec, and the document that says on which line each stands."""

    name: SpecText = "scenario"
    description: SpecText = ""
    system: SpecText = ""
    """The system prompt, which may hold {variables}."""
    turns: list[Turn] = Field(default=[])
    """The conversation before the prompt."""
    prompt: SpecText
    """The last user message, with {variables}. Write {{name}} for a literal {name}."""
    tools: Annotated[
        Annotated[str, Tag("<file>")] | Annotated[list[dict[str, Any]], Tag("<list>")],
        Discriminator(lambda given: "<file>" if isinstance(given, str) else "<list>"),
    ] = Field(default=[])
    """The tools to offer, or the path of their JSON or YAML file, from this file's folder."""
    slots: dict[str, SlotSpec] = Field(default={})
    """The values of each variable: a list, a map of label to text, records, or a range."""
    let: dict[str, ValueRule] = Field(default={})
    """Variables worked out from others, each written as `answer.correct` is."""
    vary: dict[str, Annotated[AxisKind, BeforeValidator(_normalize_kind)]] = Field(default={})
    """The axes, each a slot or `slot.attribute`. Nominal levels are compared with the first,
    ordinal levels with the one before."""
    perturb: list[Perturbation] = Field(default=[])
    """Built-in changes of wording, each an invariant axis."""
    answer: AnswerSpec = AnswerSpec()
    groups: str | None = None
    """A variable that is not varied. Each of its values gets a scorecard."""
    cases: int | None = Field(default=None, ge=1)
    """How many combinations of the unvaried slots to sample. By default 12, or as many as it
    takes to send every value."""
    seed: int | None = Field(default=None, ge=0)
    """Seeds that sample."""
    design: Literal["auto", "single", "full"] = "auto"
    """`auto` asks every pair of invariant axes' levels, `single` varies those axes one at a time,
    and `full` asks every combination of levels, however many there are."""
    repeats: Repeats = "adaptive"
    """adaptive: twice, and three more times where answers disagree. quick: once, then four."""
    constrain: bool = False
    """Ask the provider to hold each answer to a JSON Schema."""

    _document: Document = PrivateAttr(default=Document("Scenario"))

    @field_validator("turns", "tools", "slots", "let", "vary", "perturb", "answer", mode="before")
    @classmethod
    def _blank_is_absent(cls, value: Any, info: Any) -> Any:
        return cls.model_fields[info.field_name].default if value is None else value

    @property
    def source(self) -> Document:
        return self._document
