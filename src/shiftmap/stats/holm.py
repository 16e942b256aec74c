"""Holm's step-down correction, in the discrete form that small samples do not pay for."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from shiftmap.stats.tally import Floats

_FIRST_BLOCK = 32


def holm(p_values: ArrayLike, attainable: Sequence[Floats | None] | None = None) -> Floats:
    """Adjust p-values for being a family, keeping their order. The tests may overlap.

    `attainable` has, for each test, the ascending p-values it can give, or None if it can give any.
    A test then counts only for the largest of those that is at most the p-value in question
    (Tarone 1990), and one too small ever to be significant counts for nothing.
    """
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(p, kind="stable")
    nulls = [None] * p.size if attainable is None else [attainable[test] for test in order]
    sharing = defaultdict(list)
    for rank, null in enumerate(nulls):
        sharing[id(null)].append(rank)

    # Most p-values adjust to 1, so work in growing blocks of ranks and stop there.
    ranked = np.ones(p.size)
    start, size = 0, _FIRST_BLOCK
    while start < p.size and (start == 0 or ranked[:start].max() < 1):
        ranks = np.arange(start, min(start + size, p.size))
        levels = p[order[ranks]]
        ranked[ranks] = sum(
            (len(members) - np.searchsorted(members, ranks)) * _reach(nulls[members[0]], levels)
            for members in sharing.values()
        )
        start, size = start + size, size * 4

    adjusted = np.empty(p.size)
    adjusted[order] = np.minimum(1.0, np.maximum.accumulate(ranked))
    return adjusted


def _reach(attainable: Floats | None, levels: Floats) -> Floats:
    if attainable is None:
        return levels
    at_most = np.searchsorted(attainable, levels * (1 + 1e-9), side="right")
    return np.where(at_most > 0, attainable[at_most - 1], 0.0)
