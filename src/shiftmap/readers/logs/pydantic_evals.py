"""A pydantic-evals report, as `EvaluationReportAdapter.dump_json` writes it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import Any

from msgspec import Raw, field

from shiftmap.core.direction import Way
from shiftmap.core.options import Policy
from shiftmap.readers.assemble import FROM_POSITION
from shiftmap.readers.cells import as_text
from shiftmap.readers.files.records import JsonStruct, parse_each, parse_json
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
    cases: list[Raw]
    failures: tuple[_Case, ...] = ()
    dataset_name: str | None = None


def read(source: ByteSource, policy: Policy) -> list[Log]:
    report: _Report = parse_json(source.read(), source.place, _Report)
    entries: list[Entry] = []
    shares: list[float | None] = []  # of each case's assertions that held
    asserted: dict[str, _Result] = {}  # here and in the next two, only the names are wanted
    graded: dict[str, _Result] = {}
    labelled: dict[str, _Result] = {}
    incomplete: dict[int, _Case] = {}  # the cases on which an evaluator raised, by position
    for case in parse_each(report.cases, source.place, _Case):
        if case.evaluator_failures:
            incomplete[len(entries)] = case
        entries.append(_read_case(case, None))
        held = 0
        for result in case.assertions.values():
            held += bool(result.value)
        shares.append(held / len(case.assertions) if case.assertions else None)
        asserted |= case.assertions
        graded |= case.scores
        labelled |= case.labels
    failed = _find_failed_results(incomplete, parse_each(report.cases, source.place, _Case))
    # An evaluator that never returned may be an assertion, which must not go unmissed.
    known = asserted | graded | labelled
    unknown = (name for names in failed.values() for name in names if name not in known)
    assertions = [*asserted, *dict.fromkeys(unknown)]
    for position, reasons in failed.items():
        for name, reason in reasons.items():
            entries[position].fail_scorer(name, reason)
    if len(assertions) > 1:
        for position, (entry, share) in enumerate(zip(entries, shares, strict=True)):
            reasons = failed.get(position, {})
            if reasons and (lacking := [name for name in assertions if name in reasons]):
                entry.fail_scorer(ALL_ASSERTIONS, reasons[lacking[0]])
            elif share is not None:
                entry.scores[ALL_ASSERTIONS] = share
    entries += [_read_case(case, case.error_message or "failed") for case in report.failures]
    scorer = ALL_ASSERTIONS if len(assertions) > 1 else next(iter([*assertions, *graded]), None)
    ids = FROM_POSITION if any(map(_UNNAMED.fullmatch, map(attrgetter("item"), entries))) else None
    label = report.name or stem(source.place)
    # An assertion that is true has passed, whatever it is called.
    directions: dict[str, Way] = dict.fromkeys(assertions, "higher")
    return [Log(label, entries, scorer, report.dataset_name, ids, directions=directions)]


def _find_failed_results(
    incomplete: Mapping[int, _Case], cases: Iterable[_Case]
) -> dict[int, dict[str, str]]:
    """For each incomplete case, the results that it lacks, with their evaluator's error.

    A failure has its evaluator's name, which need not be that of the evaluator's results.
    """
    result_names: dict[str, dict[str, None]] = defaultdict(dict)
    for case in cases if incomplete else ():
        for name, result in (case.assertions | case.scores | case.labels).items():
            result_names[as_text(result.source or name)][name] = None
    return {
        position: {
            name: failure.error_message or "it raised an error"
            for failure in case.evaluator_failures
            for name in result_names.get(as_text(failure.source)) or [failure.name or "evaluator"]
            if name not in case.assertions and name not in case.scores
        }
        for position, case in incomplete.items()
    }


def _read_case(case: _Case, error: str | None) -> Entry:
    repeat = _REPEAT.fullmatch(case.name) if case.source_case_name else None
    scores = {}
    for name, result in (case.assertions | case.scores).items():
        scores[name] = as_number(result.value)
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
