"""The way in: files, folders and frames to runs that are ready to compare.

A source is opened (`formats`) and read as a table (`tables.layouts`) or as a tool's log
(`logs.logfiles`). Either gives raw runs, which `assemble` finishes. Then `versions` chooses the
baseline and the candidates, and `pairing` makes sure that their items correspond.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePath
from uuid import uuid4

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Run
from shiftmap.readers.columns import SIDES, normalize_name
from shiftmap.readers.files.source import DEFAULT_LIMITS, ByteSource, Limits, undo_pasting
from shiftmap.readers.files.table import TableFormat, TextTable
from shiftmap.readers.formats import Folder, Readable, open_and_read, read_table
from shiftmap.readers.logs.logfiles import read_logs
from shiftmap.readers.pairing import align_runs
from shiftmap.readers.tables.layouts import read_table_runs
from shiftmap.readers.versions import choose_one_from_each, choose_versions, order_within_source


def read_runs(
    source: Readable, policy: Policy, *, name: str | None = None, limits: Limits = DEFAULT_LIMITS
) -> list[Run]:
    """Read the versions in one source: all, or those that the policy chooses, baseline first."""
    return choose_versions(
        _read_source(source, policy, name, limits, _identify_source(source)), policy
    )


def read_all(
    sources: Sequence[Readable],
    policy: Policy,
    *,
    names: Sequence[str | None] = (),
    limits: Limits = DEFAULT_LIMITS,
    in_order: bool = True,
) -> list[Run]:
    """Read the versions in several sources, ready to compare. A source may be a `Run` already.

    The policy's columns of side A are the first source's, and those of side B the others'. Unless
    the user put the sources `in_order`, their names say which is the baseline.
    """
    named = list(zip(sources, names or [None] * len(sources), strict=True))
    if len(named) == 1 and not isinstance(sources[0], Run):
        return read_runs(sources[0], policy, name=named[0][1], limits=limits)
    identities = {id(source): _identify_source(source) for source in sources}
    groups = [
        [source]
        if isinstance(source, Run)
        else _read_side(source, index, policy, name, limits, identities[id(source)])
        for index, (source, name) in enumerate(named)
    ]
    runs = [run for group in groups for run in group]
    if len(runs) > len(groups) and len({run.label for run in runs}) < len(runs):
        runs = choose_one_from_each(groups, policy)
        policy = policy.updated(a=None, b=None)
    elif in_order and len(groups[0]) > 1 and policy.a is None:
        # The user put the sources in order, but not the versions within the first.
        runs[: len(groups[0])] = order_within_source(groups[0])
    return align_runs(choose_versions(runs, policy, in_order=in_order))


def read_text(
    text: str, policy: Policy, *, name: str = "data", limits: Limits = DEFAULT_LIMITS
) -> tuple[list[Run], TableFormat]:
    """Read a pasted table's runs and format. An id with two inputs is a notice, not an error."""
    source = undo_pasting(ByteSource(name, text.encode(errors="replace"), limits))
    table = read_table(source, policy, text_only=True)
    return choose_versions(read_table_runs(table, policy, strict_ids=False), policy), table.format


def _identify_source(source: Readable) -> str:
    """Make a key that is the same for one file by any path, until the file changes."""
    if isinstance(source, str | os.PathLike) and source != "-":
        with suppress(OSError, ValueError, RuntimeError):  # reading it will give the cause
            path = Path(source).expanduser()
            status = path.stat()
            # Some file systems number no files.
            return f"{status.st_dev}:{status.st_ino or path.resolve()}:{status.st_ctime_ns}"
    return uuid4().hex


def _read_source(
    source: Readable, policy: Policy, name: str | None, limits: Limits, identity: str
) -> list[Run]:
    def read(opened: ByteSource | Folder | TextTable) -> list[Run]:
        if isinstance(opened, TextTable):
            return read_table_runs(opened, policy)
        if isinstance(opened, Folder):
            return read_logs(opened, policy)
        return read_logs(opened, policy) or read_table_runs(read_table(opened, policy), policy)

    columns = sorted((policy.columns or {}).items())
    return [
        replace(run, info=replace(run.info, read_from=f"{identity} {columns} {position}"))
        for position, run in enumerate(open_and_read(source, name, limits, read))
    ]


def _read_side(
    source: Readable, index: int, policy: Policy, name: str | None, limits: Limits, identity: str
) -> list[Run]:
    """Read one of several sources, with the user's columns of its side as its plain ones."""
    side = SIDES[min(index, 1)]
    wanted = {normalize_name(role): column for role, column in (policy.columns or {}).items()}
    columns = {role: column for role, column in wanted.items() if not role.endswith(SIDES)}
    columns |= {role.removesuffix(side): wanted[role] for role in wanted if role.endswith(side)}
    if name is None and not isinstance(source, str | PurePath):
        name = chr(ord("A") + index) if index < 26 else f"version {index + 1}"
    try:
        return _read_source(source, policy.updated(columns=columns), name, limits, identity)
    except Error as error:
        if error.fix and error.code in ("missing_column", "ambiguous_column"):
            error.fix = error.fix.replace("output=", f"output{side}=")
        raise
