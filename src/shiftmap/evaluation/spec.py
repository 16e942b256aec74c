"""What defines an evaluation, whether it is written in Python, in YAML or in a request."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import polars as pl
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.text import decode
from shiftmap.evaluation.analysis.assessment import MIN_PASS_RATE
from shiftmap.evaluation.analysis.drift import DriftMethod
from shiftmap.evaluation.lineage import EvaluationIdentity
from shiftmap.readers.items import hash_ids, number_repeats
from shiftmap.readers.tables.datasets import read_dataset
from shiftmap.scorers.base import VERDICT_KEYS, ExpectedText, Scorer, Share
from shiftmap.scorers.catalog import AnyScorer, all_keys
from shiftmap.store.evaluation_record import DriftTest
from shiftmap.targets.base import mend_surrogates

if TYPE_CHECKING:
    from shiftmap.core.yaml_document import Document

# Each is shuffled ten thousand times for each assertion. More are a job for a dataset run.
MOST_OUTPUTS = 20_000
MOST_ASSERTIONS = 100
# PostgreSQL cannot index much more, at four bytes a character.
_LONGEST_NAME = 300
_TEXT_SUFFIXES = (".txt", ".md", ".prompt")
_YAML_SUFFIXES = (".yaml", ".yml")
_FILE_NAME = re.compile(
    r"(?!https?://).+\.(csv|tsv|jsonl?|ndjson|parquet|xlsx?|txt|md|prompt|ya?ml)"
    r"(\.(gz|xz|bz2|zst|zip))?",
    re.IGNORECASE,
)

_Checked = TypeVar("_Checked", bound=BaseModel)


class StrictModel(BaseModel):
    """A model that refuses unknown keys, and whose text the store can hold."""

    model_config = ConfigDict(**Scorer.model_config)

    @field_validator("*")
    @classmethod
    def _make_storable(cls, value: Any) -> Any:
        return mend_surrogates(value) if isinstance(value, str) else value


class Prompt(StrictModel):
    """One prompt. Text alone stands for `input`."""

    input: str | None = None
    id: str | None = Field(None, description="Keeps it the same prompt, however it is reworded.")
    expected: ExpectedText = None

    @model_validator(mode="before")
    @classmethod
    def _read_bare_text(cls, value: Any) -> Any:
        return {"input": value} if isinstance(value, str) else value


class EvaluationSettings(StrictModel):
    """The settings of an evaluation that do not depend on where its outputs come from."""

    name: str | None = Field(None, description="Runs of one name are compared with each other.")
    project: Annotated[str, Field(max_length=_LONGEST_NAME)] | None = None
    version: Annotated[str, Field(max_length=_LONGEST_NAME)] | None = None
    assertions: Annotated[list[AnyScorer], Field(max_length=MOST_ASSERTIONS)] = []
    min_pass_rate: Share = MIN_PASS_RATE
    test: DriftTest = "energy"
    margin: Annotated[float, Field(ge=0, lt=100)] | None = Field(None, description="In points.")
    accept: bool = Field(False, description="Pin this run as the baseline, if it is good enough.")
    system: str | None = None

    @field_validator("name", "project", "version")
    @classmethod
    def _unset_blank(cls, value: str | None) -> str | None:
        return value or None  # as an unset variable in a CI script gives

    def name_assertions(self, assertions: Sequence[Scorer]) -> list[Scorer]:
        """Give each assertion a name of its own, and the pass rate that it needs."""
        if not assertions:
            raise Error(
                "there are no assertions, so nothing could fail",
                code="invalid_spec",
                fix='add one, such as {"type": "contains", "expected": "sorry"}',
            )
        by_name: dict[str, Scorer] = {}
        for rule in assertions:
            name, copy = rule.name, 1
            while name in by_name:
                name = f"{rule.name} #{(copy := copy + 1)}"
            needed = self.min_pass_rate if rule.min_pass_rate is None else rule.min_pass_rate
            by_name[name] = rule.model_copy(update={"name": name, "min_pass_rate": needed})
        return list(by_name.values())

    def identify(
        self, assertions: Sequence[Scorer], trials: pl.DataFrame, target: str | None
    ) -> EvaluationIdentity:
        names = frozenset(assertion.name for assertion in assertions)
        # An evaluation with no name is known by its assertions, which outlast a prompt's wording.
        name = self.name or ", ".join(sorted(names))
        if len(name) > _LONGEST_NAME:
            name = f"{name[: _LONGEST_NAME - 20]}… {digest_of([name])}"
        prompts = digest_of(trials["input"].fill_null(trials["item"]).unique().to_list())
        return EvaluationIdentity(name, self.name is not None, prompts, names, target)

    def choose_method(self, policy: Policy) -> DriftMethod:
        """Choose how to test against the baseline. The command's margin wins over this one."""
        policy = policy if policy.margin is not None else policy.updated(margin=self.margin)
        return DriftMethod(self.test, policy.margin_share, policy.seed, policy.margin is not None)


class EvaluationSpec(EvaluationSettings):
    """An evaluation that asks a model."""

    prompt: Annotated[list[Prompt], Field(min_length=1)]
    runs: Annotated[int, Field(ge=1)] = 20

    @field_validator("prompt", "assertions", mode="before")
    @classmethod
    def _wrap_in_list(cls, value: Any) -> Any:
        return [value] if isinstance(value, str | Mapping) or callable(value) else value


def validate(kind: type[_Checked], value: Any, document: "Document | None" = None) -> _Checked:
    """Validate settings, and raise an error in our own words that says where the fault is."""
    try:
        return kind.model_validate(value)
    except ValidationError as failure:
        from shiftmap.core.yaml_document import Document

        keys = [*kind.model_fields, *all_keys(), *VERDICT_KEYS, "type", *Prompt.model_fields]
        raise (document or Document("evaluate")).invalid(failure, keys) from None


def digest_of(texts: Sequence[str]) -> str:
    return hashlib.sha256(repr(sorted(texts)).encode()).hexdigest()[:16]


def build_trials(prompts: Sequence[Prompt], times: int = 1) -> pl.DataFrame:
    """Make `times` rows for each prompt, with a trial's key, `input` and `expected`."""
    if len(prompts) * times > MOST_OUTPUTS:
        raise Error(
            f"an evaluation takes at most {MOST_OUTPUTS:,} outputs",
            code="too_large",
            found=f"{len(prompts) * times:,}",
            fix="lower runs, or run the prompts as a dataset with `shiftmap run --against`",
        )
    columns = {name: [getattr(prompt, name) for prompt in prompts] for name in Prompt.model_fields}
    frame = pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
    frame = frame.with_columns(text=hash_ids(frame["input"]))
    frame = frame.with_columns(item=pl.coalesce("id", "text"))
    clashing = frame.filter(pl.struct("text", "expected").n_unique().over("item") > 1)
    if clashing.height:
        raise Error(
            "two prompts have one id or text, but differ in their input or expected value",
            code="conflicting_id",
            found=(clashing["id"][0] or clashing["input"][0] or "")[:80],
            fix="give each an id of its own",
        )
    rows = frame[pl.int_range(frame.height * times, eager=True) // times]
    return rows.select(
        "item",
        variant=pl.lit(""),
        repeat=number_repeats(rows["item"]),
        input="input",
        expected="expected",
    )


def read_prompt_files(written: Any, folder: Path = Path(), *, several: bool = False) -> Any:
    """Replace each name of a file with the prompts in it. Anything else is returned as it is.

    Text is a file's name if it ends as one does, and the file exists or the text could hardly be
    a prompt. `several` says that the key was `prompts`: a text file then has one a line.
    """
    is_list = isinstance(written, list | tuple)
    entries = list(written) if is_list else [written]
    paths = [_find_path(entry, folder) for entry in entries]
    if not any(paths):
        return written
    prompts = []
    for entry, path in zip(entries, paths, strict=True):
        is_named = isinstance(entry, os.PathLike) or str(entry).startswith("file://")
        # "Summarise report.csv" is a prompt, and so is "report.csv" in a list of other texts.
        is_bare = all(paths) and (" " not in str(entry).strip() or (several and not is_list))
        if path and os.path.isfile(path):  # noqa: PTH113 - Path's raises for a long name
            prompts += _read_prompts(path, by_line=several and not is_list)
        elif path and (is_named or is_bare):
            raise Error(
                "there is no such file of prompts",
                code="not_found",
                place=str(path),
                fix='correct its name; or, to send this very text, write it as {"input": TEXT}',
            )
        else:
            prompts.append(entry)
    return prompts


def _find_path(entry: object, folder: Path) -> Path | None:
    if isinstance(entry, os.PathLike):
        return folder / Path(entry).expanduser()
    if isinstance(entry, str) and _FILE_NAME.fullmatch(name := entry.strip()):
        return folder / os.path.expanduser(name.removeprefix("file://"))  # noqa: PTH111 - Path's can raise
    return None


def _read_prompts(path: Path, *, by_line: bool) -> list[Any]:
    suffix = path.suffix.lower()
    if suffix in (*_TEXT_SUFFIXES, *_YAML_SUFFIXES):
        try:
            text = decode(path.read_bytes(), str(path))
        except OSError as cause:
            raise Error(f"cannot read: {cause.strerror or cause}", place=str(path)) from cause
        if suffix in _YAML_SUFFIXES:
            from shiftmap.core.yaml_document import load

            listed = load(text, str(path)).data
            return listed if isinstance(listed, list) else [listed]
        texts = text.splitlines() if by_line else [text]
        return [{"input": text.strip()} for text in texts if text.strip()]
    table = read_dataset(path, Policy())
    if {"system", "history", "tools"}.intersection(table.columns):
        raise Error(
            "an evaluation's prompts cannot have their own system prompts, earlier turns or tools",
            code="invalid_spec",
            place=str(path),
            fix="give one `system` or `tools` in the evaluation, or run the file as a dataset",
        )
    columns = [name for name in ("item", "input", "expected") if name in table.columns]
    return table.select(columns).rename({"item": "id"}).to_dicts()
