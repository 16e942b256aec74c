"""pass^k: the chance that an item is right in every one of k tries (Yao et al. 2024, tau-bench)."""

from collections.abc import Iterator

import numpy as np

from shiftmap.stats.tally import Floats, Integers

_LARGEST_K = 10


def list_pass_chances(tries: Integers, passes: Integers) -> Iterator[Floats]:
    """Give each item's pass^1, pass^2 and so on, up to the tries that most have, if two or more.

    With c passes in n tries, C(c, k) / C(n, k) is unbiased. An item with fewer than k has NaN.
    """
    largest = min(int(np.median(tries[tries > 0])), _LARGEST_K) if tries.any() else 0
    chances = np.ones(tries.size)
    for k in range(largest if largest > 1 else 0):
        chances = chances * np.maximum(passes - k, 0) / np.where(tries > k, tries - k, np.nan)
        yield chances
