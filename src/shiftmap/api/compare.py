"""Compare versions' results on the same items."""

from collections.abc import Sequence
from typing import Any

from shiftmap.api.sources import Source, StoreLike, read
from shiftmap.comparison.analysis import compare_all
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Run
from shiftmap.readers.tables.unscored import exclude_declined
from shiftmap.report.gate import check_requirements
from shiftmap.report.report import Report
from shiftmap.scorers.selection import scored


def compare(
    *sources: Source,
    policy: Policy | None = None,
    store: StoreLike = None,
    **options: Any,
) -> Report:
    """Compare each version with the baseline: the first source, or the one that its names show.

    A source is a file or a folder of logs, a Polars or pandas frame, a list of dicts, a `Run`, or
    a stored run's id, version tag or pin. The options are the fields of `Policy`.
    """
    policy = (policy or Policy()).updated(**options)
    check_requirements(policy.require)
    return report_comparison(read(*sources, policy=policy, store=store), policy, store)


def report_comparison(runs: Sequence[Run], policy: Policy, store: StoreLike = None) -> Report:
    """Score runs that `read` has ordered and paired, and compare each with the first."""
    if len(runs) < 2:
        raise Error(
            "a comparison needs two versions",
            place=runs[0].info.source if runs else None,
            found=f"only {runs[0].label}" if runs else "none",
            fix="give a second file or run, or name the columns with --column output_a=NAME"
            " --column output_b=NAME or --column version=NAME",
        )
    if all(run.info.kind == "evaluation" for run in runs):
        from shiftmap.evaluation.stored_comparison import compare_evaluations

        if (report := compare_evaluations(runs, policy, store)) is not None:
            return report
    return Report(*compare_all(exclude_declined(scored(runs, policy)), policy), policy)
