"""Comparing a run that was made with --stop-early.

Where it stopped depended on its answers, so a fixed-size test of them would be wrong too often.
The sequential test stays valid against any finished baseline, and under any scorer.
"""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from shiftmap.comparison.data_quality import COMPLETE_OR_REMOVE, describe_failures, unreadable
from shiftmap.comparison.datasets.result import RunSummary
from shiftmap.comparison.early_stop.planning import Answers
from shiftmap.comparison.early_stop.result import FINISH, Record, Stopping
from shiftmap.comparison.effects import BLANK_TAG, Standard, unit_tags
from shiftmap.comparison.outcomes import Outcomes, outcomes_of, scores_of
from shiftmap.comparison.result import Comparison, Comparisons, Reach, Reading, Scale, Slice
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Notice, Provenance, Run
from shiftmap.core.schema import Flag
from shiftmap.report.evidence import Evidence
from shiftmap.report.result import Verdict
from shiftmap.report.wording import percent
from shiftmap.stats.holm import holm
from shiftmap.stats.paired import POWER_CONSTANT, Estimate, smallest_visible_change
from shiftmap.stats.sequential import STOPPING_CONSTANT, Bounds, Rule, estimates
from shiftmap.stats.tally import Booleans, Floats, Tally

Compared = tuple[Comparison, Callable[[], Evidence]]
Compare = Callable[[Run, Run, Policy, Scale, float], Compared]


def refuse_as_baseline(baseline: Provenance, candidate: Provenance) -> None:
    record = Record.of(candidate)
    if baseline.status == "stopped_early" and not (record and record.baseline_id == baseline.id):
        raise Error(
            f"run {baseline.id} stopped early, so it cannot be a baseline",
            code="unfinished_run",
            fix="run its command again without --stop-early to finish it",
        )


def remembered(policy: Policy, runs: Sequence[Run]) -> Policy:
    """The policy, with what it leaves open as the run was tested. A gate must name its margin."""
    record = Record.of(runs[-1].info)
    if record is None or runs[-1].info.scorer not in record.scorers:
        return policy
    if runs[-1].info.status == "finished" and not _is_own(record, runs[0], runs[-1]):
        return policy
    return policy.updated(
        margin=record.margin if policy.margin is None and not policy.gating else policy.margin,
        scale=policy.scale or record.scale,
        lower_is_better=(
            record.lower_is_better if policy.lower_is_better is None else policy.lower_is_better
        ),
    )


def digest_of(a: Run, b: Run) -> str:
    values = (scores_of(run)["value"].fill_null(math.inf).to_numpy() + 0.0 for run in (a, b))
    return hashlib.sha256(b"".join(it.astype("<f8").tobytes() for it in values)).hexdigest()


def lone_notice(run: Run) -> Notice:
    made = f"{run.trials.height:,} of {run.info.planned_calls or 0:,} calls"
    return Notice(
        "stopped_early",
        f"Run {run.info.id} stopped early, after {made}, so it can only be compared, with"
        f" --against. {FINISH}",
    )


def with_compared_scores(
    runs: Sequence[RunSummary], result: Comparison | Comparisons
) -> list[RunSummary]:
    """A stopped run's own mean would leave out the weights, and its own interval the stop."""
    each = result.comparisons if isinstance(result, Comparisons) else [result]
    scores = {side.run_id: side.score for it in each for side in (it.a, it.b)}
    return [
        run.model_copy(update={"score": scores.get(run.id), "unusable": None})
        if run.unusable and run.unusable.code == "stopped_early"
        else run
        for run in runs
    ]


def compare_minding_stops(
    a: Run, b: Run, policy: Policy, scale: Scale, alpha: float, fixed: Compare
) -> Compared:
    """`fixed` is the comparison of runs whose size did not depend on their answers."""
    refuse_as_baseline(a.info, b.info)
    record, stopped = Record.of(b.info), b.info.status == "stopped_early"
    if stopped and (record is None or len(record.weights or "") != b.trials.height):
        raise Error(lone_notice(b).message, code="unfinished_run")
    if record is None or not (stopped or _is_own(record, a, b)):
        return fixed(a, b, policy, scale, alpha)
    rule = Rule(min(alpha, record.alpha), record.small_suite, record.skips)
    if record.weights is None:
        result, evidence = fixed(a, b, policy, scale, rule.final_alpha)
        return _told(result, _stopping(a, b, record, result.items, 1)), evidence

    weights = np.frombuffer(record.weights.encode(), dtype=np.uint8) - float(ord("0"))
    tested = b.where(pl.Series(weights > 0))
    before = a.where(a.trials["item"].is_in(tested.trials["item"].implode()))
    if not before.trials.height:
        raise Error(f"{a.label} has none of the items that run {b.info.id} was tested on")
    # The fixed comparison describes the items. Each of its inferences is then replaced.
    result, evidence = fixed(before, tested, policy.updated(gate=False, require=()), scale, alpha)
    outcomes = outcomes_of(before, tested, scale)
    trial = outcomes.b.groups.pick(pl.int_range(tested.trials.height, eager=True)).to_numpy()
    baseline, runs = Answers.of(outcomes.a), 1
    same_scale = (policy.scale, scale.lower_is_better) == (
        record.scale,
        record.lower_is_better,
    )
    if record.baseline_answers and same_scale and record.digest == digest_of(a, b):
        baseline, runs = Answers(*np.array(record.baseline_answers)).at(trial), record.baseline_runs
    test = _Test(outcomes, baseline, weights[weights > 0][trial], rule, policy, record.testable)
    stopping = _stopping(a, b, record, result.items, runs)
    return _told(test.revised(result, whole=not stopping.stopped), stopping), evidence


@dataclass(frozen=True, eq=False)
class _Test:
    """The sequential test of the items that a run took. Arrays have an entry for each item."""

    outcomes: Outcomes
    baseline: Answers
    weights: Floats
    rule: Rule
    policy: Policy
    testable: float  # the share of all items from which these were drawn

    @cached_property
    def candidate(self) -> Answers:
        return Answers.of(self.outcomes.b)

    @cached_property
    def changes(self) -> Bounds:
        return self.candidate.bounds - self.baseline.bounds

    @property
    def standard(self) -> Standard:
        return Standard.of(self.policy, self.outcomes.a.scale, self.rule.alpha)

    def revised(self, result: Comparison, *, whole: bool) -> Comparison:
        found = self._estimate(self.changes)
        verdict = self.standard.verdict(found)
        a, b = self.outcomes.a, self.outcomes.b
        with np.errstate(invalid="ignore", divide="ignore"):
            share_a, share_b = (side.unit_call_failed / side.groups.sizes for side in (a, b))
        failing = self._exact(share_b - share_a)
        rate = result.error_rate.model_copy(
            update={"p_value": failing.p, "rose": failing.sign > 0} if failing else {}
        )
        doubt = unreadable(self.outcomes, self.policy)
        mostly_failed = any(2 * side.failed.sum() > side.failed.size for side in (a, b))
        if not doubt and (
            mostly_failed or max(rate.a, rate.b) > 0.5 or self._failed_calls_decide(verdict)
        ):
            lost = describe_failures(self.outcomes, self.outcomes.shared)
            doubt = Notice("failed_calls_decide", f"{lost}, which leaves it open. Run them again.")
        doubt = doubt or self._most_items_left_out()
        warnings = [it for it in result.warnings if it is not result.unusable]
        update: dict[str, Any] = {
            "verdict": "worse" if rate.rose else "inconclusive" if doubt else verdict,
            "test": "sequential",
            "alpha": self.rule.alpha,
            "error_rate": rate,
            "unusable": doubt,
            "warnings": [doubt, *warnings] if doubt else warnings,
            "nothing_worse": result.nothing_worse and whole and not doubt,
            "slices": self._slices(result.slices, open_=doubt is not None, whole=whole),
            **dict.fromkeys(("mcnemar_p", "under_gate", "reach", "near_miss_reading")),
        }
        if found and result.delta is not None:
            before, after = self._scores(self.baseline.mean, self.candidate.mean)
            update |= {
                "a": result.a.model_copy(update={"score": before, "score_with_unpaired": before}),
                "b": result.b.model_copy(update={"score": after, "score_with_unpaired": after}),
                "delta": round(after - before, 12),
                "interval": a.scale.interval(found.low, found.high),
                "p_value": found.p,
                "near_miss_reading": result.near_miss_reading and self._near_miss_reading(verdict),
                "reach": self._reach(found) if verdict == "inconclusive" and not doubt else None,
            }
        return result.model_copy(update=update)

    def _most_items_left_out(self) -> Notice | None:
        """Items that the stop left unasked do not count: the tested ones stand for them."""
        compared = np.average(self.outcomes.compared, weights=self.weights)
        if (kept := round(self.testable * float(compared), 9)) >= 0.5:
            return None
        message = (
            f"most items were left out, about {percent(1 - kept)}: only one version has them, or"
            " they have no score on both sides."
        )
        return Notice("most_left_out", f"{message} {COMPLETE_OR_REMOVE}")

    def _failed_calls_decide(self, verdict: Verdict) -> bool:
        """The interval already allows for any answers to them. It may be open for that reason."""
        ends = self.changes.low, self.changes.high
        worst, best = (self.standard.verdict(self._exact(end)) for end in ends)
        if verdict == "inconclusive":
            return (worst, best) != (verdict, verdict)
        return worst == "worse" != verdict and self.policy.margin is None

    def _estimate(self, changes: Bounds) -> Estimate | None:
        kept = changes.known & self.outcomes.comparable
        return estimates(changes[kept], self.weights[kept], self.rule)[0] if kept.any() else None

    def _exact(self, changes: Floats) -> Estimate | None:
        return self._estimate(Bounds(changes, changes))

    def _scores(self, before: Floats, after: Floats, among: Booleans | bool = True) -> list[float]:
        kept = self.outcomes.compared & among
        means = np.average([before[kept], after[kept]], axis=1, weights=self.weights[kept])
        scores: list[float] = self.outcomes.a.scale.from_unit(means).round(12).tolist()
        return scores

    def _slices(self, slices: Sequence[Slice], *, open_: bool, whole: bool) -> list[Slice]:
        kept, scale = self.changes.known & self.outcomes.comparable, self.outcomes.a.scale
        found: dict[tuple[str, str], tuple[Estimate, Booleans]] = {}
        for column in dict.fromkeys(it.column for it in slices):
            tags = unit_tags(self.outcomes, column).fill_null(BLANK_TAG).to_numpy()
            values, codes = np.unique(tags[kept], return_inverse=True)
            each = estimates(self.changes[kept], self.weights[kept], self.rule, codes)
            found |= {(column, v): (it, tags == v) for v, it in zip(values, each, strict=True)}
        tested = [found[it.column, it.value] for it in slices]
        adjusted = holm(np.array([it.p for it, _ in tested])).tolist() if slices else []
        margin = self.standard.margin
        revised = []
        for old, (it, members), p in zip(slices, tested, adjusted, strict=True):
            sign = (1 if it.low > 0 else -1) if p < self.rule.alpha else 0
            # More items might show this drop to be one that the margin allows.
            undecided = self.policy.margin is not None and it.low <= -margin <= it.high
            verdict = self.standard.verdict(replace(it, sign=sign))
            before, after = self._scores(self.baseline.mean, self.candidate.mean, members)
            update = {
                "score_a": before,
                "score_b": after,
                "delta": round(after - before, 12),
                "interval": scale.interval(it.low, it.high),
                "p_value": it.p,
                "adjusted_p_value": p,
                "verdict": "inconclusive" if open_ or (undecided and not whole) else verdict,
            }
            revised.append(old.model_copy(update=update))
        return sorted(revised, key=lambda it: (it.verdict != "worse", scale.gain(it.delta)))

    def _near_miss_reading(self, main: Verdict) -> Reading | None:
        a, b = (
            side.groups.mean(np.where(side.flagged(Flag.NEAR_MISS), 1.0, side.values))
            for side in (self.outcomes.a, self.outcomes.b)
        )
        found = self._exact(b - a)
        verdict = self.standard.verdict(found)
        # The run did not wait for this reading, so an open one is news only beside a drop.
        if found is None or (verdict == "inconclusive" and main != "worse"):
            return None
        before, after = self._scores(a, b)
        return Reading(
            verdict=verdict, score_a=before, score_b=after, delta=found.mean, p_value=found.p
        )

    def _reach(self, found: Estimate) -> Reach:
        changes = (self.candidate.mean - self.baseline.mean)[self.outcomes.compared]
        tally = Tally.of(changes)
        worth = replace(tally, counts=tally.counts * POWER_CONSTANT / STOPPING_CONSTANT)
        smallest = smallest_visible_change(worth)
        return Reach.of(self.outcomes.a.scale, smallest, found.low)


def _is_own(record: Record, a: Run, b: Run) -> bool:
    """Whether `a` is the baseline that `b` was tested against."""
    return (a.info.id is not None and a.info.id == record.baseline_id) or (
        record.digest == digest_of(a, b)
    )


def _stopping(a: Run, b: Run, record: Record, items: int, baseline_runs: int) -> Stopping:
    runs = [a, b] if record.baseline_is_live and a.info.id == record.baseline_id else [b]
    unasked = [max((run.info.planned_calls or 0) - run.trials.height, 0) for run in runs]
    costs: list[Any] = [run.trials["cost"].mean() if run.has("cost") else None for run in runs]
    calls = sum(run.trials.height for run in runs)
    return Stopping(
        stopped=record.settled or b.info.status == "stopped_early",
        settled=record.settled,
        small_suite=record.small_suite,
        tested_items=items,
        skipped_stable=record.skips,
        baseline_runs=baseline_runs,
        calls=calls,
        planned_calls=calls + sum(unasked),
        calls_saved=sum(unasked),
        cost_saved=None if None in costs else float(np.dot(costs, unasked)),
    )


def _told(result: Comparison, stopping: Stopping) -> Comparison:
    notice = Notice("stopped_early" if stopping.stopped else "ran_out", stopping.message())
    return result.model_copy(update={"stopping": stopping, "warnings": [notice, *result.warnings]})
