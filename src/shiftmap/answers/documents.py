"""JSON in an output: finding it, reading a field of it, and writing it in one form."""

import ast
import json
import re
from functools import partial
from typing import Any

import polars as pl

from shiftmap.answers.rows import Step, blanked, each, first_of, holds, last_match, once_each, where
from shiftmap.core.errors import Error

_FENCED = r"(?s)```(?:[a-zA-Z0-9+#-]*[ \t]*\r?\n|json)?(.*?)```"
STRING = r'"(?:[^"\\]|\\.)*"'
_PRINTED = r"""(?:'(?:[^'\\]|\\['\\ntxu])*'|"[^"\\]*")"""
_PRINTED_LIST = rf"\A\[{_PRINTED}(?:, ?{_PRINTED})*\]\z"
_PATH_PART = re.compile(r"""\[(-?\d+)\]|\[["']([^\]]*)["']\]|\.?([^.\[\]]+)""")


def _bracketed(depth: int) -> str:
    inner = f"|{_bracketed(depth - 1)}" if depth else ""
    return rf'[\[{{](?:[^\[\]{{}}"]|{STRING}{inner})*[\]}}]'


def is_json(texts: pl.Series) -> pl.Series:
    """Whether each text is, as it stands, a JSON object or array."""
    may_open = (texts < "!") | starts(texts, "[") | starts(texts, "{")
    opens = holds(may_open, texts, lambda some: some.str.contains(r'^\s*[\[{]\s*[-\d"\[\]{}tfn]'))
    return holds(opens, texts, lambda some: some.str.json_path_match("$").is_not_null())


def starts(texts: pl.Series, prefix: str) -> pl.Series:
    # Comparing reads only the first bytes, which Polars keeps at hand: cheaper than starts_with.
    return (texts >= prefix) & (texts < prefix[:-1] + chr(ord(prefix[-1]) + 1))


def fenced(texts: pl.Series) -> pl.Series:
    """The content of the last code fence."""
    return last_match(texts, _FENCED)


def documents(texts: pl.Series) -> pl.Series:
    """The JSON that each text is, or holds in a fence or among prose."""
    places: tuple[Step, ...] = (
        with_json_quotes,
        fenced,
        lambda prose: prose.str.extract(r"(?s)\{.*\}|\[\s*\{.*\]", 0),
        lambda prose: last_match(prose, _bracketed(4), 0),
    )
    return first_of(texts, (partial(_if_json, place=place) for place in places))


def with_json_quotes(texts: pl.Series) -> pl.Series:
    """['a', 'b'], as Python prints a list and pandas saves one, becomes JSON."""
    printed = holds(
        starts(texts, "['"),
        texts,
        lambda it: it.str.contains(_PRINTED_LIST),
    )
    return where(printed, texts, lambda some: each(some, _requoted))


def _requoted(printed: str) -> str:
    try:
        return json.dumps(ast.literal_eval(printed))
    except (ValueError, SyntaxError):
        return printed


def _if_json(texts: pl.Series, place: Step) -> pl.Series:
    found = place(texts)
    return blanked(found, ~is_json(found))


def canonical_json(texts: pl.Series) -> pl.Series:
    """Each text's JSON with sorted keys, no layout, and 1.0 as 1."""
    return once_each(documents(texts), lambda some: each(some, lambda text: _at(text, [])))


def field_values(texts: pl.Series, path: str, null: str | None = None) -> pl.Series:
    """The value at a path such as `choices[0].label`: a string as it is, anything else as JSON.

    `null` is what to give for a value that is JSON's null.
    """
    bare = re.sub(r"^\$(?=[.\[]|$)", "", path)
    if _PATH_PART.sub("", bare):
        raise Error(
            f"cannot read the field path {path!r}",
            code="invalid_option",
            fix="write it like answer, result.label or choices[0].text",
        )
    keys = ["".join(part) for part in _PATH_PART.findall(bare)]
    return once_each(documents(texts), lambda some: each(some, lambda text: _at(text, keys, null)))


def expected_at_field(expected: pl.Series, path: str) -> pl.Series:
    """That field of each expected value that is a JSON document with it. Others stay whole."""
    # An array of strings lists acceptable answers, and is no document.
    is_document = holds(is_json(expected), expected, lambda some: some.str.contains(r"\A[\s\[]*\{"))
    return where(
        is_document, expected, lambda some: field_values(some, path, "null").fill_null(some)
    )


def unescaped(texts: pl.Series) -> pl.Series:
    """The text inside JSON string literals, and any other value as it is."""
    return where(
        texts.str.starts_with('"'),
        texts,
        # Models leave LaTeX's backslashes unescaped, which no JSON parser takes.
        lambda some: some.str.json_path_match("$").fill_null(some.str.strip_chars('"')),
    )


def _at(document: str, keys: list[str], null: str | None = None) -> str | None:
    try:
        value = json.loads(document, parse_float=_number)
        for key in keys:
            value = _member(value, key)
    except (ValueError, LookupError, RecursionError):
        return None
    if value is None:
        return null
    if isinstance(value, str):
        return value
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def _member(value: Any, key: str) -> Any:
    if isinstance(value, list):
        return value[int(key)]
    if not isinstance(value, dict):
        raise LookupError(key)
    return value[key] if key in value else {k.lower(): v for k, v in value.items()}[key.lower()]


def _number(text: str) -> float | int:
    value = float(text)
    return int(value) if value.is_integer() else value
