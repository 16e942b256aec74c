"""A real `shiftmap serve`: as a process, under load, and under generated requests."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest

from shiftmap.server import examples
from tests.server.serving import SHIFTMAP, table

pytestmark = pytest.mark.heavy

URL = "/api/v1/calculate"
EXAMPLE = examples.CALCULATE["csv"]["value"]


def test_it_refuses_to_start_with_a_cause_and_a_fix(server):
    for options, fix in (
        (["--host", "0.0.0.0"], "SHIFTMAP_TOKEN"),
        (["--port", server.url.rpartition(":")[2]], "another --port"),
    ):
        command = [*SHIFTMAP, "serve", *options]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert done.returncode == 2
        assert fix in done.stderr


def test_an_interrupt_stops_it_quietly():
    command, pipe = [*SHIFTMAP, "serve", "--port", "0"], subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True) as process:
        status = httpx2.get(process.stdout.readline().split()[-1]).status_code
        process.send_signal(signal.SIGINT)
        assert (status, process.communicate(timeout=30)[1]) == (200, "")


def test_quick_requests_overtake_a_slow_one(server):
    rows = [(n, "(a|aa)+$" + "b?" * n, "a" * 60 + "!", "a" * 61 + "!") for n in range(8)]
    slow = {"data": table(*rows), "metric": "regex"}
    with ThreadPoolExecutor(1) as pool, httpx2.Client(base_url=server.url, timeout=120) as http:
        pending, overtaken = pool.submit(http.post, URL, json=slow), 0
        while not pending.done():
            overtaken += http.post(URL, json=EXAMPLE).status_code == 200
    assert "ran out of time" in pending.result().text
    assert overtaken >= 5


def test_twenty_local_clients_are_all_served(server):
    with ThreadPoolExecutor(20) as pool, httpx2.Client(base_url=server.url, timeout=120) as http:
        bodies = list(pool.map(lambda _: http.post(URL, json=EXAMPLE).json(), range(100)))
    assert [it["result"] for it in bodies] == [bodies[0]["result"]] * 100


def test_schemathesis_finds_nothing(server, tmp_path):
    # No schema can say which texts are tables of results, so 422 is a fair answer to a valid body.
    (tmp_path / "schemathesis.toml").write_text(
        '[checks.positive_data_acceptance]\nexpected-statuses = ["200", "404", "422"]\n'
    )
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
    options = ["--checks", "all", "--max-examples", "30", "--seed", "1", "--no-color"]
    done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
