"""What a series of builds gives: pooled baselines, creep, and repeated outputs."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import shiftmap
from shiftmap.api.history import show
from shiftmap.evaluation import trends
from tests.track.conftest import evaluate
from tests.track.simulated import evaluate_scores

pytestmark = pytest.mark.heavy


def evaluate_prompts(failing, prompts=25, **options):
    def model(text):
        return "no" if int(text) < failing else "sorry"

    return evaluate(model, prompt=[str(number) for number in range(prompts)], runs=1, **options)


def spread_around(mean):
    return mean + np.linspace(-0.1, 0.1, 20)


def test_a_fall_whose_interval_excludes_zero_is_undecided_each_time():
    evaluate_prompts(0)
    for _ in range(2):
        result = evaluate_prompts(5, gate=True)
        assert (result.status, result.exit_status) == ("undecided", 3)
        assert result.uq.baseline_comparison.interval[1] < 0
    assert evaluate_prompts(5, margin=10).status == "undecided"
    assert evaluate_prompts(5, margin=45).passed
    assert show().passed


def test_a_fall_spread_over_several_assertions_does_not_pass():
    evaluate_scores(np.ones((20, 3)))
    scores = np.ones((20, 3))
    scores[np.arange(9), np.arange(9) % 3] = 0
    assert evaluate_scores(scores).status == "undecided"


@pytest.mark.parametrize("options", [{}, {"compare_against": 1}])
@pytest.mark.parametrize(("failing", "status"), [(4, "passed"), (7, "failed")])
def test_the_same_outputs_get_the_same_result(failing, status, options):
    evaluate_prompts(0)
    results = [evaluate_prompts(failing, min_pass_rate=0, **options) for _ in range(3)]
    assert [result.status for result in results] == [status] * 3


def test_creep_is_measured_from_the_best_level_and_outlasts_pruning():
    means = [0.65, 0.9, 0.89, 0.88, 0.87, 0.86, 0.84, 0.82, 0.8]
    *_, last = [evaluate_scores(spread_around(mean)) for mean in means]
    creep = last.uq.baseline_comparison.creep
    assert (last.status, creep.since_run_id) == ("failed", 2)
    assert show(last.run_id).to_dict() == last.to_dict()
    assert 2 not in trends.prune(keep=2)
    assert evaluate_scores(spread_around(0.79)).uq.baseline_comparison.creep.since_run_id == 2


def test_each_assertion_has_a_level_of_its_own():
    means = [(0.6, 0.9), (0.9, 0.88), (0.9, 0.86)]
    *_, last = [evaluate_scores([pair] * 20) for pair in means]
    (crept,) = [shift for shift in last.uq.baseline_comparison.assertions if shift.creep]
    assert (last.status, crept.name, crept.creep.since_run_id) == ("failed", "score 1", 1)


def test_one_lucky_run_does_not_fail_the_builds_after_it():
    means = [0.8, 0.801, 0.802, 0.85, 0.799, 0.798]
    results = [evaluate_scores(spread_around(mean)) for mean in means]
    assert results[3].uq.baseline_comparison.direction == "improvement"
    assert all(result.passed for result in results)
    assert (results[-1].baseline.run_id, results[-1].baseline.pooled_run_ids) == (5, [2, 3, 4])


def test_a_changed_system_prompt_starts_a_new_pool():
    def run(system):
        return evaluate(lambda text, system: "sorry", system=system).baseline

    baselines = [run(system) for system in ("kind", "kind", "brief", "brief")]
    assert [baseline.pooled_run_ids for baseline in baselines[1:]] == [[], [1], []]


def test_a_creep_that_the_first_release_recorded_is_shown_again():
    *_, last = [evaluate_scores([score] * 20) for score in (0.9, 0.88, 0.86)]
    with closing(sqlite3.connect(shiftmap.Store().name)) as database, database:
        for run_id, ids in {1: [], 2: [], 3: [1, 2]}.items():
            update = "UPDATE evaluations SET creep_ids = ? WHERE run_id = ?"
            database.execute(update, (json.dumps(ids), run_id))
    assert show(3).to_dict() == last.to_dict()
    assert evaluate_scores([0.85] * 20).uq.baseline_comparison.creep.since_run_id == 1


@pytest.mark.parametrize(
    ("outlier", "fall", "status"), [(300, 12, "failed"), (1000, 12, "failed"), (300, 2, "passed")]
)
def test_an_outlier_does_not_widen_the_margin_of_unbounded_scores(outlier, fall, status):
    def run(fall):
        rewards = iter([*(120 - fall + np.linspace(-1, 1, 39)), outlier])
        reward = {"type": "function", "function": lambda output: float(output), "threshold": 50}
        return evaluate(lambda text: str(next(rewards)), [reward], runs=40)

    run(0)
    result = run(fall)
    assert result.uq.baseline_comparison.significant
    assert result.status == show().status == status


@pytest.mark.parametrize("outliers", [(100_000, 100_000), (120, 100_000), (100_000, 80)])
def test_a_huge_score_does_not_hide_a_fall_of_all_the_others(outliers):
    def evaluate_rewards(outlier, usual):
        rewards = iter([outlier, *(usual + number % 9 for number in range(39))])
        reward = {"type": "function", "function": lambda output: float(output), "threshold": 50}
        return shiftmap.evaluate(
            "Go.", lambda _: str(next(rewards)), [reward], runs=40, concurrency=1, name="rewards"
        )

    evaluate_rewards(outliers[0], 120)
    assert evaluate_rewards(outliers[1], 80).status == "failed"
