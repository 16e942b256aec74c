"""Answers that are compared strictly: literals and identifiers."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

import polars as pl

from shiftmap.answers.documents import STRING, find_fenced
from shiftmap.answers.kinds.base import MatchSettings, match_equal
from shiftmap.answers.marks import MARK, find_answer_field, find_statement, mark_answers
from shiftmap.answers.rows import EDGE, find_first, find_last_match, map_texts, null_as_false

_QUOTED = r"b?'(?:[^'\\\n]|\\.)*'"
_ATOM = rf"{_QUOTED}|{STRING}|-?[0-9][0-9.]*(?:e[-+]?[0-9]+)?|True|False|None|true|false|null|set"
LITERAL = rf"\A(?:{_ATOM}|[\[\](){{}},:\s])+\z"
# A string or a dictionary as Python prints it, and as neither JSON nor mathematics does.
PYTHON_ONLY = rf"\A(?:{_QUOTED}\z|\{{(?:{_QUOTED}|-?[0-9]+): .*\}}\z)"
_IS_LITERAL = re.compile(LITERAL.replace(r"\z", r"\Z").replace("])+", "])++"))
_ESCAPE = re.compile(r"""(\\[\\'"abfnrtvxuUN0-3])|\\""")
_LONGEST_LITERAL = 100_000
# A literal at the end of a sentence or an assertion.
_LAST_LITERAL = rf"(?:\A|[\s`*])((?:{_ATOM}|[\[({{](?:{_ATOM}|[\[\](){{}},:\s])*[\])}}]))[.`*\s]*\z"

_TOKEN = r"[A-Za-z0-9](?:[A-Za-z0-9_.:/@+#=?&%~-]*[A-Za-z0-9])?"
IDENTIFIER = (
    r"\A(?:[A-Z]+[-_]?(?:[A-Z0-9]+[-_])*[A-Z0-9]*[0-9]{3}[A-Z0-9_-]*"  # INV-001
    r"|[a-z]+_[A-Za-z0-9]*[0-9]{3}[A-Za-z0-9]*|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    rf"|[A-Za-z0-9_.+-]+@[a-z0-9.-]+\.[a-z]+|https?://{_TOKEN})\z"
)
_DENIED = rf"(?i)(?:{EDGE}(?:not|than|instead of)|n['’]t) [*`\"'#]*{_TOKEN}"


def match_literal(rows: pl.DataFrame, _: MatchSettings) -> pl.DataFrame:
    outputs, keys = rows["output"], rows["key"]
    written = find_first(outputs, (_find_in_field, _find_in_text))
    answers = normalize_literal(written)
    # A string may be given without its quotation marks, even one that looks like a number.
    is_unquoted = null_as_false(map_texts(written, repr) == keys)
    matched = match_equal(keys.zip_with(is_unquoted, answers), keys)
    # A program prints a collection in one way, so other spacing or order is a near miss.
    printed, wanted = (text.str.replace_all('"', "'") for text in (written, rows["expected"]))
    near = null_as_false(wanted.str.contains(r"\A[\[({]") & (printed != wanted) & matched["passed"])
    return matched.with_columns(passed=matched["passed"] & ~near, near=near, quote=written)


def normalize_literal(texts: pl.Series) -> pl.Series:
    """Write each Python or JSON literal in one form. Any other text is taken for a string."""
    return map_texts(texts, _rewrite_literal)


def _find_in_field(outputs: pl.Series) -> pl.Series:
    def unquote(value: str) -> str:
        with suppress(ValueError):
            return str(json.loads(value, strict=False)) if value[0] == '"' else value
        return value[1:-1]

    return map_texts(find_answer_field(outputs), unquote)


def _find_in_text(outputs: pl.Series) -> pl.Series:
    def find_whole(texts: pl.Series) -> pl.Series:
        return texts.set(~texts.str.contains(LITERAL), None)

    def find_marked(texts: pl.Series) -> pl.Series:
        return find_last_match(mark_answers(texts), rf"{MARK}[\s*]*(?:```[a-z]*\n)?([^\n{MARK}]+)")

    def find_last_line(texts: pl.Series) -> pl.Series:
        return texts.str.extract(r"([^\n]+)\s*\z")

    passages = find_first(outputs, (find_whole, find_marked, find_fenced, find_last_line))
    passages = passages.str.strip_chars()
    steps = (find_whole, lambda texts: texts.str.extract(_LAST_LITERAL))
    return find_first(passages, steps).fill_null(passages)


def _rewrite_literal(text: str) -> str:
    if len(text) <= _LONGEST_LITERAL and _IS_LITERAL.match(text):
        # Python warns of an escape that it does not know, and then keeps the backslash.
        escaped = _ESCAPE.sub(lambda escape: escape[1] or r"\\", text.strip())
        for parse in (ast.literal_eval, json.loads):
            with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
                return _write_value(parse(escaped))
    return repr(text)


def _write_value(value: Any) -> str:
    """Write a value as `repr` does, but alike for equal numbers, sets and dictionaries."""
    if isinstance(value, dict):
        pairs = (f"{_write_value(key)}: {_write_value(part)}" for key, part in value.items())
        return "{" + ", ".join(sorted(pairs)) + "}"
    if isinstance(value, set) and value:
        return "{" + ", ".join(sorted(map(_write_value, value))) + "}"
    if isinstance(value, list | tuple):
        parts = ", ".join(map(_write_value, value))
        return f"[{parts}]" if isinstance(value, list) else f"({parts})"
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)


def match_identifier(rows: pl.DataFrame, _: MatchSettings) -> pl.DataFrame:
    """Read the identifiers that have the expected one's form, less those of the question."""
    texts = mark_answers(rows["output"])
    statements = find_statement(texts).fill_null(texts)
    tokens = statements.str.replace_all(_DENIED, "").str.extract_all(_TOKEN)
    read = []
    for words, key, question in zip(tokens.to_list(), rows["key"], rows["input"], strict=True):
        alike = [word for word in dict.fromkeys(words) if _find_form(word) == _find_form(key)]
        read.append([word for word in alike if word not in (question or "")] or alike)
    named = pl.Series(read, dtype=pl.List(pl.String))
    keys, joined = rows["key"], named.list.join(" or ")
    answers = statements.str.strip_chars().zip_with(joined == "", joined)
    passed = (answers == keys) | (statements.str.strip_chars() == keys)
    # Letter case may or may not matter, and another identifier may be only an aside.
    unsure = answers.str.to_lowercase() == keys.str.to_lowercase()
    unsure |= pl.select(named.list.contains(keys)).to_series() & ~statements.str.contains(" or ")
    columns = {"passed": passed, "answer": keys.zip_with(passed, answers), "unsure": unsure}
    return pl.DataFrame({**columns, "quote": named.list.last()})


def _find_form(token: str) -> str:
    """Tell addresses and codes apart, and codes by the letters that they open with."""
    if "@" in token or "://" in token:
        return "@" if "@" in token else "://"
    opening = re.match(r"[A-Za-z]+(?=[-_0-9])|", token)
    has_digit = any(map(str.isdigit, token)) and not token.isdigit()
    return opening[0].lower() if opening and has_digit and token.count("-") != 4 else str(has_digit)
