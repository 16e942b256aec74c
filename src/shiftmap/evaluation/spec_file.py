"""An evaluation written in YAML, for `shiftmap run`."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import yaml
from pydantic import AliasChoices, Field

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy, RunOptions
from shiftmap.core.target import TargetLike
from shiftmap.core.yaml_document import Document, load
from shiftmap.evaluation.job import EvaluationJob
from shiftmap.evaluation.prompt_files import read_prompt_files
from shiftmap.evaluation.spec import Prompt, Spec, checked
from shiftmap.readers.files.decode import decode
from shiftmap.store.store import Store
from shiftmap.targets.resolve import resolve_target


class FileSpec(Spec):
    prompt: list[Prompt] = Field(min_length=1, validation_alias=AliasChoices("prompt", "prompts"))
    model: str | None = Field(None, validation_alias=AliasChoices("model", "target"))
    judge: str | None = None
    embedder: str | None = None
    compare_against: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None


class _JsonScalars(yaml.SafeLoader):
    """Reads scalars as JSON does, for a schema: 5 is a number, while yes and 007 stay text."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]


for _tag, _pattern in {
    "bool": "true|false",
    "int": "-?(0|[1-9][0-9]*)",
    "float": r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?",
    "null": "null|~|",
    "merge": "<<",
}.items():
    _JsonScalars.add_implicit_resolver(
        f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None
    )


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
    document = load(text, str(path))
    spec = checked(FileSpec, _with_files_read(document, text, path.parent), document)
    given = {"version": options.version, "project": options.project, "runs": options.repeats}
    spec = spec.model_copy(
        update={"name": spec.name or _name(path)} | {k: it for k, it in given.items() if it}
    )
    against = options.against
    models = list(targets) or [_from(path.parent, it) for it in [spec.model] if it]
    if len(models) != 1:
        fix = "add `model:` to the file, or give one --target"
        raise Error("an evaluation asks one model", code="invalid_option", place=str(path), fix=fix)
    if against is None and spec.compare_against:
        beside = path.parent / spec.compare_against
        against = beside if beside.is_file() else spec.compare_against
    own = {"temperature": spec.temperature, "max_tokens": spec.max_tokens}
    judge = options.judge or (spec.judge and _from(path.parent, spec.judge))
    target = resolve_target(models[0], {**own, **settings})
    options = options.updated(judge=judge or None, against=against)
    return EvaluationJob(spec, target, spec.embedder, store, options, policy)


def _with_files_read(document: Document, text: str, folder: Path) -> Any:
    data = dict(document.data)
    for key in data.keys() & {"prompt", "prompts"}:
        data[key] = read_prompt_files(data[key], folder, several=key == "prompts")
    given = data["assertions"]
    data["assertions"] = assertions = (
        list(given) if isinstance(given, list) else [given] * bool(given)
    )
    for at, it in enumerate(assertions):
        if not isinstance(it, dict):
            continue
        it = assertions[at] = dict(it)
        if isinstance(it.get("function"), str):
            it["function"] = _from(folder, "python:" + it["function"].removeprefix("python:"))
        if isinstance(name := it.get("schema"), str):
            try:
                it["schema"] = json.loads(decode((folder / name).read_bytes(), name))
            except (OSError, ValueError) as cause:
                fix = "give the schema itself, or the path of a JSON file"
                raise document.error(
                    ["assertions", at, "schema"], f"cannot read it: {cause}", fix=fix
                ) from None
        for key in ("schema", "expected"):
            if isinstance(it.get(key), dict) and not (key == "schema" and isinstance(name, str)):
                typed = yaml.load(text, _JsonScalars)["assertions"]
                it[key] = (typed[at] if isinstance(typed, list) else typed)[key]
    return data


def _from(folder: Path, target: str) -> str:
    kind, _, rest = target.partition(":")
    elsewhere = kind != "python" or rest.startswith("~") or Path(rest).is_absolute()
    return target if elsewhere or folder == Path() else f"python:{folder.as_posix()}/{rest}"


def _name(path: Path) -> str:
    """The same wherever in a repository the command is given, and for no other file."""
    whole = path.resolve()
    root = next((it for it in whole.parents if (it / ".git").exists()), Path.cwd())
    return whole.relative_to(root).as_posix() if whole.is_relative_to(root) else whole.name
