"""Lining two runs up. A unit is one item in one variant: what both sides were asked."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from shiftmap.core.run import Run
from shiftmap.stats.tally import Booleans, Floats, Integers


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
        """Over the members that are not NaN; NaN for a group with none."""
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
        return np.arange(self.size) if self.codes is None else self.codes

    @cached_property
    def sizes(self) -> Integers:
        if self.codes is None:
            return np.ones(self.size, dtype=np.int8)
        return np.bincount(self.codes, minlength=self.size)

    def pick(self, values: pl.Series) -> pl.Series:
        """Each group's first member's value; null for an empty group."""
        return values if self.codes is None else values.gather(self._first_members)

    @cached_property
    def _first_members(self) -> pl.Series:
        members = self.of_members()
        first = np.full(self.size, members.size)
        np.minimum.at(first, members, np.arange(members.size))
        return pl.Series(first, dtype=pl.UInt32).scatter(np.flatnonzero(self.sizes == 0), None)


@dataclass(frozen=True, eq=False)
class Pairing:
    units: pl.DataFrame  # item and variant: A's units, then those that only B has
    a: Groups  # trials into units
    b: Groups  # the very same object when the rows already line up
    items: Groups  # units into items, which are what is independent


def has_variants(run: Run) -> bool:
    # As a query, so that a constant column is not first spelt out.
    return bool(run.trials.select((pl.col("variant") != "").any()).item())


def pair(a: Run, b: Run) -> Pairing:
    varied = has_variants(a) or has_variants(b)
    key = ["item", "variant"] if varied else ["item"]
    keys_a, keys_b = a.trials.select(key), b.trials.select(key)

    units = _distinct(keys_a) if a.trials["repeat"].max() else keys_a
    codes_a = None if units.height == keys_a.height else _positions(keys_a, units)
    codes_b = codes_a
    if not keys_b.equals(keys_a):
        codes_b = _positions(keys_b, units)
        if codes_b.has_nulls():
            lacking = codes_b.is_null()
            extra = _distinct(keys_b.filter(lacking))
            codes_b.scatter(
                lacking.arg_true(), _positions(keys_b.filter(lacking), extra) + len(units)
            )
            codes_a = pl.int_range(units.height, eager=True) if codes_a is None else codes_a
            units = pl.concat([units, extra])

    items = Groups(units.height)
    if varied:
        names = _distinct(units.select("item"))
        items = _groups(names.height, _positions(units.select("item"), names))
    groups_a = _groups(units.height, codes_a)
    groups_b = groups_a if codes_b is codes_a else _groups(units.height, codes_b)
    return Pairing(units, groups_a, groups_b, items)


def _distinct(keys: pl.DataFrame) -> pl.DataFrame:
    return keys.unique(maintain_order=True)


def _positions(keys: pl.DataFrame, among: pl.DataFrame) -> pl.Series:
    numbered = among.with_row_index("position")
    return keys.join(numbered, on=keys.columns, how="left", maintain_order="left")["position"]


def _groups(size: int, codes: pl.Series | None) -> Groups:
    return Groups(size, None if codes is None else codes.to_numpy().astype(np.intp))
