"""`--gate` and `--require`: from a result to an exit status. Nothing unmeasured passes."""

import math
import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from pydantic.alias_generators import to_snake

from shiftmap.core.errors import Error
from shiftmap.report.result import Check, Gate, Result, Scope, Status, Verdict

_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
_REQUIREMENT = re.compile(
    rf"(?:(?P<group>.+):)?\s*(?P<quantity>\w+)\s*(?P<operator>{'|'.join(_OPERATORS)})(?P<value>[^:]+)"
)
# A misspelt word would make `!=` pass for ever, so each quantity that is a word lists its own.
_WORDS = {
    "verdict": get_args(Verdict),
    "direction": ("regression", "improvement", "changed", "none"),
}
WHOLE = "all"
# The measures of behaviour that are shares of the outputs.
RATES = ("empty", "refused", "valid_json")


@dataclass(frozen=True)
class Requirement:
    """One `--require` expression, parsed."""

    text: str
    group: str
    quantity: str
    operator: str
    value: float | str


def parse_requirement(text: str) -> Requirement:
    match = _REQUIREMENT.fullmatch(text.strip())
    if not match:
        raise _refuse(text, "write [GROUP:]QUANTITY OP VALUE, in quotes, as in 'accuracy>=0.9'")
    # `to_snake` would part the 1 from macro_f1.
    quantity = re.sub(r"_(?=\d)", "", to_snake(match["quantity"]))
    written = match["value"].strip()
    value: float | str
    if words := _WORDS.get(quantity):
        value = written.strip("'\"").lower()
        if value not in words or match["operator"] not in ("==", "!=", "="):
            raise _refuse(text, f"use == or != with one of: {', '.join(words)}")
    else:
        try:
            value = float(written[:-1]) / 100 if written.endswith("%") else float(written)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise _refuse(text, f"compare {quantity} with a number")
    return Requirement(text, (match["group"] or WHOLE).strip(), quantity, match["operator"], value)


def check_requirements(require: Sequence[str]) -> None:
    """Raise for a malformed requirement now, before any work is done or paid for."""
    for text in require:
        parse_requirement(text)


def slice_groups(column: str, value: str) -> tuple[str, ...]:
    """The prefixes that select a slice. One whose value is "all" must not pass for the whole."""
    name = f"{column}={value}"
    return (name,) if value == WHOLE else (name, value)


def score_groups(name: str) -> tuple[str, ...]:
    """The prefixes that select a score. The column `faithful_score` is also `faithful`."""
    return tuple({name, name.removesuffix("_score")} - {WHOLE})


def decide(result: Result, *, gate: bool, require: Sequence[str]) -> Gate:
    """Apply the default gate, the requirements or both, and give the exit status."""
    checks = [check for check in result.checks() if gate or check.status == "unusable"]
    scopes = result.scopes() if require else []
    for text in require:
        checks += _checks_of(parse_requirement(text), scopes)
    statuses = {check.status for check in checks}
    if "failed" in statuses:
        return Gate(exit_status=1, checks=checks)
    return Gate(exit_status=0 if statuses == {"passed"} else 3, checks=checks)


def _checks_of(requirement: Requirement, scopes: Sequence[Scope]) -> list[Check]:
    known = {name: None for scope in scopes for name in scope.quantities}
    if known and requirement.quantity not in known:
        raise _refuse(requirement.text, f"this report has the quantities: {', '.join(known)}")
    named = [
        scope
        for scope in scopes
        if requirement.group in scope.groups and requirement.quantity in scope.quantities
    ]
    if not named:
        reason = f"{requirement.quantity} was not measured for {requirement.group!r}"
        return [Check(name=requirement.text, status="unusable", reason=reason)]
    return [_check(requirement, scope) for scope in named]


def _check(requirement: Requirement, scope: Scope) -> Check:
    name, wanted = requirement.quantity, requirement.value
    if name in scope.shares and isinstance(wanted, float) and abs(wanted) > 1:
        fix = f"{name} is a share, so write {wanted / 100:g} or {wanted:g}%"
        raise _refuse(requirement.text, fix)
    value = scope.quantities[name]
    subject = f"{scope.subject}: {name}" if scope.subject else name
    if value is None or value != value:
        return Check(name=requirement.text, status="unusable", reason=f"{subject} was not measured")
    reason = f"{subject} is {value if isinstance(value, str) else format(value, '.6g')}"
    ends = scope.bounds.get(name, ())
    outcomes = {_is_met(requirement, end) for end in (value, *ends)}
    if len(outcomes) > 1:
        span = f"from {min(ends):.4g} to {max(ends):.4g}"
        reason += f", but with any unsure outputs or failed calls could be {span}"
        return Check(name=requirement.text, status="unusable", reason=reason)
    status: Status = "passed" if all(outcomes) else "failed"
    return Check(name=requirement.text, status=status, reason=reason)


def _is_met(requirement: Requirement, value: float | str) -> bool:
    # Rounded, so that 0.7 + 0.2 meets `>=0.9`.
    sides = (value, requirement.value)
    rounded = (side if isinstance(side, str) else round(side, 12) for side in sides)
    return _OPERATORS[requirement.operator](*rounded)


def _refuse(text: str, fix: str) -> Error:
    return Error(f"cannot use the requirement {text!r}", code="invalid_requirement", fix=fix)
