import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from shiftmap.stats.two_sample import energy_test, ks_test, smallest_p
from tests.track import simulated

tied = st.lists(st.sampled_from([0, 0.25, 0.3, 1]), min_size=1, max_size=6).map(np.array)


def splits(before, after):
    pool = np.concatenate([before, after])
    for chosen in itertools.combinations(range(pool.size), after.size):
        yield np.delete(pool, chosen), pool[list(chosen)]


def enumerated(statistic, before, after):
    seen = statistic(before, after)
    return np.mean([statistic(*split) >= seen - 1e-9 for split in splits(before, after)])


def widest_gap(before, after):
    return max(abs(np.mean(before <= at) - np.mean(after <= at)) for at in {*before, *after})


@pytest.mark.parametrize("sizes", [(1, 1), (20, 20), (60, 10), (7, 131), (900, 1100)])
@pytest.mark.parametrize("shift", [0, 0.4, 1.5])
def test_ks_agrees_with_scipy_on_untied_data(sizes, shift):
    rng = np.random.default_rng(0)
    before, after = rng.normal(size=sizes[0]), rng.normal(shift, size=sizes[1])
    oracle = stats.ks_2samp(before, after, method="exact")
    assert ks_test(before, after) == pytest.approx((oracle.statistic, oracle.pvalue), 1e-6, 0)


@given(tied, tied)
def test_ks_is_exact_under_ties(before, after):
    oracle = widest_gap(before, after), enumerated(widest_gap, before, after)
    assert ks_test(before, after) == pytest.approx(oracle)


@given(tied, tied)
def test_the_energy_test_agrees_with_enumerating_scipys_distance(before, after):
    exact = enumerated(lambda *sides: stats.energy_distance(*sides) ** 2, before[:5], after[:5])
    found = energy_test([(before[:5].astype(float), after[:5].astype(float))])
    assert found.p == pytest.approx(exact, abs=0.05 if exact > 0.12 else 0.01)
    assert exact >= smallest_p([(before[:5], after[:5])]) - 1e-9


def test_on_pass_or_fail_it_is_fishers_exact_test():
    before, after = np.repeat([1.0, 0], [18, 2]), np.repeat([1.0, 0], [12, 8])
    oracle = stats.fisher_exact([[18, 2], [12, 8]]).pvalue
    assert energy_test([(before, after)]).p == pytest.approx(oracle)


def test_with_one_output_a_prompt_it_is_mcnemars():
    changes = [(1, 0)] * 9 + [(0, 1)] * 2 + [(1, 1)] * 30
    pairs = [(np.array([a], float), np.array([b], float)) for a, b in changes]
    assert energy_test(pairs).p == pytest.approx(stats.binomtest(2, 11).pvalue)


def test_one_prompt_of_many_collapsing_is_seen():
    rng = np.random.default_rng(0)
    pairs = [tuple(simulated.beta(0.8)(rng, 10) for _ in "ab") for _ in range(20)]
    assert energy_test(pairs).p > 0.05
    assert energy_test([*pairs, (np.full(10, 0.9), np.full(10, 0.1))]).p < 0.001


def test_large_samples_are_binned_and_still_tell():
    rng = np.random.default_rng(0)
    before, same, lower = (simulated.beta(mean)(rng, 3000) for mean in (0.8, 0.8, 0.78))
    assert energy_test([(before, lower)], shuffles=999).p < 0.01
    assert energy_test([(before, same)], shuffles=999).p > 0.05


@pytest.mark.heavy
@pytest.mark.parametrize("kind", simulated.UNCHANGED)
@pytest.mark.parametrize(("assertions", "histories"), [(1, 300), (10, 60)])
def test_an_unchanged_model_is_flagged_at_most_5_times_in_100(kind, assertions, histories):
    draw = simulated.UNCHANGED[kind]
    flagged = simulated.measure_false_alarms(draw, histories, assertions=assertions)[..., 0].mean()
    assert flagged <= 0.05 + 2 * (0.05 * 0.95 / (5 * histories)) ** 0.5


@pytest.mark.heavy
@pytest.mark.parametrize("change", simulated.CHANGES)
def test_ten_runs_against_sixty_see_as_much_as_plain_ks_with_twenty(change):
    draws = simulated.CHANGES[change]
    assert simulated.measure_power(*draws, 500) >= simulated.measure_plain_ks_power(*draws, 500)


@pytest.mark.heavy
def test_an_unchanged_model_with_ten_assertions_fails_at_most_5_builds_in_100():
    # Series this long fill the pool and the levels, and let one false alarm lead to others.
    found = simulated.measure_false_alarms(simulated.UNCHANGED["continuous"], 10, 40, assertions=10)
    assert found[..., 1].mean() <= 0.05
