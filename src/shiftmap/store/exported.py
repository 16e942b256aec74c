"""Baselines as a file to commit: JSON with a line for each trial, so that a diff can be read.

The format is a promise. A later release may add keys, which this one passes over, and must go on
reading every version that was ever written. So it spells out its own keys, and borrows no model.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from shiftmap.core.chat.calls import has_calls
from shiftmap.core.chat.tools import ToolSpec
from shiftmap.core.errors import Error
from shiftmap.core.messages import Message, MessagePart
from shiftmap.core.run import Provenance, Run
from shiftmap.core.schema import (
    JUDGED_SCORES,
    KEY,
    TRANSCRIPT,
    TRIALS,
    drop_empty_reasons,
    tag_column,
    with_missing,
)
from shiftmap.core.text import decode
from shiftmap.store.evaluation_record import EvaluationRecord, StoredAssertion

MARKER = "shiftmapBaseline"
FORMAT = 1

_HEAD_BYTES = 4096
_INFO = (
    *("kind", "source", "project", "version", "label", "target", "simulated", "settings"),
    *("commit", "prompt", "system", "spec", "scorer"),
)
_ASSERTION = ("name", "definition", "threshold", "min_pass_rate", "pass_rate", "mean")
# A trial's line leaves these out where they are as in the line before.
_CARRIED = ("input", "expected", "system", "history", "tools")
# A run that calls tools keeps its transcripts. These columns of them are written as JSON, not text.
_NESTED = ("history", "tools", "parts")


@dataclass(frozen=True, eq=False)
class ExportedBaseline:
    """One run of a baseline file."""

    run: Run
    definitions: Mapping[str, str]  # of its scorers, by name
    record: EvaluationRecord | None = None  # an evaluation's

    @property
    def key(self) -> tuple[str, str, str]:
        """A file holds one baseline for each key."""
        info = self.run.info
        return info.project or "", info.source or "", "" if self.record else info.label

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(_format_baseline(self).encode()).hexdigest()


def is_exported(path: object) -> bool:
    """Tell whether this is the path of a baseline file."""
    if not isinstance(path, str | os.PathLike) or not os.path.isfile(path):  # noqa: PTH113
        return False
    with Path(path).open("rb") as file:
        # A formatter that sorts keys moves the marker to the end.
        ends = file.read(_HEAD_BYTES)
        file.seek(max(file.seek(0, os.SEEK_END) - _HEAD_BYTES, 0))
        return f'"{MARKER}":'.encode() in (ends + file.read()).replace(b"\0", b"")


def write_exported(baselines: Iterable[ExportedBaseline], path: Path) -> None:
    runs = ",\n".join(map(_format_baseline, sorted(baselines, key=lambda entry: entry.key)))
    unfinished = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished.write_bytes(f'{{"{MARKER}": {FORMAT}, "runs": [\n{runs}\n]}}\n'.encode())
        unfinished.replace(path)
    except OSError as cause:
        raise Error(f"cannot write: {cause.strerror or cause}", place=str(path)) from cause


def read_exported(path: str | os.PathLike[str]) -> list[ExportedBaseline]:
    place = os.fspath(path)
    if not is_exported(path):
        message = (
            "this is not an exported baseline" if Path(path).exists() else "there is no such file"
        )
        fix = "`shiftmap baseline export` writes one, as does `pytest --shiftmap-accept`"
        raise Error(message, code="not_found", place=place, fix=fix)
    try:
        document = json.loads(decode(Path(path).read_bytes(), place))
        if document[MARKER] > FORMAT:
            found = f"format {document[MARKER]}; this shiftmap reads up to {FORMAT}"
            message = "a newer shiftmap wrote this baseline"
            raise Error(
                message, code="newer_baseline", place=place, found=found, fix="upgrade shiftmap"
            )
        return list(map(_parse_baseline, document["runs"]))
    except (ValueError, LookupError, TypeError, AttributeError, pl.exceptions.PolarsError) as cause:
        raise Error(
            "this baseline is damaged",
            code="unreadable_file",
            place=place,
            found=f"{type(cause).__name__}: {str(cause).splitlines()[0]}",
            fix="after a merge conflict, take one side whole; otherwise export it again",
        ) from None


def _format_baseline(baseline: ExportedBaseline) -> str:
    run, info = baseline.run, baseline.run.info
    head: dict[str, Any] = {name: getattr(info, name) for name in _INFO}
    head["created_at"] = info.created_at and info.created_at.isoformat()
    head["slice_by"] = info.slice_by
    head["tags"] = run.tags
    head["scorers"] = {name: baseline.definitions.get(name, "") for name in run.scores}
    lists = {"trials": _format_trials(run)}
    if record := baseline.record:
        head |= {"named": record.named, "prompts_digest": record.prompts_digest}
        assertions = [{key: getattr(rule, key) for key in _ASSERTION} for rule in record.assertions]
        lists = {"assertions": assertions, **lists}
    lines = [f"    {_to_json(key)}: {_to_json(value)}" for key, value in _drop_nulls(head).items()]
    for key, members in lists.items():
        inner = ",\n".join(f"      {_to_json(member)}" for member in members)
        lines.append(f"    {_to_json(key)}: [\n{inner}\n    ]")
    return "  {\n" + ",\n".join(lines) + "\n  }"


def _format_trials(run: Run) -> list[dict[str, Any]]:
    scores = {name: frame.to_dicts() for name, frame in run.scores.items()}
    lines: list[dict[str, Any]] = []
    carried = dict.fromkeys(_CARRIED)
    keeps_transcripts = has_calls(run)
    for batch in run.batches():
        trials = batch.drop(*TRANSCRIPT, "calls", "steps", strict=False)
        if keeps_transcripts:
            rows = pl.int_range(len(lines), len(lines) + batch.height, eager=True)
            trials = trials.hstack(run.transcript_at(rows))
        for row in trials.iter_rows(named=True):
            scored = {name: _drop_nulls(rows[len(lines)]) for name, rows in scores.items()}
            changed = {key: row[key] for key in _CARRIED if row.get(key) != carried[key]}
            carried |= changed
            row["latency"] = row.get("latency") and round(row["latency"], 4)
            rest = _drop_nulls({key: row[key] for key in row if key not in (*KEY, *_CARRIED)})
            key = {"item": row["item"], "repeat": row["repeat"], "variant": row["variant"] or None}
            line: dict[str, Any] = _drop_nulls(key) | changed | rest | {"scores": scored}
            lines.append(
                line | {name: json.loads(line[name]) for name in _NESTED if line.get(name)}
            )
    return lines


def _parse_baseline(entry: Mapping[str, Any]) -> ExportedBaseline:
    lines: Sequence[Mapping[str, Any]] = entry["trials"]
    carried: dict[str, Any] = {"variant": ""}
    rows = []
    for written in lines:
        line = {**written, **_encode_nested(written)}
        carried |= {key: line[key] for key in _CARRIED if key in line}
        rows.append({**carried, **line})
    tags = {tag_column(name): pl.String() for name in entry["tags"]}
    transcript = {
        name: kind for name, kind in TRANSCRIPT.items() if any(name in row for row in rows)
    }
    trials = _build_frame(rows, {**TRIALS, **tags, **transcript})
    if (
        trials.is_empty()
        or trials.select(KEY).is_duplicated().any()
        or trials.select(KEY).drop_nulls().height < trials.height
    ):
        raise ValueError("a trial is missing, or listed twice")
    scores = {
        name: drop_empty_reasons(
            _build_frame([line["scores"].get(name, {}) for line in lines], JUDGED_SCORES)
        )
        for name in entry["scorers"]
    }
    info = msgspec.convert({name: entry[name] for name in _INFO if name in entry}, Provenance)
    created_at = datetime.fromisoformat(entry["created_at"]) if "created_at" in entry else None
    info = replace(info, created_at=created_at, slice_by=tuple(entry["slice_by"]))
    record = None
    if "assertions" in entry:
        assertions = msgspec.convert(entry["assertions"], list[StoredAssertion])
        record = EvaluationRecord(
            entry["source"], entry["named"], entry["prompts_digest"], "imported", assertions
        )
    return ExportedBaseline(
        Run(info, with_missing(trials, TRIALS), scores), entry["scorers"], record
    )


def _encode_nested(line: Mapping[str, Any]) -> dict[str, str]:
    """Give the text of a line's `_NESTED` values, and raise if one is not of its kind."""
    kinds = (list[Message], list[ToolSpec], list[MessagePart])
    for name, kind in zip(_NESTED, kinds, strict=True):
        msgspec.convert(line.get(name) or [], kind)
    return {name: _to_json(line[name]) for name in _NESTED if line.get(name) is not None}


def _build_frame(
    rows: Sequence[Mapping[str, Any]], schema: Mapping[str, pl.DataType]
) -> pl.DataFrame:
    return pl.DataFrame({name: [row.get(name) for row in rows] for name in schema}, schema)


def _drop_nulls(row: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in row.items() if value is not None}


def _to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
