"""Files, folders and frames to runs."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePath
from uuid import uuid4

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Run
from shiftmap.readers.files.source import DEFAULT_LIMITS, Limits, Source, stem, unfenced
from shiftmap.readers.files.table import Format, Table
from shiftmap.readers.formats import Folder, Readable, read_table, reading
from shiftmap.readers.logs.logfiles import read_logs
from shiftmap.readers.pairing import aligned
from shiftmap.readers.tables.columns import SIDES, listed, plain
from shiftmap.readers.tables.layouts import table_runs
from shiftmap.readers.tables.tags import check_slices
from shiftmap.readers.versions import (
    choose,
    keep_given_order,
    list_namings,
    matching,
    put_baseline_first,
    with_reason,
)


def read_runs(
    source: Readable, policy: Policy, *, name: str | None = None, limits: Limits = DEFAULT_LIMITS
) -> list[Run]:
    """The versions in one source, in order: all, or those that the policy chooses, A first."""
    return _chosen(_versions(source, policy, name, limits, _identify(source)), policy)


def read_all(
    sources: Sequence[Readable],
    policy: Policy,
    *,
    names: Sequence[str | None] = (),
    limits: Limits = DEFAULT_LIMITS,
    in_order: bool = True,
) -> list[Run]:
    """The versions in several sources, ready to compare. A source may be a `Run` already.

    The policy's columns of side A are the first source's, and those of side B the others'. Unless
    the user put the sources `in_order`, their names say which is the baseline.
    """
    named = list(zip(sources, names or [None] * len(sources), strict=True))
    if len(named) == 1 and not isinstance(sources[0], Run):
        return read_runs(sources[0], policy, name=named[0][1], limits=limits)
    identities = {id(source): _identify(source) for source in sources}
    groups = [
        [source]
        if isinstance(source, Run)
        else _own_versions(source, index, policy, name, limits, identities[id(source)])
        for index, (source, name) in enumerate(named)
    ]
    runs = [run for group in groups for run in group]
    if len(runs) > len(groups) and len({run.label for run in runs}) < len(runs):
        runs = _one_from_each(groups, policy)
        policy = policy.updated(a=None, b=None)
    elif in_order and len(groups[0]) > 1 and policy.a is None:
        # The user put the sources in order, but not the versions within the first.
        own = put_baseline_first(groups[0], list_namings(groups[0]), groups[0][0].info.source)
        runs[: len(own)] = own
    return aligned(_chosen(runs, policy, in_order=in_order))


def read_text(
    text: str, policy: Policy, *, name: str = "data", limits: Limits = DEFAULT_LIMITS
) -> tuple[list[Run], Format]:
    """A pasted table's runs and its format. One id with two inputs is a notice, not an error."""
    source = unfenced(Source(name, text.encode(errors="replace"), limits))
    table = read_table(source, policy, text_only=True)
    return _chosen(table_runs(table, policy, strict_ids=False), policy), table.format


def _identify(source: Readable) -> str:
    """Make a key that is the same for one file by any path, until the file changes."""
    if isinstance(source, str | os.PathLike) and source != "-":
        with suppress(OSError, ValueError, RuntimeError):  # reading it will give the cause
            path = Path(source).expanduser()
            status = path.stat()
            # Some file systems number no files.
            return f"{status.st_dev}:{status.st_ino or path.resolve()}:{status.st_ctime_ns}"
    return uuid4().hex


def _versions(
    source: Readable, policy: Policy, name: str | None, limits: Limits, identity: str
) -> list[Run]:
    def read(opened: Source | Folder | Table) -> list[Run]:
        if isinstance(opened, Table):
            return table_runs(opened, policy)
        if isinstance(opened, Folder):
            return read_logs(opened, policy)
        return read_logs(opened, policy) or table_runs(read_table(opened, policy), policy)

    columns = sorted((policy.columns or {}).items())
    return [
        replace(run, info=replace(run.info, read_from=f"{identity} {columns} {position}"))
        for position, run in enumerate(reading(source, name, limits, read))
    ]


def _own_versions(
    source: Readable, index: int, policy: Policy, name: str | None, limits: Limits, identity: str
) -> list[Run]:
    own = SIDES[min(index, 1)]
    given = {plain(role): column for role, column in (policy.columns or {}).items()}
    columns = {role: column for role, column in given.items() if not role.endswith(SIDES)}
    columns |= {role.removesuffix(own): given[role] for role in given if role.endswith(own)}
    if name is None and not isinstance(source, str | PurePath):
        name = chr(ord("A") + index) if index < 26 else f"version {index + 1}"
    try:
        return _versions(source, policy.updated(columns=columns), name, limits, identity)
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


def _chosen(runs: Sequence[Run], policy: Policy, *, in_order: bool = False) -> list[Run]:
    """The versions that the policy asks for, with the baseline first and the reason for it."""
    namings = list_namings(runs)
    runs = _distinct_labels(runs)
    labels = [run.label for run in runs]
    wanted = [name for name in (policy.a, policy.b) if name is not None]
    if not all(matching(name, labels) for name in wanted):
        labels = [run.info.target or run.label for run in runs]
    places = {run.info.source for run in runs}
    place = places.pop() if len(places) == 1 else None
    order = choose(labels, policy, place)
    if policy.a is not None:
        chosen = [
            with_reason(runs[order[0]], "--a names it"),
            *(runs[index] for index in order[1:]),
        ]
    elif len(order) < 2:
        chosen = [runs[index] for index in order]
    else:
        last = [] if policy.b is None else order[-1:]
        eligible = [index for index in range(len(runs)) if index not in last]
        chosen = [runs[index] for index in eligible]
        namings = [[names[index] for index in eligible] for names in namings]
        if last and len(chosen) == 1:
            chosen = [with_reason(chosen[0], "--b names the other")]
        elif not in_order:
            chosen = put_baseline_first(chosen, namings, place)
        elif place is None or not chosen[0].info.baseline_reason:  # else one source ordered them
            chosen = keep_given_order(chosen, namings)
        if last:
            chosen = [chosen[0], runs[last[0]]]
    check_slices(list(dict.fromkeys(tag for run in chosen for tag in run.tags)), policy, place)
    return chosen
