"""A scenario: a task, the ways in which it varies, and the correct answer of every variant."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    PrivateAttr,
    Tag,
    ValidationError,
    field_validator,
)

from shiftmap.core import yaml_document as document
from shiftmap.core.yaml_document import Document
from shiftmap.scenarios.spec.parts import Answer, Kind, Part, Perturbation, Rule, Slot, Text, Turn

if TYPE_CHECKING:
    import polars as pl

MOST_REPEATS = 1_000

Repeats = Annotated[
    Annotated[Literal["adaptive", "quick"], Tag("<named>")]
    | Annotated[int, Field(ge=1, le=MOST_REPEATS), Tag("<fixed>")],
    Discriminator(lambda given: "<named>" if str(given).isalpha() else "<fixed>"),
]


def _kind(given: Any) -> Any:
    return given.strip().lower() if isinstance(given, str) else given or "nominal"


class Scenario(Part):
    """Takes the keys of a YAML spec as keywords. `prompts` checks that they agree."""

    name: Text = "scenario"
    description: Text = ""
    system: Text = ""
    """The system prompt, which may hold {variables}."""
    turns: list[Turn] = Field(default=[])
    """The conversation before the prompt."""
    prompt: Text
    """The last user message, with {variables}. Write {{name}} for a literal {name}."""
    slots: dict[str, Slot] = Field(default={})
    """The values of each variable: a list, a map of label to text, records, or a range."""
    let: dict[str, Rule] = Field(default={})
    """Variables worked out from others, each written as `answer.correct` is."""
    vary: dict[str, Annotated[Kind, BeforeValidator(_kind)]] = Field(default={})
    """The axes, each a slot or `slot.attribute`. Nominal levels are compared with the first,
    ordinal levels with the one before."""
    perturb: list[Perturbation] = Field(default=[])
    """Built-in changes of wording, each an invariant axis."""
    answer: Answer = Answer()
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
    _text: str | None = PrivateAttr(default=None)

    def __init__(self, /, _document: Document | None = None, **fields: Any) -> None:
        source = _document or Document("Scenario")
        try:
            super().__init__(**fields)
        except ValidationError as failure:
            keys = [*Scenario.model_fields, *Answer.model_fields, *Turn.model_fields, "step"]
            raise source.invalid(failure, keys) from None
        self._document = source

    @field_validator("turns", "slots", "let", "vary", "perturb", "answer", mode="before")
    @classmethod
    def _blank_is_absent(cls, given: Any, info: Any) -> Any:
        return cls.model_fields[info.field_name].default if given is None else given

    @classmethod
    def from_yaml(cls, text: str, place: str = "spec") -> Self:
        """`place` names the file in errors."""
        source = document.load(text, place)
        if not isinstance(source.data, dict) or "_document" in source.data:
            fix = "`shiftmap scenarios access` writes a spec to start from"
            raise source.error((), "a spec is a map with `prompt`, `slots` and `vary`", fix=fix)
        scenario = cls(source, **source.data)
        scenario._text = text
        return scenario

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)

    def to_yaml(self) -> str:
        """A spec that was loaded and not changed comes back as it was, comments included."""
        return self._text or document.dump(self.to_dict())

    def updated(self, **changes: Any) -> Self:
        changed = type(self)(Document(self._document.place), **(self.to_dict() | changes))
        changed._document = self._document
        return self if changed == self else changed

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        return self.updated(**(update or {}))

    def prompts(self) -> "pl.DataFrame":
        """Every variant of every case with its correct answer, each axis as a `tag:` column."""
        from shiftmap.scenarios.spec.variants import expand

        return expand(self).prompts

    @property
    def source(self) -> Document:
        return self._document

    def __eq__(self, other: object) -> bool:
        # As JSON, because the order of a slot's values matters: the first is the baseline.
        return isinstance(other, Scenario) and (
            json.dumps(self.to_dict()) == json.dumps(other.to_dict())
        )


def json_schema() -> dict[str, Any]:
    # A range is also a valid map of labels, which `oneOf` would refuse.
    schema = json.loads(json.dumps(Scenario.model_json_schema()).replace('"oneOf":', '"anyOf":'))
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
