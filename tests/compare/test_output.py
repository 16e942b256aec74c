"""The command line and each format, with hostile model text."""

import csv
import json
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
from typer.testing import CliRunner

from shiftmap import Error, compare
from shiftmap.cli.app import app
from shiftmap.report.wording import p_value, percent, points
from tests.compare.tables import failing, paired, write_csv

HOSTILE = [
    "\x1b[2J\x1b]0;title\x07",
    "[/INST] [bold]x",
    "<script>alert(1)</script> ]]>",
    "| a | b |\n# Big ![x](http://x.example/y.png) @octo #12",
    '=HYPERLINK("http://x.example")',
    "\u202eoverride \x00",
]
SCHEMA = Path(__file__).parents[2] / "docs/schemas/compare.schema.json"


def hostile_report(text):
    rows = [{**row, "id": text + row["id"], "input": text, "output_b": text} for row in paired(8)]
    rows = [{**row, "category": text} for row in rows] + paired(8, start=50, category="plain")
    return compare(rows, metric="exact", extract=r"\d+", gate=True)


def shell(*arguments, **options):
    command = [sys.executable, "-m", "shiftmap", *arguments]
    return subprocess.run(command, capture_output=True, text=True, **options)


@pytest.mark.parametrize("text", HOSTILE)
def test_model_text_stays_text(text, tmp_path):
    report = hostile_report(text)
    for format in ("text", "markdown", "junit", "json"):
        assert not re.search("[\x00-\x08\x0b-\x1f\u202e]", report.render(format))
    markdown = report.render("markdown")
    assert not re.search(r"<script|(?<!\\)\[|http://|@octo|#12|^# Big", markdown, re.MULTILINE)
    assert ElementTree.fromstring(report.render("junit")).get("failures") == "2"

    report.save_items(tmp_path / "items.csv")
    with (tmp_path / "items.csv").open(newline="", encoding="utf-8") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert not [cell for cell in cells if cell.startswith(("=", "@")) or "\x1b" in cell]


def test_the_terminal_report_fits_one_screen_and_starts_with_the_verdict():
    rows = [row for n in range(30) for row in paired(20, 9, 1, 1, n * 40, category=f"topic {n}")]
    first, *rest = str(compare(rows)).splitlines()
    assert first == "Worse: B scores 67.7% against 93.5% for A, a fall of 25.8 points."
    assert len(rest) < 24
    assert max(map(len, rest)) <= 100


def test_json_has_the_fixed_keys_and_follows_its_schema():
    found = compare(paired(364, 476, 147, 13, category="prime"), gate=True).to_dict()
    jsonschema.validate(found, json.loads(SCHEMA.read_text()))
    assert (found["schemaVersion"], found["verdict"], found["metric"]) == (1, "worse", "auto")
    assert {"label": "A", "score": 0.84, "errors": 0}.items() <= found["a"].items()
    assert (found["items"], found["delta"]) == (1000, -0.329)
    assert found["interval"] == pytest.approx([-0.3737, -0.2828], abs=5e-5)
    assert found["pValue"] == pytest.approx(2.106e-41, rel=1e-3)
    assert list(found["contingency"].items()) == [
        *{"bothCorrect": 364, "onlyA": 476, "onlyB": 147, "bothWrong": 13, "excluded": 0}.items()
    ]
    assert {"column": "category", "value": "prime", "items": 1000}.items() <= found["slices"][
        0
    ].items()


def test_a_p_value_below_the_float_range_is_never_zero():
    report = compare(paired(100, 4000))
    assert report.to_dict()["pValue"] > 0
    assert "p < 1e-300" in str(report)


def test_rounding_never_hides_a_difference():
    assert (percent(0.99999), percent(1e-5), percent(1)) == (">99.9%", "<0.1%", "100.0%")
    assert (points(-0.0001), points(0), p_value(0.0357)) == ("-0.01", "0.0", "p = 0.036")


def test_items_lists_everything_with_regressions_first(tmp_path):
    source = write_csv(
        tmp_path / "r.csv", paired(2, 1, 1, kind="own") + failing(paired(1, start=9))
    )
    done = CliRunner().invoke(app, ["compare", source, "--items", str(tmp_path / "items.csv")])
    assert done.exit_code == 0
    rows = list(csv.DictReader((tmp_path / "items.csv").read_text().splitlines()))
    assert [
        (row["id"], row["score_a"], row["score_b"], row["change"], row["kind"]) for row in rows
    ] == [
        ("q2", "1.0", "0.0", "regression", "answer"),
        ("q9", "1.0", "", "error", "error"),
        ("q3", "0.0", "1.0", "improvement", "answer"),
        ("q0", "1.0", "1.0", "unchanged", ""),
        ("q1", "1.0", "1.0", "unchanged", ""),
    ]
    assert (rows[0]["output_b"], rows[0]["tag:kind"]) == ("It is 3.", "own")


def test_files_take_the_format_of_their_suffix(tmp_path):
    source = write_csv(tmp_path / "r.csv", paired(40, 6))
    outputs = [f"--output={tmp_path / name}" for name in ("a.json", "new/b.md", "c.xml")]
    done = CliRunner().invoke(app, ["compare", source, "--gate", *outputs])
    assert (done.exit_code, done.stdout[:6]) == (1, "Worse:")
    assert json.loads((tmp_path / "a.json").read_text())["gate"]["exitStatus"] == 1
    assert (tmp_path / "new/b.md").read_text().startswith("### ❌ Worse")
    assert ElementTree.parse(tmp_path / "c.xml").find(".//failure") is not None


def test_an_input_is_never_overwritten(tmp_path):
    source = write_csv(tmp_path / "r.csv", paired(4))
    done = CliRunner().invoke(app, ["compare", source, "--items", source])
    assert isinstance(done.exception, Error)
    assert compare(source).items == 4


def test_standard_input_and_bad_input(tmp_path):
    text = Path(write_csv(tmp_path / "r.csv", paired(40, 6))).read_text()
    assert (
        json.loads(shell("compare", "-", "--format=json", input=text).stdout)["verdict"] == "worse"
    )
    done = shell("compare", "-", input=text.replace("output_b", "\x1b[2Jcandidate"))
    assert (done.returncode, done.stdout) == (2, "")
    assert "output_b=" in done.stderr
    assert "Traceback" not in done.stderr
    assert "\x1b" not in done.stderr


def test_help_and_import_load_nothing_heavy():
    code = "import sys, shiftmap.cli.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"polars", "numpy", "pydantic", "sqlalchemy", "openai", "fastapi"} & set(loaded)
