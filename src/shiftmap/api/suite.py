"""A suite: the options of a dataset's run, kept in a YAML file."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    create_model,
)
from pydantic.fields import FieldInfo

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy, RunOptions, is_repeatable, split_options, usage_of
from shiftmap.core.run import Plan
from shiftmap.core.tasks import Task
from shiftmap.evaluation.spec import validate
from shiftmap.evaluation.spec_file import YamlFile, name_in_repository
from shiftmap.readers.templates import names_a_file
from shiftmap.report.gate import check_requirements
from shiftmap.scorers.base import Scorer
from shiftmap.scorers.catalog import AnyScorer
from shiftmap.store.location import is_like_url
from shiftmap.targets.spec import parse_spec

# Keys that are another name for an option.
_OTHER_NAMES = {"targets": "target", "prompts": "prompt", "scorers": "metric"}
# What people expect a key to be called, where no spelling would lead them to it.
_MISTAKEN_NAMES = {"baseline": "against", "assertions": "scorers", "model": "target"}
# These have no flag for their absence, so the value `none` takes the file's away.
_REMOVABLE = ("against", "judge", "criterion", "require", "labels")
_OUTPUT_KEYS = ("output", "items", "format")
_RESULTS_FILE = re.compile(r".+\.(jsonl?|csv|tsv|parquet|xlsx|eval|gz)", re.IGNORECASE)
_MAKE_A_BASELINE = (
    "check the path; or, to make it, run with `--against none --no-gate --version first`,"
    " and then `shiftmap baseline export first -o {path}`"
)


def _one_or_several(kind: Any) -> Any:
    def wrap(given: Any) -> Any:
        return given if isinstance(given, list) else [given]

    return Annotated[list[kind], BeforeValidator(wrap, json_schema_input_type=kind | list[kind])]


def _keep_text(given: Any, parse: ValidatorFunctionWrapHandler) -> Any:
    return given if isinstance(given, str) else parse(given)


_Texts = _one_or_several(str)
# A scorer is written as an assertion is, or as text, as --metric takes it.
_Scorers = _one_or_several(
    Annotated[AnyScorer, WrapValidator(_keep_text, json_schema_input_type=AnyScorer | str)]
)
# Text to us, though other readers of YAML see a number in `version: 2`.
_Word = Annotated[str, BeforeValidator(lambda given: given, json_schema_input_type=str | float)]


def _written_type(name: str, field: FieldInfo) -> Any:
    """The form that an option has in YAML. The option's own model checks the value."""
    metavar = usage_of(field).metavar
    if name == "metric":
        return _Scorers
    if name == "tools":
        return _one_or_several(str | dict[str, Any])
    if metavar is None:
        return bool
    if "=" in metavar:
        return dict[str, str] | list[str]
    if is_repeatable(field):
        return _Texts
    if ":" in metavar:
        return str | list[float]
    if metavar == "N":
        return int
    return float if field.annotation in (float, float | None) else _Word


def _declare_keys() -> dict[str, Any]:
    options = RunOptions.fields_for(Task.RUN_DATASET) | Policy.fields_for(Task.RUN_DATASET)
    keys = {
        "target": (_Texts, "The model to ask, or several to compare each with the first."),
        **{name: (_written_type(name, own), own.description) for name, own in options.items()},
        "store": (str, "Where runs are kept: a path or a URL."),
        "output": (_Texts, "Write the report here, in the format of its suffix."),
        "items": (str, "Write every item here."),
        "format": (Literal["text", "json", "markdown", "junit", "html"], "That of the report."),
    }
    keys |= {other: keys[name] for other, name in _OTHER_NAMES.items()}
    return {name: (kind | None, Field(None, description=on)) for name, (kind, on) in keys.items()}


WrittenSuite: type[BaseModel] = create_model(
    "Suite",
    __doc__="The options of `shiftmap run`. Paths start from this file's folder.",
    __config__=ConfigDict(extra="forbid"),
    dataset=(str, Field(description="The table of inputs.")),
    **_declare_keys(),
)


class Suite:
    """A suite's file, read and checked. `keys` has its values by option, with paths anchored."""

    def __init__(self, file: YamlFile) -> None:
        self._file, document = file, file.document
        written = {key: value for key, value in document.data.items() if value is not None}
        for key in sorted(written.keys() & _MISTAKEN_NAMES):
            fix = f"write `{_MISTAKEN_NAMES[key]}:`"
            raise document.error([key], f"a suite has no key {key!r}", fix=fix)
        for other, name in _OTHER_NAMES.items():
            if other in written and name in written:
                raise document.error([other], f"{other} and {name} are one key", fix="keep one")
        written |= {key: file.read_scorers(key) for key in written.keys() & {"scorers", "metric"}}
        checked = validate(WrittenSuite, written, document)
        self.keys: dict[str, Any] = {}
        self._in_use = written
        for key in written:
            name = _OTHER_NAMES.get(key, key)
            with self._blaming(key):
                self.keys[name] = value = self._read_value(name, getattr(checked, key), key)
                if name in RunOptions.model_fields or name in Policy.model_fields:
                    split_options({name: value})

    @property
    def inputs(self) -> list[Path]:
        """The files that the suite names as inputs, whether or not a flag takes their place."""
        return list(self._file.named_files)

    def under(self, given: Mapping[str, Any], also_set: Collection[str]) -> dict[str, Any]:
        """Lay what the caller gave over the file's keys, and check the files that are left.

        `also_set` names options that the caller set in another way.
        """
        given = {name: value for name, value in given.items() if value is not None}
        overridden = {*given, *also_set, *_OUTPUT_KEYS}
        for path, (key, *inner) in self._file.named_files.items():
            if _OTHER_NAMES.get(str(key), key) not in overridden and not os.path.exists(path):  # noqa: PTH110 - Path's can raise
                fix = "check the path, which starts from the suite's folder"
                fix = _MAKE_A_BASELINE.format(path=path) if key == "against" else fix
                message = f"there is no file {path}"
                raise self._file.document.error([key, *inner], message, fix=fix, code="not_found")
        self._in_use = {
            key: value
            for key, value in self._in_use.items()
            if _OTHER_NAMES.get(key, key) not in overridden
        }
        removed = [name for name in _REMOVABLE if given.get(name) in ("none", ["none"])]
        own = {name: value for name, value in self.keys.items() if name not in overridden}
        return own | {name: value for name, value in given.items() if name not in removed}

    def rename(self, plan: Plan) -> Plan:
        """Name a run the same from any folder, so that a new baseline replaces the old one."""
        folder = re.escape(self._file.path.parent.as_posix())
        label = re.sub(rf'(^|, |python:|body="?){folder}/', r"\1", plan.info.label)
        source = name_in_repository(self.keys["dataset"])
        return replace(plan, info=replace(plan.info, label=label, source=source))

    @contextmanager
    def pointing_at_lines(self) -> Iterator[None]:
        """Give the line to an error that names a value or an option of the suite, and no file."""
        try:
            yield
        except Error as error:
            said = f"{error.place or ''} {error.message}"
            if said.startswith((" ", "--", "the scorer ")):
                quoted = (keys for keys, text in _list_texts(self._in_use) if repr(text) in said)
                named = ([key] for key in self._in_use if re.search(_name_in_errors(key), said))
                if keys := next(chain(quoted, named), None):
                    error.place = self._file.document.error(keys, "", fix="").place
            raise

    def _read_value(self, name: str, value: Any, key: str) -> Any:
        """Anchor the paths in an option's value, and raise for what could never work."""
        file, folder = self._file, self._file.path.parent
        match name:
            case "dataset":
                return file.locate(value, key)
            case "target":
                return [self._read_target(text, key, index) for index, text in enumerate(value)]
            case "judge" if not value.startswith("local"):
                return self._read_target(value, key)
            case "prompt" | "system" | "criterion":
                return [
                    file.locate(text, key, index) if names_a_file(text, folder) else text
                    for index, text in enumerate(value)
                ]
            case "tools":
                return file.read_tools()
            case "metric":
                return list(map(_as_metric, value, file.read_scorers(key)))
            case "against" if os.path.exists(folder / value) or _RESULTS_FILE.fullmatch(value):  # noqa: PTH110
                return file.locate(value, key)
            case "labels":
                return [file.locate(path, key, index) for index, path in enumerate(value)]
            case "require":
                check_requirements(value)
            case "output":
                return [folder / os.path.expanduser(path) for path in value]  # noqa: PTH111
            case "items" | "store" if not is_like_url(value):
                return folder / os.path.expanduser(value)  # noqa: PTH111
        return value

    def _read_target(self, text: str, *keys: str | int) -> str:
        with self._blaming(*keys):
            parse_spec(text, {})
        return self._file.anchor(text, *keys)

    @contextmanager
    def _blaming(self, *keys: str | int) -> Iterator[None]:
        """Give an error the line of these keys, unless it has one."""
        try:
            yield
        except Error as error:
            if not (error.place or "").startswith(self._file.document.place):
                error.place = self._file.document.error(keys, "", fix="").place
            raise


def _list_texts(value: Any, *keys: str | int) -> Iterator[tuple[Sequence[str | int], str]]:
    """List each text in a YAML value, with the keys that lead to it."""
    if isinstance(value, str):
        yield keys, value
    elif isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _list_texts(part, *keys, key)


def _name_in_errors(key: str) -> str:
    name = _OTHER_NAMES.get(key, key)
    return rf"--{name.replace('_', '-')}\b" + (
        f"|the {name}" if name in ("metric", "judge") else ""
    )


def _as_metric(scorer: Scorer | str, written: Any) -> Any:
    """Give a scorer as `Policy.metric` takes it, under the name that an assertion would have."""
    return scorer if isinstance(scorer, str) else {**written, "name": scorer.name}
