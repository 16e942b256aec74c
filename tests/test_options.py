"""An option is declared once, reaches every interface, and either works or is refused."""

import subprocess
import sys

import pytest

import shiftmap
from shiftmap import Policy
from shiftmap.core.options import RunOptions, flag_of
from shiftmap.core.tasks import Task
from shiftmap.server.mcp.tools import VersionsRequest
from shiftmap.server.options import CompareRequest

DATASET = [{"id": n, "input": f"What is {n} + 0?", "expected": n} for n in range(4)]


def command(*words):
    return subprocess.run(
        [sys.executable, "-m", "shiftmap", *words], capture_output=True, text=True
    )


def test_every_option_of_a_comparison_reaches_the_command_line_http_and_mcp():
    fields = Policy.fields_for(Task.COMPARE_FILES)
    help = command("compare", "--help").stdout
    assert [name for name in fields if flag_of(name, fields[name]).split("/")[0] not in help] == []
    # As with a judge, a request may not name a model to call or a folder to load one from.
    assert fields.pop("embedder")
    assert "embedder" not in VersionsRequest.model_fields
    assert set(fields) <= set(CompareRequest.model_fields) <= set(VersionsRequest.model_fields)


def test_a_tolerance_given_at_its_default_value_counts():
    rows = [
        {
            "id": n,
            "expected": 0.002,
            "output_a": 0.002,
            "output_b": 0.009,
            "score_a": 1,
            "score_b": 0,
        }
        for n in range(40)
    ]
    assert shiftmap.compare(rows).b.score == shiftmap.compare(rows, metric="auto").b.score == 0
    assert shiftmap.compare(rows, tolerance=0.01).b.score == 1


def test_a_seed_of_zero_overrides_the_scenarios_own(tmp_path):
    def samples(own_seed, **options):
        spec = tmp_path / "sums.yaml"
        spec.write_text(
            f"name: sums\nseed: {own_seed}\ncases: 3\nprompt: '{{tone}} what is {{n}} + 1?'\n"
            "slots: {n: {from: 1, to: 9999}, tone: [Please, Now]}\nvary: {tone: nominal}\n"
            "answer: {type: number, correct: {expression: n + 1}}\n"
        )
        return shiftmap.run(spec, dry_run=True, **options).samples

    assert samples(5, seed=0) == samples(0) != samples(5)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (DATASET, {"a": "old"}, "`a` chooses among the versions of `against`"),
        (DATASET, {"b": "new"}, "`b` is for a comparison of files, not for a dataset"),
        (DATASET, {"scorer": "f1"}, "use `metric`"),
        (DATASET, {"quick": True}, "`quick=True` is not for a plain dataset"),
        ("access", {"scale": (1, 5)}, "`scale` is for .* not for a scenario"),
        ("access", {"columns": {"input": "q"}}, "`columns` is for"),
        ("examples/evaluation.yaml", {"max_listed": 50}, "not for an evaluation"),
    ],
)
def test_an_option_that_a_run_would_ignore_is_refused(source, options, message):
    with pytest.raises(shiftmap.Error, match=message):
        shiftmap.run(source, "sim:good", **options)


def test_show_refuses_a_choice_of_baseline_with_nothing_to_choose_from():
    shiftmap.run(DATASET, ["sim:strong", "sim:weak"])
    refused = command("show", "--a", "sim:weak")
    assert refused.returncode == 2
    assert "--a chooses among the versions of --against" in refused.stderr


@pytest.mark.parametrize(
    ("model", "options", "fix"),
    [
        (Policy, {"margin": 100}, "less than 100"),
        (Policy, {"margin": float("nan")}, "finite"),
        (Policy, {"scale": "5:1"}, "lowest score first"),
        (Policy, {"scale": "five"}, "LOW:HIGH"),
        (Policy, {"columns": ["output"]}, "ROLE=NAME"),
        (Policy, {"margn": 1}, "did you mean 'margin'"),
        (RunOptions, {"concurrency": 1.5}, "integer"),
        (RunOptions, {"timeout": 0}, "greater than 0"),
    ],
)
def test_a_bad_value_is_refused_with_its_fix(model, options, fix):
    with pytest.raises(shiftmap.Error, match=fix) as refusal:
        model(**options)
    assert refusal.value.code == "invalid_option"
