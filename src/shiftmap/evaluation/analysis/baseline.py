"""An evaluation against its baseline: the comparison, and whether the data can carry it."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from shiftmap.core.data_quality import too_many_failed
from shiftmap.core.options import ALPHA
from shiftmap.core.run import Run
from shiftmap.evaluation.analysis.diagnosis import find_causes
from shiftmap.evaluation.analysis.drift import (
    CREEP_ALPHA,
    POOLED_ALPHA,
    Drift,
    DriftMethod,
    LevelChange,
    Move,
    compare_with_level,
    ks_of,
    measure_drift,
)
from shiftmap.evaluation.analysis.earlier import EarlierRuns
from shiftmap.evaluation.analysis.evidence import name_prompts
from shiftmap.evaluation.analysis.sample import (
    ScoreSample,
    mean_score_of,
    means_of,
    pair_by_prompt,
    pool,
)
from shiftmap.evaluation.findings import (
    NO_REGRESSION,
    AssertionShift,
    BaselineComparison,
    Creep,
    KsResult,
    PromptShift,
)
from shiftmap.evaluation.sections.words import describe_errors, describe_shift, quote
from shiftmap.report.result import Check, Status
from shiftmap.report.wording import count, listing, points
from shiftmap.stats.gaffke import mean_interval
from shiftmap.stats.two_sample import Pair

_STRONG_EVIDENCE = 0.01
_ACCEPT = "If that is meant, accept this run as the baseline."
_WORST_FIRST = ("regression", "improvement", "changed", "none")
_MOST_PROMPTS = 20


class BaselineTest:
    """A run tested against its baseline, and against each assertion's level for creep.

    `samples` are those of `run` and then of `earlier.runs`.
    """

    def __init__(
        self, run: Run, earlier: EarlierRuns, samples: Sequence[ScoreSample], method: DriftMethod
    ) -> None:
        self._run, self._earlier, self._method = run, earlier, method
        references, ids = earlier.references, [run.info.id for run in earlier.runs]
        self._samples = dict(zip(ids, samples[1:], strict=True))
        self._before = pool([*(self._samples[run_id] for run_id in references.pooled), samples[1]])
        self._current = samples[0]
        tests_creep = any(map(earlier.list_recent, references.levels))
        self._alpha = POOLED_ALPHA if references.pooled else ALPHA - CREEP_ALPHA * tests_creep
        self._drift = self._measure(self._before, self._current)
        self._level_changes: dict[int, LevelChange] = {}
        self.outgrown: set[str] = set()  # the assertions whose level starts again at this run
        self._compare_with_levels()
        self.comparison = self._build_comparison()

    def decide(self) -> Check:
        """Give the verdict against the baseline."""
        status, reason = self._decide_by_drift()
        if status == "passed" and (doubt := self._describe_rerun() or self._describe_fall()):
            status, reason = "undecided", doubt
        return Check(name=NO_REGRESSION, status=status, reason=reason)

    def _measure(self, before: ScoreSample, after: ScoreSample) -> Drift:
        return measure_drift(before, after, self._method, self._alpha)

    def _compare_with_levels(self) -> None:
        earlier, current = self._earlier, self._current
        by_level: dict[tuple[int, ...], dict[int, LevelChange]] = {}
        for index, rule in enumerate(current.rules):
            if not (recent := [self._samples[run_id] for run_id in earlier.list_recent(rule.name)]):
                continue
            ids = tuple(earlier.references.levels[rule.name])
            if ids not in by_level:
                level = pool([self._samples[run_id] for run_id in ids])
                by_level[ids] = compare_with_level(level, recent, current, self._method)
            if change := by_level[ids].get(index):
                self._level_changes[index] = change
            # A level that lacks most of today's prompts would leave them free to creep.
            if not change or change.rose or len(change.move.scores) * 2 < len(set(current.prompts)):
                self.outgrown.add(rule.name)

    def _build_comparison(self) -> BaselineComparison:
        before, current, method = self._before, self._current, self._method
        errors, compared = self._drift.errors, list(self._drift.moves)
        shifts = sorted(
            (self._build_shift(index, move) for index, move in self._drift.moves.items()),
            key=lambda shift: (
                _WORST_FIRST.index(shift.direction),
                shift.p_value,
                shift.raw_p_value,
            ),
        )
        p_values = [errors.p_value] * errors.rose + [shift.p_value for shift in shifts]
        prompts = np.intersect1d(before.prompts, current.prompts).size
        overall: dict[str, Any] = {"direction": "none"}
        if shifts:
            clearest = dict(shifts[0])
            overall = {key: clearest[key] for key in ("direction", "raw_p_value", "ks", "creep")}
            if passes := pair_by_prompt(before, current, lambda side: side.passes_all(compared)):
                scores = pair_by_prompt(
                    before, current, lambda side: mean_score_of(side.scores[compared])
                )
                overall |= self._measure_change(passes, means_of(scores), ALPHA)
        if errors.rose:
            overall["direction"] = "regression"
        return BaselineComparison(
            **overall,
            **_grade_evidence(min(p_values, default=None)),
            baseline_version=self._earlier.baseline.info.version,
            test=method.test,
            paired=prompts > 1 and method.test == "energy",
            margin=method.margin,
            prompts=prompts,
            assertions=shifts,
            error_rate=errors,
            moved_prompts=self._find_moved_prompts(compared) if shifts and prompts > 1 else [],
        )

    def _build_shift(self, index: int, move: Move) -> AssertionShift:
        earlier, rule = self._earlier, self._current.rules[index]
        p, direction, creep = move.p, move.direction, None
        if change := self._level_changes.get(index):
            start = earlier.find_run(earlier.references.levels[rule.name][0])
            creep = Creep(
                since_run_id=start.info.id,
                since_version=start.info.version,
                runs=len(earlier.list_recent(rule.name)) + 1,
                shift=change.move.changes[1],
                mean_shift=round(float(np.diff(means_of(change.move.scores))[0]) * rule.span, 12),
                p_value=change.move.p * CREEP_ALPHA / ALPHA,
                significant=change.crept and direction != "regression",
            )
            if creep.significant:
                p, direction = change.move.p, "regression"
        before, after = map(rule.unscale, means_of(move.scores))
        intervals = len(self._drift.moves) if self._method.simultaneous_intervals else 1
        statistic, ks_p = ks_of(move.scores)
        weighted = [means_of(pairs)[1] for pairs in (move.passes, move.scores)]
        plain = [np.nanmean(own[index]) for own in (self._current.passes, self._current.scores)]
        return AssertionShift(
            **self._measure_change(move.passes, (before, after), ALPHA / intervals),
            **_grade_evidence(p),
            name=rule.name,
            baseline_version=earlier.baseline.info.version,
            raw_p_value=move.raw_p,
            direction=direction,
            ks=KsResult(statistic=statistic, p_value=ks_p),
            creep=creep,
            reweighted=not np.allclose(weighted, plain),
        )

    def _measure_change(
        self, passes: Sequence[Pair], means: tuple[float, float], alpha: float
    ) -> dict[str, Any]:
        """Give the fields of `ShiftFigures` that are rates and means."""
        before, after = means_of(passes)
        baseline_runs = len(self._earlier.references.pooled) + 1
        return {
            "baseline_pass_rate": before,
            "current_pass_rate": after,
            "shift": round(after - before, 12),
            "interval": _estimate_interval(passes, after - before, baseline_runs, alpha),
            "baseline_mean": means[0],
            "current_mean": means[1],
            "mean_shift": round(means[1] - means[0], 12),
        }

    def _find_moved_prompts(self, compared: Sequence[int]) -> list[PromptShift]:
        trials, sides = self._run.trials, (self._before, self._current)
        old, new = (side.split_by_prompt(side.passes_all(compared)) for side in sides)
        rates = [
            (prompt, old[prompt].mean(), new[prompt].mean()) for prompt in new if prompt in old
        ]
        moved = sorted(
            (-abs(now - then), now, prompt, then) for prompt, then, now in rates if then != now
        )
        names = name_prompts([self._run, self._earlier.baseline]) if moved else {}
        return [
            PromptShift(
                id=trials["item"][row],
                name=names[trials["item"][row]],
                input=trials["input"][row],
                baseline_pass_rate=then,
                current_pass_rate=now,
            )
            for _, now, prompt, then in moved[:_MOST_PROMPTS]
            for row in [int(np.argmax(self._current.prompts == prompt))]
        ]

    def _decide_by_drift(self) -> tuple[Status, str]:
        before, current, drift = self._before, self._current, self._drift
        if drift.errors.rose:
            return "failed", describe_errors(drift.errors)
        scores = np.hstack([before.scores, current.scores])[list(drift.moves)]
        if unscored := int(np.isnan(scores).any(axis=0).sum()):
            for score in (0.0, 1.0):
                extreme = self._measure(
                    before.fill_unscored(1 - score), current.fill_unscored(score)
                )
                if extreme.regressed != drift.regressed:
                    lacking = f"{count(unscored, 'output')} of the two runs got no score"
                    return "unusable", f"{lacking}, which leaves open whether this is a regression."
        if self.comparison.direction == "regression":
            return "failed", describe_shift(self.comparison.assertions[0])
        if gap := self._describe_baseline_gap():
            return "unusable", f"{gap} {_ACCEPT}"
        if not drift.moves:
            return "unusable", "Nothing was scored that could be compared."
        for index, move in drift.moves.items():
            name = quote(current.rules[index].name)
            if max(means_of(move.scores)) == 0:
                return "unusable", f"No output of either run scores on {name}. Check it."
            if move.too_few and move.fell:
                fell = f"{name} fell by {points(-min(move.changes))[1:]} points"
                return "undecided", f"{fell}, but so few outputs can show no shift. Raise runs."
        return "passed", "No regression was found."

    def _describe_baseline_gap(self) -> str | None:
        """Say why the baseline tells too little about this run, if it does."""
        before, current, moves = self._before, self._current, self._drift.moves
        old, new = np.unique(before.prompts).size, np.unique(current.prompts).size
        if (shared := self.comparison.prompts) * 2 < min(old, new):
            return f"The baseline has {shared or 'none'} of this run's {count(new, 'prompt')}."
        if any(too_many_failed(np.isnan(before.scores[index]).mean()) for index in moves):
            return "Most of the baseline's outputs have no score."
        unmatched = [
            quote(rule.name)
            for index, rule in enumerate(current.rules)
            if index not in moves and not np.isnan(current.scores[index]).all()
        ]
        # One that was only added has no past. One that took another's place may be hiding a fall.
        compared, record = {current.rules[index].name for index in moves}, self._earlier.record
        replaced = record and any(rule.name not in compared for rule in record.assertions)
        if unmatched and (not compared or replaced):
            return f"The baseline could not be scored on {listing(unmatched)}."
        return None

    def _describe_rerun(self) -> str | None:
        """Describe a rerun of a regression that is more like that run than like the baseline.

        Asking again until the test misses must not turn a failed build green.
        """
        earlier, moves = self._earlier, self._drift.moves
        failed = earlier.references.recent[-1] if earlier.last_regressed else None
        if failed is None or any(find_causes(earlier.find_run(failed), self._run)):
            return None
        for index, then in self._measure(self._before, self._samples[failed]).moves.items():
            if (
                then.direction == "regression"
                and index in moves
                and moves[index].is_as_low_as(then)
            ):
                name = quote(self._current.rules[index].name)
                return (
                    f"Run {failed} regressed on {name}, nothing recorded has changed since, and"
                    " this run is nearer to it than to the baseline. Mend it, or accept this run."
                )
        return None

    def _describe_fall(self) -> str | None:
        """Describe a pass rate whose interval is below zero, unless a given margin covers it."""
        overall, method = self.comparison, self._method
        intervals = [(f" of {quote(shift.name)}", shift.interval) for shift in overall.assertions]
        for subject, (low, high) in [*intervals, ("", overall.interval or (-1, 1))]:
            if high < 0 and not (method.margin_given and low >= -method.margin):
                return (
                    f"The pass rate{subject} changed by {points(low)} to {points(high)} points,"
                    " which is a fall, though not a proven regression. Raise runs, give a margin"
                    " that covers it, or accept this run."
                )
        return None


def _grade_evidence(p: float | None) -> dict[str, Any]:
    level = 1 if p is None else p
    evidence = "strong" if level < _STRONG_EVIDENCE else "significant" if level < ALPHA else "none"
    return {"p_value": p, "significant": level < ALPHA, "evidence": evidence}


def _estimate_interval(
    passes: Sequence[Pair], change: float, baseline_runs: int, alpha: float
) -> tuple[float, float]:
    """Add the two pass rates' own margins of error in quadrature.

    A pooled baseline gets the margin of error of one of its runs. An interval below zero stops a
    build, and a narrower one would be a second test, with false alarms of its own.
    """
    before, after = map(np.concatenate, zip(*passes, strict=True))
    outputs = math.ceil(before.size / baseline_runs)
    below_a, above_a = _margins_of_error(round(before.mean() * outputs), outputs, alpha)
    below_b, above_b = _margins_of_error(int(after.sum()), after.size, alpha)
    low, high = change - math.hypot(below_b, above_a), change + math.hypot(above_b, below_a)
    return round(max(low, -1), 6), round(min(high, 1), 6)


@lru_cache(maxsize=256)
def _margins_of_error(passed: int, outputs: int, alpha: float) -> tuple[float, float]:
    low, high = mean_interval(np.arange(outputs) < passed, alpha=alpha)
    return passed / outputs - low, high - passed / outputs
