"""`--stop-early` with a judge: fewer calls, and a verdict that allows for the stop."""

import json

import numpy as np
import polars as pl
import pytest

import shiftmap

ASKED = []
WAYS = {"pairwise": {"pairwise": True}, "criterion": {"criterion": "is sound"}, "auto": {}}


def judge(question):
    ASKED.append(question)
    lines = dict(line.split(": ", 1) for line in question.splitlines() if ": " in line)
    if "Reply" in lines:
        return json.dumps({"score": int("good" in lines["Reply"])})
    gain = ("good" in lines["First reply"]) - ("good" in lines["Second reply"])
    return json.dumps({"winner": ["tie", "first", "second"][gain]})


def table(items, losses, wins=0):
    """Make items on which B loses the first few and wins the next, so that order would mislead."""
    row = np.arange(items)
    is_bad = {"a": (row >= losses) & (row < losses + wins), "b": row < losses}
    outputs = {f"output_{v}": np.where(is_bad[v], f"bad {v * 3}", f"good {v * 3}") for v in "ab"}
    return pl.DataFrame({"id": row, **outputs}).with_columns(
        input=pl.format("Q{}?", "id"), expected=pl.format("town {}", "id")
    )


@pytest.fixture
def stopping(tmp_path):
    ASKED.clear()
    return {"judge": judge, "stop_early": True, "store": tmp_path / "s.db", "progress": False}


@pytest.mark.parametrize("way", WAYS)
def test_judging_a_file_stops_at_a_drop_and_is_not_paid_for_twice(stopping, way):
    first, again = (shiftmap.compare(table(1000, 400), **stopping, **WAYS[way]) for _ in "12")
    assert (first.verdict, first.test, first.stopping.stopped) == ("worse", "sequential", True)
    assert first.interval[0] < -0.4 < first.interval[1]
    assert len(ASKED) == 2 * first.compared == first.stopping.calls < 200
    assert (first.stopping.planned_calls, again.judge.calls) == (2000, 0)
    assert again.interval == first.interval


def test_items_that_run_out_get_the_usual_test_at_what_is_left_of_alpha(stopping):
    report = shiftmap.compare(table(40, 3, 3), **stopping, pairwise=True)
    assert (report.compared, report.alpha, report.stopping.stopped) == (40, 0.03, False)


@pytest.mark.heavy
def test_a_gate_counts_what_the_candidate_lacks_and_a_limit_gives_no_verdict(stopping):
    a, b = (table(200, 0, 200).select("id", "input", output=f"output_{v}") for v in "ab")
    stopping |= {"pairwise": True, "gate": True}
    assert shiftmap.compare(a, b, **stopping, max_calls=40).exit_status == 3
    assert shiftmap.compare(a, b.head(100), **stopping).exit_status == 1


def test_clusters_are_judged_whole(stopping):
    data = table(400, 400).with_columns(doc_id=pl.col("id") // 5)
    report = shiftmap.compare(data, **stopping, pairwise=True)
    assert (report.verdict, report.compared) == ("worse", 5 * report.clusters.count)
    assert report.compared < 100


@pytest.mark.parametrize("way", WAYS)
def test_a_run_stops_its_calls_and_the_judging_of_its_baseline(stopping, way, tmp_path):
    dataset, baseline = table(300, 0).select("id", "input", "expected"), tmp_path / "old.csv"
    dataset.with_columns(output=pl.lit("good")).write_csv(baseline)
    report = shiftmap.run(dataset, lambda text: "bad", against=baseline, **stopping, **WAYS[way])
    (run,) = report.runs
    assert (report.comparison.verdict, run.status) == ("worse", "stopped_early")
    assert len(ASKED) == 2 * run.calls <= 64


@pytest.mark.heavy
def test_each_of_three_versions_stops_by_itself(stopping):
    targets = [lambda text: "good", lambda text: "bad", lambda text: "good too"]
    dataset = table(80, 0).select("id", "input")
    report = shiftmap.run(dataset, targets, **stopping, pairwise=True)
    assert [run.calls for run in report.runs] == [80, 32, 80]
    assert [pair.verdict for pair in report.comparison.comparisons] == ["worse", "inconclusive"]


@pytest.mark.heavy
def test_a_run_that_was_cut_short_resumes_and_stops(stopping):
    dataset, targets = table(200, 0).select("id", "input"), [lambda _: "good", lambda _: "bad"]
    stopping |= {"pairwise": True, "gate": True, "resume": True}
    assert shiftmap.run(dataset, targets, **stopping, max_calls=21).exit_status == 3
    report = shiftmap.run(dataset, targets, **stopping)
    assert [(run.id, run.calls) for run in report.runs] == [(1, 32), (2, 32)]
    assert (report.exit_status, len(ASKED)) == (1, 64)


@pytest.mark.heavy
def test_stopping_seldom_finds_a_drop_that_is_not_there(stopping):
    verdicts = []
    for seed in range(60):
        losses, wins, _ = np.random.default_rng(seed).multinomial(100, [0.4, 0.4, 0.2])
        data = table(100, losses, wins).drop("input", "expected")
        verdicts.append(shiftmap.compare(data, **stopping, pairwise=True, seed=seed).verdict)
    assert verdicts.count("worse") <= 3
