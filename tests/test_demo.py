import csv
from pathlib import Path

import pytest
from typer.testing import CliRunner

from shiftmap.cli.app import app
from shiftmap.demo.migration import migration_results
from shiftmap.demo.results import example_results


def test_the_demo_finds_each_planted_flaw_and_leaves_only_its_reports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = CliRunner().invoke(app, ["demo"])
    assert done.exit_code == 0, done.output
    compare, mapped, tracked = done.stdout.split("On your own")[:3]
    assert "Worse:" in compare
    assert "Inputs in German" in compare
    assert compare.count("refuses, where") == 1
    assert "docs/guides" in done.stdout
    assert "asker=executive" in mapped
    assert "Regression" in tracked
    assert all("simulated" in part for part in (compare, mapped, tracked))
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "shiftmap-demo-map.html",
        "shiftmap-demo-track.html",
        "shiftmap-demo.html",
    ]


@pytest.mark.parametrize(
    ("name", "make"), [("results.csv", example_results), ("migration.csv", migration_results)]
)
def test_an_example_file_is_the_built_in_data(name, make):
    with (Path(__file__).parents[1] / "examples" / name).open(newline="", encoding="utf-8") as file:
        assert list(csv.DictReader(file)) == make()
