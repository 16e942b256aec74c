"""Answers whose symbols all matter: formulas and code."""

import re

import polars as pl

from shiftmap.answers.documents import find_fenced
from shiftmap.answers.marks import find_statement
from shiftmap.answers.rows import EDGE, find_first, find_last_match, map_texts, rewrite

LATEX_TEXT = r"\\(?:text[a-z]*|math(?:rm|bf|it)|mbox|operatorname)\s*\{([^{}]*)\}"

_SYMBOLS = {
    **dict.fromkeys(("\\left", "\\right", "\\displaystyle", "\\!", "\\,", "\\;", "\\ "), ""),
    **dict.fromkeys(("\\(", "\\)", "\\[", "\\]", "\\$", "$", "`", "^\\circ", "^{\\circ}", "°"), ""),
    **dict.fromkeys(("\\cdot", "\\times", "×", "·"), "*"),
    **dict.fromkeys(("\\dfrac", "\\tfrac"), "\\frac"),
    **dict.fromkeys(("\\leq", "\\le", "<="), "≤"),
    **dict.fromkeys(("\\geq", "\\ge", ">="), "≥"),
    **dict.fromkeys(("\\sqrt", "sqrt"), "√"),
    **dict.fromkeys(("\\pi", "pi"), "π"),
    "bmatrix": "pmatrix",
    "\\infty": "∞",
    "\\pm": "±",
    "\\cup": "∪",
    "−": "-",
    "²": "^2",
    "³": "^3",
    "\\\\": ";",
}
_FORMULA = (
    (r"([0-9π}]) +(?:(?:square|cubic|sq\.?) )?(?:units?|[cm]m|meters|inches|feet)[. ]*$", "$1"),
    (r",? and ", ","),
    (r"\s+", ""),
    (r"^[*_:]+|[*_.]+$", ""),
    (r"\*\*", "^"),
    (r"\\frac([0-9a-z])", r"\frac{$1}"),
    (r"(\\frac\{[^{}]*\})([0-9a-z])", "$1{$2}"),
    *[(r"([√^_])\{([^{}]*)\}", "$1($2)"), (r"\\frac\{([^{}]*)\}\{([^{}]*)\}", "($1)/($2)")] * 3,
    # Brackets around one term say nothing, save after a function's name.
    *[(r"(^|[-+*/√^_=,(])\(([0-9.]+|[a-zπ])\)", "$1$2")] * 2,
    (r"\(([0-9]*√?[0-9a-zπ]+)\)/", "$1/"),
    (r"^\((-[0-9]+)\)/", "$1/"),
    (r"\*([a-zπ√(])", "$1"),
    (r"[\\{}]", ""),
    (r"^[a-z](?:=|in)([^=]+)$", "$1"),
)
_MATH_SPAN = r"\$\$([^$]+)\$\$|\$([^$\n]+)\$|(?s:\\[(\[].+?\\[)\]])"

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


def normalize_formula(texts: pl.Series) -> pl.Series:
    """Spell LaTeX or typed mathematics in one way, with no algebra: x+1 and 1+x stay apart."""
    plain = texts.str.replace_all(LATEX_TEXT, "$1").str.replace_many(_SYMBOLS, leftmost=True)
    return rewrite(plain, _FORMULA)


def read_formula(texts: pl.Series) -> pl.Series:
    """Read the formula that each marked text gives as its answer."""
    statement = find_first(texts, (find_statement, lambda subset: subset.str.strip_chars()))
    steps = (
        lambda subset: find_last_match(subset, _MATH_SPAN, 0),
        lambda subset: subset.str.replace(rf"(?s)^.*(?:\n|{EDGE}(?:is|are|equals|to|get):? )", ""),
    )
    return normalize_formula(find_first(statement, steps))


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
