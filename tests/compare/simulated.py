"""Seeded simulated models, for the tests and for the error rates in the docs."""

import numpy as np
import polars as pl

from shiftmap import Policy, Run
from shiftmap.analysis.compare import compare_runs
from shiftmap.core.run import Provenance

POLICY = Policy(max_listed=0)
FLAKY_DROP = -0.65 * 0.3 * 0.4


def run_of(values, repeats=1, slices=1):
    items = np.repeat(np.arange(len(values) // repeats), repeats)
    trials = pl.DataFrame({"item": items, "tag:category": items % slices}).cast(pl.String)
    trials = trials.with_columns(
        variant=pl.lit(""),
        repeat=pl.int_range(pl.len(), dtype=pl.UInt32) % repeats,
        error=pl.when(pl.Series(np.isnan(values))).then(pl.lit("failed")),
    )
    scores = pl.DataFrame({"value": pl.Series(values, nan_to_null=True)})
    sliced = ("category",) if slices > 1 else ()
    return Run(Provenance("sim", scorer="score", slice_by=sliced), trials, {"score": scores})


def sample(rng, chances, repeats=1, failing=0.0):
    passed = (rng.random(len(chances) * repeats) < np.repeat(chances, repeats)).astype(float)
    return run_of(np.where(rng.random(passed.size) < failing, np.nan, passed), repeats)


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
    return run_of(a.astype(float), slices=20), run_of(b.astype(float), slices=20)


def simulate(runs, make, *settings):
    pairs = (make(np.random.default_rng(seed), *settings) for seed in range(runs))
    return [compare_runs(a, b, POLICY)[0] for a, b in pairs]


def rate(results, verdict):
    return np.mean([result.verdict == verdict for result in results])


def fails_gate(results):
    return np.mean([any(it.status == "failed" for it in result.checks()) for result in results])


def coverage(results, truth):
    return np.mean([result.interval[0] <= truth <= result.interval[1] for result in results])


def finds_the_slice(results):
    return np.mean(
        [any((s.value, s.verdict) == ("0", "worse") for s in it.slices) for it in results]
    )
