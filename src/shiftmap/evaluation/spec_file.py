"""An evaluation written in YAML, for `shiftmap run`."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, Field

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy, RunOptions
from shiftmap.core.target import TargetLike
from shiftmap.core.text import decode
from shiftmap.core.yaml_document import Document, load
from shiftmap.evaluation.job import EvaluationJob
from shiftmap.evaluation.spec import EvaluationSpec, Prompt, read_prompt_files, validate
from shiftmap.store.store import Store
from shiftmap.targets.resolve import resolve_target


class FileSpec(EvaluationSpec):
    """An evaluation's file, which also names the models."""

    prompt: list[Prompt] = Field(min_length=1, validation_alias=AliasChoices("prompt", "prompts"))
    model: str | None = Field(None, validation_alias=AliasChoices("model", "target"))
    judge: str | None = None
    embedder: str | None = None
    compare_against: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None


def job_from_file(
    path: Path,
    text: str,
    targets: Sequence[TargetLike],
    settings: Mapping[str, Any],
    store: Store,
    options: RunOptions,
    policy: Policy,
) -> EvaluationJob:
    """Read an evaluation's file. The command's options win, and paths start from its folder."""
    document, folder = load(text, str(path)), path.parent
    spec = validate(FileSpec, _read_named_files(document, folder), document)
    flags = {"version": options.version, "project": options.project, "runs": options.repeats}
    overrides = {key: value for key, value in flags.items() if value}
    spec = spec.model_copy(update={"name": spec.name or _name_of(path), **overrides})
    against = options.against
    models = list(targets) or ([_anchor(spec.model, folder)] if spec.model else [])
    if len(models) != 1:
        fix = "add `model:` to the file, or give one --target"
        raise Error("an evaluation asks one model", code="invalid_option", place=str(path), fix=fix)
    if against is None and spec.compare_against:
        beside = folder / spec.compare_against
        against = beside if beside.is_file() else spec.compare_against
    sampling = {"temperature": spec.temperature, "max_tokens": spec.max_tokens}
    judge = options.judge or (spec.judge and _anchor(spec.judge, folder))
    target = resolve_target(models[0], {**sampling, **settings})
    options = options.updated(judge=judge or None, against=against)
    return EvaluationJob(spec, target, spec.embedder, store, options, policy)


def _read_named_files(document: Document, folder: Path) -> Any:
    """Give the document's keys, with the prompts and schemas in place of their files' names."""
    keys = dict(document.data)
    for key in keys.keys() & {"prompt", "prompts"}:
        keys[key] = read_prompt_files(keys[key], folder, several=key == "prompts")
    written = keys["assertions"]
    is_list = isinstance(written, list)
    keys["assertions"] = assertions = list(written) if is_list else [written] * bool(written)
    for index, entry in enumerate(assertions):
        if not isinstance(entry, dict):
            continue
        assertion = assertions[index] = dict(entry)
        for key in ("schema", "expected"):
            if isinstance(entry.get(key), dict):  # a JSON value, in which 5 and "5" differ
                assertion[key] = document.typed_at(["assertions", *[index] * is_list, key])
        if isinstance(function := entry.get("function"), str):
            assertion["function"] = _anchor("python:" + function.removeprefix("python:"), folder)
        if isinstance(name := entry.get("schema"), str):
            try:
                assertion["schema"] = json.loads(decode((folder / name).read_bytes(), name))
            except (OSError, ValueError) as cause:
                fix = "give the schema itself, or the path of a JSON file"
                message = f"cannot read it: {cause}"
                raise document.error(["assertions", index, "schema"], message, fix=fix) from None
    return keys


def _anchor(target: str, folder: Path) -> str:
    """Make the relative path of a `python:` target start from this folder."""
    kind, _, rest = target.partition(":")
    elsewhere = kind != "python" or rest.startswith("~") or Path(rest).is_absolute()
    return target if elsewhere or folder == Path() else f"python:{folder.as_posix()}/{rest}"


def _name_of(path: Path) -> str:
    """A name for this file alone, the same wherever in a repository the command is given."""
    whole = path.resolve()
    root = next((folder for folder in whole.parents if (folder / ".git").exists()), Path.cwd())
    return whole.relative_to(root).as_posix() if whole.is_relative_to(root) else whole.name
