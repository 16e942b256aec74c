"""An evaluation against its baseline: the comparison, and whether the data can carry it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from shiftmap.analysis.diagnosis import causes_between
from shiftmap.analysis.drift import CREEP_ALPHA, Drift, Method, Move, creep, drift, ks_of, unmended
from shiftmap.analysis.sample import Sample, by_prompt, mean_scores, means, paired
from shiftmap.core.policy import ALPHA
from shiftmap.core.run import Run
from shiftmap.report.evaluation import (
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
from shiftmap.report.evaluation_words import errors_words, quoted, shift_words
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
    start: Run | None = None  # what creep is measured from
    recent: Sequence[Run] = ()  # the few runs before this one, after `start`
    last_regressed: bool = False  # the last of `recent` did, against this baseline

    @property
    def runs(self) -> list[Run]:
        return [self.baseline, *([self.start, *self.recent] if self.start else [])]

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
        )


def compare_with(
    past: Past, run: Run, samples: Sequence[Sample], method: Method
) -> tuple[BaselineComparison, Check]:
    """`samples` are those of `run` and then of `past.runs`."""
    current, before, *for_creep = samples
    alpha = ALPHA - CREEP_ALPHA if past.start else ALPHA
    found = drift(before, current, method, alpha)
    errors = ErrorShift(
        baseline=found.error_rates[0],
        current=found.error_rates[1],
        p_value=found.error_p,
        rose=found.errors_rose,
    )
    crept = creep(for_creep[0], for_creep[1:], current, method) if past.start else {}
    shifts = [
        _shift(index, move, crept.get(index), past, current, method)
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
            overall |= _figures(rates, means(paired(before, scores[0], current, scores[1])))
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
    # Asking again until the test misses must not turn a failed build green.
    is_rerun = past.last_regressed and not any(causes_between(past.recent[-1], run))
    if verdict.status == "passed" and is_rerun:
        for index in unmended(before, for_creep[-1], current, method, alpha):
            name, failed = quoted(current.rules.assertions[index].name), past.recent[-1].info.id
            reason = (
                f"Run {failed} regressed on {name}, nothing recorded has changed since, and this"
                " run is nearer to it than to the baseline. Mend it, or accept this run."
            )
            return comparison, _check("undecided", reason)
    return comparison, verdict


def _shift(
    index: int,
    move: Move,
    crept: tuple[Move, bool] | None,
    past: Past,
    current: Sample,
    method: Method,
) -> AssertionShift:
    rules, p, direction, found = current.rules, move.p, move.direction(method.margin), None
    if crept and past.start:
        since, significant = crept
        found = Creep(
            since_run_id=past.start.info.id,
            since_version=past.start.info.version,
            runs=len(past.recent) + 1,
            shift=since.changes[1],
            mean_shift=round(since.changes[0] * rules.spans[index], 12),
            p_value=since.p * CREEP_ALPHA / ALPHA,
            significant=significant and direction != "regression",
        )
        if found.significant:
            p, direction = since.p, "regression"
    before, after = (rules.in_own_units(index, it) for it in means(move.scores))
    statistic, ks_p = ks_of(move.scores)
    return AssertionShift(
        **_figures(move.passes, (before, after)),
        **_strength(p),
        name=rules.assertions[index].name,
        baseline_version=past.baseline.info.version,
        raw_p_value=move.raw_p,
        direction=direction,
        ks=Ks(statistic=statistic, p_value=ks_p),
        creep=found,
    )


def _figures(passes: Sequence[Pair], scores: tuple[float, float]) -> dict[str, Any]:
    before, after = means(passes)
    return {
        "baseline_pass_rate": before,
        "current_pass_rate": after,
        "shift": round(after - before, 12),
        "interval": _interval(passes, after - before),
        "baseline_mean": scores[0],
        "current_mean": scores[1],
        "mean_shift": round(scores[1] - scores[0], 12),
    }


def _strength(p: float | None) -> dict[str, Any]:
    level = 1 if p is None else p
    evidence = "strong" if level < STRONG else "significant" if level < ALPHA else "none"
    return {"p_value": p, "significant": level < ALPHA, "evidence": evidence}


def _interval(passes: Sequence[Pair], change: float) -> tuple[float, float]:
    """The two pass rates' own margins of error, added in quadrature."""
    (below_a, above_a), (below_b, above_b) = (
        _reach(int(side.sum()), side.size)
        for side in map(np.concatenate, zip(*passes, strict=True))
    )
    low, high = change - math.hypot(below_b, above_a), change + math.hypot(above_b, below_a)
    return round(max(low, -1), 6), round(min(high, 1), 6)


@lru_cache(maxsize=256)
def _reach(passed: int, outputs: int) -> tuple[float, float]:
    low, high = mean_interval(np.arange(outputs) < passed)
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
    regressed = found.regressed(method.margin)
    if lost := sum(
        int(np.isnan(it.scores[list(found.moves)]).any(axis=0).sum()) for it in (before, current)
    ):
        worst, best = (
            drift(before.filled(1 - score), current.filled(score), method, alpha)
            for score in (0.0, 1.0)
        )
        if any(it.regressed(method.margin) != regressed for it in (worst, best)):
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
        if move.too_few and move.fell(method.margin):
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
