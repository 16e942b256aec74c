"""An evaluation's findings in plain words."""

from shiftmap.evaluation.sections.result import AssertionShift, Baseline, ErrorShift, Mode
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

_MODE_WORDS = {"new": "is new", "gone": "has gone", "grown": "grew", "shrunk": "shrank"}


def quoted(name: str) -> str:
    return f'"{excerpt(name, 60)}"'


def run_words(run_id: int | None, version: str | None) -> str:
    if version:
        return f"{version} (run {run_id})" if run_id else version
    return f"run {run_id}" if run_id else "the given baseline"


def baseline_words(baseline: Baseline) -> str:
    how = {
        "named": "as asked",
        "pinned": "which is pinned",
        "latest": "the latest run that can serve as one",
    }[baseline.chosen]
    when = f", of {local_time(baseline.created_at)}" if baseline.created_at else ""
    words = f"Baseline: {run_words(baseline.run_id, baseline.version)}{when}, {how}."
    if pooled := [str(run_id) for run_id in baseline.pooled_run_ids]:
        runs = "runs" if len(pooled) > 1 else "run"
        words += f" Its figures include the unchanged {runs} {listing(pooled)}."
    return words


def is_graded(shift: AssertionShift) -> bool:
    return (shift.baseline_mean, shift.current_mean) != (
        shift.baseline_pass_rate,
        shift.current_pass_rate,
    )


def shift_words(shift: AssertionShift) -> str:
    name, strength = quoted(shift.name), p_value(shift.p_value)
    strength += ", strong evidence" if shift.evidence == "strong" else ""
    if (creep := shift.creep) and creep.significant:
        mean = f" and its mean score by {signed(creep.mean_shift, 2)}" if is_graded(shift) else ""
        return (
            f"{name} has been low over the last {creep.runs} runs: since"
            f" {run_words(creep.since_run_id, creep.since_version)} its pass rate has moved by"
            f" {points(creep.shift)} points{mean} ({strength})."
        )
    rates = percent(shift.baseline_pass_rate, 0), percent(shift.current_pass_rate, 0)
    went = "stayed at " + rates[0] if not shift.shift else f"went from {rates[0]} to {rates[1]}"
    means = number(shift.baseline_mean), number(shift.current_mean)
    mean = f" and its mean score went from {means[0]} to {means[1]}" if is_graded(shift) else ""
    return f"The pass rate of {name} {went}{mean} ({strength})."


def errors_words(errors: ErrorShift) -> str:
    rates = f"{percent(errors.baseline, 0)} to {percent(errors.current, 0)}"
    return f"Failed calls rose from {rates} ({p_value(errors.p_value)})."


def mode_words(mode: Mode) -> str:
    shares = f"{percent(mode.baseline_share, 0)} to {percent(mode.share, 0)}"
    return f"The answer {quoted(mode.label)} {_MODE_WORDS[mode.change or '']}: {shares} of outputs."
