"""Error rates and power of the whole analysis, on seeded simulated models."""

import math

import numpy as np
import polars as pl
import pytest

from shiftmap import Policy, Run
from shiftmap.analysis.compare import compare_all, compare_runs
from shiftmap.core.run import Provenance
from shiftmap.stats import gaffke
from shiftmap.stats.tally import Tally
from tests.conftest import HEAVY

RUNS = 500 if HEAVY else 30
POLICY = Policy(max_listed=0)


def error(rate):
    """Three standard errors of a rate over RUNS simulations."""
    return 3 * math.sqrt(rate * (1 - rate) / RUNS) + 0.5 / RUNS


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


def simulate(make):
    return [compare_runs(*make(np.random.default_rng(seed)), POLICY)[0] for seed in range(RUNS)]


def rate(results, verdict):
    return np.mean([result.verdict == verdict for result in results])


def fails_gate(results):
    return np.mean([any(it.status == "failed" for it in result.checks()) for result in results])


@pytest.mark.parametrize(
    ("items", "runs_a", "runs_b", "failing"),
    [(300, 1, 1, 0), (100, 5, 5, 0), (100, 5, 1, 0), (100, 3, 3, 0.01)],
)
def test_an_unchanged_model_is_rarely_worse_and_its_interval_covers(items, runs_a, runs_b, failing):
    def make(rng):
        chances = suite(rng, items)
        return sample(rng, chances, runs_a, failing), sample(rng, chances, runs_b, failing)

    results = simulate(make)
    assert rate(results, "worse") <= 0.025 + error(0.025)
    assert np.mean([it.interval[0] <= 0 <= it.interval[1] for it in results]) >= 0.95 - error(0.05)


@pytest.mark.parametrize(("items", "runs_a"), [(200, 5), (20, 10)])
def test_unequal_repeats_do_not_skew_the_verdict(items, runs_a):
    chances = np.full(items, 0.95)
    results = simulate(lambda rng: (sample(rng, chances, runs_a), sample(rng, chances)))
    assert {result.test for result in results} == {"Gaffke"}
    assert max(rate(results, "worse"), rate(results, "better")) <= 0.025 + error(0.025)


@pytest.mark.parametrize(
    ("runs_a", "runs_b", "power"), [(1, 1, 0.417), (3, 3, 0.835), (5, 5, 0.937), (5, 1, 0.514)]
)
def test_power_and_coverage_when_sure_items_turn_flaky(runs_a, runs_b, power):
    def make(rng):
        before = suite(rng, 100)
        after = np.where((before == 1) & (rng.random(100) < 0.3), 0.6, before)
        return sample(rng, before, runs_a), sample(rng, after, runs_b)

    results = simulate(make)
    assert rate(results, "worse") == pytest.approx(power, abs=error(power))
    covered = [it.interval[0] <= -0.078 <= it.interval[1] for it in results]
    assert np.mean(covered) >= 0.95 - error(0.05)


def test_flaky_items_stay_in_the_verdict():
    def make(rng):
        kind = rng.random(200)
        before = np.where(kind < 0.05, 0, 1)
        return sample(rng, before, 10), sample(rng, np.where(kind > 0.6, 0.6, 1), 10)

    results = simulate(make)
    assert rate(results, "worse") >= 0.992 - error(0.992)
    # The table without them points the other way.
    assert all(it.contingency.only_b >= it.contingency.only_a for it in results)


def sliced(rng, size, drop):
    first = np.arange(20 * size) % 20 == 0
    worse, better = 0.05 + drop * first, 0.05 + drop / 19 * ~first
    draw = rng.random(first.size)
    a = draw < 1 - better
    b = draw >= worse
    return run_of(a.astype(float), slices=20), run_of(b.astype(float), slices=20)


@pytest.mark.parametrize("size", [50, 200])
def test_twenty_slices_and_the_whole_fail_an_unchanged_model_at_most_5_percent(size):
    assert fails_gate(simulate(lambda rng: sliced(rng, size, 0))) <= 0.05 + error(0.05)


@pytest.mark.parametrize(
    ("size", "drop", "power"), [(50, 0.2, 0.5), (100, 0.2, 0.84), (25, 0.3, 0.53)]
)
def test_one_bad_slice_under_a_flat_total_is_found(size, drop, power):
    results = simulate(lambda rng: sliced(rng, size, drop))
    found = [any(s.value == "0" and s.verdict == "worse" for s in it.slices) for it in results]
    assert np.mean(found) == pytest.approx(power, abs=error(power))


def test_unchanged_graded_scores_are_rarely_worse():
    def make(rng):
        level = rng.uniform(0.3, 0.9, 40)
        return [run_of(rng.beta(8 * level, 8 * (1 - level))) for _ in "ab"]

    assert rate(simulate(make), "worse") <= 0.025 + error(0.025)


def test_a_drop_of_the_margin_is_rarely_called_no_worse():
    def make(rng):
        draw = rng.random(600)
        return run_of((draw < 0.98).astype(float)), run_of((draw >= 0.05).astype(float))

    results = simulate(make)
    assert rate(results, "no_worse") + rate(results, "better") <= 0.025 + error(0.025)


def test_five_unchanged_versions_share_the_error_rate():
    def worse(rng):
        chances = np.full(200, 0.7)
        return compare_all([sample(rng, chances) for _ in range(5)], POLICY)[0].verdict == "worse"

    assert np.mean([worse(np.random.default_rng(seed)) for seed in range(RUNS)]) <= 0.025 + error(
        0.025
    )


@pytest.mark.parametrize("items", [10, 20, 50])
def test_one_run_intervals_cover_at_least_95_percent_by_enumeration(items):
    from scipy.stats import multinomial

    tables = np.array(
        [(b, c, items - b - c) for b in range(items + 1) for c in range(items + 1 - b)], dtype=float
    )
    tally = Tally(np.tile([-1.0, 1.0, 0.0], len(tables)), tables.ravel(), np.full(len(tables), 3))
    low, high = gaffke.intervals(tally)
    for differing in (0.02, 0.05, 0.1, 0.2, 0.3, 0.5):
        for worse in (0.5, 0.6, 0.75, 0.9, 0.99):
            shares = [differing * worse, differing * (1 - worse), 1 - differing]
            truth = shares[1] - shares[0]
            assert (
                multinomial.pmf(tables, items, shares) @ ((low <= truth) & (truth <= high)) >= 0.95
            )
