"""promptfoo's JSON, in its versions 1 to 3, and its JSONL."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Raw, field, structs

from shiftmap.core.direction import Way
from shiftmap.core.options import Policy
from shiftmap.core.run import Notice
from shiftmap.readers.assemble import FROM_INPUT
from shiftmap.readers.files.jsontext import Record, parse, parse_lines
from shiftmap.readers.files.source import Source, stem
from shiftmap.readers.formats import container
from shiftmap.readers.items import hashed
from shiftmap.readers.logs.log import Entry, Log, as_expected, as_number
from shiftmap.readers.tables.cells import as_text, text_series
from shiftmap.readers.tables.columns import field_for

PASS = "success"
_ERROR = 2  # of the provider, or of grading if there is an output
# Assertions whose value is an answer, rather than a rubric, a limit or code.
_ANSWER_ASSERTION = re.compile(r"equals|i?contains(-any)?|starts-with|similar|factuality|regex")
_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
# What promptfoo calls a test from a CSV file that gives it no description.
_NUMBERED = re.compile(r"Row #\d+")
_LONGEST_LABEL = 60
# How promptfoo's own reason starts when a grader gave no grade. Its CSV and its older versions
# have no other sign of that. An assertion's code that throws is not here: that is a way to fail.
GRADER_FAULT = re.compile(
    r"API (call )?error: |Webhook error: |Scoring function error: |No (output|embedding)$"
    r"|Could not (perform remote grading|extract JSON from)|[\w -]{1,30} produced (a )?malformed"
)


class _Named(Record):
    id: str | None = None
    label: str | None = None
    display: str | None = None
    raw: Any = None


class _Tokens(Record):
    prompt: float | None = None
    completion: float | None = None


class _Response(Record, rename="camel"):
    output: Any = None
    error: Any = None
    cached: bool | None = None
    finish_reason: str | None = None
    token_usage: _Tokens | None = None


class _Assertion(Record):
    type: str = ""
    value: Any = None
    metric: Any = None


class _Test(Record):
    description: Any = None
    metadata: dict[str, Any] | None = None
    assertions: list[_Assertion] | None = field(name="assert", default=None)


class _GradingNotes(Record, rename="camel"):
    grader_error: Any = None


class _Grading(Record, rename="camel"):
    passed: Any = field(name="pass", default=None)
    reason: Any = None
    assertion: _Assertion | None = None
    metadata: _GradingNotes | None = None
    component_results: "list[_Grading | None] | None" = None

    @property
    def is_fault(self) -> bool:
        if self.metadata and self.metadata.grader_error:
            return True
        return not self.passed and bool(GRADER_FAULT.match(as_text(self.reason)))


class _Row(Record, rename="camel"):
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


class Cell(Record):
    """One test under one provider and prompt. Its entry has no id yet."""

    version: tuple[int, str, str]  # column, provider and prompt
    description: str
    variables: Mapping[str, Any]
    entry: Entry
    asserted: bool


class _Results(Record):
    results: list[Raw]


class _Document(Record):
    results: _Results | list[Raw] | None = None


def read(source: Source, policy: Policy) -> list[Log]:
    if container(source) == "jsonl":
        return logs([_cell(row) for row in parse_lines(source, _Row)], source.place, policy)
    data = source.read()
    rows = parse(data, source.place, _Document).results
    if rows is None:
        return logs([_cell(parse(data, source.place, _Row))], source.place, policy)
    if isinstance(rows, _Results):
        rows = rows.results
    # One row at a time, since all of them at once would take more memory than the file.
    each = (parse(row, source.place, _Row) for row in rows)
    cells = [_cell(row) for row in each]
    del data, rows
    return logs(cells, source.place, policy)


def _cell(row: _Row) -> Cell:
    response, test = row.response or _Response(), row.test_case or _Test()
    provider, variables = row.provider or _Named(), row.vars or {}
    # `error` is also set for an ordinary wrong answer.
    unanswered = row.error and response.output is None and row.grading_result is None
    errored = row.failure_reason == _ERROR
    failed = response.error or unanswered or (errored and response.output is None)
    # A reply from the cache took no time and no tokens, whatever the model would have.
    tokens = (not response.cached and response.token_usage) or _Tokens()
    scores = {PASS: row.success, "score": row.success if row.score is None else row.score}
    entry = Entry(
        item="",
        input=as_text(row.prompt.raw) or as_text(variables),
        expected=_expected(test, variables),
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
    if errored and not failed:
        for name in list(entry.scores):
            entry.fail_scorer(name, as_text(row.error) or "grading raised an error")
    elif row.grading_result and not failed:
        _note_grader_faults(entry, row.grading_result, row.success)
    prompt = row.prompt.label or row.prompt.display or ""
    version = (row.prompt_idx, provider.label or provider.id or "", prompt)
    reason = row.grading_result.reason if row.grading_result else "No assertions"
    asserted = not row.success or reason != "No assertions"
    return Cell(version, as_text(test.description), variables, entry, asserted and not failed)


def _note_grader_faults(entry: Entry, grading: _Grading, success: bool) -> None:
    """Take back the scores that a grader never gave, which promptfoo records as zeros."""
    parts = [part for part in grading.component_results or () if part]
    faults = [part for part in (*parts, grading) if part.is_fault]
    if not faults:
        return
    reason = as_text(faults[0].reason) or "the grader failed"
    # Without thresholds or sets of assertions, one that really failed settles the test.
    needs_all = not as_text(grading.reason).startswith("Aggregate score") and not any(
        part.component_results for part in parts
    )
    is_settled = needs_all and any(part.passed is False and not part.is_fault for part in parts)
    sound = {as_text(p.assertion.metric) for p in parts if p.assertion and not p.component_results}
    sound -= {as_text(part.assertion.metric) for part in faults if part.assertion}
    if success or is_settled:
        sound.add(PASS)
    for name in [name for name in entry.scores if name not in sound]:
        entry.fail_scorer(name, reason)


def _expected(test: _Test, variables: Mapping[str, Any]) -> str | None:
    def rendered(value: Any) -> str:
        return _VARIABLE.sub(lambda name: as_text(variables.get(name[1], name[0])), as_text(value))

    for check in test.assertions or ():
        if _ANSWER_ASSERTION.fullmatch(check.type):
            values = check.value if check.type.endswith("-any") else [check.value]
            texts = list(map(rendered, values if isinstance(values, list) else [values]))
            if not any("{{" in text or text.startswith("file://") for text in texts):
                return as_expected(texts)
    return expected_variable(variables)


def expected_variable(variables: Mapping[str, Any]) -> str | None:
    name = field_for("expected", tuple(variables))
    return as_expected(variables[name]) if name else None


def logs(cells: Sequence[Cell], place: str, policy: Policy) -> list[Log]:
    """A log for each provider and prompt, in promptfoo's own order."""
    described = _identify(cells)
    versions: dict[tuple[int, str, str], list[Cell]] = defaultdict(list)
    for cell in sorted(cells, key=lambda cell: cell.version[0]):
        versions[cell.version].append(cell)
    providers, prompts = ({version[part] for version in versions} for part in (1, 2))
    found = []
    for (_, provider, prompt), own in versions.items():
        prompt = " ".join(prompt.split())
        prompt = prompt if len(prompt) <= _LONGEST_LABEL else prompt[: _LONGEST_LABEL - 1] + "…"
        parts = [provider] if len(providers) > 1 or len(prompts) == 1 else []
        label = ": ".join(parts + [prompt] * (len(prompts) > 1)) or stem(place)
        message = f"{label} has no assertions in promptfoo, which passes any output then."
        asserted = any(cell.asserted for cell in own) or all(cell.entry.error for cell in own)
        notices = () if asserted else (Notice("no_assertions", message),)
        entries = [cell.entry for cell in own]
        scorer: str | None = PASS
        if policy.gating and not asserted:  # such passes must not open a gate
            entries, scorer = [structs.replace(entry, scores={}) for entry in entries], None
        ids = None if described else FROM_INPUT
        # An assertion scores 1 when it holds, even if its metric is called toxicity.
        directions: dict[str, Way] = {name: "higher" for entry in entries for name in entry.scores}
        found.append(Log(label, entries, scorer, ids=ids, notices=notices, directions=directions))
    return found or [Log(stem(place), [], None)]


def _identify(cells: Sequence[Cell]) -> bool:
    """Name each test by its description or its variables: promptfoo's own numbers count repeats.

    Says whether every test has a description.
    """
    contents = hashed(text_series("", (_content(cell) for cell in cells))).to_list()
    names = ["" if _NUMBERED.fullmatch(c.description) else c.description.strip() for c in cells]
    uses = Counter(name for name, _ in set(zip(names, contents, strict=True)))
    for cell, name, content in zip(cells, names, contents, strict=True):
        cell.entry.item = name if name and uses[name] == 1 else f"{name} {content}".lstrip()
    return all(names)


def _content(cell: Cell) -> str:
    # promptfoo adds variables of its own, which differ from run to run.
    own = {k: as_text(v) for k, v in cell.variables.items() if k[:1] != "_" and k != "sessionId"}
    return "\x1f".join(f"{name}={own[name]}" for name in sorted(own) if own[name])
