"""An evaluation's findings in plain words, and the names that its links and evidence share."""

from shiftmap.evaluation.findings import (
    NO_REGRESSION,
    AnswerMode,
    AssertionShift,
    ErrorShift,
    EvaluationBaseline,
    EvaluationFindings,
)
from shiftmap.report.wording import (
    excerpt,
    listing,
    local_time,
    number,
    p_value,
    percent,
    points,
    signed,
)

SIDES = ("current", "baseline")
POOLED = "pooled"  # the earlier runs that count with the baseline
OUTCOMES = ("failed", "passed")

_MODE_WORDS = {"new": "is new", "gone": "has gone", "grown": "grew", "shrunk": "shrank"}


def write_headline(result: EvaluationFindings) -> str:
    comparison, baseline = result.uq.baseline_comparison, result.baseline
    against = f" against {describe_run(baseline.run_id, baseline.version)}" if baseline else ""
    if not result.passed:
        first = next(check for check in result.findings if check.status == result.status)
        if result.status != "failed":
            return f"No verdict: {_lower_first(first.reason)}"
        is_regression = baseline is not None and first is result.findings[0]
        return (
            f"{f'Regression{against}' if is_regression else 'Failed'}: {_lower_first(first.reason)}"
        )
    passing = f"{percent(result.pass_rate, 0)} of outputs pass"
    passing += " every assertion" * (len(result.assertions) > 1)
    if result.accepted:
        return f"Accepted as the baseline: {passing}."
    if comparison is None and not is_first_run(result):
        return f"Passed: {passing}. {result.findings[0].reason}"
    if comparison is None:
        return f"Passed: {passing}. This is a first run, with no baseline to compare with."
    if comparison.direction == "none":
        interval = comparison.interval or (-1, 1)
        low, high = map(points, interval)
        if interval[0] > 0 or interval[1] < 0:
            moved = "a rise" if interval[0] > 0 else "a fall inside the margin"
            return f"Passed: {passing}, {moved}{against}, by {low} to {high} points."
        return (
            f"Passed: {passing}, and no shift was found{against}."
            f" The change in pass rate could be from {low} to {high} points."
        )
    improved = comparison.direction == "improvement"
    shift = "an improvement" if improved else "a shift inside the margin"
    return (
        f"Passed, with {shift}{against}: {_lower_first(describe_shift(comparison.assertions[0]))}"
    )


def is_first_run(result: EvaluationFindings) -> bool:
    """Tell a run that had no baseline from one whose baseline has been pruned."""
    return result.baseline is None and result.findings[0].name != NO_REGRESSION


def _lower_first(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]


def passed_facet_of(assertion: str) -> str:
    return f"assertion: {assertion}"


def score_facet_of(assertion: str) -> str:
    return f"score: {assertion}"


def quote(name: str) -> str:
    return f'"{excerpt(name, 60)}"'


def describe_run(run_id: int | None, version: str | None) -> str:
    if version:
        return f"{version} (run {run_id})" if run_id else version
    return f"run {run_id}" if run_id else "the given baseline"


def describe_baseline(baseline: EvaluationBaseline) -> str:
    how = {
        "named": "as asked",
        "pinned": "which is pinned",
        "latest": "the latest run that can serve as one",
    }[baseline.chosen]
    when = f", of {local_time(baseline.created_at)}" if baseline.created_at else ""
    words = f"Baseline: {describe_run(baseline.run_id, baseline.version)}{when}, {how}."
    if pooled := [str(run_id) for run_id in baseline.pooled_run_ids]:
        runs = "runs" if len(pooled) > 1 else "run"
        words += f" Its figures include the unchanged {runs} {listing(pooled)}."
    return words


def describe_shift(shift: AssertionShift) -> str:
    name, strength = quote(shift.name), p_value(shift.p_value)
    strength += ", strong evidence" if shift.evidence == "strong" else ""
    means = shift.baseline_mean, shift.current_mean
    is_graded = means != (shift.baseline_pass_rate, shift.current_pass_rate)
    if (creep := shift.creep) and creep.significant:
        mean = f" and its mean score by {signed(creep.mean_shift, 2)}" if is_graded else ""
        return (
            f"{name} has been low over the last {creep.runs} runs: since"
            f" {describe_run(creep.since_run_id, creep.since_version)} its pass rate has moved by"
            f" {points(creep.shift)} points{mean} ({strength})."
        )
    if shift.reweighted:  # its rate would be a second one, beside that of the table
        mean = f" and its mean score by {signed(shift.mean_shift, 2)}" if is_graded else ""
        return (
            f"The pass rate of {name} moved by {points(shift.shift)} points{mean}, with each prompt"
            f" weighing the same ({strength})."
        )
    rates = percent(shift.baseline_pass_rate, 0), percent(shift.current_pass_rate, 0)
    went = "stayed at " + rates[0] if not shift.shift else f"went from {rates[0]} to {rates[1]}"
    before, after = map(number, means)
    mean = f" and its mean score went from {before} to {after}" if is_graded else ""
    return f"The pass rate of {name} {went}{mean} ({strength})."


def describe_errors(errors: ErrorShift) -> str:
    rates = f"{percent(errors.baseline, 0)} to {percent(errors.current, 0)}"
    return f"Failed calls rose from {rates} ({p_value(errors.p_value)})."


def describe_mode(mode: AnswerMode) -> str:
    shares = f"{percent(mode.baseline_share, 0)} to {percent(mode.share, 0)}"
    return f"The answer {quote(mode.label)} {_MODE_WORDS[mode.change or '']}: {shares} of outputs."
