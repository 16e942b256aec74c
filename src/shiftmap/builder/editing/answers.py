"""The form of an answer, and which answers are correct."""

from collections.abc import Mapping, Sequence
from typing import Any

from shiftmap.builder.editing import rules
from shiftmap.builder.editing.formulas import is_same_choice, reword_choice_in_expression
from shiftmap.builder.editing.values import labels_of, read_valid_slots
from shiftmap.core.errors import Error, suggest_name
from shiftmap.scenarios.spec.scenario import Scenario
from shiftmap.scenarios.spec.variables import OTHERWISE


def answer_of(draft: Scenario) -> dict[str, Any]:
    """Give a spec's `answer` as it is written."""
    return dict(draft.to_dict().get("answer", {}))


def set_answer(draft: Scenario, keys: Mapping[str, Any]) -> Scenario:
    answer = answer_of(draft)
    if keys.get("type") in ("number", "text"):
        answer.pop("choices", None)
    if keys.get("choices"):
        answer.pop("type", None)  # choices say it themselves
    answer = {key: value for key, value in (answer | dict(keys)).items() if value is not None}
    return draft.updated(answer=answer)


def edit_choice(draft: Scenario, choice: str | None, text: str) -> Scenario:
    choices, text = draft.answer.choices, text.strip()
    if choice is not None and choice not in choices:
        fix = suggest_name(choice, choices, "add it with set_answer(choices=[...])")
        raise Error(f"there is no choice {choice!r}", code="not_found", fix=fix)
    if text != choice and text in choices:
        raise Error(f"{text!r} is a choice already", fix="give another")
    edited = (
        [*choices, text] if choice is None else [text if old == choice else old for old in choices]
    )
    keys: dict[str, Any] = {"choices": list(filter(None, edited))}
    if not keys["choices"]:
        keys["type"] = "choice"
    if choice and text:

        def reword(rule: Any) -> Any:
            if isinstance(rule, str):
                return text if is_same_choice(rule, choice) else rule
            return rules.change_expression(
                rule, lambda old: reword_choice_in_expression(old, choice, text, choices)
            )

        keys["correct"] = rules.map_rule(answer_of(draft).get("correct"), reword)
    return set_answer(draft, keys)


def decide_by(draft: Scenario, names: Sequence[str]) -> Scenario:
    labels = labels_of(read_valid_slots(draft))
    rule = rules.make_table(
        answer_of(draft).get("correct"), list(dict.fromkeys(map(str, names))), labels
    )
    return set_answer(draft, {"correct": "" if rule is None else rule})


def set_correct(draft: Scenario, answer: Any, where: Mapping[str, Any]) -> Scenario:
    labels = labels_of(read_valid_slots(draft))
    where = {name: str(label) for name, label in where.items()}
    for name, label in where.items():
        if name in draft.let or answer == "":
            continue
        rules.check_known(name, labels)
        if label not in (*labels[name], OTHERWISE):
            fix = suggest_name(label, labels[name], f"use one of: {', '.join(labels[name][:12])}")
            raise Error(f"{name} is never {label!r}", fix=fix)
    answer = None if where and answer == "" else answer
    rule = rules.put_answer(answer_of(draft).get("correct"), where, answer)
    return set_answer(draft, {"correct": rule})
