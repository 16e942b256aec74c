"""Keeping a computed answer's expression in step with the names and words that it uses."""

import ast
import keyword
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from shiftmap.core.errors import Error
from shiftmap.scenarios.spec.expressions import (
    TRUTHS,
    ExpressionError,
    list_compared_words,
    parse_value,
)

# Quoted words, attributes and functions are matched only to be passed over.
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|\.\w+|\w+\(|\w+""")

Replacements = Iterator[tuple[ast.expr, str]]  # parts of an expression, each with its new text


def rename_in_expression(expression: str, name: str, to: str) -> str:
    renamed = _TOKEN.sub(lambda token: to if token[0] == name else token[0], expression)
    if renamed != expression and (keyword.iskeyword(to) or not to.isidentifier()):
        message = f"a computed answer uses {name}, and could not use {to!r}"
        fix = f"{to} is a word of its language: try {to}_name" if to.isidentifier() else None
        raise Error(message, fix=fix or "write _ in place of -")
    return renamed


def relabel_in_expression(expression: str, name: str, labels: Mapping[str, str | None]) -> str:
    """Reword the labels that the variable `name` is compared with."""

    def find(tree: ast.expr) -> Replacements:
        for variable, word in list_compared_words(tree):
            if variable == name and (label := labels.get(str(word.value))):
                yield word, repr(label)

    return _rewrite(expression, find)


def reword_choice_in_expression(
    expression: str, choice: str, text: str, choices: Sequence[str]
) -> str:
    """Make an expression give `text` wherever it gave `choice`, one of `choices`."""
    for_truth = {TRUTHS.get(old.lower()): text if old == choice else old for old in choices}

    def find(result: ast.expr) -> Replacements:
        if isinstance(result, ast.IfExp):
            yield from (*find(result.body), *find(result.orelse))
        elif isinstance(result, ast.Constant) and is_same_choice(str(result.value), choice):
            yield result, repr(text)
        elif choice.lower() in TRUTHS and _is_condition(result):  # it stood for yes or no
            yes, no = for_truth.get(True, "yes"), for_truth.get(False, "no")
            yield result, f"({yes!r} if {ast.unparse(result)} else {no!r})"

    return _rewrite(expression, find)


def is_same_choice(written: str, choice: str) -> bool:
    return parse_value(written.lower()) == parse_value(choice.lower())


def _is_condition(node: ast.expr) -> bool:
    is_negation = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)
    return is_negation or isinstance(node, ast.Compare | ast.BoolOp)


def _rewrite(expression: str, find: Callable[[ast.expr], Replacements]) -> str:
    """Replace the parts that `find` gives, and leave the rest as it was typed."""
    source = f"({expression}\n)".encode()  # the parser counts bytes
    try:
        replacements = list(find(ast.parse(source, mode="eval").body))
    except (SyntaxError, ValueError, RecursionError, MemoryError, ExpressionError):
        return expression  # it is half written, which the spec's own check says
    lines = source.splitlines(keepends=True)

    def offset(line: int | None, column: int | None) -> int:
        return sum(map(len, lines[: (line or 1) - 1])) + (column or 0)

    spans = [
        (offset(node.lineno, node.col_offset), offset(node.end_lineno, node.end_col_offset), text)
        for node, text in replacements
    ]
    for start, end, text in sorted(spans, reverse=True):
        source = source[:start] + text.encode() + source[end:]
    return source.decode()[1:-2]
