"""A preview of each uploaded table, with the roles that its columns can be given."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice

from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.readers.columns import SIDED, SIDES, assign_roles
from shiftmap.readers.files.source import ByteSource
from shiftmap.readers.files.table import TextTable, whole_table
from shiftmap.readers.formats import Folder, open_and_read, read_table
from shiftmap.readers.logs.logfiles import read_logs
from shiftmap.readers.tables.sides import SideNames
from shiftmap.report.wording import excerpt
from shiftmap.server.interfaces import ROLE_NAMES
from shiftmap.server.uploads import UploadedSources

_ROWS = 3
_MOST_COLUMNS = 100


@dataclass(frozen=True)
class ColumnPreview:
    name: str
    cells: list[str]
    choices: dict[str, str]  # from a value of the `columns` field to its words; "" is automatic


@dataclass(frozen=True)
class TablePreview:
    name: str
    columns: list[ColumnPreview]
    left_out: int


def preview_tables(sources: UploadedSources) -> Iterator[TablePreview]:
    """Preview the first two sources, less any that is a tool's log or cannot be read."""

    for files, side in zip(sources.groups, SIDES if sources.groups[1:] else [""], strict=False):
        read = partial(_read_preview, policy=sources.policy, side=side)
        with suppress(Error):  # the comparison reports it
            file, *others = files
            if not others and (
                shown := open_and_read(file.content, file.name, sources.limits, read)
            ):
                yield shown


def _read_preview(
    source: ByteSource | Folder | TextTable, policy: Policy, side: str
) -> TablePreview | None:
    """Preview a table that holds one `side`, or with '' every version."""
    if not isinstance(source, ByteSource) or read_logs(source, policy):
        return None
    table = read_table(source, policy)
    rows = next((part.rows.head(_ROWS) for part in table.parts() if part.rows.height), None)
    if rows is None:
        return None
    names = rows.columns[1:]
    guessed = dict(
        zip(names, _guess_roles(whole_table(rows, table.place, table.format)), strict=True)
    )
    offered = [role for role in ROLE_NAMES if not (side and role.endswith(SIDES))]

    def for_side(role: str) -> str:
        return role + side if role in SIDED else role

    columns = []
    for name in islice(names, _MOST_COLUMNS):
        role = guessed[name]
        choices = {"": f"Automatic: {ROLE_NAMES[role]}" if role else "Automatic"}
        # The field is read by lines, and a name is found whatever its spacing.
        typed = " ".join(name.splitlines())
        choices |= {f"{for_side(other)}={typed}": ROLE_NAMES[other] for other in offered}
        if role:
            choices[f"{for_side(role)}="] = f"Not the {ROLE_NAMES[role].lower()}"
        columns.append(
            ColumnPreview(name, [excerpt(cell or "", 60) for cell in rows[name]], choices)
        )
    return TablePreview(table.place, columns, len(names) - len(columns))


def _guess_roles(table: TextTable) -> list[str | None]:
    """Give the role that each column takes by its name, where that is clear."""
    names = table.load().columns[1:]
    with suppress(Error):
        names = SideNames(table, Policy()).table.load().columns[1:]
    roles = assign_roles(names, None, table.place)
    clear = {name: role for role in ROLE_NAMES if not roles.rivals(role) for name in roles.of(role)}
    return [clear.get(name) for name in names]
