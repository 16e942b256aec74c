"""promptfoo's CSV, which repeats its column names for each version and so is read by position."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.readers.files.delimited import grid
from shiftmap.readers.files.source import Source
from shiftmap.readers.logs.log import Entry, Log, as_number
from shiftmap.readers.logs.promptfoo import GRADER_FAULT, PASS, Cell, expected_variable, logs

_VERSION = re.compile(r"\[(.+?)\] (.*)", re.DOTALL)
_DETAIL = re.compile(r"Status|Score|Named Scores|Grader Reason|Comment|Metric: .*", re.I)
# Before it had a Status column, promptfoo wrote the result into the output's own cell.
_RESULT = re.compile(r"\[(PASS|FAIL|ERROR)\](?: \((-?[\d.]+)[^)\n]*\))?(?:\n\n| |$)")
_REASON = re.compile(r"\n\n(?:Pass|Fail) Reason: ")
# promptfoo puts an apostrophe before what a spreadsheet would take for a formula, but not a number.
_ESCAPED = re.compile(
    r"'[\s\u200b-\u200d\ufeff]*(?:[=@]|[-+](?!(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\s*\Z))"
)


def read(source: Source, policy: Policy) -> list[Log]:
    header, *rows = grid(source, ("Description", "Status", "Grader Reason"))
    rows = [[cell[1:] if _ESCAPED.match(cell) else cell for cell in row] for row in rows]
    versions = {i: version for i, name in enumerate(header) if (version := _version(i, name))}
    # Each version's details follow its output.
    details: dict[int, dict[str, int]] = {column: {} for column in versions}
    variables = {}
    for index, name in enumerate(header):
        owner = max((column for column in versions if column < index), default=None)
        if owner is not None and _DETAIL.fullmatch(name):
            kind, colon, metric = name.partition(": ")
            details[owner][kind.title() + colon + metric] = index
        elif index not in versions:
            variables["Description" if name.casefold() == "description" else name] = index
    has_results = [
        "Status" in details[column] or any(_RESULT.match(row[column]) for row in rows)
        for column in versions
    ]
    if not any(has_results):
        return []
    statuses = sum(name.casefold() == "status" for name in header)
    if any(details.values()) and statuses > sum("Status" in own for own in details.values()):
        raise Error(
            "a Status column does not follow its version's output, so its owner is unknown",
            code="unreadable_file",
            place=source.place,
            fix="keep the columns in the order in which promptfoo wrote them",
        )
    cells = []
    for row in rows:
        values = {name: row[index] for name, index in variables.items()}
        description = values.pop("Description", "")
        for column, version in versions.items():
            detail = {name: row[index] for name, index in details[column].items()}
            if row[column] or detail.get("Status"):  # else this version did not run the test
                entry = _entry(row[column], detail, values)
                reason = detail.get("Grader Reason", row[column])
                asserted = not (entry.error or reason.endswith("No assertions"))
                cells.append(Cell(version, description, values, entry, asserted))
    return logs(cells, source.place, policy)


def _version(column: int, name: str) -> tuple[int, str, str] | None:
    if match := _VERSION.fullmatch(name):
        return column, match[1], match[2]
    with suppress(ValueError, KeyError, TypeError):
        return column, "", str(json.loads(name)["display"])
    return None


def _entry(output: str, detail: Mapping[str, str], variables: Mapping[str, str]) -> Entry:
    status, score = detail.get("Status"), detail.get("Score")
    if status is None and (result := _RESULT.match(output)):
        status, score, output = result[1], result[2], output[result.end() :]
        if reasons := list(_REASON.finditer(output)):
            output = output[: reasons[-1].start()]
        elif status == "FAIL" and score and "\n---\n" in output:
            output = output.partition("\n---\n")[2]
    scores = {PASS: float(status == "PASS"), "score": _number(score or str(int(status == "PASS")))}
    named = {name.removeprefix("Metric: "): cell for name, cell in detail.items() if ": " in name}
    reason = detail.get("Grader Reason", "")
    entry = Entry(
        item="",
        input=_shown(list(variables.items())),
        expected=expected_variable(variables),
        # Where the output is empty, promptfoo shows the reason for failing in its place.
        output="" if status == "FAIL" and output == reason else output,
        error=None if status in ("PASS", "FAIL") else reason or output or "failed",
        scores=scores | {name: _number(cell) for name, cell in named.items() if cell},
        metadata=variables,
    )
    if status == "FAIL" and GRADER_FAULT.match(reason):
        for name in list(entry.scores):
            entry.fail_scorer(name, reason)
    return entry


def _shown(variables: Sequence[tuple[str, str]]) -> str:
    return "\n".join(f"{name}: {value}" for name, value in variables if value)


def _number(cell: str) -> float | None:
    with suppress(ValueError):
        return as_number(float(cell.replace(",", ".")))
    return None
