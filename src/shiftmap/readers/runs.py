"""Files, folders and frames to runs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from shiftmap.core.errors import Error
from shiftmap.core.policy import Policy
from shiftmap.core.run import Run
from shiftmap.readers.columns import SIDES, listed, plain
from shiftmap.readers.formats import Folder, Readable, read_table, reading
from shiftmap.readers.layouts import table_runs
from shiftmap.readers.logfiles import read_logs
from shiftmap.readers.pairing import aligned
from shiftmap.readers.source import DEFAULT_LIMITS, Limits, Source, stem, unfenced
from shiftmap.readers.table import Format, Table
from shiftmap.readers.tags import check_slices
from shiftmap.readers.versions import choose, matching


def read_runs(
    source: Readable, policy: Policy, *, name: str | None = None, limits: Limits = DEFAULT_LIMITS
) -> list[Run]:
    """The versions in one source, in order: all, or those that the policy chooses, A first."""
    return _chosen(_versions(source, policy, name, limits), policy)


def read_all(
    sources: Sequence[Readable],
    policy: Policy,
    *,
    names: Sequence[str | None] = (),
    limits: Limits = DEFAULT_LIMITS,
) -> list[Run]:
    """The versions in several sources, ready to compare. A source may be a `Run` already.

    The policy's columns of side A are the first source's, and those of side B the others'.
    """
    named = list(zip(sources, names or [None] * len(sources), strict=True))
    if len(named) == 1 and not isinstance(sources[0], Run):
        return read_runs(sources[0], policy, name=named[0][1], limits=limits)
    groups = [
        [source] if isinstance(source, Run) else _own_versions(source, index, policy, name, limits)
        for index, (source, name) in enumerate(named)
    ]
    runs = [run for group in groups for run in group]
    if len(runs) > len(groups) and len({run.label for run in runs}) < len(runs):
        runs = _one_from_each(groups, policy)
        policy = replace(policy, a=None, b=None)
    return aligned(_chosen(_distinct_labels(runs), policy))


def read_text(
    text: str, policy: Policy, *, name: str = "data", limits: Limits = DEFAULT_LIMITS
) -> tuple[list[Run], Format]:
    """A pasted table's runs and its format. One id with two inputs is a notice, not an error."""
    source = unfenced(Source(name, text.encode(errors="replace"), limits))
    table = read_table(source, policy, text_only=True)
    return _chosen(table_runs(table, policy, strict_ids=False), policy), table.format


def _versions(source: Readable, policy: Policy, name: str | None, limits: Limits) -> list[Run]:
    def read(opened: Source | Folder | Table) -> list[Run]:
        if isinstance(opened, Table):
            return table_runs(opened, policy)
        if isinstance(opened, Folder):
            return read_logs(opened, policy)
        return read_logs(opened, policy) or table_runs(read_table(opened, policy), policy)

    return reading(source, name, limits, read)


def _own_versions(
    source: Readable, index: int, policy: Policy, name: str | None, limits: Limits
) -> list[Run]:
    own = SIDES[min(index, 1)]
    given = {plain(role): column for role, column in (policy.columns or {}).items()}
    columns = {role: column for role, column in given.items() if not role.endswith(SIDES)}
    columns |= {role.removesuffix(own): given[role] for role in given if role.endswith(own)}
    if name is None and not isinstance(source, str | PurePath):
        name = chr(ord("A") + index) if index < 26 else f"version {index + 1}"
    try:
        return _versions(source, replace(policy, columns=columns), name, limits)
    except Error as error:
        if error.fix and error.code in ("missing_column", "ambiguous_column"):
            error.fix = error.fix.replace("output=", f"output{own}=")
        raise


def _one_from_each(groups: Sequence[Sequence[Run]], policy: Policy) -> list[Run]:
    """Sources that hold the same versions, as two runs of one promptfoo config do."""
    if policy.a is None and policy.b is None:
        raise Error(
            "these files each hold several versions",
            code="unknown_version",
            found=listed(dict.fromkeys(run.label for group in groups for run in group)),
            fix="choose the first file's with --a, and the second file's with --b;"
            " if the column does not name versions, add --column version=",
        )
    runs = []
    for index, group in enumerate(groups):
        wanted = (policy.a or policy.b) if index == 0 else (policy.b or policy.a)
        labels = [run.label for run in group]
        runs.append(group[choose(labels, Policy(a=wanted), group[0].info.source)[0]])
    return runs


def _distinct_labels(runs: Sequence[Run]) -> list[Run]:
    """Tell `old/results.csv` from `new/results.csv`, and two logs of one model."""
    labels = [run.label for run in runs]
    paths = [PurePath(run.info.source or "") for run in runs]
    for hints in (
        [run.info.version or "" for run in runs],
        [f"run {run.info.id}" if run.info.id else "" for run in runs],
        [stem(path.name) for path in paths],
        [path.parent.name for path in paths],
        [path.name for path in paths],
        [str(number) for number in range(1, len(runs) + 1)],
    ):
        if len(set(zip(labels, hints, strict=True))) == len(runs):
            break
    return [
        replace(run, info=replace(run.info, label=f"{label} ({hint})"))
        if labels.count(label) > 1 and hint
        else run
        for run, label, hint in zip(runs, labels, hints, strict=True)
    ]


def _chosen(runs: Sequence[Run], policy: Policy) -> list[Run]:
    labels = [run.label for run in runs]
    wanted = [name for name in (policy.a, policy.b) if name is not None]
    if not all(matching(name, labels) for name in wanted):
        labels = [run.info.target or run.label for run in runs]
    places = {run.info.source for run in runs}
    place = places.pop() if len(places) == 1 else None
    chosen = [runs[index] for index in choose(labels, policy, place)]
    check_slices(list(dict.fromkeys(tag for run in chosen for tag in run.tags)), policy, place)
    return chosen
