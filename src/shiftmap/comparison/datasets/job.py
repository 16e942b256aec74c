"""Running a dataset, and reporting on its runs."""

from collections.abc import Sequence

import polars as pl

from shiftmap.comparison.datasets.result import NOTHING_TO_GATE
from shiftmap.comparison.datasets.summary import summarise
from shiftmap.comparison.discovery.discover import Discovery, keep_vectors
from shiftmap.comparison.early_stop.prior_runs import Archive
from shiftmap.comparison.early_stop.procedure import EarlyStop
from shiftmap.comparison.early_stop.result import Outlook
from shiftmap.comparison.labels.matching import check_labels
from shiftmap.comparison.run_refs import tell_runs_apart
from shiftmap.comparison.scale import find_scale
from shiftmap.core.direction import DIRECTIONS, given_way
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy, RunOptions
from shiftmap.core.run import Plan, Run
from shiftmap.core.target import Target
from shiftmap.pipeline import Job, unanswered_run
from shiftmap.readers.pairing import align_runs
from shiftmap.readers.versions import with_reason
from shiftmap.report.blocks import Block
from shiftmap.report.dry_run import DryRun
from shiftmap.report.report import Report
from shiftmap.runner.progress import Progress
from shiftmap.scorers.base import Scorer
from shiftmap.scorers.context import ScoringContext
from shiftmap.scorers.judging.criteria import with_criteria
from shiftmap.scorers.metric import keep_scores, key_in_store, metrics_of
from shiftmap.scorers.score_runs import with_lists_read_alike
from shiftmap.scorers.selection import with_shared_scores
from shiftmap.scorers.several.named import (
    check_directions,
    describe_metrics,
    list_own_policies,
    with_settings,
)
from shiftmap.scorers.several.scoring import list_parts, score_with_metrics
from shiftmap.store.store import Store


class DatasetJob(Job):
    """Ask each version a dataset's questions, and compare it with the first or with a baseline."""

    def __init__(
        self,
        versions: Sequence[tuple[Plan, Target]],
        baseline: Run | None,
        store: Store,
        options: RunOptions,
        policy: Policy,
    ) -> None:
        options.require_judge("criterion", "pairwise")
        policy = with_criteria(policy, options) if options.criterion or options.pairwise else policy
        super().__init__(store, options, keep_vectors(policy, store))
        if policy.scorer:
            raise Error(
                "new answers have no scores for --scorer to choose from", fix="use --metric"
            )
        check_labels(policy, len(versions) + bool(baseline), stops_early=options.stop_early)
        self._planned = planned = unanswered_run(versions[0][0])
        self.context.renamed = versions[0][0].renamed
        # Fitted to the whole dataset, so that a run which stops early reads its answers alike.
        metrics = [each.fitted([planned]) for each in metrics_of(policy, self.context)]
        for each in metrics:  # with no output, nothing is called
            each.score_sides([planned.trials.head(1)], self.context)
        if baseline:
            _check_shared_items(baseline, planned)
            self.baseline_ids = [baseline.info.id or 0]
        if metrics[0].is_free:
            find_scale([pl.Series([0.0, 1.0])], policy)  # raises for a --scale that it cannot have
        self.versions, self.scorers, self._baseline = versions, metrics, baseline
        self._early_stop = EarlyStop(versions, baseline, self._open_archives(), options)
        if options.stop_early:
            self._early_stop.check()
            self.make_referee = lambda ids: self.do_scoring(lambda: self._early_stop.begin(ids))

    @property
    def has_baseline_to_judge(self) -> bool:
        """Whether the judge has yet to score the baseline."""
        return self._baseline is not None and any(
            archive.metric.uses_judge and not archive.is_free_to_score(self._baseline.info)
            for archive in self._early_stop.archives
        )

    def _open_archives(self) -> list[Archive]:
        """Decide each score's direction and scale: before any call, and for stopping early."""
        parts, planned = list_parts(self.scorers), self._planned
        policies = list_own_policies(planned.info, parts, self.policy)
        return [
            Archive(planned, self.store, own, part, self.context)
            for part, own in zip(parts, policies, strict=True)
        ]

    def rehearse(self, stand_ins: Sequence[Run]) -> None:
        runs = [
            with_settings(run, describe_metrics(run.info.settings, self.scorers))
            for run in stand_ins
        ]
        report_scored(
            [runs[0], *runs] if self._baseline else runs, self.policy.updated(labels=None), None
        )

    def preview(self, dry_run: DryRun) -> DryRun:
        dry_run = DatasetDryRun(**dict(dry_run) | {"outlook": self._early_stop.outlook()})
        if not self.context.judge_in_use:
            return dry_run
        judged = [scorer for scorer in self.scorers if scorer.uses_judge]
        if self._baseline:
            score_with_metrics([self._baseline], judged, self.context)
        return self.with_judges_estimate(dry_run, judged, has_baseline=bool(self._baseline))

    def prepare(self) -> None:
        policy = self.policy
        if policy.gate and not (policy.require or self._baseline or len(self.versions) > 1):
            Progress(shown=self.options.progress).say(f"--gate cannot pass: {NOTHING_TO_GATE}.")
        self._try_embedder()
        self._score_baseline()
        self._early_stop.archives = self._open_archives()  # a function's dict has shown its keys

    def _try_embedder(self) -> None:
        if self._baseline or len(self.versions) > 1:
            Discovery(self.policy).try_embedder(self._planned)

    def _score_baseline(self) -> None:
        if not self._baseline:
            return
        try:
            (self._baseline,) = _rescore([self._baseline], self.scorers, self.context, self.store)
        except Error as error:
            if error.code != "missing_column":
                raise
            message = "the baseline was made without a column that a scorer needs"
            fix = "make a new baseline from this dataset"
            raise Error(message, code=error.code, found=error.message, fix=fix) from None
        self._early_stop.baseline = self._baseline

    def analyse(self, runs: Sequence[Run]) -> Report:
        self._early_stop.keep_scores()
        runs = score_with_metrics(runs, self.scorers, self.context)
        if self._baseline and self._baseline.scores.keys() != runs[0].scores.keys():
            self._score_baseline()  # a function's dict has a new key
        runs = with_lists_read_alike([*runs, *filter(None, [self._baseline])])[: len(runs)]
        for run in runs:
            self._store_scores(run)
        check_directions(runs, self.policy)
        if self.options.stop_early:
            runs = self._early_stop.with_records(runs)
        return report_scored(self.context.with_judges_notices(runs), self.policy, self._baseline)

    def _store_scores(self, run: Run) -> None:
        parts = [part for part in list_parts(self.scorers) if not part.is_relative]
        for place, metric in enumerate(parts):
            scores = run.scores[metric.name]
            self.store.add_scores(run, key_in_store(metric), scores, as_default=place == 0)
        settings = describe_metrics(run.info.settings, parts, lambda part: key_in_store(part).name)
        for part in parts:  # so that `show` need not be told again
            if (way := given_way(part.name, self.policy)) in ("higher", "lower"):
                settings[DIRECTIONS] = settings.get(DIRECTIONS, {}) | {key_in_store(part).name: way}
        self.store.set_settings(run.info.id or 0, settings)

    def has_judging_left(self) -> bool:
        if not (judge := self.context.judge_in_use):
            return False
        use, answers = judge.describe_use(), sum(plan.most_calls for plan, _ in self.versions)
        # A few verdicts that fail again always will, and must not keep old answers in use for ever.
        is_hopeless = use.failed == use.calls and use.failed * 2 < answers
        return bool(judge.stop or (use.failed and not is_hopeless))

    def close(self) -> None:
        self._early_stop.keep_scores()


class DatasetDryRun(DryRun):
    outlook: Outlook | None  # null with nothing to compare

    def notes(self) -> list[Block]:
        return [*(self.outlook.notes() if self.outlook else ()), *super().notes()]


def report_on(runs: Sequence[Run], store: Store, policy: Policy, baseline: Run | None) -> Report:
    """Report on stored runs, under the scores that they share unless the policy asks for others."""
    versions = [baseline, *runs] if baseline else list(runs)
    check_labels(policy, len(versions), stops_early=False)
    if (policy.rescores and not policy.scorer) or any(run.trials.is_empty() for run in versions):
        context = ScoringContext(store, columns=policy.columns)
        versions = _rescore(versions, metrics_of(policy, context), context, store)
        check_directions(versions, policy)
    else:
        versions = with_shared_scores(versions, policy)
    policy = keep_vectors(policy, store)
    return report_scored(versions[-len(runs) :], policy, versions[0] if baseline else None)


def _rescore(
    runs: Sequence[Run], metrics: Sequence[Scorer], context: ScoringContext, store: Store
) -> list[Run]:
    """Score runs that were stored earlier, and keep the scores with them."""
    scored = score_with_metrics(runs, metrics, context)
    for run in scored:
        for metric in list_parts(metrics):
            keep_scores(run, metric, store)
    return scored


def report_scored(runs: Sequence[Run], policy: Policy, baseline: Run | None) -> Report:
    first = [with_reason(baseline, "--against names it")] if baseline else []
    versions = tell_runs_apart(align_runs(with_lists_read_alike([*first, *runs])))
    summary = summarise(versions[len(first) :], policy, versions[0] if baseline else None)
    return Report(*summary, policy)


def _check_shared_items(baseline: Run, planned: Run) -> None:
    baseline, planned = align_runs([baseline, planned])
    if not planned.trials["item"].is_in(baseline.trials["item"].implode()).any():
        raise Error(
            f"the baseline, {baseline.label}, has none of this dataset's items",
            code="no_shared_items",
            place=baseline.info.source,
            fix="give --against a run of the same dataset",
        )
