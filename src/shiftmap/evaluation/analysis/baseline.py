"""An evaluation against its baseline: the comparison, and whether the data can carry it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from shiftmap.core.options import ALPHA
from shiftmap.core.references import ReferenceRuns
from shiftmap.core.run import Run
from shiftmap.evaluation.analysis.diagnosis import causes_between
from shiftmap.evaluation.analysis.drift import (
    CREEP_ALPHA,
    POOLED_ALPHA,
    Drift,
    LevelChange,
    Method,
    Move,
    compare_with_level,
    drift,
    ks_of,
    unmended,
)
from shiftmap.evaluation.analysis.sample import (
    Sample,
    by_prompt,
    mean_scores,
    means,
    paired,
    pooled,
)
from shiftmap.evaluation.sections.result import (
    NO_REGRESSION,
    AssertionShift,
    Baseline,
    BaselineComparison,
    Chosen,
    Creep,
    Direction,
    ErrorShift,
    Ks,
    PromptShift,
)
from shiftmap.evaluation.sections.words import errors_words, quoted, shift_words
from shiftmap.report.result import Check, Status
from shiftmap.report.wording import count, listing, points
from shiftmap.stats.energy import Pair
from shiftmap.stats.gaffke import mean_interval

STRONG = 0.01
ACCEPT = "If that is meant, accept this run as the baseline."

_WORST_FIRST: tuple[Direction, ...] = ("regression", "improvement", "changed", "none")
_MOST_PROMPTS = 20


@dataclass(frozen=True, eq=False)
class Past:
    """The runs that one is judged by, with today's ids and scored under today's assertions."""

    baseline: Run
    chosen: Chosen
    assertions: Sequence[str]  # the names of those that the baseline had
    others: Sequence[Run] = ()  # those of `references`
    references: ReferenceRuns = field(default_factory=ReferenceRuns)
    last_regressed: bool = False  # the last of the recent runs did, against this baseline
    baseline_passed: bool = False

    @property
    def runs(self) -> list[Run]:
        return [self.baseline, *self.others]

    def find_run(self, run_id: int | None) -> Run:
        return next(run for run in self.runs if run.info.id == run_id)

    def list_recent(self, assertion: str) -> list[int]:
        """List the recent runs that came after this assertion's level."""
        level = self.references.levels.get(assertion)
        return [run_id for run_id in self.references.recent if level and run_id > level[-1]]

    def describe(self) -> Baseline:
        info, trials = self.baseline.info, self.baseline.trials
        return Baseline(
            run_id=info.id,
            version=info.version,
            chosen=self.chosen,
            created_at=info.created_at,
            target=info.target,
            calls=trials.height,
            errors=trials["error"].count(),
            pooled_run_ids=list(self.references.pooled),
        )


def compare_with(
    past: Past, run: Run, samples: Sequence[Sample], method: Method
) -> tuple[BaselineComparison, Check, set[str]]:
    """Compare a run with its baseline. `samples` are those of `run` and then of `past.runs`.

    Gives the figures, the verdict, and the assertions whose level starts again at this run.
    """
    current, baseline = samples[:2]
    by_id = {own.info.id: sample for own, sample in zip(past.runs, samples[1:], strict=True)}
    before = pooled([*(by_id[run_id] for run_id in past.references.pooled), baseline])
    level_changes, outgrown = _compare_with_levels(past, by_id, current, method)
    alpha = ALPHA - CREEP_ALPHA if any(map(past.list_recent, past.references.levels)) else ALPHA
    alpha = POOLED_ALPHA if past.references.pooled else alpha
    found = drift(before, current, method, alpha)
    errors = ErrorShift(
        baseline=found.error_rates[0],
        current=found.error_rates[1],
        p_value=found.error_p,
        rose=found.errors_rose,
    )
    intervals = len(found.moves) if method.simultaneous_intervals else 1
    shifts = [
        _shift(index, move, level_changes.get(index), past, current, ALPHA / intervals)
        for index, move in found.moves.items()
    ]
    shifts.sort(key=lambda it: (_WORST_FIRST.index(it.direction), it.p_value, it.raw_p_value))
    p_values = [errors.p_value] * errors.rose + [it.p_value for it in shifts]
    prompts = np.intersect1d(before.prompts, current.prompts).size
    compared = list(found.moves)
    overall: dict[str, Any] = {"direction": "none", "moved_prompts": []}
    if shifts:
        overall |= {
            it: getattr(shifts[0], it) for it in ("direction", "raw_p_value", "ks", "creep")
        }
        passes = [it.passes_all(compared) for it in (before, current)]
        scores = [mean_scores(it.scores[compared]) for it in (before, current)]
        if rates := paired(before, passes[0], current, passes[1]):
            both_means = means(paired(before, scores[0], current, scores[1]))
            overall |= _figures(rates, both_means, past, ALPHA)
        if prompts > 1:
            overall["moved_prompts"] = _moved_prompts(run, before, current, compared)
    if errors.rose:
        overall["direction"] = "regression"
    comparison = BaselineComparison(
        **overall,
        **_strength(min(p_values, default=None)),
        baseline_version=past.baseline.info.version,
        test=method.test,
        paired=prompts > 1 and method.test == "energy",
        margin=method.margin,
        prompts=prompts,
        assertions=shifts,
        error_rate=errors,
    )
    verdict = _verdict(comparison, past, found, before, current, method, alpha)
    if verdict.status == "passed" and past.last_regressed:
        # Asking again until the test misses must not turn a failed build green.
        failed = past.references.recent[-1]
        is_rerun = not any(causes_between(past.find_run(failed), run))
        if is_rerun and (still_low := unmended(before, by_id[failed], current, method, alpha)):
            name = quoted(current.rules.assertions[still_low[0]].name)
            reason = (
                f"Run {failed} regressed on {name}, nothing recorded has changed since, and this"
                " run is nearer to it than to the baseline. Mend it, or accept this run."
            )
            verdict = _check("undecided", reason)
    if verdict.status == "passed" and (fall := _describe_fall(comparison, method)):
        verdict = _check("undecided", fall)
    return comparison, verdict, outgrown


def _compare_with_levels(
    past: Past, samples: Mapping[int | None, Sample], current: Sample, method: Method
) -> tuple[dict[int, LevelChange], set[str]]:
    """Test each assertion for creep, and name those whose level has been outgrown."""
    tested: dict[tuple[int, ...], dict[int, LevelChange]] = {}
    changes, outgrown = {}, set()
    for index, assertion in enumerate(current.rules.assertions):
        if not (recent := [samples[run_id] for run_id in past.list_recent(assertion.name)]):
            continue
        ids = tuple(past.references.levels[assertion.name])
        level = pooled([samples[run_id] for run_id in ids])
        if ids not in tested:
            tested[ids] = compare_with_level(level, recent, current, method)
        if change := tested[ids].get(index):
            changes[index] = change
        # A level that lacks most of today's prompts would leave them free to creep.
        if not change or change.rose or len(change.move.scores) * 2 < len(set(current.prompts)):
            outgrown.add(assertion.name)
    return changes, outgrown


def _describe_fall(comparison: BaselineComparison, method: Method) -> str | None:
    """Describe a pass rate whose whole interval is below zero, unless a given margin covers it."""
    intervals = [(f" of {quoted(shift.name)}", shift.interval) for shift in comparison.assertions]
    for subject, (low, high) in [*intervals, ("", comparison.interval or (-1, 1))]:
        if high < 0 and not (method.margin_given and low >= -method.margin):
            return (
                f"The pass rate{subject} changed by {points(low)} to {points(high)} points, which"
                " is a fall, though not a proven regression. Raise runs, give a margin that"
                " covers it, or accept this run."
            )
    return None


def _shift(
    index: int,
    move: Move,
    level_change: LevelChange | None,
    past: Past,
    current: Sample,
    interval_alpha: float,
) -> AssertionShift:
    rules, p, direction, found = current.rules, move.p, move.direction, None
    if level_change:
        name, since = rules.assertions[index].name, level_change.move
        start = past.find_run(past.references.levels[name][0])
        found = Creep(
            since_run_id=start.info.id,
            since_version=start.info.version,
            runs=len(past.list_recent(name)) + 1,
            shift=since.changes[1],
            mean_shift=round(since.changes[0] * rules.spans[index], 12),
            p_value=since.p * CREEP_ALPHA / ALPHA,
            significant=level_change.crept and direction != "regression",
        )
        if found.significant:
            p, direction = since.p, "regression"
    before, after = (rules.in_own_units(index, it) for it in means(move.scores))
    statistic, ks_p = ks_of(move.scores)
    return AssertionShift(
        **_figures(move.passes, (before, after), past, interval_alpha),
        **_strength(p),
        name=rules.assertions[index].name,
        baseline_version=past.baseline.info.version,
        raw_p_value=move.raw_p,
        direction=direction,
        ks=Ks(statistic=statistic, p_value=ks_p),
        creep=found,
    )


def _figures(
    passes: Sequence[Pair], scores: tuple[float, float], past: Past, alpha: float
) -> dict[str, Any]:
    before, after = means(passes)
    return {
        "baseline_pass_rate": before,
        "current_pass_rate": after,
        "shift": round(after - before, 12),
        "interval": _interval(passes, after - before, len(past.references.pooled) + 1, alpha),
        "baseline_mean": scores[0],
        "current_mean": scores[1],
        "mean_shift": round(scores[1] - scores[0], 12),
    }


def _strength(p: float | None) -> dict[str, Any]:
    level = 1 if p is None else p
    evidence = "strong" if level < STRONG else "significant" if level < ALPHA else "none"
    return {"p_value": p, "significant": level < ALPHA, "evidence": evidence}


def _interval(
    passes: Sequence[Pair], change: float, baseline_runs: int, alpha: float
) -> tuple[float, float]:
    """Add the two pass rates' own margins of error in quadrature.

    A pooled baseline gets the margin of error of one of its runs. An interval below zero stops a
    build, and a narrower one would be a second test, with false alarms of its own.
    """
    before, after = map(np.concatenate, zip(*passes, strict=True))
    outputs = math.ceil(before.size / baseline_runs)
    below_a, above_a = _reach(round(before.mean() * outputs), outputs, alpha)
    below_b, above_b = _reach(int(after.sum()), after.size, alpha)
    low, high = change - math.hypot(below_b, above_a), change + math.hypot(above_b, below_a)
    return round(max(low, -1), 6), round(min(high, 1), 6)


@lru_cache(maxsize=256)
def _reach(passed: int, outputs: int, alpha: float) -> tuple[float, float]:
    low, high = mean_interval(np.arange(outputs) < passed, alpha=alpha)
    return passed / outputs - low, high - passed / outputs


def _moved_prompts(
    run: Run, before: Sample, current: Sample, among: Sequence[int]
) -> list[PromptShift]:
    old, new = (by_prompt(it, it.passes_all(among)) for it in (before, current))
    rates = {it: (old[it].mean(), new[it].mean()) for it in new if it in old}
    moved = [it for it, (then, now) in rates.items() if then != now]
    moved.sort(key=lambda it: (-abs(rates[it][1] - rates[it][0]), rates[it][1]))
    return [
        PromptShift(
            id=run.trials["item"][row],
            input=run.trials["input"][row],
            baseline_pass_rate=rates[prompt][0],
            current_pass_rate=rates[prompt][1],
        )
        for prompt in moved[:_MOST_PROMPTS]
        for row in [int(np.argmax(current.prompts == prompt))]
    ]


def _verdict(
    comparison: BaselineComparison,
    past: Past,
    found: Drift,
    before: Sample,
    current: Sample,
    method: Method,
    alpha: float,
) -> Check:
    if comparison.error_rate.rose:
        return _check("failed", errors_words(comparison.error_rate))
    regressed = found.regressed
    if lost := sum(
        int(np.isnan(it.scores[list(found.moves)]).any(axis=0).sum()) for it in (before, current)
    ):
        worst, best = (
            drift(before.filled(1 - score), current.filled(score), method, alpha)
            for score in (0.0, 1.0)
        )
        if any(it.regressed != regressed for it in (worst, best)):
            lacking = f"{count(lost, 'output')} of the two runs got no score"
            return _check("unusable", f"{lacking}, which leaves open whether this is a regression.")
    if comparison.direction == "regression":
        return _check("failed", shift_words(comparison.assertions[0]))
    if obstacle := _obstacle(past, before, current, found):
        return _check("unusable", obstacle)
    if not found.moves:
        return _check("unusable", "Nothing was scored that could be compared.")
    for index, move in found.moves.items():
        name = quoted(current.rules.assertions[index].name)
        if max(means(move.scores)) == 0:
            return _check("unusable", f"No output of either run scores on {name}. Check it.")
        if move.too_few and move.fell:
            fell = f"{name} fell by {points(-min(move.changes))[1:]} points"
            return _check("undecided", f"{fell}, but so few outputs can show no shift. Raise runs.")
    return _check("passed", "No regression was found.")


def _obstacle(past: Past, before: Sample, current: Sample, found: Drift) -> str | None:
    """Why the baseline says too little about this run."""
    old, new = np.unique(before.prompts), np.unique(current.prompts)
    if (shared := np.intersect1d(old, new).size) * 2 < min(old.size, new.size):
        prompts = count(new.size, "prompt")
        return f"The baseline has {shared or 'none'} of this run's {prompts}. {ACCEPT}"
    if any(np.isnan(it).mean() > 0.5 for it in (before.scores[index] for index in found.moves)):
        return f"Most of the baseline's outputs have no score. {ACCEPT}"
    unmatched = [
        it.name
        for index, it in enumerate(current.rules.assertions)
        if index not in found.moves and not np.isnan(current.scores[index]).all()
    ]
    # One that was only added has no past. One that took another's place may be hiding a fall.
    compared = {current.rules.assertions[index].name for index in found.moves}
    if unmatched and (not compared or not compared.issuperset(past.assertions)):
        names = listing(list(map(quoted, unmatched)))
        return f"The baseline could not be scored on {names}. {ACCEPT}"
    return None


def _check(status: Status, reason: str) -> Check:
    return Check(name=NO_REGRESSION, status=status, reason=reason)
