"""Large tables, whose text stays in the file and is read again when it is wanted."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from shiftmap.core.options import Policy
from shiftmap.core.parallel import in_threads
from shiftmap.core.schema import TEXT
from shiftmap.core.text import is_blank
from shiftmap.readers.assemble import clear_failed_outputs, find_failed
from shiftmap.readers.cells import null_where
from shiftmap.readers.columns import SIDES, Roles, assign_roles, find_name
from shiftmap.readers.files.table import ROW, TablePart, TextTable
from shiftmap.readers.items import hash_cells, hash_ids
from shiftmap.readers.tables.exports import Unwrappers, unwrap
from shiftmap.readers.traces.signs import may_hold_conversations

Reread = Callable[[Sequence[str]], pl.DataFrame]


@dataclass(eq=False)
class TableOnDisk:
    """A large table's file, whose text columns can be read again a part at a time."""

    table: TextTable
    names: Sequence[str]  # the text columns of every version
    last_rows: pl.Series  # of each part
    rereads: Sequence[Reread | None]
    hashes: pl.DataFrame  # the row number, and a hash of each input and expected column
    # The versions of one file are read in step, so each part or row is parsed only for the first.
    _latest: tuple[int, pl.DataFrame] | None = field(default=None, init=False)
    _last_rows_read: pl.DataFrame | None = field(default=None, init=False)
    _place: tuple[pl.DataFrame, Iterator[pl.DataFrame]] | None = field(default=None, init=False)

    def parts(self) -> Iterator[pl.DataFrame]:
        if not all(self.rereads):
            yield from (part.rows for part in self.table.parts())
            return
        for number, reread in enumerate(filter(None, self.rereads)):
            if (latest := self._latest) is None or latest[0] != number:
                latest = self._latest = number, reread(self.names).rechunk()
            yield latest[1]

    def rows(self, numbers: pl.Series, names: Sequence[str]) -> pl.DataFrame:
        """These ascending rows, from only the parts that hold them."""
        last = self._last_rows_read
        if last is None or last.columns != [ROW, *names] or not last[ROW].equals(numbers):
            last = self._last_rows_read = self._read_rows(numbers, names).select(ROW, *names)
        return last

    def _read_rows(self, numbers: pl.Series, names: Sequence[str]) -> pl.DataFrame:
        def keep_wanted(part: pl.DataFrame) -> pl.DataFrame:
            wanted = part.filter(part[ROW].is_in(numbers.implode()))
            # Until they are copied, a few texts keep all of their part's in memory.
            is_few = wanted.height < part.height / 2
            return wanted.with_columns(pl.col(pl.String) + "") if is_few else wanted

        if all(self.rereads):
            holding = self.last_rows.search_sorted(numbers, side="left").unique().sort()
            rereads = filter(None, (self.rereads[number] for number in holding))
            pieces = list(in_threads(lambda reread: keep_wanted(reread(names)), rereads))
        else:
            pieces = [keep_wanted(part) for part in self._read_on(numbers)]
        empty = pl.DataFrame(schema={ROW: pl.UInt32, **dict.fromkeys(names, pl.String)})
        return pl.concat([empty, *pieces], how="diagonal")

    def _read_on(self, numbers: pl.Series) -> Iterator[pl.DataFrame]:
        """Read a file that cannot be entered midway, from the last place if the rows follow it."""
        if numbers.is_empty():
            return
        part, rest = self._place or (None, iter(()))
        if part is None or part[ROW][0] > numbers[0]:
            rest = (own.rows for own in self.table.parts() if own.rows.height)
            part = next(rest)
        yield part
        while part[ROW][-1] < numbers[-1]:
            yield (part := next(rest))
        self._place = part, rest

    def select_version(self, roles: Roles, side: str, trials: pl.DataFrame) -> "VersionText | None":
        """Give the text of one version's trials, if its side has any."""
        columns = {role: name for role in TEXT if (name := roles.get(role, side))}
        if not columns:
            return None
        return VersionText(self, columns, trials[ROW].rechunk(), find_failed(trials))


@dataclass(frozen=True, eq=False)
class VersionText:
    """A `TextOnDisk`: one version's text."""

    file: TableOnDisk
    columns: Mapping[str, str]  # our names to the table's
    rows: pl.Series  # each trial's row number, ascending
    failed: pl.Series
    unwrappers: Unwrappers = field(default_factory=dict)

    @property
    def names(self) -> Sequence[str]:
        return list(self.columns)

    def batches(self) -> Iterator[pl.DataFrame]:
        done = 0
        for part in self.file.parts():
            end = self.rows.search_sorted(part[ROW][-1], side="right") if part.height else done
            if end > done:
                if end - done < part.height:
                    part = part[part[ROW].search_sorted(self.rows[done:end])]
                yield self._named(part, self.failed[done:end])
            done = end

    def at(self, rows: pl.Series, names: Sequence[str] = TEXT) -> pl.DataFrame:
        # Whoever reads one version's outputs reads the other's next.
        own = {self.columns.get(name) for name in names}
        columns = [name for name in self.file.names if name in own or "output" in names]
        numbers = self.rows[rows]
        cells = self.file.rows(numbers.unique().sort(), columns or self.file.names)
        return self._named(cells[cells[ROW].search_sorted(numbers)], self.failed[rows])

    def hash_column(self, name: str) -> pl.Series:
        hashes = self.file.hashes[self.columns[name]]
        if hashes.len() > self.rows.len():
            return hashes[self.file.hashes[ROW].search_sorted(self.rows)]
        return hashes

    def _named(self, part: pl.DataFrame, failed: pl.Series) -> pl.DataFrame:
        absent = pl.repeat(None, part.height, dtype=pl.String, eager=True)
        text = {ours: part.get_column(name, default=absent) for ours, name in self.columns.items()}
        return unwrap(clear_failed_outputs(pl.DataFrame(text), failed), self.unwrappers)


def load_without_text(table: TextTable, policy: Policy) -> tuple[pl.DataFrame, TableOnDisk] | None:
    """Load a large table with stand-ins for its text, and a way to read the text itself.

    A table of conversations gives None, since their tool calls must all be at hand.
    """

    def lighten(part: TablePart) -> tuple[TablePart, pl.DataFrame] | None:
        roles = assign_roles(part.rows.columns[1:], policy.columns, table.place)
        if may_hold_conversations(part.rows, roles):
            return None
        hashes = part.rows.select(
            ROW,
            *(
                hash_cells(part.rows[name]) if role == "input" else part.rows[name].hash(1)
                for name, role in _find_text_columns(roles).items()
                if role != "output"
            ),
        )
        return TablePart(_replace_text(part.rows, roles, policy), part.reread), hashes

    lightened = []
    for light in in_threads(lighten, (part for part in table.parts() if part.rows.height)):
        if light is None:
            return None
        lightened.append(light)
    parts = [part for part, _ in lightened]
    frame = table.joined([part.rows for part in parts])
    names = list(_find_text_columns(assign_roles(frame.columns[1:], policy.columns, table.place)))
    last_rows = pl.Series([part.rows[ROW][-1] for part in parts], dtype=pl.UInt32)
    hashes = pl.concat((hashes for _, hashes in lightened), how="diagonal")
    return frame, TableOnDisk(table, names, last_rows, [part.reread for part in parts], hashes)


def _find_text_columns(roles: Roles) -> dict[str, str]:
    named = ((roles.get(role, side), role) for role in TEXT for side in ("", *SIDES))
    return {name: role for name, role in named if name}


def _replace_text(part: pl.DataFrame, roles: Roles, policy: Policy) -> pl.DataFrame:
    """Swap text for what reading needs of it: whether it is blank, or which id it makes."""
    stand_ins: dict[str, pl.Series | pl.Expr] = {}
    for name, role in _find_text_columns(roles).items():
        makes_ids = role != "output" and not roles.get("id")
        if makes_ids and role == "input":
            stand_ins[name] = hash_ids(part[name])
        elif not makes_ids and not find_name(name, policy.by):
            blank = is_blank(part[name])
            marks = null_where(part[name].is_null(), pl.Series(["x", ""])[blank.cast(pl.UInt32)])
            stand_ins[name] = marks if blank.any() else pl.lit("x")  # which takes no memory
    return part.with_columns(**stand_ins).rechunk()
