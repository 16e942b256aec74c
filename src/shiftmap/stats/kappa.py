"""Cohen's kappa: how much more two raters agree than chance would have them."""

import numpy as np

from shiftmap.stats.tally import Floats


def find_kappa(first: Floats, second: Floats, weights: Floats) -> float | None:
    """Find the linearly weighted kappa of weighted items; None if neither rater varies.

    On two values this is the plain kappa, as it is on categories given as columns of 0 and 1.
    """
    shares = weights / weights.sum()
    first, second = (ratings.reshape(shares.size, -1) for ratings in (first, second))
    by_chance = 0.0
    for columns in zip(first.T, second.T, strict=True):
        steps, places = np.unique(columns, return_inverse=True)
        one, other = (
            np.bincount(own, shares, steps.size).cumsum() for own in places.reshape(2, -1)
        )
        # Two independent ratings differ by each step that lies between them.
        by_chance += float(np.diff(steps) @ (one * (1 - other) + other * (1 - one))[:-1])
    observed = float(shares @ np.abs(first - second).sum(axis=1))
    return round(1 - observed / by_chance, 12) + 0.0 if by_chance > 1e-12 else None
