"""Formulas, sets, intervals and equations: finding one, and spelling it for comparison."""

import polars as pl

from shiftmap.answers.formal import LATEX_TEXT
from shiftmap.answers.marks import MARK, find_statement
from shiftmap.answers.numbers.rules import RewriteRule, apply_rules
from shiftmap.answers.rows import (
    EDGE,
    apply_where,
    find_first,
    find_last_match,
    null_as_false,
    search_where,
)

_FORMULA = (
    r"\\[a-zA-Z]{2}|[√π∞]|[0-9a-z)]\^"
    r"|\A\$?(?:[-+*/=<>≤≥(\[\]),. 0-9]|(?-u:\b)[0-9]*[a-z](?-u:\b))+\$?\z"
)
_OPERATION = (
    r"[\\√π∞^]|[0-9a-z)] ?[+*=<>≤≥] ?[-0-9a-z(]|[0-9][abcinxyz]|[a-z] ?[-/] ?[0-9]|[a-z] - [a-z]"
    r"|[0-9a-z], ?-?[0-9]"
)
_SET = r"\A\$?\\?\{(?:[^{}:\"\n,]+(?:,[^{}:\"\n,]+)+|-?[0-9]+\\?)\}\$?\z"
_MATH_SPAN = r"\$\$([^$]+)\$\$|\$([^$\n]+)\$|(?s:\\[(\[].+?\\[)\]])"
_SYMBOLS = {
    **dict.fromkeys(("\\left", "\\right", "\\displaystyle", "\\!", "\\(", "\\)", "\\[", "\\]"), ""),
    **dict.fromkeys(("\\$", "$", "`", "^\\circ", "^{\\circ}", "°"), ""),
    **dict.fromkeys(("\\,", "\\;", "\\ ", "\\quad", "~"), " "),
    **dict.fromkeys(("\\cdot", "\\times", "×", "·"), "*"),
    **dict.fromkeys(("\\dfrac", "\\tfrac"), "\\frac"),
    **dict.fromkeys(("\\leqslant", "\\leq", "\\le", "<="), "≤"),
    **dict.fromkeys(("\\geqslant", "\\geq", "\\ge", ">="), "≥"),
    **dict.fromkeys(("\\sqrt", "sqrt"), "√"),
    **dict.fromkeys(("\\pi", "pi"), "π"),
    **dict.fromkeys(("\\varnothing", "\\emptyset"), "∅"),
    "bmatrix": "pmatrix",
    "\\infty": "∞",
    "\\pm": "±",
    "\\cup": "∪",
    "−": "-",
    "²": "^2",
    "³": "^3",
    "\\\\": "\\\\",  # a matrix's new row, kept whole so that no other symbol takes half of it
}
_COMMANDS = {
    "√": "\\sqrt",
    "π": "\\pi ",
    "∞": "\\infty ",
    "±": "\\pm ",
    "∪": "\\cup ",
    "∈": "\\in ",
    "∅": "\\emptyset ",
    "≠": "\\neq ",
    "÷": "/",
}
_UNIT = r"\\(?:text|mathrm|mbox) ?\{ *(?:[a-zA-Z][a-zA-Z /.]+|[mgs])\}(?:\^\{?[23]\}?)?"

TIDYING = (
    RewriteRule(
        "unit",
        "A unit after a formula is no factor of it.",
        (r"12\pi", r"\boxed{12\pi \text{ cm}^2}"),
        (
            (rf"([0-9π}})]) *{_UNIT}[. ]*$", "$1"),
            (
                r"([0-9π}]) +(?:(?:square|cubic|sq\.?) )?(?:units?|[cm]m|meters|inches|feet)[. ]*$",
                "$1",
            ),
        ),
    ),
    RewriteRule(
        "dressing",
        "Fonts, bold and a full stop belong to the sentence.",
        ("x+1", "**x+1**."),
        ((LATEX_TEXT, "$1"), (r"^[\s*_:]+|[\s*_.]+$", ""), (r"\*\*", "^")),
    ),
    RewriteRule(
        "joined solutions",
        "Words between solutions do the work of a comma.",
        ("2, 7", r"\boxed{2 \text{ or } 7}"),
        ((r"(?:,? +|([0-9}]))(?:and|or)(?: +|([-0-9\\]))", "$1, $2"),),
    ),
)
# These give one short spelling, so that most pairs need no algebra.
SHORTENING = (
    RewriteRule(
        "fractions and roots",
        "LaTeX and typed mathematics group terms differently.",
        (r"\frac{\sqrt{3}}{2}", "sqrt(3)/2"),
        (
            (r"\s+", ""),
            (r"\\\\", ";"),
            (r"\\frac([0-9a-z])", r"\frac{$1}"),
            (r"(\\frac\{[^{}]*\})([0-9a-z])", "$1{$2}"),
            *[(r"([√^_])\{([^{}]*)\}", "$1($2)"), (r"\\frac\{([^{}]*)\}\{([^{}]*)\}", "($1)/($2)")]
            * 3,
        ),
    ),
    RewriteRule(
        "idle signs",
        "Brackets around one term say nothing, save after a function's name.",
        ("2x^2", "2*x^(2)"),
        (
            *[(r"(^|[-+*/√^_=,(])\(([0-9.]+|[a-zπ])\)", "$1$2")] * 2,
            (r"\(([0-9]*√?[0-9a-zπ]+)\)/", "$1/"),
            (r"^\((-[0-9]+)\)/", "$1/"),
            (r"\*([a-zπ√(])", "$1"),
            (r"[\\{}]|\+(∞)", "$1"),
        ),
    ),
    RewriteRule(
        "named result",
        "A variable's name in front only repeats the question.",
        ("[2, 5)", r"x \in [2, 5)"),
        ((r"^[a-z](?:=|in|∈)([^=]+)$", "$1"),),
    ),
)
TO_LATEX = (
    RewriteRule(
        "typed mathematics",
        "The parser knows only LaTeX.",
        (r"1+\sqrt{12}\sin x", "sin(x) √12 + 1"),
        (
            (r"([√^]) ?\(((?:[^()]|\([^()]*\))*)\)", "$1{$2}"),
            (r"(√) ?([0-9.]+|[a-zπ])|(\^)(-?[0-9.]+)", "$1$3{$2$4}"),
            (r"(^|[^\\a-zA-Z])((?:arc)?(?:sin|cos|tan)|log|ln|exp)([ (_^])", r"$1\$2$3"),
            (r"([0-9])e([-+]?[0-9]+)$", "$1*10^{$2}"),
        ),
    ),
    RewriteRule(
        "product",
        "The parser takes 2(3) for a mixed number, and n(2) for a function.",
        ("n^2+n", "n(n+1)"),
        ((r"((?:^|[^_0-9])[0-9]+|(?:^|[^\\a-zA-Z_])[a-eijk-z]) ?\(([^=]*)$", "$1*($2"),) * 3,
    ),
)


def is_formula(expected: pl.Series) -> pl.Series:
    """Whether each expected value is mathematics, a set, or a lone variable such as n."""
    fits = search_where(expected.str.contains(_FORMULA), expected, _OPERATION)
    is_prose = search_where(fits, expected, r"[a-z]{3} [a-z]{3}|```|\n|:\\")
    return fits & ~is_prose | null_as_false(expected.str.contains(rf"{_SET}|\A\$?[k-z]\$?\z"))


def find_formula(texts: pl.Series) -> pl.Series:
    """Find the formula that each marked text gives as its answer, as it is written."""
    statement = find_first(texts, (find_statement, lambda subset: subset.str.strip_chars()))
    # "$1$ and $2$" is one answer.
    joined = statement.str.replace_all(r"(?:\$|\\\))(,| and| or|, and) (?:\$|\\\()", "$1 ")
    steps = (
        lambda subset: find_last_match(subset, _MATH_SPAN, 0),
        lambda subset: subset.str.replace(rf"(?s)^.*(?:\n|{EDGE}(?:is|are|equals|to|get):? )", ""),
    )
    return find_first(joined.str.replace_all(MARK, ""), steps)


def _tidy(formulas: pl.Series) -> pl.Series:
    return apply_rules(formulas.str.replace_many(_SYMBOLS, leftmost=True), TIDYING)


def normalize_formula(formulas: pl.Series) -> pl.Series:
    """Spell LaTeX or typed mathematics in one way, with no algebra: x+1 and 1+x stay apart."""
    short = apply_rules(_tidy(formulas), SHORTENING)
    return apply_where(formulas.str.contains(_SET), short, sort_members)


def sort_members(formulas: pl.Series) -> pl.Series:
    """Sort each normalised list, unless brackets may join its members."""
    members = formulas.str.split(",").list.sort().list.join(",")
    return formulas.zip_with(null_as_false(formulas.str.contains(r"[(\[]")), members)


def write_latex(formulas: pl.Series) -> pl.Series:
    """Rewrite formulas as the LaTeX that `compare_formulas` takes."""
    return apply_rules(_tidy(formulas), TO_LATEX).str.replace_many(_COMMANDS)
