import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiftmap.comparison.early_stop.referee import Lineup, ScoreToSettle
from shiftmap.comparison.inference import VerdictRule
from shiftmap.stats.sequential import Bounds, Goal, SpendingRule, Wager, estimate_sequentially
from tests.stopping.simulated import (
    SLOW_WHEN_WRONG,
    passed,
    simulate,
    simulate_runs,
    simulate_whole,
)

LARGE, SMALL = SpendingRule(0.05, small_suite=False), SpendingRule(0.05, small_suite=True)
GOAL = Goal(-0.03, 0)


def exact(values):
    return Bounds(*[np.array(values, dtype=float)] * 2)


def wealth(changes, bar):
    """By the definition, with no logs and no arrays."""
    stakes = (0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8)
    return sum(math.prod(1 + s * (d - bar) / (1 + bar) for d in changes) for s in stakes) / 7


def test_the_interval_ends_where_the_evidence_reaches_the_threshold():
    changes = [-1] * 20 + [1] * 4 + [0] * 76
    (found,) = estimate_sequentially(exact(changes), np.ones(100), LARGE)
    negated = [-change for change in changes]
    assert wealth(changes, found.low) == pytest.approx(40)
    assert wealth(negated, -found.high) == pytest.approx(40)
    assert (found.p, found.sign) == (pytest.approx(2 / wealth(negated, 0)), -1)


@pytest.mark.parametrize(("rule", "threshold"), [(LARGE, 40), (SMALL, 100)])
@pytest.mark.parametrize(("change", "gain", "bar"), [(-1, 1, 0), (0, 0, -0.03)])
def test_it_stops_at_the_first_item_past_the_threshold(rule, threshold, change, gain, bar):
    wager = Wager(rule, GOAL)
    wager.take(exact([change] * 1000), np.ones(1000))
    assert wealth([gain] * (wager.items - 1), bar) < threshold < wealth([gain] * wager.items, bar)


def test_a_pass_waits_while_only_drops_have_been_seen():
    wager = Wager(LARGE, GOAL)
    changes = exact(([0] * 59 + [-1]) * 3 + ([0] * 199 + [-1]) * 20)
    wager.take(changes, np.ones(changes.low.size))
    (found,) = estimate_sequentially(changes[: wager.items], np.ones(wager.items), LARGE)
    assert found.sign == -1


@given(st.integers(0, 10**6), st.floats(-0.3, 0.3), st.booleans())
def test_any_order_of_arrival_stops_at_one_item_and_with_a_verdict(seed, shift, skips):
    rng = np.random.default_rng(seed)
    before = rng.random(400)
    scores = (before + shift + rng.normal(0, 0.1, 400)).clip(0, 1)
    weights = 1.0 + skips * rng.integers(0, 2, 400)
    rule = SpendingRule(0.05, small_suite=False, skips=skips)
    whole = Wager(rule, GOAL)
    whole.take(exact(scores - before), weights)
    lineup = Lineup(weights, rule, ScoreToSettle(GOAL, exact(before)))
    for place in np.argsort(np.arange(400) + 30 * (scores < before)):
        lineup.add(0, place, scores[place])
        lineup.advance()
    assert lineup.wagers[0].items == whole.items
    (found,) = estimate_sequentially(
        exact(scores - before)[: whole.items], weights[: whole.items], rule
    )
    assert found.low <= found.mean <= found.high
    assert not whole.settled or VerdictRule(0.03, 0.05).verdict(found) != "inconclusive"


def test_several_samples_get_the_intervals_that_each_would_alone():
    changes, samples = exact([-1, 0, 0, 1, -1, 0] * 20), np.tile([1, 0], 60)
    for code, found in enumerate(estimate_sequentially(changes, np.ones(120), LARGE, samples)):
        (alone,) = estimate_sequentially(changes[samples == code], np.ones(60), LARGE)
        assert (found.low, found.high, found.p) == pytest.approx((alone.low, alone.high, alone.p))


@pytest.mark.heavy
@pytest.mark.parametrize("slow", [1, SLOW_WHEN_WRONG])
@pytest.mark.parametrize(("items", "setting"), [(2000, {}), (1200, {"runs": 1, "older": 0})])
def test_false_verdicts_are_rare(items, setting, slow):
    level, dropped = (
        simulate(1000, items, drop, churn=True, slow=slow, **setting)[0] for drop in (0, 0.03)
    )
    assert (level == "worse").mean() <= 0.025
    assert passed(dropped) <= 0.025


@pytest.mark.heavy
def test_it_saves_calls_at_equal_power():
    power = (simulate(500, 3300, 0.03, churn=True)[0] == "worse").mean()
    assert power > (simulate_whole(500, 2000, 0.03, churn=True) == "worse").mean() - 0.03
    assert simulate(1000, 2000, 0.06)[1].mean() * 5 <= 1250
    assert simulate(300, 2000)[1].mean() * 2 <= 1250


@pytest.mark.heavy
def test_a_small_suite_loses_little_power():
    verdicts, _ = simulate(600, 1200, 0.03, churn=True, runs=1, older=0)
    whole = simulate_whole(600, 1200, 0.03, churn=True)
    assert (verdicts == "worse").mean() > (whole == "worse").mean() - 0.1


def test_a_simulated_drop_stops_a_whole_run_with_history_and_fails_its_gate():
    verdicts, statuses, calls = simulate_runs(1, 2000, 0.2)
    assert (verdicts[0], statuses[0]) == ("worse", 1)
    assert calls[0] < 200


def test_less_is_asked_ahead_as_a_stop_comes_near():
    lineup, reaches = Lineup(np.ones(2000), LARGE, ScoreToSettle(GOAL, exact([1] * 2000))), []
    while not lineup.over:
        place = lineup.taken
        reaches.append(sum(map(lineup.within_reach, range(place, 2000))))
        assert 4 <= reaches[-1] <= max(16, place // 4)
        lineup.add(0, place, 1.0)
        lineup.advance()
    assert (reaches[0], reaches[-1]) == (16, 4)
    assert max(reaches) > 16
