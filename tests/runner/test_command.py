"""The command as a process, against the mock provider."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
import urllib.request
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from typer.testing import CliRunner

from shiftmap import Error
from shiftmap.cli.app import app

MOCK = Path(__file__).parents[1] / "mock_provider.py"
QA = str(Path(__file__).parents[2] / "examples" / "qa.csv")
KEY = "sk-dummy-0123456789abcdefghij"
COMMAND = [sys.executable, "-m", "shiftmap", "run", "qa.csv", "--format", "json"]


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_dataset(items):
    Path("qa.csv").write_text("input,expected\n" + "".join(f"q{n},deny\n" for n in range(items)))


@contextmanager
def provider(*options):
    """The environment that points at it, and a function for its counts."""
    with subprocess.Popen([sys.executable, MOCK, *options], stdout=subprocess.PIPE) as mock:
        url = mock.stdout.readline().decode().strip()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            env = os.environ | {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": KEY}
            yield env, lambda: json.load(opener.open(url.replace("/v1", "/stats")))
        finally:
            mock.kill()


def finished(command, env):
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def query(sql):
    with closing(sqlite3.connect(os.environ["SHIFTMAP_STORE"])) as connection:
        return connection.execute(sql).fetchall()


def test_run_history_and_show():
    def shiftmap(*arguments):
        result = CliRunner().invoke(app, [*arguments, "--format", "json"], catch_exceptions=False)
        return result.exit_code, json.loads(result.stdout)

    Path("app.py").write_text("def ask(text):\n    print('debugging')\n    return 'Lima'")
    targets = ["--target", "sim:perfect", "--target", "python:app.py:ask"]
    status, ran = shiftmap("run", QA, *targets, "--version", "v1", "--gate")
    assert (status, ran["comparison"]["verdict"]) == (1, "worse")
    assert [it["version"] for it in shiftmap("history")[1]["runs"]] == ["v1", "v1"]
    assert shiftmap("show", "v1")[1]["comparison"]["delta"] == ran["comparison"]["delta"]


@pytest.mark.parametrize("path", ["report.pdf", "qa.csv/report.json"])
def test_an_output_that_cannot_be_written_is_found_before_any_call(path, store):
    write_dataset(3)
    result = CliRunner().invoke(app, ["run", "qa.csv", "--target", "sim:good", "-o", path])
    assert isinstance(result.exception, Error)
    assert not store.exists()


@pytest.mark.parametrize("command", [["run", QA, "--target", "sim:good"], ["show"], ["history"]])
def test_a_report_is_never_written_over_the_store(command):
    result = CliRunner().invoke(app, [*command, "--format", "json", "-o", "store.db"])
    assert "would destroy" in str(result.exception)


@pytest.mark.heavy
def test_with_throttling_and_faults_every_item_is_answered_and_no_key_is_stored(tmp_path):
    write_dataset(3000)
    with provider("--capacity", "20", "--faults", "0.1", "--latency", "0.02") as (env, stats):
        result = finished([*COMMAND, "-t", "openai:fair", "--concurrency", "64"], env)
        counts = stats()
    (run,) = result["runs"]
    assert (run["calls"], run["errors"], counts["answered"]) == (3000, 0, 3000)
    assert 0 < counts["throttled"] < 600
    assert run["servedModels"] == ["fair"]
    assert KEY not in json.dumps(result)
    assert all(KEY.encode() not in file.read_bytes() for file in tmp_path.iterdir())


@pytest.mark.heavy
@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_killed_run_resumes_and_pays_twice_only_for_its_last_moment(sent):
    write_dataset(500)
    concurrency, latency = 16, 0.05
    command = [*COMMAND, "-t", "openai:fair", "-t", "openai:flawed"]
    with provider("--latency", str(latency)) as (env, stats):
        with subprocess.Popen(
            command,
            env=env,
            stderr=subprocess.PIPE,
            text=True,
            # A shell's background job, as CI may be, starts with Ctrl-C ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            while stats().get("answered", 0) < 400:
                assert process.poll() is None
                time.sleep(0.01)
            for _ in range(2):  # as `timeout` sends it
                process.send_signal(sent)
                time.sleep(0.005)
            said = process.communicate()[1]
        result = finished(command, env)
        paid_twice = stats()["answered"] - 1000
    assert [(run["id"], run["calls"]) for run in result["runs"]] == [(1, 500), (2, 500)]
    assert query("SELECT count(*), count(DISTINCT item), count(output) FROM trials") == [
        (1000, 500, 1000)
    ]
    if sent == signal.SIGKILL:
        assert paid_twice <= concurrency + 0.25 * concurrency / latency
    else:
        assert (paid_twice, process.returncode) == (0, 128 + sent)
        assert "The same command resumes it" in said
        assert "Traceback" not in said


@pytest.mark.heavy
def test_a_provider_that_fails_every_call_exits_3():
    write_dataset(20)
    with provider("--faults", "1") as (env, _):
        command = [*COMMAND, "-t", "openai:fair", "--retries", "1", "--gate"]
        done = subprocess.run(command, env=env, capture_output=True)
    (run,) = json.loads(done.stdout)["runs"]
    assert (done.returncode, run["errors"], run["score"]) == (3, 20, None)
