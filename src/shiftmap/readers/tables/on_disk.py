"""Large tables, whose text stays in the file and is read again when it is wanted."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from shiftmap.core.options import Policy
from shiftmap.core.parallel import in_threads
from shiftmap.core.schema import TEXT
from shiftmap.readers.files.table import ROW, Part, Table
from shiftmap.readers.items import hashed
from shiftmap.readers.tables.cells import is_blank, null_where
from shiftmap.readers.tables.columns import SIDES, Roles, find, resolve

Reread = Callable[[Sequence[str]], pl.DataFrame]


@dataclass(eq=False)
class OnDisk:
    table: Table
    names: Sequence[str]  # the text columns of every version
    last_rows: pl.Series  # of each part
    rereads: Sequence[Reread | None]
    # The versions of one file are read in step, so each part need only be parsed for the first.
    _latest: tuple[int, pl.DataFrame] | None = field(default=None, init=False)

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

        def own(part: pl.DataFrame) -> pl.DataFrame:
            return part.filter(part[ROW].is_in(numbers.implode()))

        if all(self.rereads):
            holding = self.last_rows.search_sorted(numbers, side="left").unique().sort()
            rereads = filter(None, (self.rereads[number] for number in holding))
            found = list(in_threads(lambda reread: own(reread(names)), rereads))
        else:
            found = [own(part) for part in self.parts() if part.height]
        empty = pl.DataFrame(schema={ROW: pl.UInt32, **dict.fromkeys(names, pl.String)})
        return pl.concat([empty, *found], how="diagonal")


@dataclass(frozen=True, eq=False)
class VersionText:
    """A `TextOnDisk`: one version's text."""

    file: OnDisk
    columns: Mapping[str, str]  # our names to the table's
    rows: pl.Series  # each trial's row number, ascending
    failed: pl.Series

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

    def at(self, rows: pl.Series) -> pl.DataFrame:
        numbers = self.rows[rows]
        found = self.file.rows(numbers.unique().sort(), list(set(self.columns.values())))
        return self._named(found[found[ROW].search_sorted(numbers)], self.failed[rows])

    def _named(self, part: pl.DataFrame, failed: pl.Series) -> pl.DataFrame:
        absent = pl.repeat(None, part.height, dtype=pl.String, eager=True)
        text = {ours: part.get_column(name, default=absent) for ours, name in self.columns.items()}
        if "output" in text:
            text["output"] = null_where(failed, text["output"].fill_null(""))
        return pl.DataFrame(text)


def load_without_text(table: Table, policy: Policy) -> tuple[pl.DataFrame, OnDisk]:
    def lighter(part: Part) -> Part:
        return Part(_without_text(part.rows, table, policy), part.reread)

    parts = [part for part in in_threads(lighter, table.parts()) if part.rows.height]
    frame = table.joined([part.rows for part in parts])
    names = list(_text_roles(resolve(frame.columns[1:], policy.columns, table.place)))
    last_rows = pl.Series([part.rows[ROW][-1] for part in parts], dtype=pl.UInt32)
    return frame, OnDisk(table, names, last_rows, [part.reread for part in parts])


def _text_roles(roles: Roles) -> dict[str, str]:
    named = ((roles.get(role, side), role) for role in TEXT for side in ("", *SIDES))
    return {name: role for name, role in named if name}


def _without_text(part: pl.DataFrame, table: Table, policy: Policy) -> pl.DataFrame:
    """Swap text for what reading needs of it: whether it is blank, or which id it makes."""
    if part.is_empty():
        return part
    roles = resolve(part.columns[1:], policy.columns, table.place)
    stand_ins: dict[str, pl.Series | pl.Expr] = {}
    for name, role in _text_roles(roles).items():
        makes_ids = role != "output" and not roles.get("id")
        if makes_ids and role == "input":
            stand_ins[name] = hashed(part[name])
        elif not makes_ids and not find(name, policy.by):
            blank = is_blank(part[name])
            marks = null_where(part[name].is_null(), pl.Series(["x", ""])[blank.cast(pl.UInt32)])
            stand_ins[name] = marks if blank.any() else pl.lit("x")  # which takes no memory
    return part.with_columns(**stand_ins).rechunk()
