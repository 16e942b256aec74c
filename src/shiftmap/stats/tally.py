"""Many samples at once, each as its distinct values and how often they occur."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.integer]
Booleans = NDArray[np.bool_]

# Continuous scores are rounded to this many binary digits (about four decimal ones) once they
# take more values than this, which bounds the interval's work and moves it by next to nothing.
_MOST_DISTINCT, _DIGITS_KEPT = 2_000, 13


@dataclass(frozen=True, eq=False)
class ValueTally:
    """Samples laid end to end. `sizes` has the number of distinct values in each, at least one."""

    values: Floats
    counts: Floats
    sizes: Integers

    @classmethod
    def of(cls, values: ArrayLike, samples: Integers | None = None) -> Self:
        """Tally one sample, or several: `samples` numbers each value's, from 0 with no gaps."""
        members = np.asarray(values, dtype=float)
        distinct, counts = np.unique(members, return_counts=True)
        if samples is None:
            return cls(distinct, counts.astype(float), np.array([distinct.size]))
        pairs = np.searchsorted(distinct, members)
        pairs += samples.astype(np.int64, copy=False) * distinct.size
        pairs, counts = np.unique(pairs, return_counts=True)
        sizes = np.bincount(pairs // distinct.size)
        return cls(distinct[pairs % distinct.size], counts.astype(float), sizes)

    @classmethod
    def rounded(cls, values: Floats, samples: Integers | None = None) -> Self:
        """Tally as `of` does, after rounding the values if very many of them differ."""
        tally = cls.of(values, samples)
        if tally.values.size <= _MOST_DISTINCT or np.unique(tally.values).size <= _MOST_DISTINCT:
            return tally
        fraction, exponent = np.frexp(values)
        digits = np.rint(fraction * 2**_DIGITS_KEPT)
        return cls.of(np.ldexp(digits, exponent - _DIGITS_KEPT), samples)

    @cached_property
    def starts(self) -> Integers:
        return np.cumsum(self.sizes) - self.sizes

    def total(self, per_value: Floats) -> Floats:
        """Sum over the members of each sample."""
        return np.add.reduceat(self.counts * per_value, self.starts)

    @property
    def members(self) -> Floats:
        return np.add.reduceat(self.counts, self.starts)

    @property
    def means(self) -> Floats:
        return self.total(self.values) / self.members

    def samples(self) -> list[tuple[Floats, Floats]]:
        cuts = self.starts[1:]
        return list(zip(np.split(self.values, cuts), np.split(self.counts, cuts), strict=True))
