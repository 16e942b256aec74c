import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = """
import asyncio, os, pytest

SORRY = [{"type": "contains", "expected": "sorry"}]

@pytest.mark.xdist_group("g")
@pytest.mark.parametrize("tone", ["kind", "plain"])
def test_reply(shiftmap_evaluate, tone, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    broken = os.environ["BROKEN"] == f"{__name__} {tone}"
    shiftmap_evaluate("Late!", lambda _: "No." if broken else "Sorry.", SORRY, min_pass_rate=0)

def test_twice(shiftmap_evaluate):
    shiftmap_evaluate("Late!", lambda _: "Sorry.", SORRY)
    asyncio.run(shiftmap_evaluate.aio("Lost!", lambda _: "Sorry.", SORRY))
"""


def run_pytest(*words, broken=""):
    env = {name: it for name, it in os.environ.items() if not name.startswith(("SHIFT", "PYTEST"))}
    command = [sys.executable, "-m", "pytest", "-q", *words]
    return subprocess.run(command, env=env | {"BROKEN": broken}, capture_output=True, text=True)


@pytest.fixture
def project():
    Path("pytest.ini").write_text("[pytest]\n")
    for name in ("test_one.py", "test_two.py"):
        Path(name).write_text(TESTS)


@pytest.mark.heavy
def test_each_test_has_its_own_baseline_under_xdist_too(project):
    first = run_pytest("-n2", "--dist=loadgroup")
    assert (first.returncode, first.stdout.count("first run")) == (0, 8), first.stdout
    second = run_pytest("--shiftmap-report=summary.md", broken="test_two kind")
    assert "1 failed, 5 passed" in second.stdout
    assert "test_two.py::test_reply[kind]: Regression against" in second.stdout
    assert "Nothing recorded differs" in second.stdout
    assert "first run" not in second.stdout
    assert Path("summary.md").read_text().count("no shift was found") == 7


@pytest.mark.heavy
def test_accepting_writes_the_file_that_a_new_machine_compares_with(project):
    file = "--shiftmap-baseline=baseline.json"
    assert "no such file" in run_pytest(file, "-x").stdout
    assert run_pytest(file, "--shiftmap-accept", "-n2").returncode == 0
    assert len(json.loads(Path("baseline.json").read_text())["runs"]) == 8
    done = run_pytest(file, "--shiftmap-store=ci.db", "-n2", broken="test_one plain")
    assert "1 failed, 5 passed" in done.stdout
    assert "--shiftmap-accept" in done.stdout


def test_an_unrelated_run_loads_nothing_heavy():
    Path("test_other.py").write_text(
        "import sys\ndef test_it():\n"
        "    assert 'shiftmap.testing.plugin' in sys.modules\n"
        "    assert not {'polars', 'numpy', 'pydantic', 'sqlalchemy'} & set(sys.modules)\n"
    )
    done = run_pytest("--disable-plugin-autoload", "-p", "shiftmap.testing.plugin")
    assert done.returncode == 0, done.stdout
