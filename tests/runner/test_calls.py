"""Order, concurrency, retries and limits."""

import asyncio
import random
import time
from collections import Counter
from dataclasses import replace

import polars as pl
import pytest

from shiftmap import Error
from shiftmap.core.options import RunOptions
from shiftmap.core.target import CallError, Reply
from shiftmap.runner.caller import MOST_TIMEOUTS, OUTAGE
from tests.runner.fakes import Scripted, failing, gather, plan_of


def test_calls_are_shuffled_and_targets_interleaved_but_trials_keep_the_plans_order(store):
    calls = []
    a, b = (Scripted(lambda text, n=n: calls.append((text, n)), name=n) for n in "ab")
    plan = plan_of(100)
    runs = gather(plan, [a, b], store, concurrency=1)
    assert a.asked == b.asked != plan.trials["input"].to_list()
    assert [text for text, _ in calls[::2]] == [text for text, _ in calls[1::2]]
    assert 25 < sum(name == "a" for _, name in calls[::2]) < 75
    assert all(run.trials["output"].equals(plan.trials["input"]) for run in runs)


def test_every_trial_of_every_run_is_its_own_sample(store):
    target = Scripted()
    for _ in range(2):
        gather(plan_of(50), [target, target], store)
    assert len({request.sample for request in target.requests}) == 200


def test_concurrency_is_reached_and_never_passed(store):
    target = Scripted(lambda _: asyncio.sleep(0.002))
    gather(plan_of(60), [target, target], store, concurrency=7)
    assert target.peak == 7


def test_a_cluster_is_given_as_many_calls_as_it_has_workers(store):
    for capacity in (3, 40):
        target = Scripted(lambda _: asyncio.sleep(0.005))
        target.capacity = capacity
        gather(plan_of(100), [target], store)
        assert target.peak == capacity


def test_concurrency_falls_to_the_providers_capacity_and_rises_again(store):
    rng, served, refusals, late_peak = random.Random(0), Counter(), [], 0

    async def script(text):
        nonlocal late_peak
        capacity = 5 if served["all"] < 300 else 1000
        if served["now"] >= capacity:
            refusals.append(text)
            raise CallError("slow down", "throttled", 0.002)
        if rng.random() < 0.1:
            raise CallError("server error", "transient")
        served.update(["now", "all"])
        late_peak = max(late_peak, served["now"])
        await asyncio.sleep(0.003)
        served["now"] -= 1

    (run,) = gather(plan_of(900), [Scripted(script)], store, concurrency=32)
    assert run.trials["output"].null_count() == 0
    assert len(refusals) < 150
    assert late_peak > 15


def test_retry_after_holds_back_every_call_and_is_no_part_of_latency(store):
    times = []

    def script(text):
        times.append(time.monotonic())
        if len(times) <= 4:
            raise CallError("slow down", "throttled", 0.3)

    (run,) = gather(plan_of(20), [Scripted(script)], store, concurrency=4)
    assert min(times[4:]) - times[0] >= 0.3
    assert run.trials["latency"].max() < 0.3


@pytest.mark.parametrize(
    ("failure", "attempts"), [("transient", 4), ("throttled", 4), ("rejected", 1)]
)
def test_retries_are_bounded_and_a_failed_call_is_no_answer(store, failure, attempts):
    target = Scripted(failing(None, failure))
    (run,) = gather(plan_of(2), [target], store, retries=3)
    assert Counter(target.asked) == {"q0": attempts, "q1": attempts}
    assert run.trials.select("output", "error").rows() == [(None, "it broke")] * 2


def test_a_call_times_out(store):
    target = Scripted(lambda _: asyncio.sleep(60))
    (run,) = gather(plan_of(1), [target], store, timeout=0.01)
    assert run.trials["error"].to_list() == ["no answer in 0.01 s"]
    assert len(target.requests) == MOST_TIMEOUTS


@pytest.mark.parametrize("script", [failing(None, "fatal"), failing(None, "throttled", 86_400)])
def test_a_fatal_error_stops_the_run_at_once_and_leaves_no_empty_run(store, script, tmp_path):
    target = Scripted(script)
    with pytest.raises(Error, match="it broke"):
        gather(plan_of(1000), [target], store, concurrency=8)
    assert len(target.requests) <= 8
    assert store.find() == []
    assert list(tmp_path.glob("*.lock")) == []


def test_an_outage_stops_the_run_unfinished(store):
    (run,) = gather(plan_of(1000), [Scripted(failing(None, "transient"))], store, retries=1)
    assert OUTAGE <= run.trials.height <= OUTAGE + 16
    assert run.info.status == "running"


def test_a_target_that_rejects_its_first_calls_stops_the_run_but_not_its_resumption(store):
    good, bad = Scripted(name="a"), Scripted(failing(None), name="b")
    runs = gather(plan_of(300), [good, bad], store)
    assert max(len(good.asked), len(bad.asked)) <= OUTAGE + 16
    assert [run.info.status for run in runs] == ["running", "running"]
    assert gather(plan_of(300), [good, bad], store)[1].trials["error"].count() == 300
    assert len(good.asked) == 300


def test_quick_rejections_do_not_stop_a_target_whose_answers_are_slow(store):
    async def script(text):
        if int(text[1:]) % 2:
            raise CallError("too long", "rejected")
        await asyncio.sleep(0.05)

    (run,) = gather(plan_of(400), [Scripted(script)], store, concurrency=100)
    assert (run.info.status, run.trials["error"].count()) == ("finished", 200)


def test_max_calls_is_exact_and_leaves_whole_pairs(store):
    a, b = gather(plan_of(100), [Scripted(name="a"), Scripted(name="b")], store, max_calls=30)
    assert a.trials["item"].equals(b.trials["item"])
    assert (a.trials.height, a.info.status, a.info.planned_calls) == (15, "running", 100)
    assert "--max-calls" in a.info.notices[0].message


@pytest.mark.parametrize("reported", [0.01, None])
def test_max_cost_counts_calls_in_flight_and_replies_without_usage(store, reported):
    async def script(text):
        await asyncio.sleep(0.002)
        return Reply(text, cost=reported)

    target = Scripted(script, cost=0.01)
    (run,) = gather(plan_of(500), [target], store, max_cost=0.255, concurrency=64)
    assert (len(target.requests), run.info.status) == (25, "running")
    assert target.peak > 1


def test_max_cost_is_refused_when_a_price_is_unknown(store):
    priced, unpriced = Scripted(cost=0.01), Scripted(name="local:model")
    with pytest.raises(Error, match="local:model: its price is unknown"):
        gather(plan_of(5), [priced, unpriced], store, max_cost=1)
    assert not priced.requests
    assert not store.exists()


def test_a_second_round_follows_the_answers_and_resumes_too(store):
    def follow_up(trials):
        assert trials["repeat"].max() == 0
        odd = trials.filter(pl.col("output").str.contains("[13579]$"))
        return odd.select("item", "variant", "input", repeat=1)

    plan = replace(plan_of(10), follow_up=follow_up, most_follow_ups=10)
    (run,) = gather(plan, [Scripted(failing({"q1"}))], store, max_calls=12)
    assert (run.trials.height, run.info.status) == (12, "running")
    target = Scripted()
    (run,) = gather(plan, [target], store)
    assert (len(target.requests), run.info.status) == (4, "finished")
    assert sorted(run.trials.filter(repeat=1)["item"]) == ["q1", "q3", "q5", "q7", "q9"]


@pytest.mark.parametrize(
    "bad",
    [
        {"concurrency": 0},
        {"concurrency": "8"},
        {"timeout": float("nan")},
        {"max_cost": 0},
        {"repeats": 1.5},
        {"fresh": True, "resume": True},
    ],
)
def test_bad_options_are_refused(bad):
    with pytest.raises(Error, match=next(iter(bad))):
        RunOptions(**bad)
