"""Sampling cases: seeded, balanced and distinct."""

import hashlib
import json
import random
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

Indexes = NDArray[np.intp]


def sample_cases(
    sizes: Mapping[str, int], count: int, seed: int, total: int = 0
) -> dict[str, Indexes]:
    """For each slot, the value of each case. `count` is at most the product of the sizes.

    A slot's values are dealt in turn, so their counts differ by one at most. Cases that are alike
    so far sit together as they are dealt to, which splits them as evenly as can be, and so leaves
    no two the same. Dealing goes on to `total` cases, at most the largest size, without changing
    the first `count`, so that the longer run stays pairable with the shorter.
    """
    alike = np.zeros(count, np.intp)
    picks = {}
    for name, size in sorted(sizes.items()):
        rng = random.Random(f"{seed}:{name}")
        seats = np.argsort(_shuffled(count, rng)[alike], kind="stable")
        dealt = _shuffled(size, rng)[np.arange(max(count, total)) % size]
        picks[name] = dealt.copy()
        picks[name][seats] = dealt[:count]
        alike = np.unique(alike * size + picks[name][:count], return_inverse=True)[1]
    return picks


def _shuffled(count: int, rng: random.Random) -> Indexes:
    # Only `random()` keeps its sequence between versions, and stored runs must stay pairable.
    return np.argsort([rng.random() for _ in range(count)], kind="stable")


def case_ids(labels: Mapping[str, Sequence[str]], count: int) -> list[str]:
    """From the slots' labels alone, so that rewording a prompt keeps runs pairable."""
    names = sorted(labels)
    cases = ([(name, labels[name][case]) for name in names] for case in range(count))
    return [hashlib.sha256(json.dumps(case).encode()).hexdigest()[:12] for case in cases]
