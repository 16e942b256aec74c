import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import shiftmap
from shiftmap import Run
from shiftmap.cli.app import app
from shiftmap.core.run import Provenance
from shiftmap.evaluation import baselines, trends
from shiftmap.store.exported import ExportedBaseline, read_exported, write_exported
from tests.track.conftest import GOOD, SORRY, direction, evaluate, mixed

ROOT = Path(__file__).parents[2]


def cli(*words, status=0):
    done = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


def test_a_named_version_then_the_pin_then_the_latest(location):
    def baseline(**keywords):
        found = evaluate(mixed(20), store=location, **keywords).baseline
        return found and (found.run_id, found.chosen)

    assert baseline(version="1") is None
    assert baseline(version="v2") == (1, "latest")
    cli("baseline", "pin", "v2", "--store", location)
    assert baseline() == baseline(compare_against="") == (2, "pinned")
    assert baseline(compare_against="1") == (1, "named")
    assert baseline(compare_against=3) == baseline(compare_against="id:3") == (3, "named")
    with pytest.raises(shiftmap.Error, match="v2, 1"):
        baseline(compare_against="3")
    with pytest.raises(shiftmap.Error, match="no finished run"):
        baseline(compare_against="v2", name="another")
    cli("baseline", "unpin", "contains sorry", "--store", location)
    assert baseline() == (7, "latest")
    assert trends.prune(location, keep=1) == [2, 3, 4, 5, 6, 7]


def test_a_failed_build_rerun_under_its_own_tag_does_not_meet_itself():
    evaluate(mixed(20), version="main")
    for _ in range(2):
        assert (
            direction(evaluate(mixed(8, 12), version="main", compare_against="main"))
            == "regression"
        )


def test_accepting_moves_the_baseline_but_never_to_a_failing_run():
    evaluate(mixed(20))
    assert not evaluate(mixed(8, 12), accept=True).accepted
    accepted = evaluate(mixed(8, 12), accept=True, min_pass_rate=0.3)
    assert (accepted.passed, direction(accepted)) == (True, "regression")
    for assertions in ([SORRY], *[[SORRY, {"type": "length", "max": 99}]] * 2):
        result = evaluate(mixed(8, 12), assertions, min_pass_rate=0.3)
        assert (result.passed, result.baseline.run_id) == (True, accepted.run_id)


def test_an_unusable_run_cannot_be_pinned_and_a_deleted_pin_is_an_error():
    evaluate(mixed(2, failed=18))
    with pytest.raises(shiftmap.Error, match="most of its calls failed"):
        baselines.pin()
    evaluate(mixed(20), accept=True)
    with closing(sqlite3.connect(shiftmap.Store().name)) as database, database:
        database.execute("DELETE FROM runs WHERE id = 2")
    with pytest.raises(shiftmap.Error, match="deleted"):
        evaluate(mixed(20))


def test_pruning_spares_what_verdicts_rest_on():
    for good in (20, 20, 20, 20, 5, 5):
        evaluate(mixed(good, 20 - good))
    shiftmap.Store().pin(2, "kept")
    assert "Would delete 2 runs: 3, 5" in cli("history", "--prune", "--keep", 1, "--dry-run")
    assert "Deleted 0 runs" in cli("history", "--prune", "--older-than", 1)
    assert "Deleted 2 runs" in cli("history", "--prune", "--keep", 1)
    assert "a regression at the time" in cli("show", "--gate", status=1)
    assert "no regression at the time" in cli("show", 4, "--gate")
    assert "Deleted 1 run" in cli("history", "--prune", "--keep", 0)
    assert direction(evaluate(mixed(5, 15))) == "regression"
    (trend,) = json.loads(cli("history", "--trend", "--format", "json"))["evaluations"]
    rates = [(it["runId"], it["assertions"][0]["passRate"]) for it in trend["points"]]
    assert rates == [(1, 1), (2, 1), (4, 1), (7, 0.25)]
    assert "regression" in cli("history")
    with pytest.raises(shiftmap.Error, match="which runs"):
        cli("history", "--prune")


def test_an_exported_baseline_serves_a_machine_with_no_store():
    asked = []

    def run(model, **keywords):
        semantic = [{"type": "semantic", "criterion": "is kind"}]
        judge = lambda question: asked.append(1) or str(int(GOOD in question))  # noqa: E731
        return evaluate(model, semantic, judge=judge, **{"name": "kind", **keywords})

    run(mixed(20), version="v1")
    evaluate(mixed(20), name="other")
    cli("baseline", "export")
    written = Path("baseline.json").read_bytes()
    assert written.count(b'"output"') == len([it for it in written.splitlines() if b"output" in it])
    Path("baseline.json").write_text(
        written.decode().replace("\n", "\r\n"), "utf-8-sig", newline=""
    )
    for _ in range(2):
        result = run(mixed(5, 15), compare_against="baseline.json", store="ci.db")
        assert (direction(result), result.baseline.version) == ("regression", "v1")
    assert len(asked) == 2
    assert len(shiftmap.Store("ci.db").find()) == 3
    with pytest.raises(shiftmap.Error, match="no baseline for"):
        run(mixed(20), compare_against="baseline.json", name="renamed")

    cli("baseline", "import", "baseline.json", "--store", "new.db")
    assert run(mixed(20), store="new.db").baseline.chosen == "pinned"
    cli("baseline", "export", "-o", "again.json", "--store", "new.db")
    assert Path("again.json").read_bytes() == written


def test_the_first_format_still_opens():
    """Never rewrite this file: it stands for those that users have committed."""
    path = Path(__file__).with_name("baseline-format-1.json")
    result = evaluate(mixed(0, 6), runs=6, name="apology", compare_against=path)
    assert (direction(result), result.uq.baseline_comparison.shift) == ("regression", -1)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"shiftmapBaseline": 2, "runs": []}', "newer shiftmap"),
        ('{"shiftmapBaseline": 1, "runs": [\n<<<<<<< HEAD\n', "merge conflict"),
        ('{"shiftmapBaseline": 1, "runs": [{"trials": [{"item": []}]}]}', "damaged"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(text, words):
    Path("baseline.json").write_text(text)
    with pytest.raises(shiftmap.Error, match=words):
        evaluate(mixed(20), compare_against="baseline.json")


def test_export_overwrites_no_other_file():
    evaluate(mixed(20))
    with pytest.raises(shiftmap.Error, match="destroy"):
        baselines.export(shiftmap.Store().name)


@given(st.lists(st.tuples(*[st.none() | st.text(max_size=5)] * 3), min_size=1, max_size=5))
def test_any_text_survives_the_file(tmp_path_factory, rows):
    columns = dict.fromkeys(("input", "output", "tag:kind"), pl.String)
    trials = pl.DataFrame(rows, columns, orient="row").with_row_index("repeat")
    trials = trials.with_columns(
        item=pl.lit("a"), variant=pl.lit(""), error=pl.lit(None, pl.String)
    )
    path = tmp_path_factory.mktemp("exported") / "baseline.json"
    write_exported([ExportedBaseline(Run(Provenance("a"), trials), {})], path)
    (found,) = read_exported(path)
    assert found.run.trials.select(trials.columns).equals(trials)


def test_datasets_and_imported_logs_use_the_same_baselines():
    items = [{"id": n, "input": f"{n} + 0?", "expected": str(n)} for n in range(40)]
    shiftmap.run(items, "sim:perfect")
    cli("baseline", "pin")
    cli("baseline", "export")
    pl.DataFrame(items).with_columns(output="expected").write_csv("log.csv")
    cli("baseline", "import", "log.csv", "--name", "logged")
    for against, store in (("baseline", None), ("logged", None), ("baseline.json", "ci.db")):
        report = shiftmap.run(items, "sim:weak", against=against, store=store)
        assert report.to_dict()["comparison"]["verdict"] == "worse"
    result = evaluate("sim:weak", [{"type": "auto"}], items, runs=1, compare_against="logged")
    assert direction(result) == "regression"


def test_a_scenario_run_can_be_exported_and_run_against():
    shiftmap.run("access", "sim:access-sound", cases=8)
    cli("baseline", "export", "1")
    report = shiftmap.run(
        "access", "sim:access-flawed", cases=8, against="baseline.json", store="ci.db"
    )
    stored = shiftmap.run("access", "sim:access-flawed", cases=8, against=1)
    assert report.comparison.a.score == stored.comparison.a.score > report.comparison.b.score


def test_the_example_file():
    path = shutil.copy(ROOT / "examples/evaluation.yaml", ".")
    assert "60 calls" in cli("run", path, "--dry-run")
    assert "first run" in cli("run", path, "--gate", "--version", "v1")
    assert "sim:perfect to sim:weak" in cli("run", path, "--gate", "-t", "sim:weak", status=1)
    assert "Regression against v1" in cli("show")
    assert "improvement" in cli("show", "1", "--against", "id:2")
    assert json.loads(cli("compare", 1, 2, "--format", "json"))["delta"] < 0


def test_a_file_finds_its_functions_and_types_its_schema():
    Path("evals").mkdir()
    Path("evals/bot.py").write_text(
        'def ask(text): return \'{"age": 7, "ok": "yes"}\'\n'
        "def short(output): return len(output) < 50"
    )
    Path("evals/bot.yaml").write_text(
        "prompt: 007\nmodel: python:bot.py:ask\nruns: 2\nassertions:\n"
        "  - {type: function, function: bot.py:short}\n"
        "  - type: json_schema\n"
        "    schema: {properties: {age: {maximum: 7}, ok: {enum: [yes, no]}}, required: [age]}\n"
    )
    result = shiftmap.run("evals/bot.yaml")
    assert (result.passed, result.name) == (True, "evals/bot.yaml")
    Path("evals/bot.yaml").write_text("prompt: Hi\nassertions:\n  - type: length\n    mx: 5\n")
    with pytest.raises(shiftmap.Error, match=r"(?s)line 4.*did you mean 'max'"):
        shiftmap.run("evals/bot.yaml", "sim:good")


@pytest.mark.parametrize(
    ("written", "output", "passed"),
    [
        ("5", "5", True),
        ("'5'", "5", False),
        ("true", "true", True),
        ("007", '"007"', True),
        ("~", "null", True),
    ],
)
def test_a_files_schema_has_the_types_that_json_would_give_it(written, output, passed):
    assertion = f"{{type: json_schema, schema: {{const: {written}}}}}"
    Path("bot.yaml").write_text(f"prompt: Hi\nruns: 2\nassertions: {assertion}\n")
    assert shiftmap.run("bot.yaml", lambda text: output).passed == passed


def test_a_formatted_baseline_opens_and_a_mistyped_one_is_named():
    evaluate(mixed(20), version="v1")
    cli("baseline", "export")
    document = json.loads(Path("baseline.json").read_text())
    Path("sorted.json").write_text(json.dumps(document, sort_keys=True, indent=8))
    assert evaluate(mixed(20), compare_against="sorted.json").baseline.version == "v1"

    document["runs"][0]["assertions"][0]["min_pass_rate"] = "n/a"
    Path("typed.json").write_text(json.dumps(document))
    with pytest.raises(shiftmap.Error, match=r"(?s)damaged.*min_pass_rate"):
        evaluate(mixed(20), compare_against="typed.json")
