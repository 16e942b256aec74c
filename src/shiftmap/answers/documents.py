"""JSON in an output: finding it, reading a field of it, and writing it in one form."""

import json
import re
from contextlib import suppress
from functools import partial
from typing import Any

import polars as pl

from shiftmap.answers.rows import (
    TextStep,
    apply_distinct,
    apply_where,
    find_first,
    find_last_match,
    map_texts,
    search_where,
    set_null,
    test_where,
)
from shiftmap.core.errors import Error
from shiftmap.core.text import parse_printed

_FENCED = r"(?s)```(?:[a-zA-Z0-9+#-]*[ \t]*\r?\n|json)?(.*?)```"
STRING = r'"(?:[^"\\]|\\.)*"'
_PRINTED = r"""(?:'(?:[^'\\]|\\['\\ntxu])*'|"[^"\\]*")"""
_PRINTED_LIST = rf"\A\[{_PRINTED}(?:, ?{_PRINTED})*\]\z"
_SIMPLE_STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt])*"'
_SIMPLE_VALUE = rf"(?:{_SIMPLE_STRING}|-?(?:0|[1-9][0-9]{{0,17}})(?:\.[0-9]+)?|true|false|null)"
_MEMBER = rf"[ \n]*{_SIMPLE_STRING}: ?{_SIMPLE_VALUE}[ \n]*"
_FLAT_OBJECT = rf"\A\{{{_MEMBER}(?:,{_MEMBER})*\}}\n?\z"
_PATH_PART = re.compile(r"""\[(-?\d+)\]|\[["']([^\]]*)["']\]|\.?([^.\[\]]+)""")


def _nest_brackets(depth: int) -> str:
    inner = f"|{_nest_brackets(depth - 1)}" if depth else ""
    return rf'[\[{{](?:[^\[\]{{}}"]|{STRING}{inner})*[\]}}]'


NESTED_JSON = _nest_brackets(4)


def is_json(texts: pl.Series) -> pl.Series:
    """Whether each text is, as it stands, a JSON object or array."""
    may_open = (texts < "!") | starts_with(texts, "[") | starts_with(texts, "{")
    opens = search_where(may_open, texts, r'^\s*[\[{]\s*[-\d"\[\]{}tfn]')
    # Matching is several times faster than parsing, and most documents are flat.
    flat = search_where(opens, texts, _FLAT_OBJECT)
    return flat | test_where(
        opens & ~flat, texts, lambda subset: subset.str.json_path_match("$").is_not_null()
    )


def starts_with(texts: pl.Series, prefix: str) -> pl.Series:
    # Comparing reads only the first bytes, which Polars keeps at hand: cheaper than starts_with.
    return (texts >= prefix) & (texts < prefix[:-1] + chr(ord(prefix[-1]) + 1))


def find_fenced(texts: pl.Series) -> pl.Series:
    """Extract the content of the last code fence."""
    return find_last_match(texts, _FENCED)


def find_json(texts: pl.Series) -> pl.Series:
    """Find the JSON that each text is, or holds in a fence or among prose."""
    places: tuple[TextStep, ...] = (
        requote_as_json,
        find_fenced,
        lambda prose: prose.str.extract(r"(?s)\{.*\}|\[\s*\{.*\]", 0),
        lambda prose: find_last_match(prose, NESTED_JSON, 0),
    )
    return find_first(texts, (partial(_find_json_at, place=place) for place in places))


def requote_as_json(texts: pl.Series) -> pl.Series:
    """Turn ['a', 'b'], as Python prints a list and pandas saves one, into JSON."""
    printed = search_where(starts_with(texts, "['"), texts, _PRINTED_LIST)
    return apply_where(printed, texts, lambda subset: map_texts(subset, requote))


def requote(printed: str) -> str:
    """Write as JSON a value that Python printed. Any other text stays as it is."""
    if not isinstance(value := parse_printed(printed), str):
        with suppress(TypeError):  # a set or bytes
            return json.dumps(value, ensure_ascii=False)
    return printed


def _find_json_at(texts: pl.Series, place: TextStep) -> pl.Series:
    candidates = place(texts)
    return set_null(candidates, ~is_json(candidates))


def normalize_json(texts: pl.Series) -> pl.Series:
    """Write each text's JSON with sorted keys, no layout, and 1.0 as 1."""
    return apply_distinct(find_json(texts), _rewrite_documents)


def _rewrite_documents(documents: pl.Series) -> pl.Series:
    from msgspec import DecodeError
    from msgspec import json as fast_json  # only JSON answers pay for importing it

    decode = fast_json.Decoder(float_hook=_parse_float).decode
    encode, lay_out = fast_json.Encoder(order="sorted").encode, fast_json.format

    def rewrite(document: str) -> str | None:
        try:
            if '"arguments"' not in document:  # a tool call is read as its fields are
                return lay_out(encode(decode(document)), indent=0).decode()
        except (DecodeError, RecursionError):
            return None
        return _read_at(document, [])

    return map_texts(documents, rewrite)


def read_field(texts: pl.Series, path: str, null: str | None = None) -> pl.Series:
    """Read the value at a path such as `choices[0].label`: a string as it is, the rest as JSON.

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
    return apply_distinct(
        find_json(texts), lambda subset: map_texts(subset, lambda text: _read_at(text, keys, null))
    )


def read_expected_field(expected: pl.Series, path: str) -> pl.Series:
    """Read a field of each expected value that is a JSON document with it. Others stay whole."""
    # An array of strings lists acceptable answers, and is no document.
    is_document = search_where(is_json(expected), expected, r"\A[\s\[]*\{")
    return apply_where(
        is_document, expected, lambda subset: read_field(subset, path, "null").fill_null(subset)
    )


def unescape(texts: pl.Series) -> pl.Series:
    """Take the text out of JSON string literals, and leave any other value as it is."""
    return apply_where(
        texts.str.starts_with('"'),
        texts,
        # Models leave LaTeX's backslashes unescaped, which no JSON parser takes.
        lambda subset: subset.str.json_path_match("$").fill_null(subset.str.strip_chars('"')),
    )


def _read_at(document: str, keys: list[str], null: str | None = None) -> str | None:
    try:
        value = json.loads(document, parse_float=_parse_float, object_hook=_open_arguments)
        for key in keys:
            value = _member_of(value, key)
    except (ValueError, LookupError, RecursionError):
        return None
    if value is None:
        return null
    if isinstance(value, str):
        return value
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def _open_arguments(members: dict[str, Any]) -> dict[str, Any]:
    """Parse a tool call's arguments, which providers send as JSON inside a string."""
    if isinstance(arguments := members.get("arguments"), str) and arguments.startswith("{"):
        with suppress(ValueError):
            members["arguments"] = json.loads(arguments, parse_float=_parse_float)
    return members


def _member_of(value: Any, key: str) -> Any:
    if isinstance(value, list):
        return value[int(key)]
    if not isinstance(value, dict):
        raise LookupError(key)
    return value[key] if key in value else {k.lower(): v for k, v in value.items()}[key.lower()]


def _parse_float(text: str) -> float | int:
    value = float(text)
    return int(value) if value.is_integer() else value
