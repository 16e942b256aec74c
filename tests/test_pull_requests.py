"""The example workflow, and the reports that it posts."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

import shiftmap
from shiftmap.report.blocks import Headline, Note, Verbatim
from shiftmap.report.render.markdown import join_reports, to_markdown

EXAMPLES = Path(__file__).parents[1] / "examples"
WORKFLOW = EXAMPLES / "pull-request.yml"

# Stands in for GitHub's client: it notes each write, and lists a comment once there is one.
FAKE_GH = """#!/bin/bash
if [ "$2" = --paginate ]; then [ ! -f writes ] || echo 77; else echo "$4 $5" >> writes; fi
"""


@pytest.mark.heavy
def test_the_workflow_passes_actionlint():
    if not (program := os.environ.get("SHIFTMAP_TEST_ACTIONLINT")):
        pytest.skip("needs actionlint: see .ci/services/actionlint.sh")
    shellcheck = Path(program).with_name("shellcheck")
    done = subprocess.run([program, "-shellcheck", shellcheck, WORKFLOW], capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"")


@pytest.mark.heavy
def test_the_workflows_steps_gate_and_keep_one_comment(tmp_path):
    folder = shutil.copytree(EXAMPLES / "suite", tmp_path / "repository")
    for name, script in (
        ("gh", FAKE_GH),
        ("shiftmap", f'#!/bin/sh\nexec "{sys.executable}" -m shiftmap "$@"\n'),
    ):
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    env = os.environ | {
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "GITHUB_STEP_SUMMARY": "summary.md",
        "GITHUB_REPOSITORY": "team/app",
        "NUMBER": "5",
        "MARK": "<!-- shiftmap -->",
    }
    steps = [
        step
        for step in yaml.safe_load(WORKFLOW.read_text())["jobs"]["suite"]["steps"]
        if "name" in step
    ]

    def push():
        shutil.rmtree(folder / "report", ignore_errors=True)
        commands = (["bash", "-ec", step["run"]] for step in steps)
        statuses = [subprocess.run(command, cwd=folder, env=env).returncode for command in commands]
        return statuses, (folder / "comment.md").read_text()

    statuses, comment = push()
    assert statuses == [0, 0, 0]
    assert comment.startswith("<!-- shiftmap -->\n### ")
    (folder / "prompt.txt").write_text("Be friendly. {input}")
    statuses, comment = push()
    assert statuses == [1, 0, 0]
    assert "Gate failed" in comment
    (folder / "prompt.txt").write_text("{no_such_column}")
    statuses, comment = push()
    assert statuses == [2, 0, 0]
    assert "gave no report" in comment
    assert (folder / "writes").read_text().splitlines() == [
        "POST repos/team/app/issues/5/comments",
        *["PATCH repos/team/app/issues/comments/77"] * 2,
    ]


def test_markdown_fits_a_comment_and_keeps_the_verdict_whatever_its_blocks():
    huge = "<😀>" * 100_000
    text = to_markdown(
        [Headline(f"Worse: {huge}", "bad"), Verbatim("", huge), Note("Gate failed.")]
    )
    assert len(text.encode()) < 65_536
    assert text.startswith("### ❌ Worse")
    assert "Gate failed." in text
    assert "left out" in text


def test_many_reports_fit_a_job_summary():
    text = join_reports(["é" * 20_000] * 100)
    assert 900_000 < len(text.encode()) < 2**20
    assert text.endswith("to fit in a job summary: 76 reports.\n")


def test_junit_says_how_long_the_work_took():
    def answer(text):
        time.sleep(0.05)
        return text

    rows = [{"input": "a", "expected": "a"}]
    report = shiftmap.run(rows, answer, progress=False, require=["score>=1", "errors<=0"])
    suite = ElementTree.fromstring(report.render("junit"))[0]
    assert float(suite.get("time")) >= 0.05
    assert sum(float(case.get("time")) for case in suite.iter("testcase")) == float(
        suite.get("time")
    )
