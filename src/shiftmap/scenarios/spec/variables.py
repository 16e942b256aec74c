"""Working out variables, templates and correct answers, a column at a time."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shiftmap.core.errors import suggest_name
from shiftmap.core.yaml_document import KeyPath
from shiftmap.readers import templates as template_syntax
from shiftmap.scenarios.spec.expressions import (
    FUNCTIONS,
    NUMBER,
    TRUTHS,
    Expression,
    ExpressionError,
    Operand,
    parse_value,
)
from shiftmap.scenarios.spec.parts import Computed, ScenarioFields
from shiftmap.scenarios.spec.slots import NAME, Slot, list_variables, slot_name_of

# Slots that name slots can double a prompt's length at every level.
MOST_CHARACTERS = 500_000_000
MOST_NESTING = 20
OTHERWISE = "otherwise"
CORRECT = ("answer", "correct")

_VARIABLE = rf"{NAME}(?:\.{NAME})?"
PLACEHOLDER = re.compile(rf"\{{(\{{{_VARIABLE}\}})\}}|\{{({_VARIABLE})\}}|([{{}}])")
_SYNTAX = f"use variables, numbers, 'words', arithmetic, comparisons and {', '.join(FUNCTIONS)}"

Indexes = NDArray[np.intp]
Use = tuple[str, KeyPath]  # a variable, and where the spec names it


@lru_cache(maxsize=4096)
def parse_text(text: str) -> template_syntax.ParsedTemplate:
    """Split a message or a slot's text at its {variables}."""
    return template_syntax.parse_template(text, PLACEHOLDER)


def list_templates(scenario: ScenarioFields) -> list[tuple[str, KeyPath]]:
    """List the text of each message, in order, with its place in the spec."""
    turns = [
        (text, ("turns", index))
        for index, turn in enumerate(scenario.turns)
        for text in filter(None, (turn.arguments, turn.text))
    ]
    return [(scenario.system, ("system",)), *turns, (scenario.prompt, ("prompt",))]


class Variables:
    """The spec's variables, checked: each is defined, used, and not made of itself."""

    def __init__(self, scenario: ScenarioFields, slots: Mapping[str, Slot]) -> None:
        self.scenario, self.slots, self.error = scenario, slots, scenario.source.error
        self.known = {*list_variables(slots), *scenario.let}
        self.expressions: dict[str, Expression] = {}
        self._reached: dict[tuple[str, bool], set[str]] = {}
        for name in sorted(scenario.let.keys() & slots.keys()):
            raise self.error(("let", name), f"{name} is also a slot", fix="rename one of them")
        shown = [
            (name, at) for text, at in list_templates(scenario) for name in parse_text(text).names
        ]
        # Those that the templates name themselves, and not only through another slot's text.
        self.always_shown = {name for name, _ in shown}
        used = self.shown = self.collect_dependencies(shown, as_text=True)
        # What the correct answer depends on.
        self.deciding = self.collect_dependencies(
            list(self._find_uses(scenario.answer.correct, CORRECT))
        )
        grouping = self.collect_dependencies(
            [(scenario.groups, ("groups",))] if scenario.groups else []
        )
        for name in sorted(slots.keys() - {slot_name_of(name) for name in used}):
            fix = f"write {{{name}}} in the prompt, with single braces, or remove the slot"
            raise self.error(("slots", name), f"no prompt uses the slot {name}", fix=fix)
        for name in sorted(scenario.let.keys() - used - self.deciding - grouping):
            raise self.error(("let", name), f"nothing uses {name}", fix="use it or remove it")

    def collect_dependencies(
        self, uses: Sequence[Use], as_text: bool = False, above: Sequence[str] = ()
    ) -> set[str]:
        """Collect these variables and all that they are made of, each checked to exist."""
        reached: set[str] = set()
        for name, path in uses:
            if name not in self.known:
                fix = f"add it under `slots`; for literal braces write {{{{{name}}}}}"
                fix = suggest_name(
                    name, self.known, fix if as_text else "add a slot, or quote the word"
                )
                raise self.error(path, f"there is no variable {name!r}", fix=fix)
            if (as_text or name in self.scenario.let) and name in above:
                raise self.error(path, f"{name} is made of itself", fix="break the circle")
            if len(above) > MOST_NESTING:
                message = f"variables are nested more than {MOST_NESTING} deep"
                raise self.error(path, message, fix="nest fewer", code="too_large")
            if (name, as_text) not in self._reached:
                if name in self.scenario.let:
                    inner = list(self._find_uses(self.scenario.let[name], ("let", name)))
                else:
                    inner = list(self._find_nested(name)) if as_text else []
                below = self.collect_dependencies(
                    inner, name not in self.scenario.let, [*above, name]
                )
                self._reached[name, as_text] = {name} | below
            reached |= self._reached[name, as_text]
        return reached

    def _find_nested(self, name: str) -> Iterator[Use]:
        slot = self.slots[slot_name_of(name)]
        for record, text in enumerate(slot.column(name, "text")):
            if "{" in text:
                yield from ((inner, slot.path(record)) for inner in parse_text(text).names)

    def _find_uses(self, rule: Any, path: KeyPath) -> Iterator[Use]:
        if isinstance(rule, Computed):
            yield from (
                (name, path) for name in self._parse_expression(rule.expression, path).names
            )
        elif isinstance(rule, dict):
            if len(rule) != 1:
                fix = "for several, nest them: {a: {x: {b: {y: ANSWER}}}}, or use `expression:`"
                raise self.error(path, "a table looks up one variable", fix=fix)
            [(name, table)] = rule.items()
            yield name, (*path, name)
            values = self._labels_of(name)
            for key, inner in table.items():
                if values and key != OTHERWISE and key not in values:
                    fix = suggest_name(key, values, f"use one of: {', '.join(list(values)[:12])}")
                    raise self.error((*path, name, key), f"{name} is never {key!r}", fix=fix)
                yield from self._find_uses(inner, (*path, name, key))

    def _labels_of(self, name: str) -> dict[str, None]:
        slot = self.slots.get(slot_name_of(name))
        return dict.fromkeys(slot.column(name) if slot and name in self.known else [])

    def _parse_expression(self, text: str, path: KeyPath) -> Expression:
        try:
            expression = self.expressions[text] = Expression(text)
            compared = list(expression.find_compared_words())
        except ExpressionError as cause:
            raise self.error(path, f"cannot compute {text[:80]!r}: {cause}", fix=_SYNTAX) from None
        for name, word in compared:
            if (values := self._labels_of(name)) and parse_value(word) not in self.operands_of(
                name
            ):
                fix = suggest_name(word, values, f"use one of: {', '.join(list(values)[:12])}")
                raise self.error(path, f"{name} is never {word!r}", fix=fix)
        return expression

    def operands_of(self, name: str) -> list[Operand]:
        """Each record's value in an expression: its text if all are numbers, else its label."""
        slot = self.slots[slot_name_of(name)]
        texts = slot.column(name, "text")
        numeric = all(map(NUMBER.fullmatch, texts))
        return list(map(parse_value, texts if numeric else slot.column(name)))


class VariableRows:
    """The variables' values over rows, each of which has picked one record of every slot."""

    def __init__(self, variables: Variables, records: Mapping[str, Indexes], count: int) -> None:
        self.variables, self.count = variables, count
        self.scenario, self.error = variables.scenario, variables.error
        self.records = {name: picked.tolist() for name, picked in records.items()}
        self._columns: dict[tuple[str, str], list[Any]] = {}
        self._characters = 0

    def _cache(self, name: str, form: str, make: Callable[[], list[Any]]) -> list[Any]:
        if (name, form) not in self._columns:
            self._columns[name, form] = make()
        return self._columns[name, form]

    def _pick(self, name: str, values: Sequence[Any]) -> list[Any]:
        return list(map(values.__getitem__, self.records[slot_name_of(name)]))

    def labels_of(self, name: str) -> list[str]:
        if name in self.scenario.let:
            rule = self.scenario.let[name]
            return self._cache(name, "label", lambda: self.apply(rule, ("let", name)))
        slot = self.variables.slots[slot_name_of(name)]
        return self._cache(name, "label", lambda: self._pick(name, slot.column(name)))

    def texts_of(self, name: str) -> list[str]:
        if name in self.scenario.let:
            return self.labels_of(name)
        slot = self.variables.slots[slot_name_of(name)]
        picked = slot.column(name, "text")
        return self._cache(name, "text", lambda: self._fill(self._pick(name, picked)))

    def _operands_of(self, name: str) -> list[Operand]:
        if name in self.scenario.let:
            return self._cache(
                name, "operand", lambda: list(map(parse_value, self.labels_of(name)))
            )
        return self._cache(
            name, "operand", lambda: self._pick(name, self.variables.operands_of(name))
        )

    def find_shown(self) -> dict[str, NDArray[np.bool_]]:
        """Find, for each slot, the rows whose messages show it or something worked out from it."""
        variables = self.variables
        shown = {name: np.zeros(self.count, bool) for name in variables.known}
        pending = [(name, np.ones(self.count, bool)) for name in variables.always_shown]
        while pending:
            name, rows = pending.pop()
            if not (rows & ~shown[name]).any():
                continue
            shown[name] |= rows
            if name in self.scenario.let:
                for inner in variables.collect_dependencies([(name, ())]):
                    shown[inner] |= rows
                continue
            slot = variables.slots[slot_name_of(name)]
            naming: dict[str, list[int]] = {}
            for record, text in enumerate(slot.column(name, "text")):
                for inner in parse_text(text).names if "{" in text else ():
                    naming.setdefault(inner, []).append(record)
            picked = self.records[slot.name]
            pending += [
                (inner, rows & np.isin(picked, records)) for inner, records in naming.items()
            ]
        for name, rows in shown.items():
            shown[slot_name_of(name)] |= rows
        return {name: shown[name] for name in variables.slots}

    def render(self, template: str) -> list[str]:
        """Fill a template for every row."""
        return self._fill([template] * self.count)

    def _fill(self, texts: list[str]) -> list[str]:
        rows_of: dict[str, list[int]] = {}
        for row, text in enumerate(texts):
            if "{" in text:
                rows_of.setdefault(text, []).append(row)
        self._count_characters(sum(map(len, texts)))
        for text, rows in rows_of.items():
            parsed = parse_text(text)
            columns: list[Iterable[str]] = []
            for name in parsed.names:
                columns.append(column := list(map(self.texts_of(name).__getitem__, rows)))
                self._count_characters(sum(map(len, column)) + 8 * len(rows))
            for row, *parts in zip(rows, *parsed.interleave(repeat, columns), strict=False):
                texts[row] = "".join(parts)
        return texts

    def _count_characters(self, characters: int) -> None:
        self._characters += characters
        if self._characters > MOST_CHARACTERS:
            message = f"the prompts pass the limit of {MOST_CHARACTERS:,} characters in all"
            raise self.error(("prompt",), message, fix="use fewer cases", code="too_large")

    def apply(self, rule: Any, path: KeyPath) -> list[str]:
        """Work out a rule, which stands at `path` in the spec, for every row."""
        results = [""] * self.count
        self._apply(rule, path, range(self.count), results)
        return results

    def _apply(self, rule: Any, path: KeyPath, rows: Sequence[int], results: list[str]) -> None:
        if isinstance(rule, dict):
            [(name, table)] = rule.items()
            labels = self.labels_of(name)
            rows_of: dict[str, list[int]] = {}
            for row in rows:
                rows_of.setdefault(labels[row], []).append(row)
            for label, part in rows_of.items():
                key = label if label in table else OTHERWISE
                if key not in table:
                    fix = f"add `{label}: ...` to the table, or `{OTHERWISE}: ...`"
                    raise self.error((*path, name), f"no answer for {name}={label}", fix=fix)
                self._apply(table[key], (*path, name, key), part, results)
            return
        expression = self.variables.expressions[rule.expression] if type(rule) is Computed else None
        # A rule with no variable gives every row the one key ().
        columns = [self._operands_of(name) for name in expression.names] if expression else []
        known: dict[tuple[Operand, ...], str] = {}
        for row in rows:
            values = tuple([column[row] for column in columns])
            if values not in known:
                result = self._compute(expression, values, path) if expression else rule
                known[values] = self._format_result(result, path)
            results[row] = known[values]

    def _compute(self, expression: Expression, values: Sequence[Operand], path: KeyPath) -> Any:
        try:
            return expression.evaluate(values)
        except ExpressionError as cause:
            operands = ", ".join(map("{}={}".format, expression.names, values))
            fix = (
                "change the expression or the values; write numbers as 1200.5, with any unit in "
                "the prompt, and test words with `==` or `in [...]`"
            )
            raise self.error(
                path, f"cannot compute this: {cause}", found=operands, fix=fix
            ) from None

    def _format_result(self, result: str | bool, path: KeyPath) -> str:
        """Write a result as text, and a correct answer as the choice that it names."""
        is_correct = path[0] == "answer"
        choices = self.scenario.answer.choices if is_correct else []
        if isinstance(result, bool):
            named = (choice for choice in choices if TRUTHS.get(choice.lower()) is result)
            result = next(named, "yes" if result else "no")
        if is_correct and not result.strip():
            raise self.error(path, "a correct answer is blank", fix="write it, in quotes if `null`")
        if not choices:
            return result
        for choice in choices:
            if parse_value(choice.lower()) == parse_value(result.lower()):
                return result if result in choices else choice
        fix = f"use one of: {', '.join(choices)}; to compute it, write {{expression: ...}}"
        raise self.error(path, f"{result!r} is not among the choices", fix=fix)
