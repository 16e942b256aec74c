"""promptfoo's results: its JSON in versions 1 to 3, its JSONL and its CSV."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from msgspec import Raw, field, structs

from shiftmap.core.chat.conversations import read_exchange
from shiftmap.core.chat.plain_data import as_plain_data
from shiftmap.core.direction import Way
from shiftmap.core.errors import Error
from shiftmap.core.messages import ToolCallPart, encode_parts
from shiftmap.core.options import Policy
from shiftmap.core.run import Notice
from shiftmap.readers.assemble import FROM_INPUT
from shiftmap.readers.cells import as_text, text_series
from shiftmap.readers.columns import find_field
from shiftmap.readers.files.delimited import read_grid
from shiftmap.readers.files.records import JsonStruct, parse_each, parse_json, parse_lines
from shiftmap.readers.files.source import ByteSource, stem
from shiftmap.readers.formats import detect_container
from shiftmap.readers.items import hash_ids
from shiftmap.readers.logs.log import Entry, Log, as_expected, as_number, list_scores

_PASS = "success"
_ERROR = 2  # of the provider, or of grading if there is an output
# Assertions whose value is an answer, rather than a rubric, a limit or code.
_ANSWER_ASSERTION = re.compile(r"equals|i?contains(-any)?|starts-with|similar|factuality|regex")
_ANTHROPIC_CALL = re.compile(r'^\{"[^\n]{0,200}?(?<=")type":"tool_use"', re.MULTILINE)
_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
# What promptfoo calls a test from a CSV file that gives it no description.
_NUMBERED = re.compile(r"Row #\d+")
_LONGEST_LABEL = 60
# How promptfoo's own reason starts when a grader gave no grade. Its CSV and its older versions
# have no other sign of that. An assertion's code that throws is not here: that is a way to fail.
_GRADER_FAULT = re.compile(
    r"API (call )?error: |Webhook error: |Scoring function error: |No (output|embedding)$"
    r"|Could not (perform remote grading|extract JSON from)|[\w -]{1,30} produced (a )?malformed"
)

_VERSION = re.compile(r"\[(.+?)\] (.*)", re.DOTALL)
_DETAIL = re.compile(r"Status|Score|Named Scores|Grader Reason|Comment|Metric: .*", re.I)
# Before it had a Status column, promptfoo wrote the result into the output's own cell.
_RESULT = re.compile(r"\[(PASS|FAIL|ERROR)\](?: \((-?[\d.]+)[^)\n]*\))?(?:\n\n| |$)")
_REASON = re.compile(r"\n\n(?:Pass|Fail) Reason: ")
# promptfoo puts an apostrophe before what a spreadsheet would take for a formula, but not a number.
_ESCAPED = re.compile(
    r"'[\s\u200b-\u200d\ufeff]*(?:[=@]|[-+](?!(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\s*\Z))"
)


class _Named(JsonStruct):
    id: str | None = None
    label: str | None = None
    display: str | None = None
    raw: Any = None


class _Tokens(JsonStruct):
    prompt: float | None = None
    completion: float | None = None


class _Response(JsonStruct, rename="camel"):
    output: Any = None
    error: Any = None
    cached: bool | None = None
    finish_reason: str | None = None
    token_usage: _Tokens | None = None


class _Assertion(JsonStruct):
    type: str = ""
    value: Any = None
    metric: Any = None


class _Test(JsonStruct):
    description: Any = None
    metadata: dict[str, Any] | None = None
    assertions: list[_Assertion] | None = field(name="assert", default=None)


class _GradingNotes(JsonStruct, rename="camel"):
    grader_error: Any = None


class _Grading(JsonStruct, rename="camel"):
    passed: Any = field(name="pass", default=None)
    reason: Any = None
    assertion: _Assertion | None = None
    metadata: _GradingNotes | None = None
    component_results: "list[_Grading | None] | None" = None

    def is_fault(self) -> bool:
        if self.metadata and self.metadata.grader_error:
            return True
        return not self.passed and bool(_GRADER_FAULT.match(as_text(self.reason)))


class _Row(JsonStruct, rename="camel"):
    success: bool
    prompt: _Named
    provider: _Named | None = None
    prompt_idx: int = 0
    vars: dict[str, Any] | None = None
    test_case: _Test | None = None
    response: _Response | None = None
    grading_result: _Grading | None = None
    error: Any = None
    failure_reason: int | None = None
    score: float | None = None
    named_scores: dict[str, Any] | None = None
    repeat_index: int | None = None
    latency_ms: float | None = None
    cost: float | None = None


class _Cell(JsonStruct):
    """One test under one provider and prompt. Its entry has no id yet."""

    version: tuple[int, str, str]  # column, provider and prompt
    description: str
    variables: Mapping[str, Any]
    entry: Entry
    asserted: bool


class _Results(JsonStruct):
    results: list[Raw]


class _Document(JsonStruct):
    results: _Results | list[Raw] | None = None


def read(source: ByteSource, policy: Policy) -> list[Log]:
    """Read any of promptfoo's formats, with a log for each provider and prompt."""
    kind = detect_container(source)
    if kind == "csv":
        return _read_csv(source, policy)
    if kind == "jsonl":
        return _group_cells(
            [_read_json_cell(row) for row in parse_lines(source, _Row)], source.place, policy
        )
    data = source.read()
    rows = parse_json(data, source.place, _Document).results
    if rows is None:
        return _group_cells(
            [_read_json_cell(parse_json(data, source.place, _Row))], source.place, policy
        )
    if isinstance(rows, _Results):
        rows = rows.results
    cells = list(map(_read_json_cell, parse_each(rows, source.place, _Row)))
    del data, rows
    return _group_cells(cells, source.place, policy)


def _read_json_cell(row: _Row) -> _Cell:
    response, test = row.response or _Response(), row.test_case or _Test()
    provider, variables = row.provider or _Named(), row.vars or {}
    # `error` is also set for an ordinary wrong answer.
    unanswered = row.error and response.output is None and row.grading_result is None
    errored = row.failure_reason == _ERROR
    failed = response.error or unanswered or (errored and response.output is None)
    # A reply from the cache took no time and no tokens, whatever the model would have.
    tokens = (not response.cached and response.token_usage) or _Tokens()
    scores = {_PASS: row.success, "score": row.success if row.score is None else row.score}
    entry = Entry(
        item="",
        input=as_text(row.prompt.raw) or as_text(variables),
        expected=_find_expected(test, variables),
        output=as_text(response.output),
        error=(as_text(row.error or response.error) or "failed") if failed else None,
        repeat=row.repeat_index or 0,
        finish=response.finish_reason,
        latency=None if response.cached or row.latency_ms is None else row.latency_ms / 1000,
        input_tokens=tokens.prompt,
        output_tokens=tokens.completion,
        cost=row.cost or None,  # 0 where promptfoo knows no price
        scores={name: as_number(v) for name, v in (scores | (row.named_scores or {})).items()},
        metadata=variables | (test.metadata or {}),
    )
    _take_out_calls(entry)
    if errored and not failed:
        entry.fail_scorers(as_text(row.error) or "grading raised an error")
    elif row.grading_result and not failed:
        _note_grader_faults(entry, row.grading_result, row.success)
    prompt = row.prompt.label or row.prompt.display or ""
    version = (row.prompt_idx, provider.label or provider.id or "", prompt)
    reason = row.grading_result.reason if row.grading_result else "No assertions"
    asserted = not row.success or reason != "No assertions"
    return _Cell(version, as_text(test.description), variables, entry, asserted and not failed)


def _note_grader_faults(entry: Entry, grading: _Grading, success: bool) -> None:
    """Take back the scores that a grader never gave, which promptfoo records as zeros."""
    parts = [part for part in grading.component_results or () if part]
    faults = list(filter(_Grading.is_fault, (*parts, grading)))
    if not faults:
        return
    reason = as_text(faults[0].reason) or "the grader failed"
    # Without thresholds or sets of assertions, one that really failed settles the test.
    needs_all = not as_text(grading.reason).startswith("Aggregate score") and not any(
        part.component_results for part in parts
    )
    is_settled = needs_all and any(part.passed is False and not part.is_fault() for part in parts)
    sound = {as_text(p.assertion.metric) for p in parts if p.assertion and not p.component_results}
    sound -= {as_text(part.assertion.metric) for part in faults if part.assertion}
    if success or is_settled:
        sound.add(_PASS)
    entry.fail_scorers(reason, spare=sound)


def _find_expected(test: _Test, variables: Mapping[str, Any]) -> str | None:
    for check in test.assertions or ():
        if _ANSWER_ASSERTION.fullmatch(check.type):
            is_list = check.type.endswith("-any") and isinstance(check.value, list)
            texts = []
            for value in check.value if is_list else [check.value]:
                text = _fill_in(as_text(value), variables)
                if "{{" in text or text.startswith("file://"):
                    break
                texts.append(text)
            else:
                return as_expected(texts)
    return _find_expected_variable(variables)


def _fill_in(template: str, variables: Mapping[str, Any]) -> str:
    return _VARIABLE.sub(lambda name: as_text(variables.get(name[1], name[0])), template)


def _take_out_calls(entry: Entry) -> None:
    """Move an output's tool calls to its `parts`, and leave its text."""
    output = entry.output or ""
    message: Any = output if output.startswith(("{", "[")) else None
    # promptfoo writes each block as a paragraph.
    if "tool_use" in output and _ANTHROPIC_CALL.search(output):
        blocks = [
            as_plain_data(text) if _ANTHROPIC_CALL.match(text) else f"{text}\n\n"
            for text in output.split("\n\n")
        ]
        message = {"role": "assistant", "content": blocks}
    reply = message and read_exchange(message)
    if reply and any(isinstance(part, ToolCallPart) for part in reply.parts):
        entry.output, entry.parts = reply.output.strip(), encode_parts(reply.parts)


def _find_expected_variable(variables: Mapping[str, Any]) -> str | None:
    name = find_field("expected", tuple(variables))
    return as_expected(variables[name]) if name else None


def _group_cells(cells: Sequence[_Cell], place: str, policy: Policy) -> list[Log]:
    """Make a log for each provider and prompt, in promptfoo's own order."""
    described = _name_tests(cells)
    versions: dict[tuple[int, str, str], list[_Cell]] = defaultdict(list)
    for cell in sorted(cells, key=lambda cell: cell.version[0]):
        versions[cell.version].append(cell)
    providers, prompts = ({version[part] for version in versions} for part in (1, 2))
    logs = []
    for (_, provider, prompt), members in versions.items():
        prompt = " ".join(prompt.split())
        prompt = prompt if len(prompt) <= _LONGEST_LABEL else prompt[: _LONGEST_LABEL - 1] + "…"
        parts = [provider] if len(providers) > 1 or len(prompts) == 1 else []
        label = ": ".join(parts + [prompt] * (len(prompts) > 1)) or stem(place)
        message = f"{label} has no assertions in promptfoo, which passes any output then."
        asserted = any(cell.asserted for cell in members) or all(
            cell.entry.error for cell in members
        )
        notices = () if asserted else (Notice("no_assertions", message),)
        entries = [cell.entry for cell in members]
        scorer: str | None = _PASS
        if policy.gating and not asserted:  # such passes must not open a gate
            entries, scorer = [structs.replace(entry, scores={}) for entry in entries], None
        ids = None if described else FROM_INPUT
        # An assertion scores 1 when it holds, even if its metric is called toxicity.
        directions: dict[str, Way] = dict.fromkeys(list_scores(entries), "higher")
        logs.append(Log(label, entries, scorer, ids=ids, notices=notices, directions=directions))
    return logs or [Log(stem(place), [], None)]


def _name_tests(cells: Sequence[_Cell]) -> bool:
    """Name each test by its description or its variables: promptfoo's own numbers count repeats.

    Says whether every test has a description.
    """
    contents = hash_ids(text_series("", map(_join_variables, cells))).to_list()
    names = ["" if _NUMBERED.fullmatch(c.description) else c.description.strip() for c in cells]
    uses = Counter(name for name, _ in set(zip(names, contents, strict=True)))
    for cell, name, content in zip(cells, names, contents, strict=True):
        cell.entry.item = name if name and uses[name] == 1 else f"{name} {content}".lstrip()
    return all(names)


def _join_variables(cell: _Cell) -> str:
    # promptfoo adds variables of its own, which differ from run to run.
    pairs = [
        f"{name}={text}"
        for name, value in sorted(cell.variables.items())
        if name[:1] != "_" and name != "sessionId" and (text := as_text(value))
    ]
    return "\x1f".join(pairs)


def _read_csv(source: ByteSource, policy: Policy) -> list[Log]:
    """Read the CSV by position, since it repeats its column names for each version."""
    header, *rows = read_grid(source, ("Description", "Status", "Grader Reason"))
    rows = [[cell[1:] if _ESCAPED.match(cell) else cell for cell in row] for row in rows]
    versions = {
        i: version for i, name in enumerate(header) if (version := _parse_version_header(i, name))
    }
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
    if any(details.values()) and statuses > sum(
        "Status" in columns for columns in details.values()
    ):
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
                entry = _read_csv_entry(row[column], detail, values)
                reason = detail.get("Grader Reason", row[column])
                asserted = not (entry.error or reason.endswith("No assertions"))
                cells.append(_Cell(version, description, values, entry, asserted))
    return _group_cells(cells, source.place, policy)


def _parse_version_header(column: int, name: str) -> tuple[int, str, str] | None:
    if match := _VERSION.fullmatch(name):
        return column, match[1], match[2]
    with suppress(ValueError, KeyError, TypeError):
        return column, "", str(json.loads(name)["display"])
    return None


def _read_csv_entry(output: str, detail: Mapping[str, str], variables: Mapping[str, str]) -> Entry:
    status, score = detail.get("Status"), detail.get("Score")
    if status is None and (result := _RESULT.match(output)):
        status, score, output = result[1], result[2], output[result.end() :]
        if reasons := list(_REASON.finditer(output)):
            output = output[: reasons[-1].start()]
        elif status == "FAIL" and score and "\n---\n" in output:
            output = output.partition("\n---\n")[2]
    scores = {
        _PASS: float(status == "PASS"),
        "score": _read_csv_number(score or str(int(status == "PASS"))),
    }
    named = {name.removeprefix("Metric: "): cell for name, cell in detail.items() if ": " in name}
    reason = detail.get("Grader Reason", "")
    entry = Entry(
        item="",
        input="\n".join(f"{name}: {value}" for name, value in variables.items() if value),
        expected=_find_expected_variable(variables),
        # Where the output is empty, promptfoo shows the reason for failing in its place.
        output="" if status == "FAIL" and output == reason else output,
        error=None if status in ("PASS", "FAIL") else reason or output or "failed",
        scores=scores | {name: _read_csv_number(cell) for name, cell in named.items() if cell},
        metadata=variables,
    )
    _take_out_calls(entry)
    if status == "FAIL" and _GRADER_FAULT.match(reason):
        entry.fail_scorers(reason)
    return entry


def _read_csv_number(cell: str) -> float | None:
    with suppress(ValueError):
        return as_number(float(cell.replace(",", ".")))
    return None
