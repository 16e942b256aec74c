"""Whether outputs are JSON that a schema allows."""

import json
import time
from collections.abc import Callable, Iterator, Mapping
from itertools import takewhile
from typing import Any, Literal, Self

import polars as pl
from pydantic import Field

from shiftmap.answers.marks import drop_asides
from shiftmap.answers.patterns import extract_last
from shiftmap.core.errors import Error
from shiftmap.scorers.base import Scorer
from shiftmap.scorers.context import ScoringContext

# For one output. References that each name the next twice take for ever.
_MOST_SECONDS = 2.0
_FENCE = r"(?s)\A\s*```[A-Za-z0-9]*\s*\n(.*)```\s*\z"


class JsonSchema(Scorer):
    type: Literal["json_schema"]
    json_schema: dict[str, Any] | None = Field(default=None, alias="schema")

    def score(self, trials: pl.DataFrame, context: ScoringContext) -> pl.Series:
        return check_outputs(trials["output"], self.json_schema or {})

    def prepared(self, context: ScoringContext) -> Self:
        check_outputs(pl.Series(["{}"]), self.json_schema or {})  # raises for a bad schema
        return self


def check_outputs(outputs: pl.Series, schema: Mapping[str, Any]) -> pl.Series:
    """Tell whether each output, alone or in one code fence, is JSON that the schema allows.

    Once one output has run out of time, it and the rest are null.
    """
    validate, texts = build_validator(schema), drop_asides(outputs)
    found = list(
        takewhile(
            lambda own: own is not None, map(validate, texts.str.extract(_FENCE).fill_null(texts))
        )
    )
    return pl.Series(found + [None] * (texts.len() - len(found)), dtype=pl.Boolean)


def build_validator(schema: Mapping[str, Any]) -> Callable[[str], bool | None]:
    """Make a test of whether a text is JSON that the schema allows. Out of time, it gives None."""
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    try:
        kind = validators.validator_for(schema, Draft202012Validator)
        kind.check_schema(dict(schema))
    except SchemaError as cause:
        raise _schema_error(f"at {cause.json_path}, {cause.message}") from None
    except (TypeError, AttributeError, ValueError, RecursionError):
        raise _schema_error("its $schema is no address, or it is nested too deeply") from None
    deadline = 0.0

    def reference(*arguments: Any) -> Any:
        if time.monotonic() > deadline:
            raise TimeoutError
        return kind.VALIDATORS["$ref"](*arguments)

    limited = validators.extend(kind, {"pattern": _check_pattern, "$ref": reference})  # type: ignore[no-untyped-call]
    # With an empty registry, a `$ref` is never fetched from the network.
    validator = limited(schema, registry=Registry())

    def validate(text: str) -> bool | None:
        nonlocal deadline
        deadline = time.monotonic() + _MOST_SECONDS
        try:
            document = json.loads(text, parse_constant=_refuse_constant)
        except (ValueError, RecursionError):
            return False
        try:
            return bool(validator.is_valid(document))
        except Unresolvable as cause:
            raise _schema_error(f"it refers to {cause.ref!r}, which is not inside it") from None
        except (TimeoutError, RecursionError):
            return None

    return validate


def _check_pattern(validator: Any, pattern: str, value: Any, _: Any) -> Iterator[Exception]:
    """Check a `pattern` as the library does, but within our limits on its time and size."""
    from jsonschema import ValidationError

    if isinstance(value, str):
        text = value.encode(errors="replace").decode()
        found, timed_out = extract_last(pl.Series([text]), pattern).row(0)
        if timed_out:
            raise TimeoutError
        if found is None:
            yield ValidationError(f"{value!r} does not match {pattern!r}")


def _refuse_constant(constant: str) -> None:
    raise ValueError(constant)


def _schema_error(reason: str) -> Error:
    return Error(f"cannot use the JSON schema: {reason}", fix="correct the assertion's schema")
