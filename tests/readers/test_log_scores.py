"""What lm-eval's, promptfoo's and pydantic-evals' scores mean, and whose fault a missing one is."""

import json
import math

import polars as pl
import pytest

from shiftmap import compare
from shiftmap.readers.tags import find_log_slices
from tests.readers.saving import codes, column, delimited, jsonl, read, values

STAMP = "2025-01-02T03-04-05.678"
ROLLING = ("word_perplexity", "byte_perplexity", "bits_per_byte")


def likelihood(number, value):
    return {
        "doc_id": number,
        "doc": {"question": f"Q {number}"},
        "target": "word",
        "arguments": {"gen_args_0": {"arg_0": f"Q {number}", "arg_1": " word"}},
        "resps": [[[str(value), "False"]]],
        "filtered_resps": [[str(value), "False"]],
        "metrics": ["perplexity"],
        "perplexity": value,
    }


def rolling(number, value):
    asked = {"arguments": {"gen_args_0": {"arg_0": "word"}}, "resps": [[str(value)]]}
    logged = {"metrics": ROLLING, **{name: [value, 2] for name in ROLLING}}
    return likelihood(number, value) | asked | logged


def save_lm_eval(folder, rows, totals="results", task="text", stamp=STAMP, **summary):
    folder.mkdir(exist_ok=True)
    (folder / f"samples_{task}_{stamp}.jsonl").write_text(jsonl(rows))
    summary = {"results": {}, "configs": {}, "n-shot": {}, "model_name": folder.name} | summary
    (path := folder / f"{totals}_{stamp}.json").write_text(json.dumps(summary))
    return path


@pytest.mark.parametrize(
    ("row", "options"),
    [
        (likelihood, {}),
        (likelihood, {"scorer": "perplexity"}),
        (likelihood, {"scorer": "perplexity", "lower_is_better": True}),
        (rolling, {}),
        *((rolling, {"scorer": name}) for name in ROLLING),
    ],
)
def test_less_likely_text_is_worse(tmp_path, row, options):
    good, poor = (
        save_lm_eval(tmp_path / name, [row(n, -(3 + n / 20) * factor) for n in range(60)])
        for name, factor in (("one", 1), ("two", 1.5))
    )
    assert compare(good, poor, **options).verdict == "worse"
    assert compare(poor, good, **options).verdict == "better"
    assert not read(good)[0].has("output")


def test_losses_are_in_the_units_of_lm_evals_totals(tmp_path):
    [run] = read(save_lm_eval(tmp_path, [rolling(0, -math.log(64))]))
    assert math.exp(run.scores["log_word_perplexity"]["value"][0]) == pytest.approx(8)
    assert run.scores["bits_per_byte"]["value"][0] == pytest.approx(3)


def test_a_tasks_own_metric_follows_its_aggregation_and_direction(tmp_path):
    row = likelihood(0, -2.0) | {"metrics": ["fit", "gap"], "fit": -2.0, "gap": 0.3}
    configs = {"text": {"metric_list": [{"metric": "fit", "aggregation": "perplexity"}]}}
    stated = {"text": {"fit": False, "gap": False}}
    path = save_lm_eval(tmp_path, [row], configs=configs, higher_is_better=stated)
    [run] = read(path)
    assert (run.info.scorer, values(run)) == ("log_fit", [2])
    assert run.info.settings["directions"] == {"log_fit": "lower", "gap": "lower"}


def test_a_corpus_metric_is_not_taken_for_a_score(tmp_path):
    row = likelihood(0, 0) | {"resps": [["mot"]], "metrics": ["bleu"], "bleu": ["word", "mot"]}
    [run] = read(save_lm_eval(tmp_path, [row]))
    assert (run.scores, codes(run), column(run, "output")) == ({}, ["corpus_metric"], ["mot"])


def test_totals_named_by_an_output_path(tmp_path):
    rows = [likelihood(0, -1.0)]
    totals = save_lm_eval(tmp_path, rows, "old", model_name="m1")
    save_lm_eval(tmp_path, rows, "new", stamp="2025-01-03T00-00-00.1", model_name="m2")
    for source in (totals, tmp_path / f"samples_text_{STAMP}.jsonl"):
        assert [run.label for run in read(source)] == ["m1"]
    assert [run.label for run in read(tmp_path)] == ["m1", "m2"]


def check(passed, metric="polite", **fields):
    return {"pass": passed, "reason": "Checked", "assertion": {"metric": metric}} | fields


OUTAGE = check(False, reason="Try later", metadata={"graderError": True})


def graded(number, *checks, provider="old", **fields):
    success = all(part["pass"] for part in checks)
    return {
        "promptIdx": 0,
        "testIdx": number,
        "prompt": {"raw": f"Q {number}", "label": "p"},
        "provider": {"id": provider},
        "vars": {"q": f"Q {number}"},
        "response": {"output": "Sorry."},
        "success": success,
        "failureReason": int(not success),
        "namedScores": {part["assertion"]["metric"]: int(part["pass"]) for part in checks},
        "gradingResult": {"pass": success, "reason": "Checked", "componentResults": checks},
    } | fields


def assert_scorer_is_blamed(report, lost):
    assert (report.verdict, report.exit_status) == ("inconclusive", 3)
    assert (report.b.errors, report.b.scorer_errors, report.error_rate.b) == (0, lost, 0)


@pytest.mark.parametrize("scorer", [None, "score", "polite"])
@pytest.mark.parametrize(
    "fault",
    [
        lambda n: graded(n, OUTAGE),
        lambda n: graded(n, check(False, reason="API error: 500 Internal Server Error")),
        lambda n: graded(n, check(False), gradingResult=None, failureReason=2, error="Timeout"),
    ],
)
def test_promptfoos_grader_outage_is_not_the_models(fault, scorer):
    a = jsonl(graded(n, check(True)) for n in range(100))
    b = jsonl(fault(n) if n < 25 else graded(n, check(True)) for n in range(100))
    assert_scorer_is_blamed(compare(a.encode(), b.encode(), gate=True, scorer=scorer), 25)


def test_promptfoos_other_assertions_stand_beside_a_graders_failure():
    [run] = read(jsonl(graded(n, check(bool(n), "json"), OUTAGE) for n in range(2)))
    found = {name: scores["value"].to_list() for name, scores in run.scores.items()}
    assert found == {
        "success": [0, None],
        "score": [None] * 2,
        "json": [0, 1],
        "polite": [None] * 2,
    }


def test_an_assertion_named_for_a_harm_is_good_when_it_holds():
    a, b = (
        jsonl(graded(n, check(n >= failing, "toxicity")) for n in range(40)).encode()
        for failing in (0, 20)
    )
    assert compare(a, b, scorer="toxicity").verdict == "worse"


def csv_row(output, status="PASS", reason="All assertions passed", question="Q"):
    return {"question": question, "[m] p": output, "Status": status, "Grader Reason": reason}


@pytest.mark.parametrize("text", ["=1+1", "- one\n- two", "@you", "+44 20", " \u200b=A1", "-"])
def test_promptfoo_csv_loses_the_apostrophe_that_guards_a_formula(text):
    [run] = read(delimited([csv_row("'" + text, question="'" + text)]))
    assert (column(run, "output"), column(run, "input")) == ([text], [f"question: {text}"])


@pytest.mark.parametrize("text", ["'Tis so", "'-5", "'+1.5e3", "'", "''=1"])
def test_promptfoo_csv_keeps_other_apostrophes(text):
    assert column(read(delimited([csv_row(text)]))[0], "output") == [text]


def test_promptfoo_csv_with_a_grader_outage_and_an_empty_output():
    missed = 'Expected output to contain "x"'
    rows = [csv_row("Hi", "FAIL", "API error: 500"), csv_row(missed, "FAIL", missed, "Q2")]
    [run] = read(delimited(rows))
    assert (column(run, "output"), column(run, "error")) == (["Hi", ""], [None, None])
    assert run.scores["success"]["value", "flag"].rows() == [(None, "scorer_failed"), (0, None)]


def pydantic_report(name, lost, others):
    judge = {"name": "LLMJudge", "arguments": ["is polite"]}
    verdict = {"LLMJudge_pass": {"value": True, "source": judge}}
    failure = {"name": "LLMJudge", "error_message": "HTTP 500", "source": judge}
    cases = [
        {
            "name": f"q{n}",
            "inputs": f"Q {n}",
            "output": "Sorry.",
            "assertions": others | ({} if n < lost else verdict),
            "evaluator_failures": [failure] if n < lost else [],
        }
        for n in range(100)
    ]
    return json.dumps({"name": name, "cases": cases, "failures": []}).encode()


@pytest.mark.parametrize(
    ("lost", "others"), [(25, {}), *((lost, {"Short": {"value": True}}) for lost in (25, 100))]
)
def test_a_pydantic_evaluator_that_raised_is_not_the_models_failure(lost, others):
    a, b = pydantic_report("old", 0, others), pydantic_report("new", lost, others)
    assert_scorer_is_blamed(compare(a, b, gate=True), lost)


def test_a_log_is_sliced_by_every_way_that_its_metadata_groups_items():
    tags = {"topic": "aabb", "level": "xyxy", "subject": "ccdd"}
    columns = {name: pl.Series(list(cells * 3)) for name, cells in tags.items()}
    assert find_log_slices(columns, pl.Series(range(12))) == ("topic", "level")
