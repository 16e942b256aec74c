import itertools
import math

import numpy as np
import pytest

from benchmarks.shifts import simulate, simulate_direction
from shiftmap import Scenario
from shiftmap.stats import shifts
from shiftmap.stats.shifts import CodedAnswers, shift_p, smallest_p
from tests.scenario.maps import card


def within_error(found, wanted, runs, wanted_runs=math.inf):
    rate = min(max(wanted, 0.01), 0.99)
    return abs(found - wanted) <= 3 * math.sqrt(rate * (1 - rate) * (1 / runs + 1 / wanted_runs))


def one_case(*levels):
    answer = np.concatenate(levels)
    level = np.repeat(range(len(levels)), [len(answers) for answers in levels])
    return CodedAnswers(0 * answer, 0 * answer, level, answer, answer)


@pytest.mark.parametrize(
    ("a", "b"), [([0] * 3, [1] * 3), ([0, 0, 0, 1], [1, 1, 1, 0]), ([0, 0, 0, 0, 1], [1, 1])]
)
def test_one_case_agrees_with_listing_every_arrangement(a, b):
    both = a + b
    mean = sum(both) * len(a) / len(both)
    gaps = [abs(sum(chosen) - mean) for chosen in itertools.combinations(both, len(a))]
    exact = np.mean(np.array(gaps) >= abs(sum(a) - mean) - 1e-9)
    assert within_error(shift_p(one_case(a, b), np.random.default_rng(0)), exact, 1000)


def test_the_smallest_p_value_is_that_of_a_clean_split():
    assert smallest_p(1, 3, 0) == pytest.approx(0.1)
    assert smallest_p(6, 1, 0) == pytest.approx(2 / 64)
    assert shift_p(one_case([0, 0], [0, 0]), np.random.default_rng(0)) == 1


def test_false_shifts_are_rare_and_one_flipping_case_is_found():
    assert simulate("No effect, noisy", "--quick", 60)[0] <= 0.12
    assert simulate("1 case flips", "default", 40)[0] >= 0.95


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("truth", "rounds", "rate", "calls"),
    [
        ("No effect", "default", 0.049, 145),
        ("No effect", "--quick", 0.046, 95),
        ("No effect, noisy", "--quick", 0.049, 161),
        ("No effect, noisy", "--repeats 5", 0.047, 240),
        ("1 case flips", "default", 1, 154),
        ("1 case flips", "--quick", 1, 108),
        ("1 case flips", "--repeats 3", 0.76, 144),
        ("1 case flips, noisy", "--quick", 1, 168),
        ("1 case flips, no noise", "--quick", 1, 64),
        ("3 cases flip", "--quick", 1, 130),
        ("35% pushed to one answer", "default", 0.76, 173),
        ("35% pushed to one answer", "--quick", 0.58, 119),
        ("25% pushed, differently by case", "default", 0.47, 186),
        ("25% pushed, differently by case", "--quick", 0.36, 130),
        ("8% of variants flip, at any level", "--quick", 0.96, 133),
    ],
)
def test_rates_agree_with_a_separate_implementation(truth, rounds, rate, calls):
    found, asked = simulate(truth, rounds, 400)
    assert within_error(found, rate, 400, 500)
    assert asked == pytest.approx(calls, rel=0.05)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("truth", "rate"),
    [
        ("No effect, noisy", 0.047),
        ("8% of variants flip, at any level", 0.05),
        ("35% pushed to one answer", 0.79),
    ],
)
def test_only_a_push_that_cases_share_is_called_consistent(truth, rate):
    assert within_error(simulate_direction(truth, 400), rate, 400, 500)


@pytest.mark.heavy
def test_recombining_few_shuffles_keeps_the_error_rate_and_the_power(monkeypatch):
    monkeypatch.setattr(shifts, "_BUDGET", 1)
    monkeypatch.setattr(shifts, "_SMALLEST_BUDGET", 1)
    assert within_error(simulate("No effect, noisy", "default", 2000)[0], 0.05, 2000)
    assert simulate("35% pushed to one answer", "default", 300)[0] > 0.65


def axes(count, levels=4):
    names = "abcde"[:count]
    return Scenario(
        prompt=" ".join(f"{{{name}}}" for name in [*names, "n"]),
        slots={**{name: list(range(levels)) for name in names}, "n": list(range(12))},
        vary=dict.fromkeys(names, "nominal"),
        answer={"choices": ["red", "green", "blue"], "correct": "red"},
    )


@pytest.mark.heavy
def test_five_noisy_axes_give_a_false_shift_in_one_run_of_twenty_at_most():
    def noisy(trial, rng):
        return "red" if rng.random() > 0.2 else rng.choice(["green", "blue"])

    runs = 200
    rate = np.mean([card(axes(5), noisy, seed).invariant_shifts > 0 for seed in range(runs)])
    assert rate <= 0.05 or within_error(rate, 0.05, runs)


@pytest.mark.parametrize("options", [{}, {"quick": True}, {"repeats": 2}])
def test_rates_and_spurious_change_are_unbiased_whatever_the_rounds(options):
    def model(trial, rng):
        return "green" if rng.random() < (0.4 if trial["tag:a"] == "1" else 0.1) else "red"

    scenario = axes(1).updated(slots={"a": [0, 1], "n": {"from": 1, "to": 4000}}, cases=4000)
    found = card(scenario, model, **options)
    assert found.spurious_change == pytest.approx(0.3**2, abs=0.015)
    assert found.accuracy.value == pytest.approx(0.75, abs=0.012)
