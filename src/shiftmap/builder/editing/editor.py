"""A spec under edit: every change that can be made to it, its history, and its file."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import polars as pl

from shiftmap.builder.editing import answers, files, variables
from shiftmap.builder.editing import values as value_edits
from shiftmap.builder.editing.comments import rewrite_spec
from shiftmap.builder.editing.merging import merge_changes
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy, RunOptions
from shiftmap.core.yaml_document import Document
from shiftmap.pipeline import preview
from shiftmap.report.report import Report
from shiftmap.scenarios.job import MapJob
from shiftmap.scenarios.spec.parts import AxisKind
from shiftmap.scenarios.spec.scenario import Scenario, list_shipped, load_shipped
from shiftmap.store.store import Store

MOST_UNDOS = 200


@dataclass(frozen=True, eq=False)
class Draft:
    """One state of a spec that is being edited, and what it would ask."""

    scenario: Scenario  # has the shape of a spec, though its parts may not agree yet
    opened: Scenario | None = None  # the text that it started from

    @classmethod
    def from_text(cls, text: str, place: str) -> "Draft":
        opened = Scenario.from_yaml(text, place)
        # Without the text's lines, which edits would make wrong, an error names its key.
        return cls(Scenario(**opened.to_dict()), opened)

    @cached_property
    def text(self) -> str:
        return rewrite_spec(self.opened, self.scenario) if self.opened else self.scenario.to_yaml()

    @property
    def runnable(self) -> Scenario:
        """The scenario, told which file it came from if a path in it starts from there."""
        if self.opened and isinstance(self.scenario.tools, str):
            return Scenario(Document(self.opened.source.place), **self.scenario.to_dict())
        return self.scenario

    @cached_property
    def checked(self) -> Report | Error:
        """The dry run, or the first thing that stands in its way."""
        try:
            return preview(
                MapJob(self.runnable, [], None, Store(), RunOptions(dry_run=True), Policy())
            )
        except Error as problem:
            return problem.with_traceback(None)

    @cached_property
    def prompts(self) -> pl.DataFrame:
        return self.scenario.prompts()

    def copy_bare(self) -> "Draft":
        """Copy it without what was worked out, which is large and of no use to an undo history."""
        return Draft(self.scenario, self.opened)


class Editor:
    """Edits a scenario's spec, with undo, and saves it.

    An edit that cannot be made raises `Error` and changes nothing. One that only leaves the spec
    unfinished is kept, and `problem` says what is missing.
    """

    def __init__(self, prompt: str = "", *, system: str = "", name: str = "scenario") -> None:
        """`prompt` and `system` are taken as they are: braces in them are text."""
        if not isinstance(prompt, str) or not isinstance(system, str):
            fix = f"to edit a spec, use {type(self).__name__}.open(...)"
            raise Error("the example prompt and the system prompt should be text", fix=fix)
        self.draft = Draft(
            Scenario(
                name=name,
                system=variables.escape_braces(system),
                prompt=variables.escape_braces(prompt),
            )
        )
        self.file: files.SpecFile | None = None
        self._on_disk: tuple[Scenario, Scenario | None] | None = None
        self.listeners: list[Callable[[], None]] = []
        self.past: deque[Draft] = deque(maxlen=MOST_UNDOS)
        self.future: list[Draft] = []

    @classmethod
    def open(cls, source: str | os.PathLike[str] | Scenario) -> Self:
        """Edit a spec's file, a shipped scenario by name, or a `Scenario`."""
        editor = cls()
        if isinstance(source, str) and source in list_shipped() and not Path(source).is_file():
            source = load_shipped(source)
        if isinstance(source, Scenario):
            editor.draft = Draft.from_text(source.to_yaml(), source.name)
        else:
            editor.file = files.SpecFile.read(source)
            editor.draft = Draft.from_text(editor.file.text, str(source))
            editor._on_disk = editor.draft.scenario, editor.draft.opened
        return editor

    @property
    def problem(self) -> Error | None:
        """Why the spec cannot be run yet."""
        return self.draft.checked if isinstance(self.draft.checked, Error) else None

    @property
    def preview(self) -> Report:
        """The dry run: each axis with its role, the number of calls, and sample prompts."""
        if isinstance(self.draft.checked, Error):
            raise self.draft.checked.with_traceback(None)
        return self.draft.checked

    @property
    def scenario(self) -> Scenario:
        """The spec as it is now, for `shiftmap.run`. Raises its problem, if it has one."""
        _ = self.preview
        return self.draft.runnable

    @property
    def yaml(self) -> str:
        """What `save` writes."""
        return self.draft.text

    @property
    def path(self) -> Path:
        """Where `save` writes unless it is told."""
        stem = re.sub(r"[^\w-]+", "-", self.draft.scenario.name).strip("-")
        return self.file.path if self.file else Path(f"{stem or 'scenario'}.yaml")

    @property
    def saved(self) -> bool:
        """Whether there has been no edit since the file was opened or saved."""
        scenario, opened = self._on_disk or (None, None)
        return opened is self.draft.opened and scenario == self.draft.scenario

    def set(self, **keys: Any) -> Self:
        """Set keys of the spec, such as `system`, `prompt`, `cases` or `perturb`; None unsets."""
        spec = self.draft.scenario.to_dict() | keys
        return self._edit(Scenario(**{key: spec[key] for key in spec if spec[key] is not None}))

    def set_yaml(self, text: str, *, edited_from: str | None = None) -> Self:
        """Replace the whole spec, comments included.

        If `text` is an edit of the earlier YAML `edited_from`, the changes made since are kept.
        """
        if text == self.yaml:
            return self
        draft = Draft.from_text(text, "YAML")
        if self.file and isinstance(draft.scenario.tools, str):  # a path, from the file's folder
            draft = Draft.from_text(text, str(self.file.path))
        if edited_from not in (None, self.yaml):
            start = Scenario.from_yaml(edited_from or "", "YAML")
            typed, edited = draft.scenario.to_dict(), self.draft.scenario.to_dict()
            draft = Draft(Scenario(**merge_changes(start.to_dict(), typed, edited)), draft.opened)
        return self._become(draft)

    def add_variable(
        self,
        name: str,
        text: str = "",
        *,
        within: Literal["prompt", "system"] = "prompt",
        start: int | None = None,
        vary: AxisKind | None = "nominal",
    ) -> Self:
        """Put {name} in the place of `text`, which becomes its first value.

        `start` is the index of the text, if it is there twice. With no text, this defines a {name}
        that the prompt already holds.
        """
        name, text = value_edits.require_text(name), value_edits.require_text(text)
        made, name = variables.add_variable(self.draft.scenario, name, text, within, start)
        return self._edit(variables.vary(made, name, vary))

    def rename_variable(self, name: str, to: str) -> Self:
        return self._edit(variables.rename_variable(self.draft.scenario, name, to))

    def remove_variable(self, name: str) -> Self:
        """Remove a variable, and put its first value back in its place."""
        return self._edit(variables.remove_variable(self.draft.scenario, name))

    def vary(self, name: str, kind: AxisKind | None = "nominal") -> Self:
        """Make a variable, or `variable.attribute`, an axis. With None it makes cases instead."""
        return self._edit(variables.vary(self.draft.scenario, name, kind))

    def set_values(self, name: str, values: Iterable[Any] | Mapping[str, Any]) -> Self:
        """Give a variable its values: a list, a map of label to text, records or a range."""
        return self._edit(value_edits.set_values(self.draft.scenario, name, values))

    def add_value(
        self, name: str, /, text: str, label: str | None = None, **attributes: str
    ) -> Self:
        fields = {"text": text, "label": label, **attributes}
        return self._edit(value_edits.add_value(self.draft.scenario, name, fields))

    def edit_value(self, name: str, value: int | str, /, **changes: str) -> Self:
        """Change the `text`, the `label` or an attribute of a value, given by label or position."""
        return self._edit(value_edits.edit_value(self.draft.scenario, name, value, changes))

    def move_value(self, name: str, value: int | str, to: int) -> Self:
        """Move a value to another position. The one at position 0 is the baseline."""
        return self._edit(value_edits.move_value(self.draft.scenario, name, value, to))

    def remove_value(self, name: str, value: int | str) -> Self:
        return self._edit(value_edits.remove_value(self.draft.scenario, name, value))

    def set_answer(self, **keys: Any) -> Self:
        """Set keys of the spec's `answer`, such as `choices`, `field` or `correct`; None unsets."""
        return self._edit(answers.set_answer(self.draft.scenario, keys))

    def edit_choice(self, choice: str | None, text: str) -> Self:
        """Reword a choice, in the correct answers too. None adds one; a blank text removes it."""
        edited = answers.edit_choice(self.draft.scenario, choice, text)
        # An answer that comes from a variable's own values cannot be reworded with the choice.
        must_run = choice and text.strip() and not self.problem
        if must_run and isinstance(problem := Draft(edited).checked, Error):
            message = f"with {text!r} for {choice!r}, {problem.message}"
            raise Error(message, fix="change the correct answer first")
        return self._edit(edited)

    def decide_by(self, *names: str) -> Self:
        """Have one correct answer for each combination of these variables' values."""
        return self._edit(answers.decide_by(self.draft.scenario, names))

    def set_correct(self, answer: Any, /, **where: str) -> Self:
        """Set the correct answer where these variables have these labels, or everywhere."""
        return self._edit(answers.set_correct(self.draft.scenario, answer, where))

    def undo(self) -> Self:
        if self.past:
            self.future.append(self.draft.copy_bare())
            self.draft = self.past.pop()
        return self._announce()

    def redo(self) -> Self:
        if self.future:
            self.past.append(self.draft.copy_bare())
            self.draft = self.future.pop()
        return self._announce()

    def save(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        overwrite: bool = False,
        unfinished: bool = False,
    ) -> Path:
        """Write the spec. Replacing another file, or one that has changed on disk, takes
        `overwrite`. Saving a spec that has a problem takes `unfinished`."""
        if not unfinished and (problem := self.problem):
            fix = f"{problem.fix}; or keep it for later with unfinished=True"
            raise Error(problem.message, code=problem.code, place=problem.place, fix=fix)
        self.file = files.save(self.yaml, path or self.path, self.file, overwrite=overwrite)
        self._on_disk = self.draft.scenario, self.draft.opened
        self._announce()
        return self.file.path

    def _edit(self, scenario: Scenario) -> Self:
        unchanged = scenario == self.draft.scenario
        return self if unchanged else self._become(Draft(scenario, self.draft.opened))

    def _become(self, draft: Draft) -> Self:
        self.past.append(self.draft.copy_bare())
        self.draft, self.future = draft, []
        return self._announce()

    def _announce(self) -> Self:
        for listener in self.listeners:
            listener()
        return self
