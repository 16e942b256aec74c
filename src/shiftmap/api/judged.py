"""Comparing runs with a judge, whose calls go through the runner and into the store."""

from collections.abc import Sequence

from shiftmap.comparison.analysis import compare_all
from shiftmap.core.options import Policy, RunOptions
from shiftmap.core.run import Run
from shiftmap.readers.assemble import exclude_declined
from shiftmap.report.dry_run import DryRun
from shiftmap.report.report import Report
from shiftmap.runner.blocking import block_on
from shiftmap.scorers.context import ScoringContext
from shiftmap.scorers.judging.criteria import with_criteria
from shiftmap.scorers.metric import metrics_of
from shiftmap.scorers.selection import with_shared_scores
from shiftmap.scorers.several.named import list_own_policies
from shiftmap.scorers.several.scoring import score_with_metrics
from shiftmap.store.store import StoreLike, open_store


def compare_with_judge(
    runs: Sequence[Run], policy: Policy, options: RunOptions, store: StoreLike
) -> Report:
    """Have the judge score the runs and compare them, or say in a dry run what that would take."""
    scored, policy, context = score_with_judge(runs, policy, options, store)
    if options.dry_run:
        return Report(context.with_judges_estimate(DryRun(runs=[], samples=[])), None, policy)
    scored = context.with_judges_notices(exclude_declined(scored))
    return context.with_judges_use(Report(*compare_all(scored, policy), policy))


def score_with_judge(
    runs: Sequence[Run], policy: Policy, options: RunOptions, store: StoreLike
) -> tuple[list[Run], Policy, ScoringContext]:
    """Give the scored runs, the policy with the criteria as metrics, and the judge's context."""
    policy = with_criteria(policy, options)
    context = ScoringContext(open_store(store), options.judge, options, policy.columns, renamed={})
    metrics = metrics_of(policy, context)
    judged = [metric for metric in metrics if metric.uses_judge]
    for metric in judged:
        metric.fitted(runs)  # raises for a missing column, before any call is paid for
    list_own_policies(runs[0].info, metrics, policy)  # and this for an unclear direction

    def score() -> list[Run]:
        if options.dry_run:  # a user's own metric may cost money too
            return score_with_metrics(runs, judged, context) if context.judge_in_use else []
        # A run that stopped early has its own test, of the items that it has.
        if options.stop_early and all(run.info.status == "finished" for run in runs):
            from shiftmap.comparison.early_stop.judging import judge_until_certain

            return judge_until_certain(runs, metrics, policy, context)
        return with_shared_scores(runs, policy, context)

    # In a thread, so that the loop is free for the judge's calls and for a signal to stop.
    return block_on(context.in_thread(score)), policy, context
