"""The paired statistics against independent oracles."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar as statsmodels_mcnemar
from statsmodels.stats.multitest import multipletests

from shiftmap.stats import gaffke
from shiftmap.stats.holm import holm
from shiftmap.stats.paired import (
    estimate,
    items_to_settle,
    mcnemar,
    sign_flip,
    smallest_visible_change,
)
from shiftmap.stats.tally import ValueTally


def one_run(worse, better, items):
    return ValueTally.of([-1] * worse + [1] * better + [0] * (items - worse - better))


def enumerated_p(differences):
    sums = np.array(list(itertools.product([-1, 1], repeat=len(differences)))) @ differences
    return np.mean(np.abs(sums) >= abs(sum(differences)) - 1e-9)


@pytest.mark.parametrize(
    ("counts", "p", "interval"),
    [
        ((6, 0, 50), 0.03125, (-0.2431, -0.0092)),
        ((30, 15, 500), 0.0357, (-0.0589, -0.0019)),
        ((0, 0, 100), 1, (-0.0363, 0.0363)),
    ],
)
def test_known_values(counts, p, interval):
    [found] = estimate(one_run(*counts), one_run(*counts), 0.05)
    assert found.p == pytest.approx(p, abs=5e-5)
    assert (found.low, found.high) == pytest.approx(interval, abs=5e-5)


@given(st.integers(0, 20_000), st.integers(-400, 400))
def test_mcnemar_is_exact_at_any_size(only_a, gap):
    only_b = max(only_a + gap, 0)
    expected = statsmodels_mcnemar([[0, only_a], [only_b, 0]], exact=True).pvalue
    assert mcnemar(only_a, only_b) == pytest.approx(expected, rel=1e-8)


@given(st.lists(st.integers(-5, 5), min_size=1, max_size=11), st.sampled_from([1, 3, 5, 7]))
def test_sign_flip_equals_enumeration(passes, runs):
    differences = (np.array(passes) / runs).round(12)
    assert sign_flip(differences).p == pytest.approx(enumerated_p(differences))


@pytest.mark.parametrize("items", [12, 60, 400, 8000])
def test_sign_flip_of_continuous_scores_agrees_with_random_flips(items):
    rng = np.random.default_rng(items)
    differences = rng.standard_t(3, items) / 20
    differences += 1.8 * differences.std() / items**0.5 - differences.mean()
    flips = rng.choice(np.array([-1, 1], dtype=np.int8), (4000, items))
    expected = np.mean(np.abs(flips @ differences) >= differences.sum())
    assert sign_flip(differences).p == pytest.approx(expected, abs=0.015)


def test_a_few_large_differences_among_many_tiny_ones_are_not_significant():
    tiny = np.random.default_rng(0).normal(0, 1e-5, 6000)
    assert sign_flip(np.concatenate([[1, 1, 1, 1, 1], tiny])).p > 0.05


def test_gaffke_bounds_agree_with_dirichlet_sampling():
    rng = np.random.default_rng(1)
    sample = rng.integers(-5, 4, 40) / 5
    weights = rng.dirichlet(np.ones(41), 100_000)
    low, high = gaffke.intervals(ValueTally.of(sample))
    assert low[0] == pytest.approx(np.quantile(weights @ [*sample, -1], 0.025), abs=0.002)
    assert high[0] == pytest.approx(np.quantile(weights @ [*sample, 1], 0.975), abs=0.002)


@given(st.integers(5, 300), st.floats(0, 1))
def test_a_pass_rate_gets_the_clopper_pearson_interval(items, share):
    passed = round(items * share)
    exact = stats.binomtest(passed, items).proportion_ci()
    found = gaffke.mean_interval([1] * passed + [0] * (items - passed))
    assert found == pytest.approx(tuple(exact), abs=0.004)


def test_the_interval_never_contradicts_mcnemar():
    pairs = list(itertools.product(range(60), repeat=2))
    tallies = [one_run(worse, better, 150) for worse, better in pairs]
    parts = ([getattr(one, name) for one in tallies] for name in ("values", "counts", "sizes"))
    tally = ValueTally(*map(np.concatenate, parts))
    low, high = gaffke.intervals(tally)
    assert [mcnemar(*pair) < 0.05 for pair in pairs] == ((low > 0) | (high < 0)).tolist()


@given(st.lists(st.floats(0, 1), min_size=1, max_size=120))
def test_holm_equals_statsmodels(p):
    small = np.array(p) ** 8
    assert holm(small) == pytest.approx(multipletests(small, method="holm")[1])


@given(st.lists(st.tuples(st.integers(0, 14), st.integers(0, 3)), min_size=1, max_size=50))
def test_discrete_holm_follows_its_definition(slices):
    def exact(worse, differing):
        return min(1, 2 * stats.binom.cdf(min(worse, differing - worse), differing, 0.5))

    reachable = {n: [exact(k, n) for k in range(n + 1)] for n in {sum(part) for part in slices}}
    p = [reachable[worse + better][worse] for worse, better in slices]
    order = np.argsort(p, kind="stable")
    expected, running = np.empty(len(p)), 0
    for rank, test in enumerate(order):
        level = p[test] * (1 + 1e-9)
        total = sum(
            max([q for q in reachable[sum(slices[other])] if q <= level], default=0)
            for other in order[rank:]
        )
        expected[test] = running = max(running, min(1, total))

    flips = [sign_flip(np.array([-1.0, 1.0]), np.array(part, dtype=float)) for part in slices]
    assert holm([flip.p for flip in flips], [flip.attainable for flip in flips]) == pytest.approx(
        expected
    )


def test_identical_runs_need_122_items_for_three_points():
    assert items_to_settle(one_run(0, 0, 100), 0.03, 0.05) == 122


def test_the_smallest_visible_change_is_found_about_four_times_in_five():
    drop = smallest_visible_change(one_run(20, 20, 400))
    draws = np.random.default_rng(2).multinomial(400, [0.05 + drop, 0.05, 0.9 - drop], 2000)
    found = np.mean([mcnemar(worse, better) < 0.05 for worse, better, _ in draws])
    assert 0.75 < found < 0.87
