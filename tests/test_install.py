"""Installing as a user would: into a clean environment, outside the checkout, without Node."""

import json
import os
import re
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

pytestmark = pytest.mark.heavy

ROOT = Path(__file__).parents[1]
# CI sets this, so that the oldest and the newest Python each get one of the two installs.
NEWEST_PYTHON = os.environ.get("SHIFTMAP_TEST_NEWEST_PYTHON", sys.executable)

UNREACHABLE = "http://127.0.0.1:9"
RUN = ["run", ROOT / "examples/qa.csv", "--target"]
EVALUATE = "shiftmap.evaluate('Hi', 'sim:good', [{'type': 'semantic', 'criterion': 'is kind'}])"


class Installed:
    def __init__(self, folder, python, requirement):
        self.folder = folder
        subprocess.run([python, "-m", "venv", folder / "venv"], check=True)
        pip = [folder / "venv/bin/pip", "install", "--quiet", "--no-compile", requirement]
        subprocess.run(pip, cwd=folder, check=True)

    def start(self, *command, **variables):
        env = {"PATH": str(self.folder / "venv/bin"), "HOME": str(self.folder), **variables}
        env["AWS_EC2_METADATA_DISABLED"] = "true"
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(command, cwd=self.folder, env=env, text=True, **pipes)

    def run(self, *command, **variables):
        process = self.start(*command, **variables)
        return process.communicate()[0], process.returncode


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def check_demo_and_server(installed):
    output, status = installed.run("shiftmap", "demo")
    assert status == 0, output
    assert "Worse" in (installed.folder / "shiftmap-demo.html").read_text()

    with installed.start("shiftmap", "serve", "--port", "0") as server:
        try:
            url = next(found[0] for line in server.stdout if (found := re.search(r"http\S+", line)))
            get = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
            assert b"<form" in get(url).read()
            data = {"data": (ROOT / "examples/results.csv").read_text(), "metric": "auto"}
            request = urllib.request.Request(
                f"{url}/api/v1/calculate",
                json.dumps(data).encode(),
                {"content-type": "application/json"},
            )
            assert json.load(get(request))["result"]["significant"] is True
        finally:
            server.terminate()


def test_a_wheel_works_and_each_missing_extra_gives_its_hint(wheel, tmp_path):
    installed = Installed(tmp_path, sys.executable, wheel)
    check_demo_and_server(installed)

    (tmp_path / "model.py").write_text("def ask(text):\n    return text\n")
    commands = {
        "anthropic": ["shiftmap", *RUN, f"anthropic:m,base_url={UNREACHABLE}"],
        "azure": ["shiftmap", *RUN, f"azure:m,base_url={UNREACHABLE}"],
        "bedrock": ["shiftmap", *RUN, f"bedrock:m,base_url={UNREACHABLE}"],
        "google": ["shiftmap", *RUN, f"google:m,base_url={UNREACHABLE}"],
        "ray": ["shiftmap", *RUN, "python:model.py:ask", "--ray", "local"],
        "postgres": ["shiftmap", "history", "--store", "postgresql://me@127.0.0.1:9/runs"],
        "local": ["python", "-c", f"import shiftmap; {EVALUATE}"],
        "widget": ["python", "-c", "from shiftmap.builder import Builder; Builder('Hi').prompts"],
    }
    for extra, command in commands.items():
        output, status = installed.run(*command, AZURE_OPENAI_ENDPOINT=UNREACHABLE)
        assert status == (2 if command[0] == "shiftmap" else 1), output
        assert f'pip install ".[{extra}]"' in output


def test_a_git_url_works_on_the_newest_python(tmp_path):
    check_demo_and_server(Installed(tmp_path, NEWEST_PYTHON, f"git+{ROOT.as_uri()}"))
