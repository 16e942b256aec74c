import csv
from pathlib import Path

from typer.testing import CliRunner

from shiftmap.api.demo.results import example_results
from shiftmap.cli.app import app


def test_the_demo_finds_each_planted_flaw_and_leaves_only_its_reports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = CliRunner().invoke(app, ["demo"])
    assert done.exit_code == 0, done.output
    compare, mapped, tracked = done.stdout.split("On your own")[:3]
    assert "Worse:" in compare
    assert "category=units" in compare
    assert "asker=executive" in mapped
    assert "Regression" in tracked
    assert all("simulated" in part for part in (compare, mapped, tracked))
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "shiftmap-demo-map.html",
        "shiftmap-demo-track.html",
        "shiftmap-demo.html",
    ]


def test_the_example_file_is_the_demos_data():
    with (Path(__file__).parents[1] / "examples/results.csv").open(newline="") as file:
        assert list(csv.DictReader(file)) == example_results()
