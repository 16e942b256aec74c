"""What a form shows of a draft, as JSON. Its size is bounded, however large the spec is."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any, get_args

from shiftmap.builder.editing import rules
from shiftmap.builder.editing.answers import answer_of
from shiftmap.builder.editing.editor import Editor
from shiftmap.builder.editing.values import default_label, labels_of, readable_slots
from shiftmap.builder.editing.variables import undefined
from shiftmap.core.errors import Error
from shiftmap.core.schema import tag_column
from shiftmap.scenarios.spec.parts import Perturbation, Range
from shiftmap.scenarios.spec.perturb import ORIGINAL
from shiftmap.scenarios.spec.scenario import Scenario
from shiftmap.scenarios.spec.slots import Slot

MOST_ROWS = 200  # of one variable's values, and of the correct answers
MOST_ROWS_IN_ALL = 600
MOST_VARIANTS = 60
MOST_YAML_CHARACTERS = 200_000
_MOST_PROMPT_CHARACTERS = 1_500
_WITH_A_CONTROL = {"name", "system", "prompt", "slots", "vary", "perturb", "answer", "cases"}
_WITH_A_CONTROL |= {f"answer.{key}" for key in ("type", "choices", "field", "correct")}


def view_of(editor: Editor, case: int, *, with_yaml: bool) -> dict[str, Any]:
    """`case` is the position of the case whose variants are listed."""
    draft = editor.draft
    scenario = draft.scenario
    slots, answer = readable_slots(scenario), answer_of(scenario)
    keys = [*scenario.to_dict(), *(f"answer.{key}" for key in answer)]
    most = min(MOST_ROWS, max(MOST_ROWS_IN_ALL // max(len(slots), 1), 3))
    return {
        **scenario.model_dump(include={"name", "prompt", "system", "cases", "perturb", "vary"}),
        "perturbations": get_args(Perturbation),
        "variables": [_variable(scenario, name, slots.get(name), most) for name in scenario.slots],
        "computed": list(scenario.let),
        "undefined": undefined(scenario),
        "answer": _answer(scenario, answer.get("correct"), labels_of(slots)),
        "otherKeys": [key for key in keys if key not in _WITH_A_CONTROL],
        "problem": editor.problem and describe(editor.problem),
        "preview": None if editor.problem else _preview(editor, case),
        "showsYaml": with_yaml,
        "yaml": draft.text if with_yaml and len(draft.text) <= MOST_YAML_CHARACTERS else None,
        "path": str(_shortened(editor.path)),
        "saved": editor.saved,
        "canUndo": bool(editor.past),
        "canRedo": bool(editor.future),
    }


def describe(error: Error) -> dict[str, Any]:
    """`key` is the part of the spec at fault, such as `slots.role`."""
    place = error.place or ""
    source, _, key = place.partition(", ")
    in_draft = source == "Scenario"
    message = error.message if in_draft or not place else f"{place}: {error.message}"
    found = {"message": message, "found": error.found, "fix": error.fix, "code": error.code}
    return found | {"key": key if in_draft else ""}


def _shortened(path: Path) -> Path:
    here = Path.cwd().resolve()
    return path.relative_to(here) if path.is_relative_to(here) else path


def _variable(scenario: Scenario, name: str, slot: Slot | None, most: int) -> dict[str, Any]:
    given = scenario.slots[name]
    columns = slot.columns if slot else {}
    listed = [] if isinstance(given, Range) else islice(zip(*columns.values(), strict=True), most)
    records = [dict(zip(columns, row, strict=True)) for row in listed]
    return {
        "name": name,
        "count": len(slot.keys) if slot else 0,
        "range": given.model_dump(mode="json", by_alias=True) if isinstance(given, Range) else None,
        "attributes": [key for key in columns if key not in ("label", "text")],
        "values": [{"record": it, "defaultLabel": default_label(it["text"])} for it in records],
    }


def _answer(scenario: Scenario, rule: Any, labels: Mapping[str, list[str]]) -> dict[str, Any]:
    answer = scenario.answer
    rows = [] if rule is None else list(islice(rules.rows(rule, labels), MOST_ROWS + 1))
    computed = isinstance(rule, dict) and not rules.table_of(rule)
    return {
        "type": "choice" if answer.choices or answer.judge else answer.type or "text",
        "choices": answer.choices,
        "field": answer.field or "",
        "rule": "none" if rule is None else "computed" if computed else "given",
        "deciding": rules.deciding(rule),
        "rows": [{"where": where, "answer": entry} for where, entry in rows[:MOST_ROWS]],
        "moreRows": len(rows) > MOST_ROWS,
    }


def _preview(editor: Editor, case: int) -> dict[str, Any]:
    draft, result = editor.draft, editor.preview
    ids = draft.prompts["item"].unique(maintain_order=True)
    case = min(max(case, 0), len(ids) - 1)
    variants = draft.prompts.filter(item=ids[case])
    return {
        "cases": result.cases,
        "prompts": result.prompts,
        "fewestCalls": result.fewest_calls,
        "mostCalls": result.most_calls,
        "warnings": [it.message for it in result.warnings],
        "axes": [{"name": it.name, "role": it.role} for it in result.axes],
        "case": case,
        "variantCount": variants.height,
        "variants": [
            _variant(draft.scenario, it) for it in variants.head(MOST_VARIANTS).to_dicts()
        ],
    }


def _variant(scenario: Scenario, row: Mapping[str, Any]) -> dict[str, Any]:
    perturbed = [kind for kind in scenario.perturb if row[tag_column(kind)] != ORIGINAL]
    return {
        "levels": [[axis, _clipped(row[tag_column(axis)])] for axis in scenario.vary],
        "perturbed": perturbed,
        "system": _clipped(row["system"]) if row["system"] != scenario.system else None,
        "prompt": _clipped(row["input"]),
        "correct": _clipped(row["expected"]),
    }


def _clipped(text: str | None) -> str | None:
    if text is None or len(text) <= _MOST_PROMPT_CHARACTERS:
        return text
    half = _MOST_PROMPT_CHARACTERS // 2
    return f"{text[:half]} […] {text[-half:]}"
