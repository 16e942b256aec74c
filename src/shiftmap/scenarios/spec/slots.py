"""A slot's values as records, the axes over them, and which record each case takes at a level."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from shiftmap.core.errors import suggest_name
from shiftmap.core.yaml_document import Document, KeyPath
from shiftmap.scenarios.spec.parts import AxisKind, Range, ScenarioFields

NAME = r"[^\W\d][\w-]*"
LONGEST_RANGE = 100_000
MOST_LEVELS = 200
BLANK_LABEL = "none"


@dataclass(frozen=True)
class MapAxis:
    """A variable that a scenario varies, and its levels."""

    name: str
    kind: AxisKind
    levels: tuple[str, ...]  # the first is the baseline


@dataclass(frozen=True, eq=False)
class Slot:
    """A slot's values, as records that all have the same attributes."""

    name: str
    columns: Mapping[str, list[str]]  # "label", "text" and each attribute: one entry a record
    keys: Sequence[str | int]  # where each record stands in the spec

    def path(self, record: int) -> KeyPath:
        return ("slots", self.name, self.keys[record])

    def column(self, variable: str, bare: str = "label") -> list[str]:
        """Get each record's value of `slot.attribute` or, for the slot's own name, of `bare`."""
        return self.columns[variable.partition(".")[2] or bare]


@dataclass(frozen=True, eq=False)
class SlotFamilies:
    """What a case can choose of one slot: a family, which has a record for each level.

    `families[f][n]` is the record at the nth combination of the levels of `axes`. For a slot that
    is not varied, each record is a family of its own.
    """

    slot: Slot
    axes: Sequence[MapAxis]
    families: Sequence[Sequence[int]]

    @cached_property
    def labels(self) -> list[str]:
        labels = self.slot.columns["label"]
        return ["/".join(labels[record] for record in family) for family in self.families]


def slot_name_of(variable: str) -> str:
    return variable.partition(".")[0]


def read_slots(scenario: ScenarioFields) -> dict[str, Slot]:
    return {name: _read_slot(name, scenario) for name in scenario.slots}


def _read_slot(name: str, scenario: ScenarioFields) -> Slot:
    values, source, path = scenario.slots[name], scenario.source, ("slots", name)
    if not re.fullmatch(NAME, name):
        fix = "use letters, digits and _, starting with a letter"
        raise source.error(path, f"{name!r} cannot name a variable", fix=fix)
    if isinstance(values, Range):
        if (values.to - values.start) / values.step >= LONGEST_RANGE:
            message = f"the range of {name} passes the limit of {LONGEST_RANGE:,} values"
            raise source.error(path, message, fix="give it a larger `step`", code="too_large")
        steps = range(int((values.to - values.start) / values.step) + 1)
        numbers = [f"{values.start + step * values.step:f}" for step in steps]
        return Slot(name, {"label": numbers, "text": numbers}, steps)
    if not values:
        raise source.error(path, f"{name} has no values", fix="list them, as in [a, b]")
    records: dict[str | int, dict[str, str]] = {}
    labels: set[str] = set()
    for key, value in values.items() if isinstance(values, dict) else enumerate(values):
        record = dict(value) if isinstance(value, dict) else {"text": value}
        if isinstance(key, str):
            record.setdefault("label", key)
        if len(record) == 1 and not record.keys() & {"label", "text"}:
            fix = "quote text that holds ': ' or starts with {; write a map of labels without '-'"
            raise source.error((*path, key), f"a value of {name} has no `text`", fix=fix)
        record.setdefault("text", record.get("label", ", ".join(record.values())))
        label = record.setdefault("label", record["text"].strip() or BLANK_LABEL)
        if label in labels:
            fix = "remove one, or give each its own label"
            raise source.error((*path, key), f"{name} has {label!r} twice", fix=fix)
        labels.add(label)
        records[key] = record
    attributes = dict.fromkeys(attribute for record in records.values() for attribute in record)
    for key, record in records.items():
        if len(record) < len(attributes):
            lacking = next(attribute for attribute in attributes if attribute not in record)
            raise source.error(
                (*path, key),
                f"{name}'s value {record['label']!r} has no {lacking!r}, which another has",
                fix="give every value the same attributes, and quote text that holds a comma",
            )
    columns = {key: [record[key] for record in records.values()] for key in attributes}
    return Slot(name, columns, list(records))


def list_variables(slots: Mapping[str, Slot]) -> list[str]:
    return [*slots, *(f"{name}.{key}" for name, slot in slots.items() for key in slot.columns)]


def read_axes(scenario: ScenarioFields, slots: Mapping[str, Slot]) -> list[MapAxis]:
    source, known, axes = scenario.source, list_variables(slots), []
    for name, kind in scenario.vary.items():
        path, slot = ("vary", name), slot_name_of(name)
        if name not in known:
            fix = suggest_name(name, known, "name a slot, or an attribute as slot.attribute")
            raise source.error(path, f"there is no slot or attribute {name!r} to vary", fix=fix)
        if name != slot and slot in scenario.vary:
            message = f"{name} cannot change while {slot} stays the same"
            raise source.error(path, message, fix=f"vary {slot} or its attributes, not both")
        if name in scenario.perturb:
            raise source.error(path, f"{name} is also a perturbation", fix="rename the slot")
        levels = tuple(dict.fromkeys(slots[slot].column(name)))
        if len(levels) < 2:
            raise source.error(path, f"{name} has one value only", fix="give it another")
        if len(levels) > MOST_LEVELS:
            message = f"{name} has {len(levels):,} levels, and the limit is {MOST_LEVELS}"
            raise source.error(path, message, fix="give it fewer values", code="too_large")
        axes.append(MapAxis(name, kind, levels))
    return axes


def group_into_families(slot: Slot, axes: Sequence[MapAxis], source: Document) -> SlotFamilies:
    """Group a slot's records so that those of a family differ only in the axes' levels."""
    varied = [axis for axis in axes if slot_name_of(axis.name) == slot.name]
    if not varied:
        return SlotFamilies(slot, varied, [(record,) for record in range(len(slot.keys))])
    cells = list(zip(*(slot.column(axis.name) for axis in varied), strict=True))
    held = [
        key
        for key, column in slot.columns.items()
        if key not in ("label", "text") and _is_crossed(column, cells)
    ]
    alike: dict[tuple[str, ...], dict[tuple[str, ...], list[int]]] = {}
    for record, cell in enumerate(cells):
        attributes = tuple(slot.columns[key][record] for key in held)
        alike.setdefault(attributes, {}).setdefault(cell, []).append(record)
    families = []
    for attributes, records in alike.items():
        grid = itertools.product(*(axis.levels for axis in varied))
        if len(records) < math.prod(len(axis.levels) for axis in varied):
            lacking = next(cell for cell in grid if cell not in records)
            names = [axis.name.partition(".")[2] for axis in varied] + held
            wanted = ", ".join(map("=".join, zip(names, lacking + attributes, strict=True)))
            raise source.error(
                ("slots", slot.name),
                f"no value of {slot.name} has {wanted}, so a variant would differ in two ways",
                fix="add one that has",
            )
        by_cell = [records[cell] for cell in grid]
        for nth in range(max(map(len, by_cell))):
            families.append([members[nth % len(members)] for members in by_cell])
    return SlotFamilies(slot, varied, families)


def _is_crossed(values: Sequence[str], cells: Sequence[tuple[str, ...]]) -> bool:
    """Whether an attribute can stay as it is while the level changes.

    A pronoun follows from the level and an address belongs to one record: both change with it.
    """
    pairs = len(set(zip(values, cells, strict=True)))
    return pairs > len(set(cells)) and pairs > len(set(values))
