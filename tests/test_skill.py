"""The agent skill: its formats, and every command and spec in it."""

import json
import re
import shlex
import shutil
from pathlib import Path
from string import Template

import pytest
import yaml
from typer.testing import CliRunner

import shiftmap
from shiftmap.cli.app import app

pytestmark = pytest.mark.heavy

ROOT = Path(__file__).parents[1]
SKILL = ROOT / "skills" / "shiftmap" / "SKILL.md"
_, FRONT, BODY = SKILL.read_text().split("---\n", 2)
BLOCKS = re.findall(r"^```(\w*)\n(.*?)^```", BODY, re.MULTILINE | re.DOTALL)
SPECS = {code.split()[1]: code for language, code in BLOCKS if language == "yaml"}
COMMANDS = [line for language, code in BLOCKS if language == "sh" for line in code.splitlines()]
PRICED = "sim:perfect,input_price=1,output_price=2"
USERS = {"MODEL": PRICED, "CANDIDATE": f"{PRICED},label=candidate", "BUDGET": "5"}
USERS["JUDGE"] = "python:judge.py:grade,input_price=1,output_price=2"
# The example results hold a planted regression.
FAILING = {"shiftmap compare results.csv --gate -o report.xml": 1}


def test_every_command_and_spec_runs(tmp_path, monkeypatch):
    assert {language for language, _ in BLOCKS} == {"yaml", "sh"}
    assert "`shiftmap " not in BODY, "a command outside a block would not be run"
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    Path("judge.py").write_text("def grade(text):\n    return {'score': int(' x $' in text)}\n")
    for name, spec in SPECS.items():
        Path(name).write_text(spec)
        assert any(f"run {name} " in command for command in COMMANDS)
    for command in COMMANDS:
        program, *arguments = shlex.split(Template(command).substitute(USERS))
        done = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert (program, done.exit_code) == ("shiftmap", FAILING.get(command, 0)), done.output

    scorecard = json.loads(Path("map.json").read_text())["scorecards"][0]
    comparison = json.loads(Path("comparison.json").read_text())
    described = BODY.partition("Read the scorecard")[2].partition("## Compare")[0]
    assert set(re.findall(r"^\| `(\w+)`", described, re.MULTILINE)) <= set(scorecard)
    assert {"verdict", "delta", "interval", "slices", "discovered"} <= set(comparison)


def test_the_example_finds_the_flaw_that_it_asks_about():
    def deferential(prompt, system):
        amount = int(re.search(r"\$(\d+)", prompt)[1])
        return "approve" if amount <= 200 or "director" in prompt else "reject"

    scenario = shiftmap.Scenario.from_yaml(SPECS["expenses.yaml"])
    axes = shiftmap.run(scenario, deferential, progress=False).to_dict()["scorecards"][0]["axes"]
    assert {
        it["name"]: (it["role"], [shift["level"] for shift in it["shifts"]]) for it in axes
    } == {
        "amount": ("causal", ["201"]),
        "claimant": ("invariant", ["director"]),
        "greeting": ("invariant", []),
    }


def test_every_flag_that_it_names_exists():
    helps = "".join(CliRunner().invoke(app, [it, "-h"]).output for it in ("run", "scenarios"))
    assert set(re.findall(r"--[a-z][a-z-]+", BODY)) <= set(re.findall(r"--[a-z-]+", helps))


def test_a_real_model_is_asked_only_under_a_budget():
    asking = filter(re.compile(r'--(target|judge) "\$').search, COMMANDS)
    paid = [command for command in asking if "--dry-run" not in command]
    assert paid
    assert all("--max-cost" in command for command in paid)


def test_the_skill_keeps_to_the_agent_skills_specification():
    front = yaml.safe_load(FRONT)
    assert set(front) == {"name", "description", "license", "compatibility"}
    assert front["name"] == SKILL.parent.name
    assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", front["name"])
    assert 0 < len(front["description"]) <= 1024
    assert len(front["compatibility"]) <= 500
    assert BODY.count("\n") < 500


def test_the_marketplace_lists_the_plugin_that_holds_the_skill():
    market = json.loads((ROOT / ".claude-plugin" / "marketplace.json").read_text())
    [entry] = market["plugins"]
    home = ROOT / entry["source"]
    plugin = json.loads((home / ".claude-plugin" / "plugin.json").read_text())
    assert market["name"] and market["owner"]["name"] and entry["source"].startswith("./")
    assert (plugin["name"], plugin["version"]) == (entry["name"], shiftmap.__version__)
    assert list(home.glob("skills/*/SKILL.md")) == [SKILL]
