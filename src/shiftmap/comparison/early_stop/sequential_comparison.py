"""The test of a run that was made with --stop-early.

Where it stopped depended on its answers, so a fixed-size test of them would be wrong too often.
The sequential test stays valid against any finished baseline, and under any scorer.
"""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from shiftmap.comparison import data_quality
from shiftmap.comparison.data_quality import FailedCalls
from shiftmap.comparison.early_stop.planning import AnswerSums
from shiftmap.comparison.early_stop.result import EarlyStopRecord, Stopping
from shiftmap.comparison.findings import ComparisonReach, Scale
from shiftmap.comparison.groups import Slicing, UnitClusters
from shiftmap.comparison.inference import FixedTest, PairedTest, VerdictRule
from shiftmap.comparison.paired_scores import PairedScores, scores_of
from shiftmap.core.data_quality import too_many_failed
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Notice, Provenance, Run
from shiftmap.core.schema import Flag
from shiftmap.readers.clusters import NO_CLUSTERS
from shiftmap.readers.columns import find_name
from shiftmap.report.result import Verdict
from shiftmap.report.wording import percent
from shiftmap.stats.clustered import split_clusters
from shiftmap.stats.paired import POWER_CONSTANT, ChangeEstimate, smallest_visible_change
from shiftmap.stats.sequential import STOPPING_CONSTANT, Bounds, SpendingRule, estimate_sequentially
from shiftmap.stats.tally import Booleans, Floats, Integers


def choose_test(
    a: Run, b: Run, scorer: str | None, policy: Policy, scale: Scale, alpha: float
) -> PairedTest | None:
    """Set up the test that allows for `b` having been run with --stop-early; None if none must."""
    refuse_as_baseline(a.info, b.info)
    record, stopped = EarlyStopRecord.of(b.info), b.info.status == "stopped_early"
    if stopped and (record is None or len(record.weights or "") != b.trials.height):
        raise Error(data_quality.describe_early_stop(b), code="unfinished_run")
    if record is None or not (stopped or _was_tested_against(record, a, b, scorer)):
        return None
    spending = SpendingRule(min(alpha, record.alpha), record.small_suite, record.skips)
    if record.weights is None:
        scores = PairedScores.of([a, b], scale, scorer, policy.cluster or record.cluster)
        return FixedTest(scores, policy, spending.final_alpha, _describe_stop(a, b, record, scores))

    if policy.cluster and not find_name(policy.cluster, [record.cluster]):
        raise Error(
            f"run {b.info.id} was tested as it went, with --cluster {record.cluster}",
            code="invalid_option",
            fix="leave out --cluster, or run it again with that option",
        )
    weights = np.frombuffer(record.weights.encode(), dtype=np.uint8) - float(ord("0"))
    tested = b.where(pl.Series(weights > 0))
    before = a.where(a.trials["item"].is_in(tested.trials["item"].implode()))
    if not before.trials.height:
        raise Error(f"{a.label} has none of the items that run {b.info.id} was tested on")
    scores = PairedScores.of([before, tested], scale, scorer, NO_CLUSTERS)
    trial = scores.b.groups.pick(pl.int_range(tested.trials.height, eager=True)).to_numpy()
    if record.clusters:
        clusters = UnitClusters(record.cluster, np.array(record.clusters)[trial])
        scores = replace(scores, cluster=clusters)
    baseline, runs = AnswerSums.of(scores.a), 1
    same_scale = policy.scale == record.scale and scale.lower_is_better == record.lower_is_better
    is_same = same_scale and scorer in (None, *record.scorers)
    if record.baseline_answers and is_same and record.digest == digest_of(a, b, scorer):
        baseline, runs = (
            AnswerSums(*np.array(record.baseline_answers)).at(trial),
            record.baseline_runs,
        )
    return SequentialTest(
        scores,
        policy,
        alpha,
        stopping=_describe_stop(a, b, record, scores, runs),
        spending=spending,
        baseline=baseline,
        candidate=AnswerSums.of(scores.b),
        weights=weights[weights > 0][trial] / record.largest_cluster,
        testable=record.testable,
    )


def refuse_as_baseline(baseline: Provenance, candidate: Provenance) -> None:
    """Raise if the baseline stopped early, unless it was asked along with this candidate."""
    record = EarlyStopRecord.of(candidate)
    if baseline.status == "stopped_early" and not (record and record.baseline_id == baseline.id):
        raise Error(
            f"run {baseline.id} stopped early, so it cannot be a baseline",
            code="unfinished_run",
            fix="run its command again without --stop-early to finish it",
        )


def with_stored_settings(policy: Policy, runs: Sequence[Run], scorer: str | None = None) -> Policy:
    """Fill what the policy leaves open as the last run was tested. A gate must name its margin."""
    last = runs[-1]
    record = EarlyStopRecord.of(last.info)
    if record is None or (scorer or last.info.scorer) not in record.scorers:
        return policy
    if last.info.status == "finished" and not _was_tested_against(record, runs[0], last, scorer):
        return policy
    return policy.updated(
        margin=record.margin if policy.margin is None and not policy.gating else policy.margin,
        scale=policy.scale or record.scale,
        lower_is_better=(
            record.lower_is_better if policy.lower_is_better is None else policy.lower_is_better
        ),
    )


def digest_of(a: Run, b: Run, scorer: str | None = None) -> str:
    """Hash both runs' scores, so that the pair is known again outside its store."""
    sides = (scores_of(run, scorer)["value"].fill_null(math.inf).to_numpy() + 0.0 for run in (a, b))
    return hashlib.sha256(b"".join(values.astype("<f8").tobytes() for values in sides)).hexdigest()


@dataclass(frozen=True, eq=False, kw_only=True)
class SequentialTest(PairedTest):
    """The test of the items that a run took, which holds wherever it stopped."""

    stopping: Stopping
    spending: SpendingRule
    baseline: AnswerSums  # over all of its runs, where several were pooled
    candidate: AnswerSums
    weights: Floats  # how many items each stands for, over the largest cluster's size
    testable: float  # the share of all items from which these were drawn

    @property
    def name(self) -> str:
        return "sequential"

    @cached_property
    def rule(self) -> VerdictRule:
        margin = self.scores.scale.unit_margin(self.policy.margin_share)
        return VerdictRule(margin, self.spending.alpha)

    @property
    def unit_means(self) -> Sequence[Floats]:
        if not self.scores.scored.any():
            return super().unit_means
        return self.baseline.mean, self.candidate.mean

    @cached_property
    def overall(self) -> ChangeEstimate | None:
        return self._estimate_bounded(self._changes)

    def estimate(
        self, changes: Floats, even_changes: Floats | None = None
    ) -> ChangeEstimate | None:
        return self._estimate_bounded(Bounds(changes, changes))

    def estimate_slices(self, slicings: Sequence[Slicing]) -> list[ChangeEstimate]:
        kept = self._changes.known & self.scores.comparable
        slices = []
        for slicing in slicings:
            values, codes = np.unique(slicing.tags.to_numpy()[kept], return_inverse=True)
            changes = self._estimate_kept(self._changes, kept, codes)
            by_value = dict(zip(values, changes, strict=True))
            slices += [by_value[value] for value in slicing.values]
        return slices

    def average(self, unit_means: Floats, *, with_unpaired: bool = False) -> float | None:
        if not (compared := self.scores.scored).any():
            return super().average(unit_means, with_unpaired=with_unpaired)
        mean = np.average(unit_means[compared], weights=self.weights[compared], keepdims=True)
        return float(self.scores.scale.from_unit(mean).round(12)[0])

    def average_slices(self, slicing: Slicing, unit_means: Floats) -> Floats:
        return slicing.mean(unit_means * self.weights) / slicing.mean(self.weights)

    def judge_slice(self, change: ChangeEstimate) -> Verdict:
        # More items might show this drop to be one that the margin allows.
        undecided = (
            self.policy.margin is not None and change.low <= -self.rule.margin <= change.high
        )
        return "inconclusive" if undecided and self.stopping.stopped else self.rule.verdict(change)

    def forgive(self, flag: Flag) -> Self | None:
        if (test := super().forgive(flag)) is None:
            return None
        a, b = map(AnswerSums.of, test.scores.sides)
        # Pooled sums keep no flags, so a baseline that has any stands by itself.
        baseline = a if self.scores.a.flagged(flag).any() else self.baseline
        return replace(test, baseline=baseline, candidate=b)

    def find_reach(self, change: ChangeEstimate) -> ComparisonReach:
        tally = self.scores.tally(
            np.where(self.scores.scored, self.candidate.mean - self.baseline.mean, np.nan)
        )
        worth = replace(tally, counts=tally.counts * POWER_CONSTANT / STOPPING_CONSTANT)
        return ComparisonReach.of(self.scores.scale, smallest_visible_change(worth), change.low)

    def check_failures(self, failures: FailedCalls) -> Notice | None:
        rate = self.compare_error_rates(failures)
        shares = [rate.a, rate.b, *(side.failed.mean() for side in self.scores.sides)]
        # The interval already allows for any answers to them. It may be open for that reason.
        ends = self._changes.low, self._changes.high
        worst, best = (self.rule.verdict(self.estimate(changes)) for changes in ends)
        if self.verdict == "inconclusive":
            decisive = {worst, best} != {"inconclusive"}
        else:
            decisive = worst == "worse" != self.verdict and self.policy.margin is None
        if decisive or too_many_failed(max(shares)):
            return failures.warn(", which leaves it open")
        return None

    def check_left_out(self) -> Notice | None:
        # Items that the stop left unasked do not count: the tested ones stand for them.
        compared = np.average(self.scores.scored, weights=self.weights)
        left_out = 1 - round(self.testable * float(compared), 9)
        if left_out <= data_quality.MAX_UNUSABLE_SHARE:
            return None
        return Notice(
            "most_left_out",
            f"most items were left out, about {percent(left_out)}: only one version has them, or"
            f" they have no score on both sides. {data_quality.COMPLETE_OR_REMOVE}",
        )

    def may_hide_a_drop(self, failures: FailedCalls) -> bool:
        if self.stopping.stopped or super().may_hide_a_drop(failures):
            return True
        # "Nothing got worse" passes a gate, so it is held to no less than without --stop-early.
        whole = FixedTest(self.scores, self.policy, self.alpha)
        return bool(whole.check_failures(failures) or whole.check_left_out())

    @cached_property
    def _changes(self) -> Bounds:
        return self.candidate.bound_changes(self.baseline, self.scores.scale)

    def _estimate_bounded(self, changes: Bounds) -> ChangeEstimate | None:
        if not (kept := changes.known & self.scores.comparable).any():
            return None
        return self._estimate_kept(changes, kept)[0]

    def _estimate_kept(
        self, changes: Bounds, kept: Booleans, samples: Integers | None = None
    ) -> list[ChangeEstimate]:
        changes, weights = changes[kept], self.weights[kept]
        if clusters := self.scores.clusters:
            parts, samples = split_clusters(clusters.codes[kept], samples)
            changes, weights = changes.pool(weights, parts)
        return estimate_sequentially(changes, weights, self.spending, samples)


def _was_tested_against(record: EarlyStopRecord, a: Run, b: Run, scorer: str | None) -> bool:
    same_id = a.info.id is not None and a.info.id == record.baseline_id
    if same_id or record.judge_calls is not None:  # such a record lasts for one comparison
        return True
    return record.digest in (digest_of(a, b, scorer), digest_of(a, b))


def _describe_stop(
    a: Run, b: Run, record: EarlyStopRecord, scores: PairedScores, baseline_runs: int = 1
) -> Stopping:
    runs = [a, b] if record.baseline_is_live and a.info.id == record.baseline_id else [b]
    unasked = [max((run.info.planned_calls or 0) - run.trials.height, 0) for run in runs]
    costs: list[Any] = [run.trials["cost"].mean() if run.has("cost") else None for run in runs]
    calls = sum(run.trials.height for run in runs)
    if record.judge_calls is not None:
        calls, costs = record.judge_calls, [record.judge_cost]
        unasked = [round(calls * (b.trials.height / scores.b.run.trials.height - 1))]
    return Stopping(
        stopped=record.settled or b.info.status == "stopped_early",
        settled=record.settled,
        small_suite=record.small_suite,
        tested_items=scores.count_items(scores.shared),
        skipped_stable=record.skips,
        baseline_runs=baseline_runs,
        judging_only=record.judge_calls is not None,
        calls=calls,
        planned_calls=calls + sum(unasked),
        calls_saved=sum(unasked),
        cost_saved=None if None in costs else float(np.dot(costs, unasked)),
    )
