"""Error rates and power of the whole analysis, on seeded simulated models."""

import math

import numpy as np
import pytest

from shiftmap.stats import gaffke
from shiftmap.stats.tally import ValueTally
from tests.compare.simulated import (
    FLAKY_DROP,
    breaking,
    coverage,
    fails_gate,
    finds_the_slice,
    lognormal,
    passes_gate,
    rate,
    sample,
    simulate,
    sliced,
    table_of,
    turning_flaky,
    unchanged,
)
from tests.conftest import HEAVY

pytestmark = pytest.mark.heavy

RUNS = 400 if HEAVY else 30


def error(rate):
    """Three standard errors of a rate over RUNS simulations."""
    return 3 * math.sqrt(rate * (1 - rate) / RUNS) + 0.5 / RUNS


@pytest.mark.parametrize(
    ("items", "runs_a", "runs_b", "failing"),
    [(300, 1, 1, 0), (100, 5, 5, 0), (100, 5, 1, 0), (100, 3, 3, 0.01)],
)
def test_an_unchanged_model_is_rarely_worse_and_its_interval_covers(items, runs_a, runs_b, failing):
    results = simulate(RUNS, unchanged, items, runs_a, runs_b, failing)
    assert rate(results, "worse") <= 0.025 + error(0.025)
    assert coverage(results, 0) >= 0.95 - error(0.05)


@pytest.mark.parametrize(("items", "runs_a"), [(200, 5), (20, 10)])
def test_unequal_repeats_do_not_skew_the_verdict(items, runs_a):
    chances = np.full(items, 0.95)
    results = simulate(RUNS, lambda rng: (sample(rng, chances, runs_a), sample(rng, chances)))
    assert {result.test for result in results} == {"Gaffke"}
    assert max(rate(results, "worse"), rate(results, "better")) <= 0.025 + error(0.025)


@pytest.mark.parametrize(
    ("runs_a", "runs_b", "power"), [(1, 1, 0.417), (3, 3, 0.835), (5, 5, 0.937), (5, 1, 0.514)]
)
def test_power_and_coverage_when_sure_items_turn_flaky(runs_a, runs_b, power):
    results = simulate(RUNS, turning_flaky, runs_a, runs_b)
    assert rate(results, "worse") == pytest.approx(power, abs=error(power))
    assert coverage(results, FLAKY_DROP) >= 0.95 - error(0.05)


def test_flaky_items_stay_in_the_verdict():
    def make(rng):
        kind = rng.random(200)
        before = np.where(kind < 0.05, 0, 1)
        return sample(rng, before, 10), sample(rng, np.where(kind > 0.6, 0.6, 1), 10)

    results = simulate(RUNS, make)
    assert rate(results, "worse") >= 0.992 - error(0.992)
    # The table without them points the other way.
    assert all(result.contingency.only_b >= result.contingency.only_a for result in results)


@pytest.mark.parametrize("size", [50, 200])
def test_twenty_slices_and_the_whole_fail_an_unchanged_model_at_most_5_percent(size):
    assert fails_gate(simulate(RUNS, sliced, size, 0)) <= 0.05 + error(0.05)


@pytest.mark.parametrize(
    ("size", "drop", "power"), [(50, 0.2, 0.5), (100, 0.2, 0.84), (25, 0.3, 0.53)]
)
def test_one_bad_slice_under_a_flat_total_is_found(size, drop, power):
    results = simulate(RUNS, sliced, size, drop)
    assert finds_the_slice(results) == pytest.approx(power, abs=error(power))


def test_unchanged_graded_scores_are_rarely_worse():
    def make(rng):
        level = rng.uniform(0.3, 0.9, 40)
        return [table_of(rng.beta(8 * level, 8 * (1 - level))) for _ in "ab"]

    assert rate(simulate(RUNS, make), "worse") <= 0.025 + error(0.025)


def test_a_drop_of_the_margin_is_rarely_called_no_worse():
    def make(rng):
        draw = rng.random(600)
        return table_of((draw < 0.98).astype(float)), table_of((draw >= 0.05).astype(float))

    results = simulate(RUNS, make)
    assert rate(results, "no_worse") + rate(results, "better") <= 0.025 + error(0.025)


def test_four_unchanged_versions_share_the_error_rate():
    results = simulate(RUNS, lambda rng: [sample(rng, np.full(60, 0.7)) for _ in range(4)])
    assert rate(results, "worse") <= 0.025 + error(0.025)


@pytest.mark.parametrize("items", [10, 20, 30])
def test_a_small_suite_rarely_passes_a_10_point_drop(items):
    assert passes_gate(simulate(RUNS, breaking, items)) <= 0.05 + error(0.05)


@pytest.mark.parametrize(
    ("spread", "factor", "highest"), [(1.5, 0.8, None), (1, 0.8, 90), (1, 1.2, 0.9)]
)
def test_a_20_percent_drop_in_unbounded_scores_rarely_passes(spread, factor, highest):
    settings = (300, spread, factor, None, highest)
    results = simulate(RUNS, lognormal, *settings, lower_is_better=factor > 1)
    assert passes_gate(results) <= 0.025 + error(0.025)


@pytest.mark.parametrize("items", [10, 20, 50])
def test_one_run_intervals_cover_at_least_95_percent_by_enumeration(items):
    from scipy.stats import multinomial

    tables = np.array(
        [(b, c, items - b - c) for b in range(items + 1) for c in range(items + 1 - b)], dtype=float
    )
    tally = ValueTally(
        np.tile([-1.0, 1.0, 0.0], len(tables)), tables.ravel(), np.full(len(tables), 3)
    )
    low, high = gaffke.intervals(tally)
    for differing in (0.02, 0.05, 0.1, 0.2, 0.3, 0.5):
        for worse in (0.5, 0.6, 0.75, 0.9, 0.99):
            shares = [differing * worse, differing * (1 - worse), 1 - differing]
            truth = shares[1] - shares[0]
            assert (
                multinomial.pmf(tables, items, shares) @ ((low <= truth) & (truth <= high)) >= 0.95
            )
