"""Comparing a JSON document with the expected one, field by field.

A field is a path such as `customer.name` or `lines[].price`. The elements of a list are compared
in order, and share their fields. In an expected document, `{"$any": [...]}` gives a value's
alternatives, and `"$optional": true` beside it lets the key be absent.
"""

from collections.abc import Callable, Iterator
from itertools import chain, repeat, zip_longest
from typing import Any, Literal, NamedTuple

import polars as pl

from shiftmap.answers.documents import normalize_json, unescape
from shiftmap.answers.marks import drop_asides
from shiftmap.answers.rows import null_as_false, patch_rows

ABSENT: Any = ...  # in place of a key that a document lacks, or of a document that cannot be read

_MOST_LEVELS = 50
_NESTED = frozenset({dict, list})


class FieldMistake(NamedTuple):
    """One value that an output got wrong."""

    field: str
    outcome: Literal["missing", "wrong", "invented"]
    place: str  # the field with its lists' indexes, as in `lines[2].price`
    expected: Any
    found: Any


def parse_documents(texts: pl.Series) -> list[Any]:
    """Parse the JSON that each text is or holds, or give `ABSENT`."""
    from msgspec import DecodeError, json  # only JSON answers pay for importing it

    def parse(text: str | None) -> Any:
        try:
            document = ABSENT if text is None else json.decode(text)
        except (DecodeError, RecursionError):
            return ABSENT
        return document if type(document) in _NESTED else ABSENT

    documents = list(map(parse, texts.to_list()))
    # A tool call's arguments may be JSON inside a string, which normalising opens.
    unread = pl.Series([document is ABSENT for document in documents], dtype=pl.Boolean)
    rows = (unread | texts.str.contains('"arguments"', literal=True)).arg_true()
    if len(rows):
        for row, text in zip(rows, normalize_json(unescape(drop_asides(texts[rows]))), strict=True):
            documents[row] = parse(text)
    return documents


def parse_expected(texts: pl.Series) -> list[Any]:
    """Parse expected documents. One so deep that it could exhaust the stack is `ABSENT`."""
    documents = parse_documents(texts)
    for row in (texts.str.count_matches(r"[\[{]") > _MOST_LEVELS).arg_true():
        level = [] if documents[row] is ABSENT else [documents[row]]
        for _ in range(_MOST_LEVELS):
            parts = (part.values() if type(part) is dict else part for part in level)
            level = [inner for part in parts for inner in part if type(inner) in _NESTED]
        if level:
            documents[row] = ABSENT
    return documents


def list_fields(expected: Any, field: str = "") -> list[str]:
    """List the fields of an expected value, each as often as it occurs."""
    if not field and type(expected) is dict and _NESTED.isdisjoint(map(type, expected.values())):
        return list(expected) or [field]  # the usual document, at a fraction of the cost
    if not _has_parts(expected):
        return [field]
    if type(expected) is list:
        return [name for part in expected for name in list_fields(part, f"{field}[]")]
    prefix = field and f"{field}."
    return [name for key, part in expected.items() for name in list_fields(part, prefix + key)]


def is_match(expected: Any, found: Any, fold: Callable[[Any], Any] | None = None) -> bool:
    """Whether a value is as expected. Plain values also match if `fold` makes them equal."""
    kind = type(expected)
    if kind is dict:
        if "$any" in expected and _is_matcher(expected):
            if found is ABSENT:
                return expected.get("$optional") is True
            if type(found) is str and found in expected["$any"]:
                return True
            return any(map(is_match, expected["$any"], repeat(found), repeat(fold)))
        if type(found) is not dict or not found.keys() <= expected.keys():
            return False
        for key, part in expected.items():
            given = found.get(key, ABSENT)
            kind = type(part)
            is_same = kind is type(given) and kind not in _NESTED and part == given
            if not (is_same or is_match(part, given, fold)):
                return False
        return True
    if kind is list:
        if type(found) is not list or len(found) > len(expected):
            return False
        return all(map(is_match, expected, chain(found, repeat(ABSENT)), repeat(fold)))
    if expected == found:
        return (kind is bool) == (type(found) is bool)  # to Python, True equals 1
    return fold is not None and bool(fold(expected) == fold(found))


def find_mistakes(
    expected: Any, found: Any, field: str = "", place: str = ""
) -> Iterator[FieldMistake]:
    """Find where a value differs from the expected one. With no mistake, the two match."""
    if not _has_parts(expected):
        if not is_match(expected, found):
            if found is not ABSENT and (expected is ABSENT or expected is None):
                yield FieldMistake(field, "invented", place, expected, found)
            elif found is ABSENT or found is None:
                yield FieldMistake(field, "missing", place, expected, found)
            else:
                yield FieldMistake(field, "wrong", place, expected, found)
        return
    if type(found) is not type(expected):
        # Even where every part is optional, a value of another type is no match.
        inner = list(find_mistakes(expected, type(expected)(), field, place))
        first = list_fields(expected, field)[0]
        yield from inner or [FieldMistake(first, "missing", place, expected, found)]
    elif type(expected) is list:
        for index, pair in enumerate(zip_longest(expected, found, fillvalue=ABSENT)):
            yield from find_mistakes(pair[0], pair[1], f"{field}[]", f"{place}[{index}]")
    else:
        prefix, at = field and f"{field}.", place and f"{place}."
        for key, part in expected.items():
            given = found.get(key, ABSENT)
            if part != given or type(part) is not type(given) or type(part) in _NESTED:
                yield from find_mistakes(part, given, prefix + key, at + key)
        if found.keys() != expected.keys():
            for key in found:
                if key not in expected:
                    yield FieldMistake(prefix + key, "invented", at + key, ABSENT, found[key])


def accept_alternatives(matched: pl.DataFrame, keys: pl.Series) -> pl.DataFrame:
    """Decide `passed` again where the expected document has `$any`, which texts cannot show."""
    has_any = null_as_false(keys.str.contains('"$any"', literal=True)) & ~matched["passed"]
    has_any &= matched["answer"].is_not_null()

    def match() -> pl.Series:
        answers = parse_documents(matched["answer"].filter(has_any))
        pairs = zip(parse_expected(keys.filter(has_any)), answers, strict=True)
        return pl.Series([found is not ABSENT and is_match(own, found) for own, found in pairs])

    return matched.with_columns(passed=patch_rows(matched["passed"], has_any, match))


def _has_parts(expected: Any) -> bool:
    """Whether a value has fields of its own. A list of plain values is one field."""
    if type(expected) is dict:
        return bool(expected) and not _is_matcher(expected)
    return type(expected) is list and any(map(_has_parts, expected))


def _is_matcher(expected: dict[str, Any]) -> bool:
    return type(expected.get("$any")) is list and len(expected) == 1 + ("$optional" in expected)
