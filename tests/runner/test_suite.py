"""A suite's file gives `run` its options."""

import json
import shutil
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import shiftmap
from shiftmap import Policy
from shiftmap.api.suite import Suite, WrittenSuite
from shiftmap.cli.app import app
from shiftmap.core.options import RunOptions
from shiftmap.core.tasks import Task
from shiftmap.core.yaml_document import load
from shiftmap.evaluation.spec_file import YamlFile

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "docs/schemas/suite.schema.json").read_text())
HEAD = "dataset: qa.csv\ntarget: python:app.py:answer\n"


@pytest.fixture
def suite(tmp_path, monkeypatch):
    """Write a suite in a folder of a repository, and give its path from the root."""
    monkeypatch.chdir(tmp_path)
    folder = Path("evals")
    for made in (folder, Path(".git")):
        made.mkdir()
    rows = "".join(f"{n},Say {n},{n}\n" for n in range(8))
    (folder / "qa.csv").write_text("id,input,expected\n" + rows)
    (folder / "prompt.txt").write_text("Please: {input}\n")
    (folder / "shape.json").write_text('{"type": "integer"}')
    (folder / "app.py").write_text(
        "def answer(text): return text.split()[-1]\ndef short(output): return len(output) < 3\n"
    )

    def write(text):
        (folder / "shiftmap.yaml").write_text(text)
        return "evals/shiftmap.yaml"

    return write


def command(*words):
    return CliRunner().invoke(app, list(words), catch_exceptions=False)


@pytest.mark.heavy
def test_the_example_passes_and_fails_once_its_prompt_is_loosened(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples/suite", tmp_path / "suite"))
    jsonschema.validate(yaml.safe_load(Path("shiftmap.yaml").read_text()), SCHEMA)
    assert command("run").exit_code == 0
    prompt = Path("prompt.txt")
    prompt.write_text(prompt.read_text().replace("only the context", "the context"))
    assert command("run").exit_code == 1
    assert command("run", "--no-gate").exit_code == 0


@pytest.mark.parametrize(
    "scorer",
    ["{type: function, function: 'app.py:short'}", "python:app.py:short", "length,max=2"],
)
def test_paths_start_from_the_suites_folder(suite, scorer):
    scorer = scorer if scorer[0] == "{" else json.dumps(scorer)
    (run,) = shiftmap.run(suite(f"{HEAD}prompt: prompt.txt\nscorers: [{scorer}]")).runs
    assert (run.score, run.label) == (1, "python:app.py:answer")


def test_a_body_file_starts_from_the_folder_too(suite):
    Path("evals/body.json").write_text('{"text": "{input}"}')
    path = suite("dataset: qa.csv\ntarget: http://127.0.0.1:1/ask,body=body.json,answer=text")
    (run,) = shiftmap.run(path, dry_run=True).runs
    assert run.calls == 8
    assert "evals/" not in run.label
    with pytest.raises(shiftmap.Error, match="destroy an input"):
        command("run", path, "--dry-run", "-o", "evals/body.json")


def test_a_flag_wins_even_at_its_default(suite):
    path = suite(f"{HEAD}repeats: 3\nversion: 1.10\ndry_run: true\nagainst: gone.json\n")
    assert shiftmap.run(path, against="none").calls == 24
    (run,) = shiftmap.run(path, "sim:good", repeats=1, dry_run=False, against="none").runs
    assert (run.target, run.calls, run.version) == ("sim:good", 8, "1.10")
    path = suite(f"{HEAD}gate: true\n")
    assert shiftmap.run(path).exit_status == 3
    assert command("run", path, "--no-gate").exit_code == 0
    assert shiftmap.run(path, policy=Policy(gate=False)).exit_status == 0


def test_a_baseline_from_any_folder_replaces_the_last(suite, monkeypatch):
    path, exported = suite(HEAD), Path("evals/baseline.json").absolute()
    for version, folder, name in (("one", ".", path), ("two", "evals", "shiftmap.yaml")):
        monkeypatch.chdir(folder)
        shiftmap.run(name, version=version)
        command("baseline", "export", version, "-o", str(exported))
    assert [run["version"] for run in json.loads(exported.read_text())["runs"]] == ["two"]


# Other readers of YAML take these for numbers, dates or truth values.
WORDS = st.sampled_from(["no", "007", "1.10", "2024-03-01", "1e3", "café: #1", "True"])
OPTIONS = {
    "version": WORDS,
    "by": st.lists(WORDS, min_size=1, max_size=3),
    "system": st.lists(WORDS, min_size=1, max_size=2),
    "margin": st.floats(0.01, 99),
    "repeats": st.integers(1, 100),
    "gate": st.booleans(),
    "tools": st.lists(st.fixed_dictionaries({"name": WORDS, "strict": st.booleans()}), min_size=1),
}


@settings(max_examples=20)
@given(st.fixed_dictionaries({}, optional=OPTIONS), st.booleans(), st.booleans())
def test_a_suite_gives_the_options_that_were_written(options, is_flow, is_python):
    text = yaml.safe_dump({"dataset": "qa.csv", **options}, default_flow_style=is_flow)
    text = text.replace("'1e3'", "1e3").replace("1e3", "'1e3'")  # which only YAML 1.2 must quote
    text = text.replace("true", "True").replace("false", "FALSE") if is_python else text
    keys = Suite(YamlFile(Path("shiftmap.yaml"), load(text, "shiftmap.yaml"))).keys
    assert {name: keys[name] for name in keys.keys() - {"dataset"}} == options


def test_every_option_of_a_dataset_is_a_key():
    options = RunOptions.fields_for(Task.RUN_DATASET) | Policy.fields_for(Task.RUN_DATASET)
    assert set(options) <= set(WrittenSuite.model_fields)


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ("datset: qa.csv\ntarget: sim:good", 1, "did you mean 'dataset'"),
        ("target: sim:good\ndataset: gone.csv", 2, "no file evals/gone.csv"),
        ("dataset: qa.csv\ntargets:\n- sim:good\n- gpt-4", 4, "start the target with"),
        (HEAD + "max-cost: 2", 3, "did you mean 'max_cost'"),
        (HEAD + "baseline: b.json", 3, "write `against:`"),
        (HEAD + "targets: [sim:good]", 3, "keep one"),
        (HEAD + "margin: 200", 3, "less than 100"),
        (HEAD + "gate: maybe", 3, "boolean"),
        (HEAD + "prompt: {input}", 3, "in quotes"),
        (HEAD + "prompt: gone.txt", 3, "no file evals/gone.txt"),
        (HEAD + "against: baseline.json", 3, "baseline export first -o evals/baseline.json"),
        (HEAD + "quick: true", 3, "not for a plain dataset"),
        (HEAD + "judge: sim:good\nmetric: exact", 3, "no scorer uses the judge"),
        (HEAD + "prompt: Say {word}", 3, "no column 'word'"),
        (HEAD + "against: v9", 3, "tag or pin 'v9'"),
        (HEAD + "scorers:\n- exakt", 4, "did you mean 'exact'"),
        (HEAD + "require:\n- score>0\n- scor>0", 5, "has the quantities"),
        (HEAD + "require: [accuracy]", 3, "fix:"),
        (HEAD + "scorers:\n- type: auto\n- type: lenght", 5, "did you mean 'length'"),
        (HEAD + "scorers:\n- type: length\n  mx: 3", 5, "did you mean 'max'"),
        (HEAD + "scorers:\n- type: function\n  function: gone.py:f", 5, "no file"),
    ],
)
def test_an_error_gives_the_line_and_a_fix(suite, text, line, says):
    with pytest.raises(shiftmap.Error, match=says) as refusal:
        shiftmap.run(suite(text))
    assert refusal.value.place == f"evals/shiftmap.yaml, line {line}"
    assert refusal.value.fix


@pytest.mark.parametrize(
    "name", ["shiftmap.yaml", "qa.csv", "prompt.txt", "app.py", "shape.json", "old.json"]
)
def test_no_output_overwrites_an_input(suite, name):
    Path("evals/old.json").write_text("{}")
    scorers = "scorers: {type: json_schema, schema: shape.json}"
    path = suite(f"{HEAD}prompt: prompt.txt\nagainst: old.json\n{scorers}")
    with pytest.raises(shiftmap.Error, match="destroy an input"):
        command("run", path, "--against", "none", "--format", "json", "-o", f"evals/{name}")


def test_a_suite_says_where_its_reports_and_runs_go(suite):
    command("run", suite(f"{HEAD}output: report.md\nitems: items.csv\nstore: runs.db"))
    assert {"report.md", "items.csv", "runs.db"} <= {path.name for path in Path("evals").iterdir()}
    with pytest.raises(shiftmap.Error, match="destroy an input"):
        command("run", suite(f"{HEAD}items: qa.csv"))


def test_with_no_suite_the_error_says_what_to_write(suite):
    with pytest.raises(shiftmap.Error, match=r"no shiftmap\.yaml in this folder"):
        command("run")
