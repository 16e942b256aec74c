"""Comparing runs with a judge, whose calls go through the runner and into the store."""

from collections.abc import Sequence

from shiftmap.comparison.analysis import compare_all
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy, RunOptions
from shiftmap.core.run import Run
from shiftmap.readers.assemble import exclude_declined
from shiftmap.report.dry_run import DryRun
from shiftmap.report.report import Report
from shiftmap.runner.blocking import block_on
from shiftmap.scorers.context import ScoringContext
from shiftmap.scorers.judging.criteria import with_criteria
from shiftmap.scorers.selection import with_shared_scores
from shiftmap.store.store import StoreLike, open_store


def compare_with_judge(
    runs: Sequence[Run], policy: Policy, options: RunOptions, store: StoreLike
) -> Report:
    """Have the judge score the runs and compare them, or say in a dry run what that would take."""
    policy = with_criteria(policy, options.criterion)
    context = ScoringContext(open_store(store), options.judge, options, policy.columns, renamed={})
    # In a thread, so that the loop is free for the judge's calls and for a signal to stop.
    scored = block_on(context.in_thread(lambda: with_shared_scores(runs, policy, context)))
    judge = context.judge_in_use
    if judge is None and not str(options.judge).startswith("local"):
        raise Error("no scorer uses the judge", code="invalid_option", fix="add --criterion TEXT")
    if options.dry_run:
        estimate, samples = context.judge.estimate()
        return Report(DryRun(runs=[estimate], samples=samples), None, policy)
    scored = context.with_judges_notices(exclude_declined(scored))
    return context.with_judges_use(Report(*compare_all(scored, policy), policy))
