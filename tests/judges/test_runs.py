"""A judge in `run`: no answer or verdict is paid for twice, however the judging ends."""

import json

import pytest

import shiftmap
from shiftmap.core.target import Reply, TargetInfo
from shiftmap.server.interfaces import interface_of
from shiftmap.server.mcp.tools import VersionsRequest
from shiftmap.server.options import CompareRequest, CompareStoredRequest

DATASET = [{"id": n, "input": f"Question {n}?"} for n in range(12)]

APP = """
import os

def answer(text):
    open("calls", "a").write("a")
    return text

def judge(text):
    open("calls", "a").write("j")
    return "Hm." if os.environ["SHY"] in text else '{"reason": "Fine.", "score": 1}'
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "app.py").write_text(APP)

    def run(shy_of="of nothing", **options):
        monkeypatch.setenv("SHY", shy_of)
        (tmp_path / "calls").write_text("")
        options = {"judge": "python:app.py:judge", "criterion": "is kind", **options}
        report = shiftmap.run(DATASET, "python:app.py:answer", **options)
        calls = (tmp_path / "calls").read_text()
        return report, calls.count("a"), calls.count("j")

    return run


@pytest.mark.parametrize(("shy_of", "failures"), [("Question", 12), ("Question 1", 3)])
def test_after_the_judge_fails_the_same_command_asks_only_the_judge(run, shy_of, failures):
    report, *calls = run(shy_of, require="score>=0.9")
    assert (calls, report.exit_status) == ([12, 12], 3)
    assert run()[1:] == (0, failures)
    assert run()[1:] == (12, 0)


def test_a_verdict_that_always_fails_does_not_keep_old_answers_for_ever(run):
    assert [run("Question 5")[1:] for _ in range(3)] == [(12, 12), (0, 1), (12, 1)]


def test_a_judge_is_paid_once_however_its_path_is_typed(run, tmp_path):
    paths = ["app.py", "./app.py", tmp_path / "app.py"]
    assert [run(judge=f"python:{path}:judge")[2] for path in paths] == [12, 0, 0]
    (tmp_path / "app.py").write_text(APP.replace("Fine.", "Good."))
    assert run()[2] == 12


def test_a_dry_run_leaves_out_the_baselines_stored_verdicts(run):
    run(version="old")
    assert run(against="old", dry_run=True)[0].runs[-1].calls == 12
    assert run(against="old", dry_run=True, criterion="is brief")[0].runs[-1].calls == 24


def test_a_dry_run_prices_the_judging_of_a_file_baseline(run, tmp_path):
    rows = (json.dumps(row | {"output": f"Old {row['id']}"}) for row in DATASET)
    (tmp_path / "old.jsonl").write_text("\n".join(rows))
    for options in ({}, {"pairwise": True}):
        priced = run(against="old.jsonl", dry_run=True, **options)[0].runs[-1].calls
        assert priced == run(against="old.jsonl", **options)[2] == 24


def test_a_stored_score_goes_by_its_plain_name(run):
    live, *_ = run()
    run()
    stored = shiftmap.compare(1, 2)
    assert stored.metric == live.runs[0].metric == "is kind"
    assert "(code " not in stored.render("html")


def test_stopping_early_keeps_the_reasons(tmp_path):
    def judge(question):
        is_rude = 'Reply: "No' in question
        return json.dumps({"reason": "Rude." if is_rude else "Kind.", "score": int(not is_rude)})

    dataset = [{"id": n, "input": f"Question {n}?"} for n in range(200)]
    targets = [lambda text: "Gladly.", lambda text: "No."]
    report = shiftmap.run(dataset, targets, judge=judge, criterion="is kind", stop_early=True)
    assert (report.verdict, report.comparison.regressions[0].reason_b) == ("worse", "Rude.")
    assert report.judge.calls == sum(run.calls for run in report.runs) < 200


@pytest.mark.parametrize("request_type", [CompareRequest, CompareStoredRequest, VersionsRequest])
def test_a_request_cannot_name_a_judge_and_is_not_told_to(request_type):
    assert not {"judge", "criterion"} & set(request_type.model_fields)
    rows = [{"id": 1, "output_a": "Yes", "output_b": "No"}]
    assert "judge=" in str(shiftmap.compare(rows))
    assert "judge" not in str(shiftmap.compare(rows).worded_for(interface_of(request_type)))


class Dollar:
    """A target that charges a dollar for each call."""

    def __init__(self, name, reply):
        self.info, self.reply, self.calls = TargetInfo(name, name, fingerprint=name), reply, 0

    async def __aenter__(self):
        return self

    async def __aexit__(self, *exception):
        pass

    def price(self, sent, received):
        return 1.0

    async def ask(self, request):
        self.calls += 1
        return Reply(self.reply, cost=1.0)


@pytest.mark.parametrize("stop_early", [False, True])
def test_max_cost_covers_answers_and_verdicts_and_the_same_command_goes_on(stop_early):
    a, b, judge = Dollar("a", "Yes."), Dollar("b", "Sure."), Dollar("judge", "1")
    options = {"judge": judge, "criterion": "is kind", "max_cost": 30, "stop_early": stop_early}
    assert shiftmap.run(DATASET, [a, b], gate=True, **options).exit_status == 3
    assert a.calls + b.calls + judge.calls <= 30
    assert shiftmap.run(DATASET, [a, b], **options).comparison.unusable is None
    assert (a.calls, b.calls, judge.calls) == (12, 12, 24)
