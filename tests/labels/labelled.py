"""Simulated results with a known truth, and draws of labels from them."""

import numpy as np
import polars as pl


def results(a, b, **columns):
    ids = [f"q{number}" for number in range(len(a))]
    return pl.DataFrame({"id": ids, "score_a": 1.0 * a, "score_b": 1.0 * b, **columns})


def labels_of(a, b, chosen=None, versions=("A", "B")):
    chosen = np.arange(len(a)) if chosen is None else np.asarray(chosen)
    ids = [f"q{number}" for number in chosen]
    return pl.concat(
        pl.DataFrame({"id": ids, "version": version, "label": 1.0 * side[chosen]})
        for version, side in zip(versions, (a, b), strict=True)
    )


def level_versions(rng, items=1000, missed=0.15):
    """People's verdicts on two equally good versions, and a scorer's that misses some of B's."""
    a = rng.random(items) < 0.75
    b = np.where(rng.random(items) < 0.2, rng.random(items) < 0.75, a)
    return a, b, b & (rng.random(items) >= missed)


def draw(rng, changes, counts):
    """Draw so many of the items that went down, stayed level and went up."""
    return np.concatenate(
        [
            rng.permutation(np.flatnonzero(np.sign(changes) == sign))[:count]
            for sign, count in zip((-1, 0, 1), counts, strict=True)
        ]
    )
