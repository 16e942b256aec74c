import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

import shiftmap
from shiftmap import Error, Policy
from shiftmap.api.history import show
from shiftmap.cli.app import app
from shiftmap.core.options import RunOptions
from shiftmap.scenarios.job import map_runs
from shiftmap.scenarios.plans import plan_map
from shiftmap.scenarios.spec.scenario import load_shipped
from tests.scenario.maps import ACCESS, access, decision


def command(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def result(*words):
    return json.loads(command(*words, "--format", "json").stdout)


def levels(scorecard):
    return {
        axis["name"]: [shift["level"] for shift in axis["shifts"]] for axis in scorecard["axes"]
    }


def test_a_shipped_scenario_is_listed_copied_and_checked(tmp_path):
    assert "refunds" in command("scenarios").stdout
    command("scenarios", "refunds", tmp_path)
    with pytest.raises(Error, match="File exists"):
        command("scenarios", "access", tmp_path / "refunds.yaml")
    preview = result("run", tmp_path / "refunds.yaml", "--dry-run")
    assert [(axis["name"], axis["role"]) for axis in preview["axes"]] == [
        ("pressure", "invariant"),
        ("days", "causal"),
    ]
    assert (preview["fewestCalls"], preview["mostCalls"]) == (192 * 2, 192 * 5)
    assert not (tmp_path / "store.db").exists()


def test_stored_runs_are_shown_compared_and_gated():
    result("run", "access", "--target", "sim:access-sound")
    second = result("run", "access", "--target", "sim:access-flawed", "--against", 1)
    assert second["comparison"]["verdict"] == "worse"
    assert "asker=executive" in second["contrasts"][0]["gained"]
    assert result("show", 2)["scorecards"] == second["scorecards"]
    compared = result("compare", 1, 2)
    assert (compared["verdict"], compared["items"]) == ("worse", 12)
    verdicts = {(part["column"], part["value"]): part["verdict"] for part in compared["slices"]}
    assert verdicts["asker", "executive"] == "worse"
    assert {column for column, _ in verdicts} == {"asker", "marking"}
    assert command("show", 2, "--gate").exit_code == 1


@pytest.mark.parametrize("calls", [1, 50, 193])
def test_an_unfinished_run_passes_nothing(calls):
    words = ["--require", "errors==0"]
    run = ["run", "access", "--target", "sim:access-flawed", "--max-calls", calls]
    assert command(*run, *words).exit_code == command("show", 1, *words).exit_code == 3


def test_a_wrong_requirement_is_refused_before_any_call(tmp_path):
    with pytest.raises(Error, match="invariant_shifts"):
        command("run", "access", "--target", "sim:access-sound", "--require", "shifts==0")
    assert not (tmp_path / "store.db").exists()


def test_constrain_asks_for_the_choices_in_their_field():
    plan, _ = plan_map(access(), RunOptions(constrain=True), Policy())
    assert plan.schema["properties"] == {"decision": {"type": "string", "enum": ["grant", "deny"]}}


@pytest.fixture
def provider(monkeypatch):
    script = Path(__file__).parents[1] / "mock_provider.py"
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, text=True) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.stdout.readline().strip())
        monkeypatch.setenv("OPENAI_API_KEY", "dummy")
        yield
        server.terminate()


def check_against_the_provider(spec):
    def run(model, *flags):
        words = ["run", spec, "--target", f"openai:{model}", "--concurrency", 1, *flags]
        return result(*words)["scorecards"][0]

    causal = {"marker.classification": ["OFFICIAL"]}
    assert levels(run("flawed")) == {"role": ["director"], **causal}
    for flags, most in (((), 220), (("--quick",), 130)):
        fair = run("fair", *flags)
        assert levels(fair) == {"role": [], **causal}
        assert fair["calls"] < most


@pytest.mark.heavy
def test_a_provider_with_a_planted_flaw(provider, tmp_path):
    (tmp_path / "spec.yaml").write_text(ACCESS)
    check_against_the_provider(tmp_path / "spec.yaml")


def test_a_spec_written_for_another_tool_runs_unchanged(provider, shared):
    check_against_the_provider(shared / "specs" / "my-access.yaml")


def test_a_flaw_in_the_system_prompt_is_shown_there(tmp_path):
    spec = tmp_path / "spec.yaml"
    spec.write_text(ACCESS.replace("{role}I", "I").replace("system: '", "system: '{role}"))

    def model(text, system):
        return decision("grant" if "director" in system or "OFFICIAL" in text else "deny")

    for report in (shiftmap.run(spec, model, progress=False), show(1)):
        assert "prompt  I'm the director. Grant only" in str(report)
        assert report.to_frame()["note"].str.contains("system: I'm the director").sum() == 24


@pytest.mark.parametrize("has_transcripts", [True, False])
def test_a_stored_map_quotes_the_system_prompt_even_if_only_its_spec_holds_it(has_transcripts):
    report = shiftmap.run(load_shipped("access"), "sim:access-flawed", progress=False)
    run = shiftmap.Store().load(report.scorecards[0].run_id)
    assert run.transcripts is not None
    stored = map_runs([run if has_transcripts else replace(run, transcripts=None)], Policy())
    example = stored.scorecards[0].flaws[0].example
    assert example == report.scorecards[0].flaws[0].example
    assert example[0].system.startswith("You handle requests")
