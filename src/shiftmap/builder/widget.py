"""The builder's form. It passes each edit to an `Editor`, and shows what that then holds.

What it shows goes to the page as JSON, whose size is bounded however large the spec is.
"""

from collections.abc import Mapping
from importlib.resources import files
from itertools import islice
from pathlib import Path
from typing import Any, get_args

import anywidget
import traitlets

from shiftmap.builder.editing import rules
from shiftmap.builder.editing.answers import answer_of
from shiftmap.builder.editing.editor import Editor
from shiftmap.builder.editing.values import default_label, labels_of, read_valid_slots
from shiftmap.builder.editing.variables import list_undefined
from shiftmap.builder.recovery import DraftRecovery
from shiftmap.builder.wording import reword_for_form
from shiftmap.core.errors import Error
from shiftmap.core.messages import flatten_turn, list_messages
from shiftmap.core.schema import tag_column
from shiftmap.report.render.html import static_text
from shiftmap.scenarios.spec.parts import Perturbation, Range
from shiftmap.scenarios.spec.perturb import ORIGINAL
from shiftmap.scenarios.spec.scenario import Scenario
from shiftmap.scenarios.spec.slots import Slot

MOST_ROWS = 200  # of one variable's values, and of the correct answers
MOST_ROWS_IN_ALL = 600
MOST_VARIANTS = 60
MOST_YAML_CHARACTERS = 200_000
_MOST_PROMPT_CHARACTERS = 1_500
_MOST_TURNS = 40
_WITH_A_CONTROL = {"name", "system", "prompt", "slots", "vary", "perturb", "answer", "cases"}
_WITH_A_CONTROL |= {f"answer.{key}" for key in ("type", "choices", "field", "correct")}
_SCRIPTS = ("morph", "fields", "variables", "answers", "preview", "edits", "builder")
_EDITS = (
    *("set", "set_yaml", "undo", "redo", "save"),
    *("add_variable", "rename_variable", "remove_variable", "vary"),
    *("set_values", "add_value", "edit_value", "move_value", "remove_value"),
    *("set_answer", "edit_choice", "decide_by", "set_correct"),
)


def _read_static(name: str) -> str:
    return (files("shiftmap.builder") / "static" / name).read_text(encoding="utf-8")


class BuilderWidget(anywidget.AnyWidget):  # type: ignore[misc]
    """The form in a notebook, kept in step with an `Editor`."""

    _esm = "\n".join([static_text("dom.js"), *(_read_static(f"{name}.js") for name in _SCRIPTS)])
    # Not `_css`, which anywidget would add to the notebook's own page.
    styles = traitlets.Unicode(
        "\n".join([static_text("tokens.css"), static_text("base.css"), _read_static("builder.css")])
    ).tag(sync=True)
    view = traitlets.Dict().tag(sync=True)

    def __init__(self, editor: Editor) -> None:
        self._editor, self._case, self._with_yaml, self._answering = editor, 0, False, False
        self._reply: dict[str, Any] | None = None
        self._recovery, self._is_edited = DraftRecovery(editor), False
        super().__init__()
        self._refresh()
        editor.listeners.append(self._refresh)
        self.on_msg(lambda _widget, message, _buffers: self.receive(message))

    def receive(self, message: dict[str, Any]) -> None:
        """Make an edit that the form asks for, and reply, so that it knows the kernel is there."""
        refusal = None
        self._answering = True
        try:
            self._apply(message["method"], message.get("args", []), message.get("keywords", {}))
        except Error as error:
            refusal = _describe_error(error)
        except Exception as fault:
            refusal = _describe_error(Error(f"the edit failed: {fault!r}"))
            raise
        finally:
            self._answering = False
            self._reply = {"id": message["id"], "refusal": refusal}
            self._refresh()

    def _apply(self, method: str, args: list[Any], keywords: dict[str, Any]) -> None:
        if method == "show":
            self._case = keywords.get("case", self._case)
            self._with_yaml = keywords.get("yaml", self._with_yaml)
        elif method == "restore_draft":
            self._is_edited = True
            self._recovery.restore()
        elif method == "discard_draft":
            self._recovery.discard()
        elif method in _EDITS:
            self._is_edited = True
            getattr(self._editor, method)(*args, **keywords)
        else:
            raise Error(f"there is no edit {method!r}")

    def _refresh(self) -> None:
        if not self._answering:
            view = _make_view(self._editor, self._case, with_yaml=self._with_yaml)
            if self._is_edited:  # what code alone has built, the same code builds again
                self._recovery.keep()
            self.view = view | {"reply": self._reply, "leftDraft": self._recovery.describe_offer()}


def _make_view(editor: Editor, case: int, *, with_yaml: bool) -> dict[str, Any]:
    """Describe all that the form shows, with the variants of the case at position `case`."""
    draft = editor.draft
    scenario = draft.scenario
    slots, answer = read_valid_slots(scenario), answer_of(scenario)
    keys = [*scenario.to_dict(), *(f"answer.{key}" for key in answer)]
    most = min(MOST_ROWS, max(MOST_ROWS_IN_ALL // max(len(slots), 1), 3))
    return {
        **scenario.model_dump(include={"name", "prompt", "system", "cases", "perturb", "vary"}),
        "perturbations": get_args(Perturbation),
        "variables": [
            _describe_variable(scenario, name, slots.get(name), most) for name in scenario.slots
        ],
        "computed": list(scenario.let),
        "undefined": list_undefined(scenario),
        "answer": _describe_answer(scenario, answer.get("correct"), labels_of(slots)),
        "otherKeys": [key for key in keys if key not in _WITH_A_CONTROL],
        "problem": editor.problem and _describe_error(editor.problem),
        "preview": None if editor.problem else _describe_preview(editor, case),
        "showsYaml": with_yaml,
        "yaml": draft.text if with_yaml and len(draft.text) <= MOST_YAML_CHARACTERS else None,
        "path": str(_shorten(editor.path)),
        "saved": editor.saved,
        "canUndo": bool(editor.past),
        "canRedo": bool(editor.future),
    }


def _describe_error(error: Error) -> dict[str, Any]:
    """Describe an error for the form. `key` is the part at fault, such as `slots.role`."""
    place = error.place or ""
    source, _, key = place.partition(", ")
    in_draft = source == "Scenario"
    if in_draft or not place:
        message, fix = reword_for_form(error.message), reword_for_form(error.fix)
    else:
        message, fix = f"{place}: {error.message}", error.fix
    described = {"message": message, "found": error.found, "fix": fix, "code": error.code}
    return described | {"key": key if in_draft else ""}


def _shorten(path: Path) -> Path:
    here = Path.cwd().resolve()
    return path.relative_to(here) if path.is_relative_to(here) else path


def _describe_variable(
    scenario: Scenario, name: str, slot: Slot | None, most: int
) -> dict[str, Any]:
    values = scenario.slots[name]
    columns = slot.columns if slot else {}
    listed = [] if isinstance(values, Range) else islice(zip(*columns.values(), strict=True), most)
    records = [dict(zip(columns, row, strict=True)) for row in listed]
    return {
        "name": name,
        "count": len(slot.keys) if slot else 0,
        "range": values.model_dump(mode="json", by_alias=True)
        if isinstance(values, Range)
        else None,
        "attributes": [key for key in columns if key not in ("label", "text")],
        "values": [
            {"record": record, "defaultLabel": default_label(record["text"])} for record in records
        ],
    }


def _describe_answer(
    scenario: Scenario, rule: Any, labels: Mapping[str, list[str]]
) -> dict[str, Any]:
    answer = scenario.answer
    rows = [] if rule is None else list(islice(rules.list_rows(rule, labels), MOST_ROWS + 1))
    computed = isinstance(rule, dict) and not rules.table_of(rule)
    return {
        "type": "choice" if answer.choices or answer.judge else answer.type or "text",
        "choices": answer.choices,
        "field": answer.field or "",
        "rule": "none" if rule is None else "computed" if computed else "given",
        "deciding": rules.list_deciding(rule),
        "rows": [{"where": where, "answer": entry} for where, entry in rows[:MOST_ROWS]],
        "moreRows": len(rows) > MOST_ROWS,
    }


def _describe_preview(editor: Editor, case: int) -> dict[str, Any]:
    draft, result = editor.draft, editor.preview
    ids = draft.prompts["item"].unique(maintain_order=True)
    case = min(max(case, 0), len(ids) - 1)
    variants = draft.prompts.filter(item=ids[case])
    return {
        "cases": result.cases,
        "prompts": result.prompts,
        "fewestCalls": result.fewest_calls,
        "mostCalls": result.most_calls,
        "warnings": [reword_for_form(warning.message) for warning in result.warnings],
        "axes": [{"name": axis.name, "role": axis.role} for axis in result.axes],
        "case": case,
        "variantCount": variants.height,
        "variants": [
            _describe_variant(draft.scenario, row)
            for row in variants.head(MOST_VARIANTS).to_dicts()
        ],
    }


def _describe_variant(scenario: Scenario, row: Mapping[str, Any]) -> dict[str, Any]:
    perturbed = [kind for kind in scenario.perturb if row[tag_column(kind)] != ORIGINAL]
    return {
        "levels": [[axis, _clip(row[tag_column(axis)])] for axis in scenario.vary],
        "perturbed": perturbed,
        "system": _clip(row["system"]) if row["system"] != scenario.system else None,
        "turns": [
            {"role": turn["role"], "text": _clip(flatten_turn(turn))}
            for turn in list_messages({"history": row["history"]})[:_MOST_TURNS]
        ],
        "prompt": _clip(row["input"]),
        "correct": _clip(row["expected"]),
    }


def _clip(text: str | None) -> str | None:
    if text is None or len(text) <= _MOST_PROMPT_CHARACTERS:
        return text
    half = _MOST_PROMPT_CHARACTERS // 2
    return f"{text[:half]} […] {text[-half:]}"
