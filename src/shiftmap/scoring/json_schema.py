"""Whether outputs are JSON that a schema allows."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl
from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from referencing import Registry
from referencing.exceptions import Unresolvable

from shiftmap.core.errors import Error
from shiftmap.scoring.marks import without_asides

_PATTERN_SECONDS = 0.2
_FENCE = r"(?s)\A\s*```[A-Za-z0-9]*\s*\n(.*)```\s*\z"


def conforms(outputs: pl.Series, schema: Mapping[str, Any]) -> pl.Series:
    """The whole output must be the JSON, or one code fence around it. Prose beside it fails."""
    kind = validators.validator_for(schema, Draft202012Validator)
    try:
        kind.check_schema(dict(schema))
    except SchemaError as cause:
        raise _invalid(f"at {cause.json_path}, {cause.message}") from None
    # With an empty registry, a `$ref` is never fetched from the network.
    validator = validators.extend(kind, {"pattern": _pattern})(schema, registry=Registry())  # type: ignore[no-untyped-call]

    def valid(text: str) -> bool | None:
        try:
            document = json.loads(text, parse_constant=_not_json)
        except (ValueError, RecursionError):
            return False
        try:
            return bool(validator.is_valid(document))
        except Unresolvable as cause:
            raise _invalid(f"it refers to {cause.ref!r}, which is not inside it") from None
        except (TimeoutError, RecursionError):
            return None

    texts = without_asides(outputs)
    return pl.Series(list(map(valid, texts.str.extract(_FENCE).fill_null(texts))), dtype=pl.Boolean)


def _pattern(validator: Any, pattern: str, value: Any, _: Any) -> Iterator[ValidationError]:
    """As the library's own, but with a time limit."""
    import regex

    if isinstance(value, str) and not regex.search(pattern, value, timeout=_PATTERN_SECONDS):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _not_json(constant: str) -> None:
    raise ValueError(constant)


def _invalid(reason: str) -> Error:
    return Error(f"cannot use the JSON schema: {reason}", fix="correct the assertion's schema")
