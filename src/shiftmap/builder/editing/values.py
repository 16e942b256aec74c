"""A variable's values, edited as records and written back in the shortest form that holds them."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from numbers import Real
from typing import Any

from shiftmap.builder.editing import rules
from shiftmap.core.errors import Error, suggest_name
from shiftmap.scenarios.spec.parts import Range
from shiftmap.scenarios.spec.scenario import Scenario
from shiftmap.scenarios.spec.slots import BLANK_LABEL, Slot, list_variables, read_slots

ValueRecord = dict[str, str]  # "label", "text" and each attribute


def read_slot(draft: Scenario, name: str) -> Slot:
    """Read one slot by itself, so that a fault in another does not stand in its way."""
    rules.check_known(name, draft.slots)
    return read_slots(Scenario(prompt="", slots={name: draft.slots[name]}))[name]


def read_valid_slots(draft: Scenario) -> dict[str, Slot]:
    slots = {}
    for name in draft.slots:
        with suppress(Error):
            slots[name] = read_slot(draft, name)
    return slots


def labels_of(slots: Mapping[str, Slot]) -> dict[str, list[str]]:
    """Give the distinct values of each slot, and of each attribute as `slot.attribute`."""
    return {
        variable: list(dict.fromkeys(slot.column(variable)))
        for name, slot in slots.items()
        for variable in list_variables({name: slot})
    }


def default_label(text: str) -> str:
    return text.strip() or BLANK_LABEL


def require_text(value: object) -> str:
    """Give a text or a number as text. Refuse a list, which would reach the model as its repr."""
    if not isinstance(value, str | Real):
        fix = "give one piece of text; set_values takes several"
        raise Error(f"{value!r:.60} is not text", fix=fix)
    return str(value)


def set_values(draft: Scenario, name: str, values: Any) -> Scenario:
    rules.check_known(name, draft.slots)
    before = {}
    with suppress(Error):  # values that cannot be read can still be replaced
        before = labels_of({name: read_slot(draft, name)})
    is_series = isinstance(values, Iterable) and not isinstance(values, str | Mapping)
    listed = list(values) if is_series else values
    return _put_slot(draft, name, listed, before, {})


def add_value(draft: Scenario, name: str, fields: Mapping[str, Any]) -> Scenario:
    records = _read_records(draft, name)
    blank = dict.fromkeys(records[0], "")
    return _put_records(draft, name, [*records, _fill(blank, fields)])


def edit_value(draft: Scenario, name: str, value: int | str, fields: Mapping[str, Any]) -> Scenario:
    records = _read_records(draft, name)
    index = _find_position(records, name, value)
    old = records[index]
    follows_text = old["label"] == default_label(old["text"])
    new = records[index] = _fill(old | {"label": ""} if follows_text else old, fields)
    # An attribute that is new to one value is blank in the others.
    records = [record | {key: "" for key in new if key not in record} for record in records]
    changed = {f"{name}.{key}": (old[key], new[key]) for key in old}
    return _put_records(draft, name, records, changed | {name: (old["label"], new["label"])})


def move_value(draft: Scenario, name: str, value: int | str, to: int) -> Scenario:
    records = _read_records(draft, name)
    to = _find_position(records, name, to)
    records.insert(to, records.pop(_find_position(records, name, value)))
    return _put_records(draft, name, records)


def remove_value(draft: Scenario, name: str, value: int | str) -> Scenario:
    records = _read_records(draft, name)
    del records[_find_position(records, name, value)]
    return _put_records(draft, name, records)


def _fill(record: ValueRecord, fields: Mapping[str, Any]) -> ValueRecord:
    record = record | {
        key: require_text(value) for key, value in fields.items() if value is not None
    }
    return record | {"label": record["label"].strip() or default_label(record["text"])}


def _read_records(draft: Scenario, name: str) -> list[ValueRecord]:
    columns = read_slot(draft, name).columns
    if isinstance(draft.slots[name], Range):
        raise Error(f"{name} is a range", fix="give it another range, or a list, with set_values")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _find_position(records: list[ValueRecord], name: str, value: int | str) -> int:
    labels = [record["label"] for record in records]
    if isinstance(value, int) and -len(labels) <= value < len(labels):
        return value % len(labels)
    if value not in labels:
        fix = suggest_name(
            str(value), labels, f"give a label, or a position up to {len(labels) - 1}"
        )
        raise Error(f"{name} has no value {value!r}", code="not_found", fix=fix)
    return labels.index(str(value))


def _put_records(
    draft: Scenario,
    name: str,
    records: list[ValueRecord],
    changed: Mapping[str, tuple[str, str]] | None = None,
) -> Scenario:
    written = _write_shortest(records, was_map=isinstance(draft.slots[name], dict))
    before = labels_of({name: read_slot(draft, name)})
    return _put_slot(draft, name, written, before, changed or {})


def _write_shortest(records: list[ValueRecord], *, was_map: bool) -> Any:
    labels = [record["label"] for record in records]
    named = [record["label"] != default_label(record["text"]) for record in records]
    plain = all(len(record) == 2 for record in records)
    bare = [
        record["text"] if plain else {key: value for key, value in record.items() if key != "label"}
        for record in records
    ]
    # A map would merge two values that share a label, and one with these labels is a range.
    can_be_map = len(set(labels)) == len(labels) and not {"from", "to"} <= set(labels)
    if can_be_map and (any(named) if plain else was_map):
        return dict(zip(labels, bare, strict=True))
    return [
        record if is_named else short
        for record, is_named, short in zip(records, named, bare, strict=True)
    ]


def _put_slot(
    draft: Scenario,
    name: str,
    values: Any,
    before: rules.VariableValues,
    changed: Mapping[str, tuple[str, str]],
) -> Scenario:
    """Replace a slot's values. A value's answers follow it to its new label, and go with it."""
    spec = draft.to_dict()
    spec["slots"][name] = values
    after = labels_of({name: read_slot(Scenario(prompt="", slots={name: values}), name)})
    for variable, labels in before.items():
        gone: dict[str, str | None] = dict.fromkeys(set(labels) - set(after.get(variable, ())))
        old, new = changed.get(variable, ("", ""))
        if variable in changed and old in gone and new not in labels:
            gone[old] = new
        rules.change_rules(spec, partial(rules.relabel, name=variable, labels=gone))
    return Scenario(**spec)
