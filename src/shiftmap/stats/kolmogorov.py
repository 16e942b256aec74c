"""The two-sample Kolmogorov-Smirnov test, exact with or without ties."""

import numpy as np

from shiftmap.stats.tally import Floats

# Paths less likely than this are dropped, which keeps large samples from costing their square.
_NEGLIGIBLE = 1e-305
_TRIM_EVERY = 64


def ks_test(before: Floats, after: Floats) -> tuple[float, float]:
    """The largest gap between the distribution functions, and its two-sided p-value.

    Every order of the pooled scores is a path on a lattice. The p-value is the chance that a random
    one strays as far, looking only where a run of tied scores ends.
    """
    total = before.size + after.size
    values, counts = np.unique(np.concatenate([before, after]), return_counts=True)
    ends = np.cumsum(counts)
    seen = np.searchsorted(np.sort(after), values, side="right")
    # In whole numbers: the gap times both sizes.
    widest = int(np.abs(seen * total - ends * after.size).max())
    if widest == 0:
        return 0.0, 1.0

    looked_at = set(ends.tolist())
    p, first = 0.0, 0
    chances = np.ones(1)  # of having dealt `first`, `first + 1`, ... scores to `after`
    for step in range(1, int(ends[-2]) + 1):
        dealt = np.arange(first, first + chances.size + 1)
        left = total - step + 1
        to_after = after.size - dealt[:-1]
        wider = np.zeros(chances.size + 1)
        wider[:-1] = chances * (left - to_after) / left
        wider[1:] += chances * to_after / left
        chances = wider
        if step in looked_at:
            strayed = np.abs(dealt * total - step * after.size) >= widest
            p += float(chances[strayed].sum())
            chances[strayed] = 0
        if step % _TRIM_EVERY == 0:
            kept = np.flatnonzero(chances > _NEGLIGIBLE)
            if kept.size == 0:
                break
            first, chances = first + int(kept[0]), chances[kept[0] : kept[-1] + 1]
    return widest / (before.size * after.size), min(1.0, p)
