"""Correct answers as rows that can be filled in, and keeping tables in step with their values.

A rule is an answer, `{"expression": ...}`, or a table `{variable: {label: rule}}`.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from shiftmap.builder.editing.formulas import relabel_in_expression
from shiftmap.core.errors import Error, suggest_name
from shiftmap.scenarios.spec.variables import OTHERWISE

MAX_ROWS = 10_000

VariableValues = Mapping[str, Sequence[str]]  # the values of each variable
Where = Sequence[tuple[str, str]]  # variables and their labels, from the outermost table in


def table_of(rule: Any) -> tuple[str, dict[str, Any]] | None:
    """Give a table's variable and entries, or None if the rule is no table."""
    if isinstance(rule, dict) and len(rule) == 1:
        [(name, table)] = rule.items()
        return (name, table) if isinstance(table, dict) else None
    return None


def map_rule(rule: Any, change: Callable[[Any], Any]) -> Any:
    """Apply `change` to a rule and to each rule within it, innermost first."""
    if isinstance(rule, dict) and all(isinstance(table, dict) for table in rule.values()):
        rule = {
            name: {label: map_rule(inner, change) for label, inner in table.items()}
            for name, table in rule.items()
        }
    return change(rule)


def change_expression(rule: Any, change: Callable[[str], str]) -> Any:
    """Apply `change` to the expression of a computed rule. Any other rule stays as it is."""
    is_computed = isinstance(rule, dict) and isinstance(rule.get("expression"), str)
    return {"expression": change(rule["expression"])} if is_computed else rule


def list_rows(rule: Any, labels: VariableValues, where: Where = ()) -> Iterator[tuple[Where, Any]]:
    """List each place that takes an answer, and what it holds: None where that is not yet said."""
    if not (keyed := table_of(rule)):
        yield where, rule
        return
    name, table = keyed
    wanted = [label for label in labels.get(name, ()) if label in table or OTHERWISE not in table]
    # A value that was added later is asked the same questions as the first.
    blank = map_rule(
        next(iter(table.values()), None), lambda inner: inner if table_of(inner) else None
    )
    for label in dict.fromkeys([*wanted, *table]):
        yield from list_rows(table.get(label, blank), labels, [*where, (name, label)])


def list_deciding(rule: Any) -> list[str]:
    """List the variables that a rule's tables are keyed on, outermost first."""
    if not (keyed := table_of(rule)):
        return []
    inner = (name for entry in keyed[1].values() for name in list_deciding(entry))
    return list(dict.fromkeys([keyed[0], *inner]))


def put_answer(rule: Any, where: Mapping[str, str], answer: Any) -> Any:
    """Give the rule with one answer set, or taken out if it is None."""
    if not where:
        return answer
    name, table = table_of(rule) or (next(iter(where)), {} if rule is None else {OTHERWISE: rule})
    if name not in where:
        fix = f"give its value too, or call decide_by({', '.join(map(repr, where))})"
        raise Error(f"the correct answer depends on {name}", fix=fix)
    label, rest = where[name], {key: where[key] for key in where if key != name}
    inner = put_answer(table.get(label, table.get(OTHERWISE)), rest, answer)
    return {
        name: {key: entry for key, entry in (table | {label: inner}).items() if entry is not None}
    }


def make_table(rule: Any, names: Sequence[str], labels: VariableValues) -> Any:
    """Make a table over these variables, with each answer that `rule` already settles."""
    for name in names:
        check_known(name, labels)
    if math.prod(len(labels[name]) for name in names) > MAX_ROWS:
        message = f"that table would pass the limit of {MAX_ROWS:,} answers"
        raise Error(message, code="too_large", fix="compute the answer with an expression")

    def build(fixed: dict[str, str]) -> Any:
        if len(fixed) == len(names):
            first, *others = _list_possible(rule, fixed, labels)
            return first if all(other == first for other in others) else None
        name = names[len(fixed)]
        table = {label: build(fixed | {name: label}) for label in labels[name]}
        return {name: {label: entry for label, entry in table.items() if entry is not None}}

    return build({})


def _list_possible(rule: Any, fixed: Mapping[str, str], labels: VariableValues) -> Iterator[Any]:
    """List the answers that a rule can give once these variables are fixed."""
    if not (keyed := table_of(rule)):
        yield rule or None
        return
    name, table = keyed
    for label in [fixed[name]] if name in fixed else labels.get(name) or [*table] or [OTHERWISE]:
        yield from _list_possible(table.get(label, table.get(OTHERWISE)), fixed, labels)


def relabel(rule: Any, name: str, labels: Mapping[str, str | None]) -> Any:
    """Follow the labels of `name` to their new ones. A table drops those that become None."""

    def change(inner: Any) -> Any:
        if not (keyed := table_of(inner)) or keyed[0] != name:
            return change_expression(inner, lambda text: relabel_in_expression(text, name, labels))
        entries = ((labels.get(label, label), entry) for label, entry in keyed[1].items())
        return {name: {label: entry for label, entry in entries if label is not None}}

    return map_rule(rule, change)


def change_rules(spec: dict[str, Any], change: Callable[[Any], Any]) -> None:
    """Apply `change`, in place, to a spec's computed variables and its correct answer."""
    spec["let"] = {name: change(rule) for name, rule in spec.get("let", {}).items()}
    if "correct" in spec.get("answer", {}):
        spec["answer"]["correct"] = change(spec["answer"]["correct"])


def check_known(name: str, known: Mapping[str, Any]) -> None:
    if name not in known:
        fix = suggest_name(
            name, known, f"use one of: {', '.join(known)}" if known else "add it first"
        )
        raise Error(f"there is no variable {name!r}", code="not_found", fix=fix)
