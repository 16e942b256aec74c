"""An evaluation written in YAML, and the reading of paths and scorers that a suite shares."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, Field

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy, RunOptions
from shiftmap.core.target import TargetLike
from shiftmap.core.text import decode
from shiftmap.core.yaml_document import Document
from shiftmap.evaluation.job import EvaluationJob
from shiftmap.evaluation.spec import EvaluationSpec, Prompt, read_prompt_files, validate
from shiftmap.store.store import Store
from shiftmap.targets.resolve import resolve_target

# The files that a target or a function names: its code, and the body of its requests.
_NAMED_FILE = re.compile(r"""(\Apython:\s*(?=.+\.py:)|,\s*body\s*=\s*"?)(.+?\.py(?=:)|[^,"]+)""")


@dataclass(frozen=True)
class YamlFile:
    """A YAML file whose paths start from its own folder."""

    path: Path
    document: Document
    # Each file that it has been found to name, with the keys that lead to the name.
    named_files: dict[Path, tuple[str | int, ...]] = field(default_factory=dict)

    def locate(self, name: str, *keys: str | int) -> Path:
        """Give the path of a file that is named under these keys, and note it."""
        path = self.path.parent / os.path.expanduser(name)  # noqa: PTH111 - Path's can raise
        self.named_files.setdefault(path, keys)
        return path

    def anchor(self, target: str, *keys: str | int) -> str:
        """Make the paths in a target, or in `python:FILE.py:FUNCTION`, start from the folder."""

        def anchor_file(match: re.Match[str]) -> str:
            name, folder = match[2].strip(), self.path.parent
            # What needs no change stays as written, since it is part of the target's name.
            if self.locate(name, *keys) == Path(name) or name.startswith("~"):
                return match[0]
            return f"{match[1]}{folder.as_posix()}/{name}"

        return _NAMED_FILE.sub(anchor_file, target)

    def read_scorers(self, key: str) -> list[Any]:
        """Give the scorers under a key, with functions anchored and schemas in place of paths."""
        written = self.document.data[key]
        if isinstance(written, list):
            return [self._read_scorer(entry, key, index) for index, entry in enumerate(written)]
        return [self._read_scorer(written, key)] if written else []

    def read_tools(self) -> list[Any]:
        """Give the `tools` key as the option takes it: the paths of files, or the tools."""
        written = self.document.typed_at(["tools"]) or []
        return [
            self.locate(entry, "tools") if isinstance(entry, str) else entry
            for entry in (written if isinstance(written, list) else [written])
        ]

    def _read_scorer(self, entry: Any, *keys: str | int) -> Any:
        if not isinstance(entry, dict):
            return self.anchor(entry, *keys) if isinstance(entry, str) else entry
        scorer = dict(entry)
        for key in ("schema", "expected"):
            if isinstance(entry.get(key), dict):  # a JSON value, in which 5 and "5" differ
                scorer[key] = self.document.typed_at([*keys, key])
        if isinstance(function := entry.get("function"), str):
            reference = "python:" + function.removeprefix("python:")
            scorer["function"] = self.anchor(reference, *keys, "function")
        if isinstance(name := entry.get("schema"), str):
            path = self.locate(name, *keys, "schema")
            try:
                scorer["schema"] = json.loads(decode(path.read_bytes(), name))
            except (OSError, ValueError) as cause:
                fix = "give the schema itself, or the path of a JSON file"
                message = f"cannot read it: {cause}"
                raise self.document.error([*keys, "schema"], message, fix=fix) from None
        return scorer


class WrittenEvaluation(EvaluationSpec):
    """An evaluation's file, which also names the models."""

    prompt: list[Prompt] = Field(min_length=1, validation_alias=AliasChoices("prompt", "prompts"))
    model: str | None = Field(None, validation_alias=AliasChoices("model", "target"))
    tools: str | list[dict[str, Any]] | None = None
    judge: str | None = None
    embedder: str | None = None
    compare_against: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None


def job_from_file(
    file: YamlFile,
    targets: Sequence[TargetLike],
    settings: Mapping[str, Any],
    store: Store,
    options: RunOptions,
    policy: Policy,
) -> EvaluationJob:
    """Read an evaluation's file. The command's options win, and paths start from its folder."""
    folder, keys = file.path.parent, dict(file.document.data)
    for key in keys.keys() & {"prompt", "prompts"}:
        keys[key] = read_prompt_files(keys[key], folder, several=key == "prompts")
    keys["assertions"] = file.read_scorers("assertions")
    spec = validate(WrittenEvaluation, keys, file.document)
    flags = {"version": options.version, "project": options.project, "runs": options.repeats}
    overrides = {key: value for key, value in flags.items() if value}
    spec = spec.model_copy(update={"name": spec.name or name_in_repository(file.path), **overrides})
    against = options.against
    models = list(targets) or ([file.anchor(spec.model)] if spec.model else [])
    if len(models) != 1:
        fix = "add `model:` to the file, or give one --target"
        raise Error(
            "an evaluation asks one model", code="invalid_option", place=str(file.path), fix=fix
        )
    if against is None and spec.compare_against:
        beside = folder / spec.compare_against
        against = beside if beside.is_file() else spec.compare_against
    sampling = {"temperature": spec.temperature, "max_tokens": spec.max_tokens}
    judge = options.judge or (spec.judge and file.anchor(spec.judge))
    target = resolve_target(models[0], {**sampling, **settings})
    tools = options.tools or (file.read_tools() if spec.tools else ())
    options = options.updated(judge=judge or None, against=against, tools=tools)
    return EvaluationJob(spec, target, spec.embedder, store, options, policy)


def name_in_repository(path: Path) -> str:
    """A name for this file alone, the same wherever in a repository the command is given."""
    whole = path.resolve()
    root = next((folder for folder in whole.parents if (folder / ".git").exists()), Path.cwd())
    return whole.relative_to(root).as_posix() if whole.is_relative_to(root) else whole.name
