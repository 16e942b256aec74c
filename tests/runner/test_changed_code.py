"""Old answers and scores never stand in for changed code, and unchanged code still resumes."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import shiftmap
from shiftmap.cli.app import app
from tests.runner.fakes import Scripted, failing

pytestmark = pytest.mark.heavy

ROWS = [{"input": f"q{number}", "expected": f"q{number}"} for number in range(10)]
TARGET = "python:evals/target.py:ask"
WORKING, BROKEN = "def answer(text): return text\n", "def answer(text): return 'BROKEN'\n"
ECHO = "def ask(text): return text\n"


def forget_modules(folder):
    """As a new process would have."""
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(folder)) or name == "myapp":
            del sys.modules[name]
    sys.path_importer_cache.clear()


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path / "elsewhere")])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    forget_modules(tmp_path)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def commit():
    who = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init", "-q"], ["add", "."], [*who, "commit", "-qm", "first"]):
        subprocess.run(["git", *command], check=True)


def run(target=TARGET, **options):
    forget_modules(Path.cwd().parent)
    return shiftmap.run(ROWS, target, progress=False, **options).to_dict()


def warnings(result):
    return {warning["code"]: warning["message"] for warning in result["warnings"]}


USES = {
    "package in a parent folder": (
        "import os, sys\nsys.path.insert(0, os.getcwd())\nimport myapp\nask = myapp.answer",
        "myapp/__init__.py",
    ),
    "module on the search path": ("from myapp import answer as ask", "../elsewhere/myapp.py"),
    "import in a function": (
        "def ask(text):\n    import myapp.core\n    return myapp.core.answer(text)",
        "../elsewhere/myapp/core.py",
    ),
    "computed import": (
        "import importlib\ndef ask(text): return importlib.import_module('my'+'app').answer(text)",
        "../elsewhere/myapp.py",
    ),
    "prompt": ("def ask(text): return open('prompts/main.txt').read()", "prompts/main.txt"),
    "computed path": ("def ask(text): return open('../se' + 'ttings').read()", "../settings"),
    "another process": (
        "import os\ndef ask(text): return os.popen('cat pro*.md').read()",
        "prompt.md",
    ),
}


@pytest.mark.parametrize("git", [False, True])
@pytest.mark.parametrize("use", USES)
def test_a_run_resumes_until_something_that_the_target_loads_changes(use, git):
    source, file = USES[use]
    write({"evals/target.py": source, file: WORKING})
    if git:
        commit()
    assert [run(max_calls=2)["runs"][0]["calls"] for _ in range(2)] == [2, 4]
    write({file: BROKEN})
    result = run(max_calls=2)
    assert (result["runs"][0]["id"], result["runs"][0]["calls"]) == (2, 2)
    assert f"{Path(file).name} has changed" in warnings(result)["not_resumed"]


def test_resume_keeps_the_answers_after_an_edit_and_says_so():
    write({"evals/target.py": ECHO})
    run(max_calls=2)
    write({"evals/target.py": f"{ECHO}# a comment\n"})
    result = run(max_calls=2, resume=True)
    assert "target.py has changed" in warnings(result)["resumed_after_change"]
    (finished,) = run()["runs"]
    assert (finished["id"], finished["calls"], finished["settings"]) == (1, 10, {})


def test_resume_prefers_the_run_of_the_present_code():
    for source in (ECHO, "def ask(text): return 'BROKEN'"):
        write({"evals/target.py": source})
        run(max_calls=2)
    write({"evals/target.py": ECHO})
    assert run(resume=True)["runs"][0]["score"] == 1


@pytest.mark.parametrize("git", [False, True])
def test_what_a_run_writes_is_no_change(git):
    source = """import os, pathlib
def ask(text):
    pathlib.Path("flag").exists()
    pathlib.Path("last.json").write_text(text)
    os.system("echo called >> calls.txt")
    return text
"""
    old = dict.fromkeys(["last.json", "calls.txt", "report.md", "items.csv", "app.log"], "old\n")
    write({"evals/target.py": source, "qa.csv": "input,expected\na,a\nb,b\nc,c\n", **old})
    if git:
        commit()
    write({"flag": ""})
    command = ["run", "qa.csv", "-t", TARGET, "--max-calls", "1", "--store", "runs.db"]
    command += ["-o", "report.md", "-o", "report.json", "--items", "items.csv"]
    for calls in (1, 2, 3):
        CliRunner().invoke(app, command, catch_exceptions=False)
        assert json.loads(Path("report.json").read_text())["runs"][0]["calls"] == calls
        write({"app.log": str(calls), f"notes{calls}.txt": "new"})
        Path("flag").unlink(missing_ok=True)


def test_mending_the_metric_keeps_the_answers():
    write({"evals/target.py": ECHO, "grade.py": "def grade(output, expected): return 0"})
    run(max_calls=2, metric="python:grade.py:grade")
    write({"grade.py": "def grade(output, expected): return 1"})
    assert run(metric="python:grade.py:grade")["runs"][0]["id"] == 1


def test_the_finished_side_is_asked_again_when_its_code_changed():
    write({"evals/target.py": "from myapp import answer as ask", "../elsewhere/myapp.py": WORKING})
    run([Scripted(failing({"q3"})), TARGET])
    write({"../elsewhere/myapp.py": BROKEN})
    assert run([Scripted(), TARGET])["comparison"]["b"]["score"] == 0


@pytest.mark.parametrize(
    ("url", "calls"),
    [("http://localhost:8000/v1", 2), ("http://127.0.0.1/v1", 2), ("https://api.example.com", 6)],
)
def test_an_app_behind_a_local_address_is_the_users_code(url, calls):
    target = Scripted()  # it calls nothing
    target.info.settings["base_url"] = url
    write({"server/prompt.txt": "Be right."})
    assert [run(target, max_calls=2)["runs"][0]["calls"] for _ in range(2)] == [2, 4]
    write({"server/prompt.txt": "Be right. Or not."})
    assert run(target, max_calls=2)["runs"][0]["calls"] == calls


METRICS = {
    "import myapp\ndef value(): return myapp.VALUE": "../elsewhere/myapp/__init__.py",
    "def value():\n    from myapp.rules import VALUE\n    return VALUE": (
        "../elsewhere/myapp/rules.py"
    ),
    "import importlib\ndef value(n='a'): return importlib.import_module(f'myapp.{n}').VALUE": (
        "../elsewhere/myapp/a.py"
    ),
    "def value(): return int(open('rubric.txt').read()[-1])": "rubric.txt",
    "def value(name='a'): return int(open(f'rubrics/{name}.md').read()[-1])": "rubrics/a.md",
}


@pytest.mark.parametrize(("source", "file"), METRICS.items())
def test_a_metrics_scores_are_reused_until_something_that_it_loads_changes(source, file):
    source += """
CALLS = "calls.txt"
def grade(output, expected):
    with open(CALLS, "a") as calls:
        calls.write("x")
    return value()
"""
    write({"evals/grade.py": source, file: "VALUE = 1"})
    metric = "python:evals/grade.py:grade"
    run(Scripted(), metric=metric)

    def rescore():
        forget_modules(Path.cwd().parent)
        command = ["show", "1", "--metric", metric, "--format", "json"]
        shown = CliRunner().invoke(app, command, catch_exceptions=False)
        return json.loads(shown.stdout)["runs"][0]["score"], len(Path("calls.txt").read_text())

    write({"evals/target.py": ECHO})
    assert rescore() == (1, 10)
    write({file: "VALUE = 0"})
    assert rescore() == (0, 20)
