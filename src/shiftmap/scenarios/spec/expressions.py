"""Computed answers: arithmetic and conditions over a scenario's variables, and nothing else."""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from simpleeval import DEFAULT_OPERATORS, InvalidExpression, SimpleEval

LONGEST_EXPRESSION = 2_000

# A leading zero makes a code, such as 007, and not a number.
NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
TRUTHS = {"yes": True, "true": True, "no": False, "false": False}
# ISO dates, 24-hour times and codes, with digits as 0. In one form, these sort rightly as text.
_SORTABLE_FORM = re.compile(r"0000-00(-00([T ]00:00(:00)?Z?)?)?|00:00(:00)?|0+")

Operand = Decimal | bool | str


def _round(number: Decimal, digits: Decimal = Decimal(0)) -> Decimal:
    return number.quantize(Decimal(1).scaleb(-digits), ROUND_HALF_UP)


def _floor(number: Decimal) -> Decimal:
    return number.to_integral_value("ROUND_FLOOR")


def _check_ordered(values: Sequence[Any]) -> None:
    """Refuse values that would be put in alphabetical order, where '$25' comes after '$100'."""
    if any(isinstance(value, list) for value in values):
        raise ExpressionError("it cannot put lists in order")
    texts = [value for value in values if isinstance(value, str)]
    forms = {re.sub("[0-9]", "0", text) for text in texts}
    if texts and not (len(forms) == 1 and _SORTABLE_FORM.fullmatch(forms.pop())):
        named = " and ".join(repr(text[:40]) for text in list(dict.fromkeys(texts))[:2])
        raise ExpressionError(f"it orders text ({named}), which it cannot read as numbers")


def _with_order_check(apply: Callable[..., Any]) -> Callable[..., Any]:
    def checked(*values: Any) -> Any:
        is_one_list = len(values) == 1 and isinstance(values[0], list)
        _check_ordered(values[0] if is_one_list else values)
        return apply(*values)

    return checked


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "min": _with_order_check(min),
    "max": _with_order_check(max),
    "round": _round,
    "floor": _floor,
    "ceil": lambda number: -_floor(-number),
}
# Decimals keep money exact and bound every result. Their own // and % round towards zero.
_ARITHMETIC: dict[type, Callable[[Decimal, Decimal], Decimal]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.FloorDiv: lambda a, b: _floor(a / b),
    ast.Mod: lambda a, b: a - b * _floor(a / b),
}
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_LOGIC = (ast.Eq, ast.NotEq, *_ORDERINGS, ast.In, ast.NotIn, ast.Not, ast.USub)
_ALLOWED = (
    *_ARITHMETIC,
    *_LOGIC,
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.And, ast.Or, ast.Compare, ast.IfExp, ast.Call),
    *(ast.Name, ast.Attribute, ast.Constant, ast.List, ast.Tuple, ast.Load),
)


class ExpressionError(Exception):
    """An expression cannot be parsed or computed. The message completes "cannot compute"."""


def parse_value(text: str) -> Operand:
    """Read text as a number or a truth value if it is one."""
    return Decimal(text) if NUMBER.fullmatch(text) else TRUTHS.get(text.lower(), text)


def format_number(number: Decimal) -> str:
    """Write a number with no exponent, trailing zeros, or error from a division such as 1 / 3."""
    if not math.isfinite(number):
        raise OverflowError
    text = f"{number:.10f}".rstrip("0").rstrip(".")
    return "0" if text == "-0" else text


def _on_numbers(apply: Callable[[Decimal, Decimal], Decimal]) -> Callable[[Any, Any], Decimal]:
    return lambda a, b: apply(Decimal(0) + a, Decimal(0) + b)


class Expression:
    """A parsed expression, which holds only the allowed syntax. `names` are its variables."""

    def __init__(self, text: str) -> None:
        if len(text) > LONGEST_EXPRESSION:
            raise ExpressionError(f"it is over {LONGEST_EXPRESSION:,} characters long")
        if not text.strip():
            raise ExpressionError("it is blank")
        try:
            self._tree = ast.parse(f"({text}\n)", mode="eval").body
            self.names = list(dict.fromkeys(_find_names(self._tree)))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise ExpressionError("it is not a valid expression") from None
        self._values: dict[str, Operand] = {}
        operators: dict[type, Any] = {kind: DEFAULT_OPERATORS[kind] for kind in _LOGIC}
        operators |= {kind: _on_numbers(apply) for kind, apply in _ARITHMETIC.items()}
        operators |= {kind: _with_order_check(DEFAULT_OPERATORS[kind]) for kind in _ORDERINGS}
        evaluator = self._evaluator = SimpleEval(operators, FUNCTIONS)
        evaluator.nodes |= {
            ast.Name: lambda node: self._values[node.id],
            ast.Attribute: lambda node: self._values[_name_of(node)],
            ast.Constant: lambda node: _read_constant(node.value),
            ast.List: self._members,
            ast.Tuple: self._members,
        }

    def _members(self, node: ast.List | ast.Tuple) -> list[Any]:
        return [self._evaluator.eval("", member) for member in node.elts]

    def find_compared_words(self) -> Iterator[tuple[str, str]]:
        """Find each (variable, 'word') of an `==`, `!=` or `in [...]`, to check its spelling."""
        return ((name, str(word.value)) for name, word in list_compared_words(self._tree))

    def evaluate(self, values: Sequence[Operand]) -> str | bool:
        """Compute the result, given a value for each of `names`."""
        self._values = dict(zip(self.names, values, strict=True))
        try:
            result = self._evaluator.eval("", self._tree)
            return result if isinstance(result, bool | str) else format_number(result)
        except ZeroDivisionError:
            raise ExpressionError("it divides by zero") from None
        except (ArithmeticError, RecursionError):
            raise ExpressionError("its result is undefined or too large") from None
        except (TypeError, AttributeError, ValueError, InvalidExpression):
            raise ExpressionError("it needs a number where it has something else") from None


def list_compared_words(tree: ast.expr) -> Iterator[tuple[str, ast.Constant]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare) and isinstance(node.left, ast.Name | ast.Attribute):
            if isinstance(node.ops[0], _ORDERINGS):
                continue
            right = node.comparators[0]
            for word in getattr(right, "elts", [right]):
                if isinstance(word, ast.Constant) and isinstance(word.value, str):
                    yield _name_of(node.left), word


def _read_constant(value: Any) -> Operand:
    if isinstance(value, bool):
        return value
    return parse_value(value) if isinstance(value, str) else Decimal(str(value))


def _name_of(node: ast.Name | ast.Attribute) -> str:
    if isinstance(node, ast.Name):
        return node.id
    if not isinstance(node.value, ast.Name):
        raise ExpressionError(f"{ast.unparse(node)} is not a variable")
    return f"{node.value.id}.{node.attr}"


def _find_names(node: ast.AST) -> Iterator[str]:
    if not isinstance(node, _ALLOWED):
        raise ExpressionError(f"it cannot use {ast.unparse(node) or type(node).__name__}")
    if isinstance(node, ast.Name | ast.Attribute):
        yield _name_of(node)
        return
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Call) and (called := ast.unparse(children.pop(0))) not in FUNCTIONS:
        raise ExpressionError(f"there is no function {called}")
    for child in children:
        yield from _find_names(child)
