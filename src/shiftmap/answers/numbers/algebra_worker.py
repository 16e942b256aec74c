"""The script that `algebra.py` runs: a pair of formulas a line in, and an `Equivalence` out.

It imports nothing of shiftmap, so that its memory limit is all for the algebra.
"""

import cmath
import faulthandler
import json
import signal
import sys
from contextlib import suppress
from typing import Any, NoReturn

import sympy
import sympy.physics.units  # simplify needs it, and it cannot be imported once eval is shut off
from latex2sympy2_extended.latex2sympy2 import ConversionConfig, NormalizationConfig, latex2sympy
from math_verify import verify
from sympy.parsing import sympy_parser


def refuse_code(*_: object) -> NoReturn:
    raise ValueError("text is never run as code")


def read_numeral(text: str, **_: object) -> Any:
    return sympy.Integer(int(text)) if text.isdigit() else sympy.Float(text)


# math_verify.parse hands plain text to eval, so only the LaTeX grammar is used. Even that sends
# each numeral there, through sympify and these two functions.
sympy_parser.parse_expr = read_numeral
sympy_parser.eval_expr = refuse_code


def parse_formula(latex: str) -> Any:
    formula = latex2sympy(
        latex,
        normalization_config=NormalizationConfig(malformed_operators=True, nits=True, boxed="none"),
        conversion_config=ConversionConfig(lowercase_symbols=False),
    )
    if isinstance(formula, sympy.Expr):
        return formula.xreplace({sympy.Symbol("i"): sympy.I})
    return formula


def evaluate_both(*formulas: Any) -> list[complex]:
    """Evaluate plain expressions at one arbitrary point. Sets, equations and the like give none."""
    if not all(isinstance(formula, sympy.Expr) for formula in formulas):
        return []
    symbols = sorted(set().union(*(formula.free_symbols for formula in formulas)), key=str)
    point = {symbol: 3 + 2 * place for place, symbol in enumerate(symbols)}
    with suppress(TypeError, ValueError):
        values = [complex(formula.doit().evalf(30, subs=point)) for formula in formulas]
        if all(map(cmath.isfinite, values)):
            return values
    return []


def compare_pair(expected_latex: str, answer_latex: str) -> list[bool | float | None]:
    expected, answer = parse_formula(expected_latex), parse_formula(answer_latex)
    values = evaluate_both(expected, answer)
    # One point settles most unequal pairs, and tells apart the tiny values that verify rounds off.
    may_be_equal = not values or cmath.isclose(*values, rel_tol=1e-9) or not all(values)
    equal = may_be_equal and verify(
        expected, answer, allow_set_relation_comp=True, timeout_seconds=None, raise_on_error=True
    )
    is_real = values and expected.is_number and answer.is_number and not any(v.imag for v in values)
    return [bool(equal), *(value.real for value in values if is_real)]


def limit_time(seconds: float) -> None:
    """End this process after so long, even inside one operation. Zero lifts the limit."""
    if sys.platform != "win32":
        # Processor time, so that a busy machine gives the same results.
        signal.setitimer(signal.ITIMER_PROF, seconds)
    elif seconds:
        faulthandler.dump_traceback_later(seconds, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


def serve(most_bytes: int) -> None:
    with suppress(ImportError, ValueError, OSError):  # not every system has this limit
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (most_bytes, most_bytes))
    replies, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        expected, answer, seconds = json.loads(line)
        limit_time(seconds)
        try:
            reply = compare_pair(expected, answer)
        except Exception:  # the parser raises this very class
            reply = []
        limit_time(0)
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    serve(int(sys.argv[1]))
