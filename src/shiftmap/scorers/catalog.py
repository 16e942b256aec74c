"""The kinds of scorer, found by listing `kinds/`, and reading a scorer from what a user wrote."""

import json
import operator
import pkgutil
from collections.abc import Mapping
from functools import cache, reduce
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any, get_args

from pydantic import BeforeValidator
from pydantic.alias_generators import to_snake

from shiftmap.core.errors import suggest_name
from shiftmap.scorers import kinds
from shiftmap.scorers.base import VERDICT_KEYS, Scorer


@cache
def kinds_by_type() -> dict[str, type[Scorer]]:
    """Every class in `kinds/` whose `type` is a `Literal`, under each name that it allows."""
    modules = [f"{kinds.__name__}.{module.name}" for module in pkgutil.iter_modules(kinds.__path__)]
    members = [member for module in modules for member in vars(import_module(module)).values()]
    return {
        name: kind
        for kind in members
        if isinstance(kind, type) and issubclass(kind, Scorer)
        for name in get_args(kind.model_fields["type"].annotation)
    }


@cache
def keys_of(kind: type[Scorer]) -> tuple[str, ...]:
    """The keys that a user may write for this kind, beside those that all kinds have."""
    names = (to_snake(field.alias or name) for name, field in kind.model_fields.items())
    return tuple(name for name in names if name not in ("type", *VERDICT_KEYS))


def all_keys() -> set[str]:
    return {key for kind in kinds_by_type().values() for key in keys_of(kind)}


def parse_scorer(given: Any) -> Scorer:
    """Read a mapping with a `type`, or a bare function. Raises as a pydantic validator does."""
    if isinstance(given, Scorer):
        return given
    keys = {"type": "function", "function": given} if callable(given) else given
    if not isinstance(keys, Mapping) or "type" not in keys:
        raise ValueError(f"give a type, which is one of: {', '.join(kinds_by_type())}")
    kind = kinds_by_type().get(str(keys["type"]))
    if kind is None:
        wrong = str(keys["type"])
        raise ValueError(f"there is no type {wrong[:60]!r}; {suggest_name(wrong, kinds_by_type())}")
    keys = {key: value for key, value in keys.items() if value is not None}
    for key in sorted(keys.keys() & all_keys() - set(keys_of(kind))):
        raise ValueError(
            f"leave out {key}: the type {keys['type']} takes {', '.join(keys_of(kind))}"
        )
    return kind.model_validate(keys)


def scorer_defined_by(definition: str, **verdict_keys: Any) -> Scorer:
    """The scorer that a stored `Scorer.definition` describes."""
    keys = json.loads(definition)
    identity = keys.pop("scorer", None)
    return parse_scorer(keys | verdict_keys).identified_as(identity)


# The type of a model's field that holds a scorer of any kind.
if TYPE_CHECKING:
    AnyScorer = Scorer
else:
    _ANY_KIND = reduce(operator.or_, kinds_by_type().values())
    AnyScorer = Annotated[Scorer, BeforeValidator(parse_scorer, json_schema_input_type=_ANY_KIND)]
