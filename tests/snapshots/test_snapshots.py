"""Every format of every kind of report stays as it is, to the last figure.

After a change that is meant to show, run these with SHIFTMAP_UPDATE_SNAPSHOTS=1 and read the diff.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.snapshots.cases import CASES, EXAMPLES

PINNED = Path(__file__).with_name("pinned")
FILES = {
    "text": "report.txt",
    "markdown": "report.md",
    "junit": "report.xml",
    "json": "report.json",
    "html": "report.html",
    "items": "items.csv",
}
TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?")
# The last digits of a float differ between processors.
LONG_NUMBER = re.compile(r"\d+\.\d{9,}(e-?\d+)?")
# A function's digest differs between versions of Python.
RULES_DIGEST = re.compile(r"(?<=all assertions \()\w{8}")


def write_outputs(made, name):
    """Write a case's report in every format, and give its exit status."""
    reports = [file for part, file in FILES.items() if part != "items"]
    has_items = not re.search("dry_run|history", name)
    if isinstance(made, list):
        flags = [word for file in reports for word in ("-o", file)]
        flags += ["--items", FILES["items"]] if has_items else []
        command = [sys.executable, "-m", "shiftmap", *made, *flags]
        return subprocess.run(command, capture_output=True).returncode
    made.worded_for(None)  # as the command line prints it
    for file in reports:
        made.save(file)
    if has_items:
        made.save_items(FILES["items"])
    return made.exit_status


def steady(text):
    text = text.replace(str(Path.cwd()), ".").replace(str(EXAMPLES), "examples")
    text = RULES_DIGEST.sub("RULES", TIME.sub("TIME", text))
    return LONG_NUMBER.sub(lambda number: f"{float(number[0]):.7g}", text)


def shown(part, text):
    if part == "json":  # a line for each key
        keys = json.loads(text).items()
        return "".join(f"{key}: {json.dumps(value)}\n" for key, value in keys)
    if part == "junit":  # which holds the text again
        text = re.sub(r' time="[\d.]+"', "", text)
        return re.sub(r"(?s)<system-out>.*</system-out>", "<system-out/>", text)
    if part == "html":  # too long to read, but only it has the charts
        markup = re.sub(r"(?s)<script.*?</script>", "", text[text.index("<main>") :])
        return hashlib.sha256(" ".join(markup.split()).encode()).hexdigest() + "\n"
    return text


@pytest.mark.parametrize("name", CASES)
def test_a_report_is_as_pinned(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHIFTMAP_STORE", "store.db")
    # On a busy machine, calls would otherwise go on while the last answers wait for their scores.
    monkeypatch.setattr("shiftmap.comparison.early_stop.referee.PATIENCE", 60)
    found = f"exit status {write_outputs(CASES[name](), name)}\n"
    for part, file in FILES.items():
        if Path(file).exists():
            found += f"\n===== {part}\n{shown(part, steady(Path(file).read_text()))}"
    pinned = PINNED / f"{name}.txt"
    if os.environ.get("SHIFTMAP_UPDATE_SNAPSHOTS") == "1":
        pinned.write_text(found)
    assert found == pinned.read_text()
