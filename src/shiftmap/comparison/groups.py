"""Grouping trials into units, units into items, and either into slices."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from shiftmap.core.run import Run
from shiftmap.stats.clustered import tally_items
from shiftmap.stats.tally import Booleans, Floats, Integers, ValueTally

MOST_SLICES = 50_000


@dataclass(frozen=True, eq=False)
class Groups:
    """Which of `size` groups each member is in. Without `codes`, member i is all of group i."""

    size: int
    codes: Integers | None = None

    def total(self, values: Floats | Booleans) -> Floats:
        if self.codes is None:
            return values.astype(float, copy=False)
        return np.bincount(self.codes, values, self.size).astype(float, copy=False)

    def count(self, chosen: Booleans) -> Integers:
        if self.codes is None:
            return chosen.view(np.int8)
        return np.bincount(self.codes[chosen], minlength=self.size)

    def mean(self, values: Floats) -> Floats:
        """Average the members that are not NaN; NaN for a group with none."""
        if self.codes is None:
            return values
        known = ~np.isnan(values)
        with np.errstate(invalid="ignore"):
            return self.total(np.where(known, values, 0)) / self.count(known)

    def highest(self, values: Floats) -> Floats:
        if self.codes is None:
            return values
        highest = np.full(self.size, np.nan)
        np.fmax.at(highest, self.codes, values)
        return highest

    def of_members(self) -> Integers:
        """Get the group of each member."""
        return np.arange(self.size) if self.codes is None else self.codes

    @cached_property
    def sizes(self) -> Integers:
        if self.codes is None:
            return np.ones(self.size, dtype=np.int8)
        return np.bincount(self.codes, minlength=self.size)

    def pick(self, values: pl.Series) -> pl.Series:
        """Get each group's first member's value; null for an empty group."""
        return values if self.codes is None else values.gather(self._first_members)

    @cached_property
    def _first_members(self) -> pl.Series:
        members = self.of_members()
        first = np.full(self.size, members.size)
        np.minimum.at(first, members, np.arange(members.size))
        return pl.Series(first, dtype=pl.UInt32).scatter(np.flatnonzero(self.sizes == 0), None)


@dataclass(frozen=True, eq=False)
class UnitClusters:
    """Units in groups that are independent of each other, as the items within one are not."""

    column: str
    codes: Integers  # each unit's cluster


def average_up(levels: Sequence[Groups], values: Floats) -> Floats:
    """Average values through a chain of groups, so that each group of a level weighs the same."""
    for level in levels:
        values = level.mean(values)
    return values


@dataclass(frozen=True, eq=False)
class Slicing:
    """Chosen units, split by the values of one tag."""

    tags: pl.Series  # of every unit
    values: pl.Series  # one for each slice, sorted
    chosen: Booleans | slice
    units: Groups  # the chosen units into slices
    levels: Sequence[Groups]  # the chosen units into the part of each item that a slice has
    items: Groups  # those parts into slices

    @classmethod
    def of(cls, tags: pl.Series, among: Booleans, levels: Sequence[Groups]) -> "Slicing | None":
        """Slice some units. None if their tag has more than `MOST_SLICES` values."""
        chosen_tags = tags.filter(among)
        values = chosen_tags.unique().sort()
        if (size := values.len()) > MOST_SLICES:
            return None
        chosen = slice(None) if among.all() else among
        units = items = _as_groups(size, chosen_tags.cast(pl.Enum(values)).to_physical())
        # An item's variants fall into several slices. In each, they count once.
        members: Booleans | Integers | slice = chosen
        split_levels = []
        for level in levels:
            if level.codes is not None:
                keys = level.codes[members] * size + items.of_members()
                parts, codes = np.unique(keys, return_inverse=True)
                split_levels.append(Groups(parts.size, codes))
                members, items = parts // size, Groups(size, parts % size)
        return cls(tags, values, chosen, units, split_levels, items)

    def per_item(self, unit_values: Floats) -> Floats:
        """Average the values of all units into the members of `items`."""
        return average_up(self.levels, unit_values[self.chosen])

    def tally(self, unit_values: Floats, clusters: UnitClusters | None) -> ValueTally:
        """Tally each slice's items or, if there are clusters, the part of each that it has."""
        codes = self.per_item(clusters.codes.astype(float)).astype(np.intp) if clusters else None
        return tally_items(self.per_item(unit_values), self.items.codes, codes)

    def mean(self, unit_values: Floats) -> Floats:
        """Average the values of all units into slices, each item weighing the same."""
        return self.items.total(self.per_item(unit_values)) / self.items.sizes


def has_variants(run: Run) -> bool:
    # As a query, so that a constant column is not first spelt out.
    return bool(run.trials.select((pl.col("variant") != "").any()).item())


def group_trials(first: Run, *others: Run) -> tuple[pl.DataFrame, list[Groups], Groups]:
    """Find the runs' units, and group each run's trials into units and the units into items.

    Runs whose rows already line up get the very same `Groups`.
    """
    varied = any(map(has_variants, (first, *others)))
    key = ["item", "variant"] if varied else ["item"]
    first_keys = first.trials.select(key)
    units = first_keys.unique(maintain_order=True) if first.trials["repeat"].max() else first_keys
    first_codes = None if units.height == first_keys.height else _positions(first_keys, units)
    other_codes: list[pl.Series | None] = []
    for keys in (run.trials.select(key) for run in others):
        codes = None if keys.equals(first_keys) else _positions(keys, units)
        if codes is not None and codes.has_nulls():
            new_keys = keys.filter(codes.is_null())
            new_units = new_keys.unique(maintain_order=True)
            codes.scatter(codes.is_null().arg_true(), _positions(new_keys, new_units) + len(units))
            if first_codes is None:
                first_codes = pl.int_range(units.height, eager=True)
            units = pl.concat([units, new_units])
        other_codes.append(codes)

    items = Groups(units.height)
    if varied:
        names = units.select("item").unique(maintain_order=True)
        items = _as_groups(names.height, _positions(units.select("item"), names))
    lined_up = _as_groups(units.height, first_codes)
    rest = [lined_up if codes is None else _as_groups(units.height, codes) for codes in other_codes]
    return units, [lined_up, *rest], items


def _positions(keys: pl.DataFrame, among: pl.DataFrame) -> pl.Series:
    numbered = among.with_row_index("position")
    return keys.join(numbered, on=keys.columns, how="left", maintain_order="left")["position"]


def _as_groups(size: int, codes: pl.Series | None) -> Groups:
    return Groups(size, None if codes is None else codes.to_numpy().astype(np.intp))
