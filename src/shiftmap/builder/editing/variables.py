"""Making, renaming and removing variables, wherever the spec names them."""

import re
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

import regex

from shiftmap.builder.editing import rules
from shiftmap.builder.editing.formulas import rename_in_expression
from shiftmap.builder.editing.values import labels_of, read_slot, read_valid_slots
from shiftmap.core.errors import Error
from shiftmap.scenarios.spec.scenario import Scenario
from shiftmap.scenarios.spec.variables import OTHERWISE, PLACEHOLDER, list_templates, parse_text

_LONGEST_SUGGESTED_NAME = 20


def list_undefined(draft: Scenario) -> list[str]:
    """List the names that are typed in a template and have no values yet."""
    used = (slot_of(name) for text, _ in list_templates(draft) for name in parse_text(text)[1])
    return [
        name for name in dict.fromkeys(used) if name not in draft.slots and name not in draft.let
    ]


def add_variable(
    draft: Scenario, name: str, text: str, within: str, start: int | None
) -> tuple[Scenario, str]:
    """Give the spec with a new variable, and its name: a blank one is made from the text."""
    spec = draft.to_dict()
    name = name.strip() or _suggest_variable(text, draft)
    _check_free(name, draft)
    if text or name not in list_undefined(draft):
        if within not in ("prompt", "system"):
            raise Error(f"within cannot be {within!r}", fix='give "prompt" or "system"')
        template = getattr(draft, within)
        low, high = _widen_span(template, *_find_span(template, text, start, within))
        text = template[low:high]
        if parse_text(text)[0] == ["", ""]:
            raise Error(f"{text} is a variable already", fix="select other text")
        spec[within] = f"{template[:low]}{{{name}}}{template[high:]}"
    spec["slots"] = spec.get("slots", {}) | {name: [text]}
    made = Scenario(**spec)
    read_slot(made, name)
    return made, name


def _find_span(template: str, text: str, start: int | None, within: str) -> tuple[int, int]:
    if not text:
        raise Error("no text is chosen", fix="give the text that is to become the variable")
    if start is not None:
        if start < 0 or not template.startswith(text, start):
            raise Error(f"{text!r} is not at {start} in the {within}", fix="select it again")
        return start, start + len(text)
    # The names of variables are not part of what the prompt says.
    hidden = template
    for name in set(map(slot_of, parse_text(template)[1])):
        hidden = _replace_slot(hidden, name, lambda used: "{" + "\0" * len(used) + "}")
    for sought, where in ((escape_braces(text), hidden), (text, hidden), (text, template)):
        if starts := [match.start() for match in re.finditer(re.escape(sought), where)]:
            if len(starts) > 1:
                fix = f"choose with {' or '.join(f'start={at}' for at in starts[:5])}"
                raise Error(f"{text!r} is in the {within} {len(starts)} times", fix=fix)
            return starts[0], starts[0] + len(sought)
    raise Error(f"{text!r} is not in the {within}", found=template[:200], fix="copy it exactly")


def _suggest_variable(text: str, draft: Scenario) -> str:
    words = re.findall(r"[^\W\d]\w*", text.lower())
    stem = max(words, key=len, default="value")[:_LONGEST_SUGGESTED_NAME]
    names = (f"{stem}{number if number > 1 else ''}" for number in count(1))
    return next(name for name in names if name not in draft.slots and name not in draft.let)


def _check_free(name: str, draft: Scenario) -> None:
    if name in draft.slots or name in draft.let:
        fix = f"choose another name, or type {{{name}}} to use that one again"
        raise Error(f"there is a variable {name!r} already", fix=fix)


def vary(draft: Scenario, name: str, kind: str | None) -> Scenario:
    """Make a variable an axis, or not. A slot and its attributes cannot both be axes."""
    if not kind and name in draft.vary:
        axes = {axis: role for axis, role in draft.vary.items() if axis != name}
        return draft.updated(vary=axes)
    rules.check_known(name, labels_of(read_valid_slots(draft)))
    if not kind:
        return draft
    axes = {
        axis: role
        for axis, role in draft.vary.items()
        if axis == name or (axis != slot_of(name) and slot_of(axis) != name)
    }
    return draft.updated(vary={**axes, name: kind})


def rename_variable(draft: Scenario, name: str, to: str) -> Scenario:
    rules.check_known(name, draft.slots)
    if (to := to.strip()) == name:
        return draft
    _check_free(to, draft)
    read_slot(Scenario(prompt="", slots={to: [""]}), to)

    def rename(variable: str) -> str:
        return to + variable[len(name) :] if slot_of(variable) == name else variable

    def in_rule(rule: Any) -> Any:
        if table := rules.table_of(rule):
            return {rename(table[0]): table[1]}
        return rules.change_expression(rule, lambda text: rename_in_expression(text, name, to))

    spec = draft.to_dict()
    _change_templates(
        spec, lambda text: _replace_slot(text, name, lambda used: f"{{{rename(used)}}}")
    )
    rules.change_rules(spec, lambda rule: rules.map_rule(rule, in_rule))
    for key in ("slots", "vary"):
        spec[key] = {rename(variable): value for variable, value in spec.get(key, {}).items()}
    spec["groups"] = draft.groups and rename(draft.groups)
    return Scenario(**spec)


def remove_variable(draft: Scenario, name: str) -> Scenario:
    """Put a variable's first value in its place, in the text and in the correct answers."""
    rules.check_known(name, draft.slots)
    slot = read_slot(draft, name)
    labels = labels_of({name: slot})

    def first_text(variable: str) -> str:
        return slot.column(variable, "text")[0] if variable in labels else f"{{{variable}}}"

    def in_rule(rule: Any) -> Any:
        if (table := rules.table_of(rule)) and table[0] in labels:
            return table[1].get(labels[table[0]][0], table[1].get(OTHERWISE))
        return rule

    spec = draft.to_dict()
    del spec["slots"][name]
    _change_templates(spec, lambda text: _replace_slot(text, name, first_text))
    rules.change_rules(spec, lambda rule: rules.map_rule(rule, in_rule))
    spec["vary"] = {axis: kind for axis, kind in draft.vary.items() if slot_of(axis) != name}
    spec["groups"] = None if draft.groups in labels else draft.groups
    return Scenario(**spec)


def _change_templates(spec: dict[str, Any], change: Callable[[str], str]) -> None:
    def change_within(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: change_within(inner) for key, inner in part.items()}
        return list(map(change_within, part)) if isinstance(part, list) else change(part)

    before = labels_of(read_valid_slots(Scenario(**spec)))
    spec |= {
        key: change_within(spec[key])
        for key in ("system", "turns", "prompt", "slots")
        if key in spec
    }
    # A value with no label of its own is known by its text, which may just have changed.
    for variable, labels in labels_of(read_valid_slots(Scenario(**spec))).items():
        if labels != before.get(variable, labels):
            moved = dict(zip(before[variable], labels, strict=False))
            rules.change_rules(spec, partial(rules.relabel, name=variable, labels=moved))


def escape_braces(text: str) -> str:
    """Write the template that gives exactly this text."""
    return PLACEHOLDER.sub(lambda match: match[0] if match[3] else f"{{{match[0]}}}", text)


def _widen_span(template: str, start: int, end: int) -> tuple[int, int]:
    """Widen a span until a variable can take its place without changing what the rest means."""
    units = [match.span() for match in PLACEHOLDER.finditer(template)]
    # A letter and its accents, or the parts of one emoji.
    units += [match.span() for match in regex.finditer(r"\X", template) if len(match[0]) > 1]
    while True:
        before = start, end
        for low, high in units:
            start = low if low < start < high else start
            end = high if low < end < high else end
        # Between two braces the variable would read as {{name}}, which is literal text.
        if template[:start].endswith("{") and template[end:].startswith("}"):
            start, end = start - 1, end + 1
        if (start, end) == before:
            return before


def _replace_slot(template: str, slot: str, replacement: Callable[[str], str]) -> str:
    """Replace each use of a slot. `replacement` is given the use: `slot` or `slot.attribute`."""

    def replace(match: re.Match[str]) -> str:
        return replacement(match[2]) if match[2] and slot_of(match[2]) == slot else match[0]

    return PLACEHOLDER.sub(replace, template)


def slot_of(variable: str) -> str:
    return variable.partition(".")[0]
