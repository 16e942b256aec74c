"""A pydantic-evals report, as `EvaluationReportAdapter.dump_json` writes it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from msgspec import field

from shiftmap.core.direction import Way
from shiftmap.core.options import Policy
from shiftmap.readers.assemble import FROM_POSITION
from shiftmap.readers.cells import as_text
from shiftmap.readers.files.records import JsonStruct, parse_json
from shiftmap.readers.files.source import ByteSource, stem
from shiftmap.readers.logs.log import Entry, Log, as_number

# The share of a case's assertions that held, which is what the tool's own report averages.
ALL_ASSERTIONS = "assertions"
_REPEAT = re.compile(r"(.*) \[(\d{1,9})/\d+\]", re.DOTALL)
_UNNAMED = re.compile(r"Case \d+")


class _Result(JsonStruct):
    name: str | None = None
    value: Any = None
    source: Any = None  # the evaluator and its arguments
    error_message: str | None = None


class _Case(JsonStruct):
    name: str
    source_case_name: str | None = None
    inputs: Any = None
    expected_output: Any = None
    output: Any = None
    metadata: Any = None
    metrics: dict[str, float | None] = field(default_factory=dict)
    assertions: dict[str, _Result] = field(default_factory=dict)
    scores: dict[str, _Result] = field(default_factory=dict)
    labels: dict[str, _Result] = field(default_factory=dict)
    task_duration: float | None = None
    evaluator_failures: tuple[_Result, ...] = ()
    error_message: str | None = None


class _Report(JsonStruct):
    name: str
    cases: list[_Case]
    failures: tuple[_Case, ...] = ()
    dataset_name: str | None = None


def read(source: ByteSource, policy: Policy) -> list[Log]:
    report: _Report = parse_json(source.read(), source.place, _Report)
    assertions = list(dict.fromkeys(name for case in report.cases for name in case.assertions))
    graded = [name for case in report.cases for name in case.scores]
    entries = [_read_case(case, None) for case in report.cases]
    failed = _find_failed_results(report.cases)
    # An evaluator that never returned may be an assertion, which must not go unmissed.
    known = {name for case in report.cases for name in case.assertions | case.scores | case.labels}
    assertions += dict.fromkeys(name for names in failed for name in names if name not in known)
    for entry, reasons in zip(entries, failed, strict=True):
        for name, reason in reasons.items():
            entry.fail_scorer(name, reason)
    entries += [_read_case(case, case.error_message or "failed") for case in report.failures]
    if len(assertions) > 1:
        for entry, case, reasons in zip(entries, report.cases, failed, strict=False):
            if lacking := [name for name in assertions if name in reasons]:
                entry.fail_scorer(ALL_ASSERTIONS, reasons[lacking[0]])
            elif held := [bool(result.value) for result in case.assertions.values()]:
                entry.scores[ALL_ASSERTIONS] = fmean(held)
    scorer = ALL_ASSERTIONS if len(assertions) > 1 else next(iter(assertions + graded), None)
    ids = FROM_POSITION if any(_UNNAMED.fullmatch(entry.item) for entry in entries) else None
    label = report.name or stem(source.place)
    # An assertion that is true has passed, whatever it is called.
    directions: dict[str, Way] = dict.fromkeys(assertions, "higher")
    return [Log(label, entries, scorer, report.dataset_name, ids, directions=directions)]


def _find_failed_results(cases: Sequence[_Case]) -> list[dict[str, str]]:
    """For each case, the results that it lacks because their evaluator raised, with the error.

    A failure has its evaluator's name, which need not be that of the evaluator's results.
    """
    result_names: dict[str, dict[str, None]] = defaultdict(dict)
    if any(case.evaluator_failures for case in cases):
        for case in cases:
            for name, result in (case.assertions | case.scores | case.labels).items():
                result_names[as_text(result.source or name)][name] = None
    return [
        {
            name: failure.error_message or "it raised an error"
            for failure in case.evaluator_failures
            for name in result_names.get(as_text(failure.source)) or [failure.name or "evaluator"]
            if name not in case.assertions and name not in case.scores
        }
        for case in cases
    ]


def _read_case(case: _Case, error: str | None) -> Entry:
    repeat = _REPEAT.fullmatch(case.name) if case.source_case_name else None
    results = case.assertions | case.scores
    scores = {name: as_number(result.value) for name, result in results.items()}
    return Entry(
        item=case.source_case_name or case.name,
        input=as_text(case.inputs),
        expected=as_text(case.expected_output) or None,
        output=as_text(case.output),
        error=error,
        repeat=int(repeat[2]) if repeat else 0,
        latency=case.task_duration,
        input_tokens=case.metrics.get("input_tokens"),
        output_tokens=case.metrics.get("output_tokens"),
        cost=case.metrics.get("cost"),
        scores=scores,
        metadata=case.metadata if isinstance(case.metadata, dict) else {},
    )
