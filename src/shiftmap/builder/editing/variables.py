"""Making, renaming and removing variables, wherever the spec names them."""

import re
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

from shiftmap.builder.editing import rules
from shiftmap.builder.editing.templates import escaped, replaced, slot_of, whole
from shiftmap.builder.editing.values import labels_of, read_slot, readable_slots
from shiftmap.core.errors import Error
from shiftmap.scenarios.spec.scenario import Scenario
from shiftmap.scenarios.spec.variables import OTHERWISE, parse_template, templates

_LONGEST_SUGGESTED_NAME = 20


def undefined(draft: Scenario) -> list[str]:
    """Names that are typed in a template and have no values yet."""
    used = (slot_of(name) for text, _ in templates(draft) for name in parse_template(text)[1])
    return [it for it in dict.fromkeys(used) if it not in draft.slots and it not in draft.let]


def add_variable(
    draft: Scenario, name: str, text: str, within: str, start: int | None
) -> tuple[Scenario, str]:
    """Gives the name too: a blank one is made from the text."""
    spec = draft.to_dict()
    name = name.strip() or _suggested(text, draft)
    _check_free(name, draft)
    if text or name not in undefined(draft):
        if within not in ("prompt", "system"):
            raise Error(f"within cannot be {within!r}", fix='give "prompt" or "system"')
        template = getattr(draft, within)
        low, high = whole(template, *_find(template, text, start, within))
        text = template[low:high]
        if parse_template(text)[0] == ["", ""]:
            raise Error(f"{text} is a variable already", fix="select other text")
        spec[within] = f"{template[:low]}{{{name}}}{template[high:]}"
    spec["slots"] = spec.get("slots", {}) | {name: [text]}
    made = Scenario(**spec)
    read_slot(made, name)
    return made, name


def _find(template: str, text: str, start: int | None, within: str) -> tuple[int, int]:
    if not text:
        raise Error("no text is chosen", fix="give the text that is to become the variable")
    if start is not None:
        if start < 0 or not template.startswith(text, start):
            raise Error(f"{text!r} is not at {start} in the {within}", fix="select it again")
        return start, start + len(text)
    # The names of variables are not part of what the prompt says.
    hidden = template
    for name in set(map(slot_of, parse_template(template)[1])):
        hidden = replaced(hidden, name, lambda used: "{" + "\0" * len(used) + "}")
    for sought, where in ((escaped(text), hidden), (text, hidden), (text, template)):
        if found := [it.start() for it in re.finditer(re.escape(sought), where)]:
            if len(found) > 1:
                fix = f"choose with {' or '.join(f'start={at}' for at in found[:5])}"
                raise Error(f"{text!r} is in the {within} {len(found)} times", fix=fix)
            return found[0], found[0] + len(sought)
    raise Error(f"{text!r} is not in the {within}", found=template[:200], fix="copy it exactly")


def _suggested(text: str, draft: Scenario) -> str:
    words = re.findall(r"[^\W\d]\w*", text.lower())
    stem = max(words, key=len, default="value")[:_LONGEST_SUGGESTED_NAME]
    names = (f"{stem}{number if number > 1 else ''}" for number in count(1))
    return next(it for it in names if it not in draft.slots and it not in draft.let)


def _check_free(name: str, draft: Scenario) -> None:
    if name in draft.slots or name in draft.let:
        fix = f"choose another name, or type {{{name}}} to use that one again"
        raise Error(f"there is a variable {name!r} already", fix=fix)


def vary(draft: Scenario, name: str, kind: str | None) -> Scenario:
    """A slot and its attributes cannot both be axes, so choosing one puts the other back."""
    if not kind and name in draft.vary:
        axes = {axis: it for axis, it in draft.vary.items() if axis != name}
        return draft.updated(vary=axes)
    rules.check_known(name, labels_of(readable_slots(draft)))
    if not kind:
        return draft
    axes = {
        axis: it
        for axis, it in draft.vary.items()
        if axis == name or (axis != slot_of(name) and slot_of(axis) != name)
    }
    return draft.updated(vary={**axes, name: kind})


def rename_variable(draft: Scenario, name: str, to: str) -> Scenario:
    rules.check_known(name, draft.slots)
    if (to := to.strip()) == name:
        return draft
    _check_free(to, draft)
    read_slot(Scenario(prompt="", slots={to: [""]}), to)

    def renamed(variable: str) -> str:
        return to + variable[len(name) :] if slot_of(variable) == name else variable

    def in_rule(rule: Any) -> Any:
        if table := rules.table_of(rule):
            return {renamed(table[0]): table[1]}
        if isinstance(rule, dict) and isinstance(rule.get("expression"), str):
            # Quoted words, attributes and functions are matched only to be passed over.
            token = r"""'[^']*'|"[^"]*"|\.\w+|\w+\(|\w+"""
            text = re.sub(token, lambda it: to if it[0] == name else it[0], rule["expression"])
            return {"expression": text}
        return rule

    spec = draft.to_dict()
    _change_templates(spec, lambda text: replaced(text, name, lambda it: f"{{{renamed(it)}}}"))
    rules.change_rules(spec, lambda rule: rules.mapped(rule, in_rule))
    for key in ("slots", "vary"):
        spec[key] = {renamed(variable): it for variable, it in spec.get(key, {}).items()}
    spec["groups"] = draft.groups and renamed(draft.groups)
    return Scenario(**spec)


def remove_variable(draft: Scenario, name: str) -> Scenario:
    """Its first value takes its place, in the text and in the correct answers."""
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
    _change_templates(spec, lambda text: replaced(text, name, first_text))
    rules.change_rules(spec, lambda rule: rules.mapped(rule, in_rule))
    spec["vary"] = {axis: kind for axis, kind in draft.vary.items() if slot_of(axis) != name}
    spec["groups"] = None if draft.groups in labels else draft.groups
    return Scenario(**spec)


def _change_templates(spec: dict[str, Any], change: Callable[[str], str]) -> None:
    def changed(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: changed(it) for key, it in part.items()}
        return list(map(changed, part)) if isinstance(part, list) else change(part)

    before = labels_of(readable_slots(Scenario(**spec)))
    spec |= {
        key: changed(spec[key]) for key in ("system", "turns", "prompt", "slots") if key in spec
    }
    # A value with no label of its own is known by its text, which may just have changed.
    for variable, labels in labels_of(readable_slots(Scenario(**spec))).items():
        if labels != before.get(variable, labels):
            moved = dict(zip(before[variable], labels, strict=False))
            rules.change_rules(spec, partial(rules.relabelled, name=variable, labels=moved))
