"""Many samples at once, each as its distinct values and how often they occur."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.integer]
Booleans = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Tally:
    """Samples laid end to end. `sizes` has the number of distinct values in each, at least one."""

    values: Floats
    counts: Floats
    sizes: Integers

    @classmethod
    def of(cls, sample: ArrayLike) -> Self:
        values, counts = np.unique(np.asarray(sample, dtype=float), return_counts=True)
        return cls(values, counts.astype(float), np.array([values.size]))

    @property
    def starts(self) -> Integers:
        return np.cumsum(self.sizes) - self.sizes

    def total(self, per_value: Floats) -> Floats:
        """For each sample, the sum over its members."""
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
