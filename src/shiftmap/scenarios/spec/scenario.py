"""A scenario: a task, the ways in which it varies, and the correct answer of every variant."""

import json
from collections.abc import Mapping
from importlib.resources import files
from typing import TYPE_CHECKING, Any, Self

from pydantic import PrivateAttr, ValidationError

from shiftmap.core import yaml_document as document
from shiftmap.core.yaml_document import Document
from shiftmap.scenarios.spec.parts import AnswerSpec, ScenarioFields, Turn

if TYPE_CHECKING:
    import polars as pl

_SHIPPED = files("shiftmap.scenarios.spec") / "shipped"


class Scenario(ScenarioFields):
    """A task, the ways in which it varies, and the correct answer of every variant.

    It takes the keys of a YAML spec as keywords. `prompts` checks that they agree.
    """

    _text: str | None = PrivateAttr(default=None)

    def __init__(self, /, _document: Document | None = None, **fields: Any) -> None:
        source = _document or Document("Scenario")
        try:
            super().__init__(**fields)
        except ValidationError as failure:
            keys = [*Scenario.model_fields, *AnswerSpec.model_fields, *Turn.model_fields, "step"]
            raise source.invalid(failure, keys) from None
        self._document = source

    @classmethod
    def from_yaml(cls, text: str, place: str = "spec") -> Self:
        """Read a spec. `place` names the file in errors."""
        source = document.load(text, place)
        if not isinstance(source.data, dict) or "_document" in source.data:
            fix = "`shiftmap scenarios access` writes a spec to start from"
            raise source.error((), "a spec is a map with `prompt`, `slots` and `vary`", fix=fix)
        typed = {"tools": source.typed_at(["tools"])} if "tools" in source.data else {}
        scenario = cls(source, **source.data | typed)
        scenario._text = text
        return scenario

    def to_dict(self) -> dict[str, Any]:
        keys = self.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        return keys | {"tools": document.keep_types(keys["tools"])} if self.tools else keys

    def to_yaml(self) -> str:
        """Write the spec. One that was loaded and not changed comes back as it was typed."""
        return self._text or document.dump(self.to_dict())

    def updated(self, **changes: Any) -> Self:
        """Make a checked copy with these keys changed."""
        changed = type(self)(Document(self._document.place), **(self.to_dict() | changes))
        changed._document = self._document
        return self if changed == self else changed

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        return self.updated(**(update or {}))

    def prompts(self) -> "pl.DataFrame":
        """List every variant of every case with its correct answer, each axis a `tag:` column."""
        from shiftmap.scenarios.spec.variants import expand

        return expand(self).prompts

    def __eq__(self, other: object) -> bool:
        # As JSON, because the order of a slot's values matters: the first is the baseline.
        return isinstance(other, Scenario) and (
            json.dumps(self.to_dict()) == json.dumps(other.to_dict())
        )


def json_schema() -> dict[str, Any]:
    """Build the JSON Schema of a spec, for editors."""
    # A range is also a valid map of labels, which `oneOf` would refuse.
    schema = json.loads(json.dumps(Scenario.model_json_schema()).replace('"oneOf":', '"anyOf":'))
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def list_shipped() -> list[str]:
    """List the names of the scenarios that come with shiftmap."""
    return sorted(file.name.removesuffix(".yaml") for file in _SHIPPED.iterdir())


def load_shipped(name: str) -> Scenario:
    return Scenario.from_yaml((_SHIPPED / f"{name}.yaml").read_text("utf-8"), name)
