import asyncio
import json
import time

import pytest
from typer.testing import CliRunner

import shiftmap
from shiftmap import Error, Store
from shiftmap.api.history import show
from shiftmap.core.target import CallError
from tests.runner.fakes import Scripted

pytestmark = pytest.mark.heavy

DECISIVE = ("verdict", "interval", "delta", "p_value", "alpha", "test", "slices", "stopping")


def dataset(items):
    return [
        {"id": f"q{n}", "input": str(n), "expected": "yes", "category": f"c{n % 2}"}
        for n in range(items)
    ]


def model(wrong=lambda n: False, fails=lambda n: False, name="model", **more):
    def script(text):
        if fails(int(text)):
            raise CallError("it broke", "rejected")
        return "no" if wrong(int(text)) else "yes"

    return Scripted(script, name=f"fake:{name}", **more)


def every(step, offset=0):
    return lambda n: n % step == offset


def run(items, target, **options):
    rows = dataset(items) if isinstance(items, int) else items
    return shiftmap.run(rows, target, progress=False, **options)


def early(items, target, **options):
    return run(items, target, **{"against": "v1", "stop_early": True, **options})


def decided(comparison):
    return {name: getattr(comparison, name) for name in DECISIVE}


def with_history(items):
    """Two older versions and three runs of v1, which is wrong on a tenth of the items."""
    for offset in (1, 2):
        run(items, model(every(10, offset)), version=f"v0.{offset}")
    for _ in range(3):
        run(items, model(every(10)), version="v1")


def test_a_drop_stops_it_and_the_store_gives_the_same_verdict():
    run(600, model(), version="v1")
    target = model(every(3), cost=0.01)
    report = early(600, target, version="v2", gate=True)
    found, (summary,) = report.comparison, report.runs
    assert (found.verdict, found.test, report.exit_status) == ("worse", "sequential", 1)
    assert found.interval[0] < -1 / 3 < found.interval[1] < 0
    assert found.compared <= len(target.asked) == summary.calls <= found.compared + 16
    assert (summary.status, summary.score) == ("stopped_early", found.b.score)
    assert found.stopping.calls_saved == 600 - summary.calls
    assert found.stopping.cost_saved == pytest.approx(0.01 * found.stopping.calls_saved)
    assert "Slices and behaviour were not fully checked" in " ".join(str(report).split())
    for again in (shiftmap.compare("v1", "v2"), show(2).comparison, show(2, against=1).comparison):
        assert decided(again) == decided(found)


def test_slow_wrong_answers_change_nothing_and_little_is_asked_ahead():
    run(600, model(), version="v1")

    async def slow(text):
        await asyncio.sleep(0.01 * (int(text) % 9 == 0))
        return "no" if int(text) % 9 == 0 else "yes"

    target = Scripted(slow, name="fake:model")
    found = early(600, target, concurrency=200).comparison
    assert found.interval == early(600, model(every(9)), concurrency=1).comparison.interval
    assert len(target.asked) <= found.compared + max(16, found.compared // 4)


def test_a_stopped_run_is_no_baseline_until_it_is_finished():
    run(300, model(), version="v1")
    first, second = model(every(3)), model(every(3))
    early(300, first, version="v2")
    for use in (
        lambda: run(300, model(), against="v2"),
        lambda: shiftmap.compare("v2", "v1"),
        lambda: Store().pin(2),
    ):
        with pytest.raises(Error) as raised:
            use()
        assert raised.value.code == "unfinished_run"
    report = run(300, second, version="v2", against="v1")
    assert sorted(map(int, first.asked + second.asked)) == list(range(300))
    assert (report.runs[0].id, report.runs[0].status) == (2, "finished")
    for found in (report.comparison, shiftmap.compare(1, 2)):
        assert (found.test, found.compared, found.stopping) == ("McNemar", 300, None)
    assert run(300, model(), against="v2").verdict == "better"


def test_stopping_early_again_asks_afresh():
    run(300, model(), version="v1")
    assert [early(300, model(every(3))).runs[0].id for _ in range(2)] == [2, 3]
    assert [run(300, model(every(3))).runs[0].id for _ in range(2)] == [3, 4]


def test_history_pools_the_baseline_and_skips_the_same_items_after_an_interruption():
    with_history(600)
    whole, cut, rest = (model(lambda n: n % 10 == 0 or n % 7 == 0) for _ in range(3))
    options = {"margin": 10}
    found = early(600, whole, **options).comparison
    assert (found.stopping.baseline_runs, found.stopping.skipped_stable) == (3, True)
    assert not found.stopping.small_suite
    unstable = sum(int(item) % 10 < 3 for item in whole.asked) / len(whole.asked)
    assert unstable == pytest.approx(0.3 / 0.65, abs=0.07)
    assert found.delta == pytest.approx(-0.9 / 7, abs=0.04)

    assert early(600, cut, max_calls=25, **options).comparison.unusable.code == "unfinished"
    run(600, model(every(10, 5)), version="later")
    resumed = early(600, rest, **options)
    assert (cut.asked + rest.asked)[: found.compared] == whole.asked[: found.compared]
    assert decided(resumed.comparison) == decided(found)
    Store().delete([1, 2, 3, 4])
    assert decided(show(resumed.runs[0].id).comparison) == decided(found)


def test_only_runs_of_one_version_are_pooled():
    run(100, model(every(2), fingerprint="other code"), version="v1")
    run(99, model(every(2)), version="v1")
    run(100, model(every(2)), version="v0")
    run(100, model(fails=every(5)), version="v1")
    run(100, model(), version="v1", fresh=True)
    found = early(100, model(every(2))).comparison
    assert (found.stopping.baseline_runs, found.a.score) == (1, 1)


def test_a_small_suite_that_runs_out_has_the_stricter_fixed_test():
    run(60, model(), version="v1")
    # Six drops give p = 0.031: enough for a plain run, but not for one that also looked on the way.
    report = early(60, model(every(10)))
    assert (report.verdict, report.comparison.alpha) == ("inconclusive", 0.03)
    assert (report.runs[0].status, report.comparison.stopping.stopped) == ("finished", False)
    assert decided(shiftmap.compare(1, 2)) == decided(report.comparison)
    assert run(60, model(every(10)), against="v1").verdict == "worse"


def test_a_given_margin_waits_to_see_which_side_of_it_a_drop_is_on():
    run(1500, model(), version="v1")
    assert early(1500, model(every(7)), gate=True).exit_status == 1
    inside = early(1500, model(every(7)), gate=True, margin=20)
    assert (inside.verdict, inside.exit_status) == ("worse", 0)
    assert inside.runs[0].status == "stopped_early"
    assert show(inside.runs[0].id).comparison.margin == 0.2
    assert shiftmap.compare(1, inside.runs[0].id, gate=True).exit_status == 1
    beyond = early(1500, model(every(7)), gate=True, margin=5)
    assert (beyond.exit_status, beyond.comparison.interval[1] < -0.05) == (1, True)


def test_requiring_better_does_not_stop_at_no_worse():
    run(900, model(every(25)), version="v1")
    assert early(900, model()).verdict == "no_worse"
    assert early(900, model(), require="verdict==better").exit_status == 0


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (model(), model(fails=every(10))),  # hides drops
        (model(every(5, 1), fails=every(5)), model(every(5, 1), fails=every(5, 2))),
        (model(fails=every(10)), model(every(10))),
    ],
)
def test_failed_calls_never_stop_it(old, new):
    run(400, old, version="v1")
    report = early(400, new, gate=True)
    assert (report.runs[0].calls, report.comparison.stopping.stopped) == (400, False)
    assert report.exit_status != 0


def test_failed_calls_leave_a_large_suite_open_but_not_a_clear_drop():
    with_history(600)
    found = early(600, model(every(10), fails=every(9)), margin=10).comparison
    assert (found.test, found.stopping.settled) == ("sequential", False)
    assert (found.unusable.code, found.error_rate.rose) == ("failed_calls_decide", True)
    found = early(600, model(every(2), fails=every(21, 1), name="bad"), margin=10).comparison
    assert (found.verdict, found.unusable, found.stopping.settled) == ("worse", None, True)


def test_live_targets_each_stop_when_they_are_settled():
    targets = [model(name="a"), model(every(2), name="b"), model(name="c")]
    report = run(800, targets, stop_early=True, repeats=2, margin=10)
    found = report.comparison.comparisons
    assert [(pair.verdict, pair.alpha) for pair in found] == [("worse", 0.025), ("no_worse", 0.025)]
    assert [summary.status for summary in report.runs] == ["stopped_early"] * 3
    assert len(targets[1].asked) < len(targets[2].asked) < 400
    assert list(map(decided, show().comparison.comparisons)) == list(map(decided, found))
    assert decided(shiftmap.compare(1, 3)) == decided(found[1])
    assert show(1, policy=shiftmap.Policy(require="accuracy>=0.5")).exit_status == 3
    assert [summary.id for summary in run(800, targets, repeats=2).runs] == [1, 2, 3]


def test_items_that_cannot_be_compared_are_asked_only_if_the_rest_run_out():
    rows = [{**row, "expected": "" if n % 4 == 0 else "yes"} for n, row in enumerate(dataset(90))]
    run(rows[:60], model(), version="v1")
    target = model(every(2, 1))
    assert early(rows, target).verdict == "worse"
    assert all(int(item) < 60 and int(item) % 4 for item in target.asked)
    assert early(rows, model(name="same")).runs[0].calls == 90


def test_a_file_of_results_is_a_baseline(tmp_path):
    path = tmp_path / "old.csv"
    path.write_text("input,expected,output\n" + "".join(f"{n},yes,yes\n" for n in range(300)))
    found = early(300, model(every(3)), against=str(path)).comparison
    assert found.verdict == "worse"
    assert decided(shiftmap.compare(str(path), 1)) == decided(found)


def test_graded_scores_need_their_range_and_a_slow_judge_sees_each_answer_once():
    judged = []

    def faults(output, input):
        judged.append((output, input))
        time.sleep(0.01 * (output == "no"))
        return 1 if output == "yes" else 5

    run(200, model(), version="v1")
    with pytest.raises(Error, match="with `scale="):
        early(200, model(every(1)), metric=faults)
    judged.clear()
    report = early(200, model(every(1)), metric=faults, scale=(1, 5), lower_is_better=True)
    assert (report.verdict, report.comparison.delta) == ("worse", 4)
    assert len(judged) == len(set(judged)) == 200 + report.runs[0].calls
    assert decided(show(report.runs[0].id).comparison) == decided(report.comparison)


def test_only_the_verdict_can_be_required_of_a_stopped_run():
    run(400, model(), version="v1")
    assert early(400, model(), require="verdict!=worse").exit_status == 0
    for requirement in ("regressions<=0", "accuracy>=0.5", "c0:verdict!=worse"):
        assert shiftmap.compare(1, 2, require=requirement).exit_status == 3
        with pytest.raises(Error, match="only the overall verdict"):
            early(400, target := model(), require=requirement)
        assert not target.asked


def test_what_it_cannot_do_is_refused(tmp_path):
    (tmp_path / "e.yaml").write_text("prompt: hi\nassertions:\n  - contains: a\n")
    for source, more in [
        ("access", {}),
        (tmp_path / "e.yaml", {}),
        (dataset(5), {"perturb": "all"}),
    ]:
        with pytest.raises(Error, match=r"is for .* or a dataset, not for"):
            shiftmap.run(source, "sim:good", stop_early=True, **more)
    with pytest.raises(Error, match="needs a comparison"):
        run(5, model(), stop_early=True)


def test_a_dry_run_plans_from_the_stored_flip_rate():
    def planned(**options):
        return run(600, model(), against="v1", dry_run=True, **options)

    run(600, model(every(10)), version="v1")
    assert (planned().outlook.flip_rate, planned().outlook.items_needed) == (None, 1199)
    run(600, model(every(10, 1)), version="v0")
    run(600, model(every(10)), version="v1")
    found = planned().outlook
    assert (found.flip_rate, found.repeat_flip_rate, found.repeats_needed) == (0.2, 0, None)
    assert found.items_needed == pytest.approx(8.3 * 0.23 / 0.03**2, abs=1)
    assert "more repeats would not be enough" in " ".join(str(planned()).split())
    assert planned(margin=10).outlook.repeats_needed == 1
    assert planned(margin=0).outlook.items_needed is None


def test_a_dry_run_offers_repeats_where_the_flips_are_noise():
    run(800, "sim:good", version="v1", repeats=2, sample_seed=1)
    assert run(800, "sim:good", against="v1", dry_run=True).outlook.repeats_needed > 1


def test_the_command(tmp_path):
    from shiftmap.cli.app import app

    path = tmp_path / "suite.jsonl"
    path.write_text("\n".join(map(json.dumps, dataset(400))))
    targets = ["-t", "sim:perfect", "-t", "sim:weak"]
    words = ["run", str(path), *targets, "--stop-early", "--gate", "--format=json"]
    done = CliRunner().invoke(app, words)
    found = json.loads(done.stdout)
    assert (done.exit_code, found["comparison"]["verdict"]) == (1, "worse")
    assert (
        found["comparison"]["stopping"]["calls"]
        == sum(summary["calls"] for summary in found["runs"])
        < 300
    )
