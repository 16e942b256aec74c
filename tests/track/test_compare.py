"""`compare` on an evaluation's runs says what the evaluation said."""

import json

import pytest
from starlette.testclient import TestClient

import shiftmap
from shiftmap.api.history import show
from shiftmap.server.app import create_app
from shiftmap.server.mcp.server import build_mcp_server
from shiftmap.server.mcp.tools import build_tools, store_only
from shiftmap.server.site import ServerSettings, Site, compare_stored
from tests.server.serving import BASE
from tests.server.test_mcp import called
from tests.track.conftest import evaluate, mixed
from tests.track.simulated import evaluate_scores
from tests.track.test_baselines import cli


def test_a_regression_is_worse_by_every_route():
    evaluate(mixed(20), store="runs.db", version="v1")
    own = evaluate(mixed(10, 10), store="runs.db", version="v2", min_pass_rate=0)
    store, policy = shiftmap.Store("runs.db"), shiftmap.Policy(gate=True)
    for report in (
        shiftmap.compare("v1", "v2", store=store, gate=True),
        shiftmap.compare(*shiftmap.read(1, 2, store=store), gate=True),
        compare_stored("1", "2", store=store, policy=policy),
        show(1, 2, store=store, policy=policy),
    ):
        assert (report.verdict, report.exit_status, report.delta) == ("worse", 1, -0.5)
        assert report.p_value == own.uq.baseline_comparison.p_value
        assert report.to_dict()["summary"].startswith("Regression against v1")
    assert report.render("html")
    assert report.to_frame().select("score_a", "score_b").rows() == [(1, 0.5)]
    words = "compare", 1, 2, "--store", "runs.db"
    assert "Regression" in cli(*words, "--require", "verdict!=worse", status=1)
    assert json.loads(cli(*words, "--format", "json"))["evaluation"]["status"] == "failed"
    assert shiftmap.compare(2, 1, store=store).verdict == "better"


def test_a_regression_is_worse_over_http_and_mcp():
    for score in (0.9, 0.7):
        evaluate_scores([score] * 20)
    refs = {"baseline": "1", "candidate": "2"}
    with TestClient(create_app(ServerSettings()), BASE) as client:
        assert client.post("/api/v1/compare/runs", json=refs).json()["verdict"] == "worse"
    site = Site(ServerSettings())
    with site.store:
        (reply,) = called(
            build_mcp_server(site, build_tools(site, store_only(site))), ("compare_runs", refs)
        )
    assert reply.structured_content["verdict"] == "worse"
    assert reply.content[0].text.startswith("Regression")


def test_a_fall_in_scores_that_all_still_pass_is_worse():
    for score in (0.9, 0.7, 0.9):
        evaluate_scores([[score, 1]] * 20)
    assert shiftmap.compare(1, 2).verdict == "worse"
    assert shiftmap.compare(1, 2, scorer="score 0").verdict == "worse"
    assert shiftmap.compare(1, 2, scorer="score 1").verdict != "worse"
    assert shiftmap.compare(1, 2, margin=30, gate=True).exit_status == 0
    family = shiftmap.compare(1, 3, 2, gate=True)
    assert (family.verdict, family.exit_status) == ("worse", 1)
    assert str(family).startswith("Regression")


@pytest.mark.parametrize("baseline", [1, 2])
def test_a_regression_found_from_several_runs_stands_against_each(baseline):
    *_, own = [evaluate_scores([score] * 20) for score in (0.9, 0.88, 0.86)]
    assert own.status == show(3, against=baseline).status == "failed"
    assert shiftmap.compare(baseline, 3).verdict == "worse"


def test_the_gate_is_the_evaluations_own():
    prompts = [str(number) for number in range(25)]
    for run_id, failing in enumerate((0, 5, 0), 1):
        model = lambda text, failing=failing: "no" if int(text) < failing else "sorry"  # noqa: E731
        own = evaluate(model, prompt=prompts, runs=1, gate=True)
        assert own.exit_status == (3 if failing else 0)
        if run_id > 1:
            assert shiftmap.compare(1, run_id, gate=True).exit_status == own.exit_status
    assert shiftmap.compare(1, 1, gate=True).exit_status == 3
