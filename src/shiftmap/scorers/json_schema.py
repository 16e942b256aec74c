"""Whether outputs are JSON that a schema allows."""

import json
import time
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl
from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from referencing import Registry
from referencing.exceptions import Unresolvable

from shiftmap.answers.marks import without_asides
from shiftmap.answers.patterns import extract_last
from shiftmap.core.errors import Error

# For one output. References that each name the next twice take for ever.
_MOST_SECONDS = 2.0
_FENCE = r"(?s)\A\s*```[A-Za-z0-9]*\s*\n(.*)```\s*\z"


def conforms(outputs: pl.Series, schema: Mapping[str, Any]) -> pl.Series:
    """The whole output must be the JSON, or one code fence around it. Prose beside it fails.

    Once one output has run out of time, it and the rest are null.
    """
    try:
        kind = validators.validator_for(schema, Draft202012Validator)
        kind.check_schema(dict(schema))
    except SchemaError as cause:
        raise _invalid(f"at {cause.json_path}, {cause.message}") from None
    except (TypeError, AttributeError, ValueError, RecursionError):
        raise _invalid("its $schema is no address, or it is nested too deeply") from None
    deadline = 0.0

    def reference(*arguments: Any) -> Any:
        if time.monotonic() > deadline:
            raise TimeoutError
        return kind.VALIDATORS["$ref"](*arguments)

    limited = validators.extend(kind, {"pattern": _pattern, "$ref": reference})  # type: ignore[no-untyped-call]
    # With an empty registry, a `$ref` is never fetched from the network.
    validator = limited(schema, registry=Registry())
    texts = without_asides(outputs)
    found: list[bool | None] = []
    for text in texts.str.extract(_FENCE).fill_null(texts):
        deadline = time.monotonic() + _MOST_SECONDS
        try:
            document = json.loads(text, parse_constant=_not_json)
        except (ValueError, RecursionError):
            found.append(False)
            continue
        try:
            found.append(validator.is_valid(document))
        except Unresolvable as cause:
            raise _invalid(f"it refers to {cause.ref!r}, which is not inside it") from None
        except (TimeoutError, RecursionError):
            break
    return pl.Series(found + [None] * (texts.len() - len(found)), dtype=pl.Boolean)


def _pattern(validator: Any, pattern: str, value: Any, _: Any) -> Iterator[ValidationError]:
    """As the library's own, but within our limits on a pattern's time and size."""
    if isinstance(value, str):
        text = value.encode(errors="replace").decode()
        found, timed_out = extract_last(pl.Series([text]), pattern).row(0)
        if timed_out:
            raise TimeoutError
        if found is None:
            yield ValidationError(f"{value!r} does not match {pattern!r}")


def _not_json(constant: str) -> None:
    raise ValueError(constant)


def _invalid(reason: str) -> Error:
    return Error(f"cannot use the JSON schema: {reason}", fix="correct the assertion's schema")
