"""Code, whose symbols all matter."""

import re

import polars as pl

from shiftmap.answers.documents import find_fenced
from shiftmap.answers.rows import find_first, map_texts

LATEX_TEXT = r"\\(?:text[a-z]*|math(?:rm|bf|it)|mbox|operatorname)\s*\{([^{}]*)\}"

_SQL_START = (
    r"(?is:select\s.+\sfrom\s|with\s+\S+\s+as\s*\(|insert\s+into\s|update\s+\S+\s+set\s"
    r"|delete\s+from\s|create\s+(?:table|view|index)\s)"
)
_NAME = "[a-zA-Z0-9_.]"
CODE = (
    rf"\A\s*(?:```|{_SQL_START}|(?:def|class|function|fn|func) {_NAME}+ ?[(:{{]|#include"
    rf"|(?:import|from) {_NAME}+(?: import |\r?\n)|return .*[-+*/(\[]|lambda {_NAME}.*:"
    rf"|{_NAME}{{2,}}\(.*\);?\s*\z)"
)
_CODE_TOKEN = re.compile(r"""'[^'\n]*'|"[^"\n]*"|\w+|\n[ \t]*(?=\S)|\S""")


def read_code(texts: pl.Series) -> pl.Series:
    """Read the code in each text, without its layout, and SQL without its letter case."""
    steps = (find_fenced, lambda subset: subset.str.extract(rf"(?m)(?:^|: ){_SQL_START}[^;]*", 0))
    code = find_first(texts, steps).fill_null(texts).str.strip_chars(" \t\r\n`;:")
    is_sql = code.str.contains(rf"\A{_SQL_START}")
    return map_texts(code.set(~is_sql, None), _normalize_sql).fill_null(
        map_texts(code.set(is_sql, None), _normalize_program)
    )


def _normalize_sql(query: str) -> str:
    tokens = (token for token in _CODE_TOKEN.findall(query) if token.strip())
    return " ".join(_requote(token) if token[0] in "'\"" else token.lower() for token in tokens)


def _normalize_program(code: str) -> str:
    # Indentation can be meaning, so its depth is kept and only its width is dropped.
    tokens = _CODE_TOKEN.findall(code)
    indents = sorted({len(token) for token in tokens if token[0] == "\n"})
    depth = {width: f"↵{rank}" for rank, width in enumerate(indents)}
    return " ".join(depth[len(token)] if token[0] == "\n" else _requote(token) for token in tokens)


def _requote(token: str) -> str:
    return f"'{token[1:-1]}'" if len(token) > 1 and token[0] == '"' else token
