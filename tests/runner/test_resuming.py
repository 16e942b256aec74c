"""Which answers a command may reuse: all that were paid for, and none that are stale."""

import asyncio
from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shiftmap import Error, Store
from shiftmap.core.options import RunOptions
from shiftmap.runner import identity
from shiftmap.runner.collect import collecting
from shiftmap.store import claims
from tests.runner.fakes import Scripted, collect, failing, gather, plan_of

PLAN = plan_of(20)
QUIET = RunOptions(progress=False)


def calls_made(store, plan=PLAN, target=None, **options):
    target = target or Scripted()
    gather(plan, [target], store, **options)
    return len(target.requests)


@settings(max_examples=8)
@given(st.lists(st.integers(1, 12), max_size=3))
def test_however_it_is_cut_up_each_trial_is_paid_for_once(tmp_path_factory, limits):
    with Store(tmp_path_factory.mktemp("cut") / "store.db") as store:
        target = Scripted()
        for limit in [*limits, None]:
            runs = gather(PLAN, [target, target], store, max_calls=limit)
    assert sorted(target.asked) == sorted(PLAN.trials["input"].to_list() * 2)
    assert [(run.info.id, run.info.status) for run in runs] == [(1, "finished"), (2, "finished")]


def test_a_finished_run_is_never_reused(store):
    assert [calls_made(store), calls_made(store), calls_made(store, resume=True)] == [20, 20, 20]


def test_fresh_starts_over_and_gives_up_the_unfinished_run(store):
    calls_made(store, max_calls=5)
    assert [calls_made(store, fresh=True), calls_made(store)] == [20, 20]
    assert store.load(1).trials.height == 5


@pytest.mark.parametrize(
    "change",
    [
        {"plan": plan_of(21)},
        {"plan": replace(PLAN, trials=PLAN.trials.with_columns(system=pl.lit("Be brief.")))},
        {"plan": replace(PLAN, schema={"type": "object"})},
        {"target": Scripted(fingerprint="2")},
        {"version": "v2"},
        {"project": "other"},
        {"spared": (1,)},
    ],
)
def test_anything_changed_is_not_resumed(store, change):
    calls_made(store, max_calls=5)
    assert calls_made(store, **change) >= 20


def test_a_python_target_is_not_resumed_at_another_commit(store, monkeypatch):
    for name, expected in (("python:app.py:ask", 20), ("openai:model", 15)):
        monkeypatch.setattr(identity, "git_commit", lambda: "before")
        calls_made(store, target=Scripted(name=name), max_calls=5)
        monkeypatch.setattr(identity, "git_commit", lambda: "after")
        assert calls_made(store, target=Scripted(name=name)) == expected


def test_a_bare_callable_resumes_only_on_request(store):
    calls_made(store, target=Scripted(fingerprint=None), max_calls=5)
    assert calls_made(store, target=Scripted(fingerprint=None)) == 20
    assert calls_made(store, target=Scripted(fingerprint=None), resume=True) == 15


def test_after_failed_calls_only_those_are_asked_of_either_target(store):
    gather(PLAN, [Scripted(name="a"), Scripted(failing({"q3", "q4"}), name="b")], store)
    a, b = Scripted(name="a"), Scripted(name="b")
    runs = gather(PLAN, [a, b], store)
    assert (a.asked, sorted(b.asked)) == ([], ["q3", "q4"])
    assert [run.trials["output"].null_count() for run in runs] == [0, 0]
    assert [run.info.notices[0].code for run in runs] == ["resumed"] * 2


def test_the_finished_side_is_not_reused_by_another_command(store):
    gather(PLAN, [Scripted(name="a"), Scripted(failing({"q3"}), name="b")], store)
    a = Scripted(name="a")
    gather(PLAN, [a, Scripted(name="c")], store)
    assert len(a.requests) == 20


def test_a_call_that_always_fails_does_not_keep_a_run_standing_in_for_new_ones(store):
    made = [calls_made(store, target=Scripted(failing({"q3"}))) for _ in range(3)]
    assert made == [20, 1, 20]


def test_a_run_that_mostly_failed_stays_resumable(store):
    broken = failing({f"q{number}" for number in range(15)})
    assert [calls_made(store, target=Scripted(broken)) for _ in range(3)] == [20, 15, 15]


@pytest.mark.parametrize(
    "later", [(claims, "RETRY_WITHIN", timedelta(0)), (identity, "git_commit", lambda: "next")]
)
def test_an_old_run_with_failed_calls_is_resumed_only_on_request(store, monkeypatch, later):
    calls_made(store, target=Scripted(failing({"q3"})))
    monkeypatch.setattr(*later)
    assert [calls_made(store), calls_made(store, resume=True)] == [20, 1]


def test_a_pinned_run_is_never_changed(store):
    calls_made(store, target=Scripted(failing({"q3"})))
    store.pin(1)
    assert calls_made(store, resume=True) == 20


def test_a_fatal_error_on_one_target_keeps_the_others_answers(store):
    good = Scripted(lambda _: asyncio.sleep(0.02), name="good")
    with pytest.raises(Error):
        gather(PLAN, [good, Scripted(failing(None, "fatal"), name="typo")], store)
    assert 0 < len(good.requests) < 20
    runs = gather(PLAN, [good, Scripted(name="mended")], store)
    assert len(good.requests) == 20
    assert [info.id for info in store.together_with(1)] == [run.info.id for run in runs]


def test_a_crash_after_the_calls_costs_nothing(store):
    async def crash():
        async with collecting(PLAN, [Scripted()], store, QUIET):
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        asyncio.run(crash())
    assert [calls_made(store), calls_made(store)] == [0, 20]


def test_an_interrupt_during_scoring_costs_nothing(store):
    async def interrupted():
        async with collecting(PLAN, [Scripted()], store, QUIET):
            asyncio.current_task().cancel()

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(interrupted())
    assert calls_made(store) == 0


def test_cancelling_waits_for_the_calls_in_flight(store):
    async def cancelled():
        target = Scripted(lambda _: asyncio.sleep(0.1))
        task = asyncio.create_task(collect(PLAN, [target], store, QUIET))
        while target.in_flight < 16:
            await asyncio.sleep(0.001)
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancelled())
    assert calls_made(store) == 4
