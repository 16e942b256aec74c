"""Read versions' results, from files, frames or the store, and compare them on the same items."""

import os
import re
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from shiftmap.core.data_quality import has_repeats
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy, RunOptions, split_options
from shiftmap.core.run import Notice, Run
from shiftmap.core.tasks import Task
from shiftmap.readers.assemble import exclude_declined
from shiftmap.readers.formats import Readable
from shiftmap.readers.runs import read_all
from shiftmap.report.gate import check_requirements
from shiftmap.report.report import Report

if TYPE_CHECKING:
    from shiftmap.store.store import StoreLike

VersionSource: TypeAlias = "Readable | Run | Sequence[Run] | int"

# A version tag may hold dots and slashes too, so this only picks the message for a name not found.
_LIKE_A_FILE = re.compile(r"[/\\]|\.[A-Za-z]+$")
_GIVE_TWO = (
    "give a second file or run, or name the columns with --column output_a=NAME"
    " --column output_b=NAME or --column version=NAME"
)


def compare(
    *sources: VersionSource,
    policy: Policy | None = None,
    store: "StoreLike" = None,
    **options: Any,
) -> Report:
    """Compare each version with the baseline: the first source, or the one that its names show.

    A source is a file or a folder of logs, a Polars or pandas frame, a list of dicts, a `Run`, or
    a stored run's id, version tag or pin. The options are the fields of `Policy`, and those of
    `RunOptions` that name a judge and say how to call it. One version with repeats is summarised
    by itself, with its pass^k.
    """
    start = time.monotonic()
    runs, policy, calling = read_with_options(sources, policy, store, options)
    # Under a gate, two versions that were read as one's repeats must not pass for a score.
    is_alone = len(runs) == 1 and not (calling or policy.gating)
    if is_alone and has_repeats(runs[0].trials.height, runs[0].trials.filter(repeat=0).height):
        from shiftmap.comparison.datasets.summary import summarise
        from shiftmap.scorers.selection import with_shared_scores

        alone = Notice("one_version", f"This is one version's repeats. To compare, {_GIVE_TWO}.")
        scored = exclude_declined(with_shared_scores([runs[0].with_notices(alone)], policy))
        return Report(*summarise(scored, policy), policy).timed_from(start)
    return report_comparison(runs, policy, store, calling).timed_from(start)


def read_with_options(
    sources: Sequence[VersionSource],
    policy: Policy | None,
    store: "StoreLike",
    options: Mapping[str, Any],
) -> tuple[list[Run], Policy, RunOptions | None]:
    """Check a comparison's options, and read its runs. The last result is for calling a judge."""
    calling = None
    if options.keys() <= Policy.model_fields.keys():
        policy = (policy or Policy()).updated(**options)
    else:
        calling, policy = split_options(options, policy)
        calling.refuse_unused(Task.COMPARE_FILES)
        calling.require_judge()
    check_requirements(policy.require)
    reading = policy
    if calling and calling.judge:
        from shiftmap.scorers.judging.criteria import with_criteria

        reading = with_criteria(policy, calling)  # so that outputs are read, not scores
    return read(*sources, policy=reading, store=store), policy, calling


def read(
    *sources: VersionSource,
    policy: Policy | None = None,
    store: "StoreLike" = None,
    **options: Any,
) -> list[Run]:
    """Read every version in the sources, in order. They are those that `compare` takes."""
    parts = [part for source in sources for part in _load_if_stored(source, store)]
    return read_all(parts, (policy or Policy()).updated(**options)) if parts else []


def report_comparison(
    runs: Sequence[Run],
    policy: Policy,
    store: "StoreLike" = None,
    calling: RunOptions | None = None,
) -> Report:
    """Score runs that `read` has ordered and paired, and compare each with the first."""
    if len(runs) < 2:
        raise Error(
            "a comparison needs two versions",
            place=runs[0].info.source if runs else None,
            found=f"only {runs[0].label}" if runs else "none",
            fix=_GIVE_TWO,
        )
    # Not loaded before the runs are read, so that the command line can do both at once.
    from shiftmap.comparison.analysis import compare_all
    from shiftmap.comparison.discovery.discover import keep_vectors
    from shiftmap.scorers.selection import with_shared_scores

    policy = keep_vectors(policy, store)
    if calling and calling.judge:
        from shiftmap.api.judged import compare_with_judge

        return compare_with_judge(runs, policy, calling, store)
    if all(run.info.kind == "evaluation" for run in runs):
        from shiftmap.evaluation.stored import compare_evaluations

        if (report := compare_evaluations(runs, policy, store)) is not None:
            return report
    return Report(*compare_all(exclude_declined(with_shared_scores(runs, policy)), policy), policy)


def _load_if_stored(source: VersionSource, store: "StoreLike") -> "Sequence[Readable | Run]":
    """Load what names stored runs. Files are left to be read together, and without the store."""
    if isinstance(source, list | tuple) and source and isinstance(source[0], Run):
        return source
    if not isinstance(source, str | int) or source == "-":
        return [source]
    if isinstance(source, str) and os.path.lexists(os.path.expanduser(source)):  # noqa: PTH111 - Path's can raise
        return [source]

    from shiftmap.comparison.run_refs import resolve_ref

    try:
        return resolve_ref(source, store)
    except Error as error:
        if error.code == "not_found" and _LIKE_A_FILE.search(str(source)):
            return [source]
        raise
