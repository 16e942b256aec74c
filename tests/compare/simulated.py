"""Seeded simulated models, for the tests and for the error rates in the docs.

Each version is a table of results, and each verdict is that of `shiftmap.compare` under its gate.
"""

import numpy as np
import polars as pl

import shiftmap

FLAKY_DROP = -0.65 * 0.3 * 0.4


def table_of(values, repeats=1, slices=1):
    """Rows with one id are repeats, and NaN is a failed call."""
    items = np.repeat(np.arange(len(values) // repeats), repeats)
    table = pl.DataFrame({"id": items, "score": pl.Series(values, nan_to_null=True)})
    return table.with_columns(category=pl.col("id") % slices) if slices > 1 else table


def sample(rng, chances, repeats=1, failing=0.0):
    passed = (rng.random(len(chances) * repeats) < np.repeat(chances, repeats)).astype(float)
    return table_of(np.where(rng.random(passed.size) < failing, np.nan, passed), repeats)


def suite(rng, items):
    kind = rng.random(items)
    return np.select([kind < 0.65, kind < 0.8], [1, 0], rng.uniform(0.2, 0.95, items))


def unchanged(rng, items, runs_a, runs_b, failing=0.0):
    chances = suite(rng, items)
    return sample(rng, chances, runs_a, failing), sample(rng, chances, runs_b, failing)


def turning_flaky(rng, runs_a, runs_b):
    before = suite(rng, 100)
    after = np.where((before == 1) & (rng.random(100) < 0.3), 0.6, before)
    return sample(rng, before, runs_a), sample(rng, after, runs_b)


def sliced(rng, size, drop):
    first = np.arange(20 * size) % 20 == 0
    worse, better = 0.05 + drop * first, 0.05 + drop / 19 * ~first
    draw = rng.random(first.size)
    a = draw < 1 - better
    b = draw >= worse
    return table_of(a.astype(float), slices=20), table_of(b.astype(float), slices=20)


def breaking(rng, items):
    """A gets every item right, and B each with a chance of 90%."""
    return sample(rng, np.ones(items)), sample(rng, np.full(items, 0.9))


def in_documents(rng, documents, spread, drop):
    """Each version does well or badly on a whole document: items correlate at 0.5.

    A gets 75% right, and B `drop` less. Documents have 16 items, or with `spread` lognormal sizes.
    """
    sizes = np.ceil(16 * rng.lognormal(-(spread**2) / 2, spread, documents)).astype(int)
    owners = np.repeat(np.arange(documents), sizes)
    for mean in (0.75, 0.75 - drop):
        yield sample(rng, rng.beta(mean, 1 - mean, documents)[owners]).with_columns(doc_id=owners)


def lognormal(rng, items, spread, factor, noise=None, highest=None):
    """Scores with no bounds, B's being `factor` times A's on average.

    The versions are independent, or else share each item's level and differ by `noise`. With
    `highest`, the scores are scaled to reach it, so that they happen to fit a usual range.
    """
    if noise is None:
        scores = rng.lognormal(0, spread, (2, items))
    else:
        scores = rng.lognormal(0, spread, items) * rng.lognormal(0, noise, (2, items))
    scores[1] *= factor
    return map(table_of, scores * (highest / scores.max() if highest else 1))


def simulate(runs, make, *settings, **options):
    versions = (make(np.random.default_rng(seed), *settings) for seed in range(runs))
    options = {"gate": True, "max_listed": 0, "behaviour": False, **options}
    return [shiftmap.compare(*tables, **options).result for tables in versions]


def rate(results, verdict):
    return np.mean([result.verdict == verdict for result in results])


def fails_gate(results):
    return np.mean([result.gate.exit_status == 1 for result in results])


def passes_gate(results):
    return np.mean([result.gate.exit_status == 0 for result in results])


def coverage(results, truth):
    return np.mean([result.interval[0] <= truth <= result.interval[1] for result in results])


def finds_the_slice(results):
    return np.mean(
        [any((s.value, s.verdict) == ("0", "worse") for s in result.slices) for result in results]
    )
