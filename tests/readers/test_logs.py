"""Other tools' logs: small ones made here, and two that the tools wrote on a task of ours."""

import csv
import io
import json
import random
from pathlib import Path

import pytest

from benchmarks import make_logs
from shiftmap import Error, compare
from tests.readers.saving import codes, column, jsonl, read, refusal, values

LOGS = Path(__file__).with_name("logs")


def records(kind, indexes, side="a"):
    return [kind(make_logs.trial(index, side)) for index in indexes]


def inspect_log(samples, **header):
    return json.dumps(make_logs.inspect_header("m") | header | {"samples": samples})


@pytest.mark.parametrize("tool", make_logs.TOOLS)
def test_two_logs_give_their_true_table(tmp_path, tool):
    paths = [make_logs.write(tool, 80, tmp_path, side) for side in "ab"]
    for options in ({}, {"metric": "numeric"}):
        found = compare(*paths, **options).to_dict()
        assert found["contingency"] == make_logs.true_table(80) | {"excluded": 0}
        assert {part["column"] for part in found["slices"]} == {"category"}


def test_inspect_in_its_odd_shapes():
    [run] = read(LOGS / "shapes.eval")
    assert (run.info.scorer, values(run), column(run, "item")) == (
        "includes",
        [1, 1, 0],
        list("123"),
    )
    assert column(run, "output")[1:] == ["Berlin", "Ro\u2028me"]
    assert json.loads(column(run, "expected")[1])[0] == "Berlin"
    assert "attachment://" not in "".join(column(run, "input") + column(run, "output"))
    assert values(read(LOGS / "shapes.eval", scorer="multi.short")[0]) == [0.25] * 3
    [odd] = read(LOGS / "shapes.eval", scorer="odd")
    assert (values(odd), odd.trials["error"].count()) == ([0.5, 0, None], 0)
    assert odd.scores["odd"]["flag"].to_list() == [None, None, "scorer_failed"]
    assert "includes, multi.right, multi.short, odd" in refusal(LOGS / "shapes.eval", scorer="f1")


def test_numbered_samples_are_paired_by_what_they_are():
    samples = records(make_logs.inspect, range(10))
    shuffled = [sample | {"id": 11 - sample["id"]} for sample in samples]
    a, b = read(inspect_log(samples), inspect_log(shuffled))
    assert dict(a.trials["item", "input"].rows()) == dict(b.trials["item", "input"].rows())
    assert codes(a) == ["matched_by_input"]
    reworded = [sample | {"input": "Think. " + sample["input"]} for sample in samples]
    assert codes(read(inspect_log(samples), inspect_log(reworded))[0]) == ["matched_by_position"]
    others = [
        sample | {"id": sample["id"] - 10} for sample in records(make_logs.inspect, range(10, 20))
    ]
    assert "no ids or inputs in common" in refusal(inspect_log(samples), inspect_log(others))


def test_only_metadata_that_groups_items_slices():
    def log(shift):
        samples = records(make_logs.inspect, range(12))
        for n, sample in enumerate(samples):
            groups = {"level": n % 3, "level_again": f"L{n % 3}", "source_id": n % 2}
            sample["metadata"] = groups | {"title": f"t{n}", "retried": (n + shift) % 4 == 0}
        return inspect_log(samples)

    assert [run.info.slice_by for run in read(log(0), log(1))] == [("level",)] * 2


def test_an_unfinished_or_empty_inspect_log():
    samples = records(make_logs.inspect, range(2))
    whole, cancelled = inspect_log(samples), inspect_log(samples, status="cancelled")
    assert compare(whole.encode(), cancelled.encode(), gate=True).exit_status == 3
    assert "has no samples" in refusal(inspect_log([]))
    assert "does not have the shape" in refusal(inspect_log([{"id": None}]))


def test_promptfoo_csv_is_read_by_position():
    a, b = read(LOGS / "errors.csv")
    assert (a.label, b.label, a.trials["item"].n_unique()) == ("model-a", "model-b-err", 20)
    assert (sum(values(a)), values(b).count(1), values(b).count(None)) == (48, 33, 6)
    assert any(
        text.startswith("[PASS]") for text in column(a, "output") + column(b, "output") if text
    )


def test_promptfoo_csv_with_results_in_its_cells():
    [run] = read(
        "q,[p] {{q}}\n"
        'one,"[PASS] (1.00)\n\nYes\n\nPass Reason: All assertions passed"\n'
        'two,"[FAIL] (0.50) Expected x\n---\nNo"\n'
    )
    assert (column(run, "output"), values(run)) == (["Yes", "No"], [1, 0])
    assert column(read("id,[note] x,output\n1,n,a\n")[0], "output") == ["a"]


def test_promptfoo_tells_a_wrong_answer_from_a_failed_call():
    right, wrong, failed = records(make_logs.promptfoo, [1, 1, 1])
    wrong |= {"success": False, "failureReason": 1, "error": "Expected more", "testIdx": 2}
    failed |= {"success": False, "failureReason": 2, "error": "HTTP 500", "response": None}
    [run] = read(jsonl([right | {"success": True}, wrong, failed]))
    assert (values(run), column(run, "error")) == ([1, 0, None], [None, None, "HTTP 500"])
    assert column(run, "repeat") == [0, 1, 2]
    assert column(run, "expected")[0] == right["vars"]["answer"]


def test_promptfoo_tests_that_share_a_description_or_assert_nothing():
    rows = records(make_logs.promptfoo, range(3))
    for row in rows:
        row["testCase"] = {"description": "smoke"}
        del row["vars"]["answer"]
        row |= {"success": True, "gradingResult": {"reason": "No assertions"}}
    [run] = read(jsonl(rows))
    assert (run.trials["item"].n_unique(), codes(run)) == (3, ["no_assertions"])
    assert compare(*[jsonl(rows).encode()] * 2, gate=True).exit_status == 3


def test_an_lm_eval_folder_of_tasks_and_filters(tmp_path):
    stamp = "2025-01-02T03-04-05.678"
    [row] = records(make_logs.lm_eval, [0])
    filters = [
        row | {"filter": name, "exact_match": it} for name, it in (("strict", 0), ("lax", 1))
    ]
    choice = row | {
        "target": "1",
        "arguments": [["Q", " no"], ["Q", " yes"]],
        "resps": [[["-2.5", "False"]], [["-0.5", "True"]]],
        "metrics": ["acc"],
        "acc": 1.0,
    }
    (tmp_path / f"samples_sums_{stamp}.jsonl").write_text(jsonl(filters))
    (tmp_path / f"samples_pick_one_{stamp}.jsonl").write_text(jsonl([choice]))
    summary = {"results": {}, "configs": {}, "n-shot": {}, "model_name": "m"}
    (totals := tmp_path / f"results_{stamp}.json").write_text(json.dumps(summary))
    for source in (tmp_path, totals):
        [run] = read(source)
        assert (run.label, column(run, "item")) == ("m", ["pick_one/0", "sums/0"])
        assert (run.info.scorer, values(run)) == ("acc / exact_match,strict", [1, 0])
    assert run.trials["expected", "output"].row(0) == ("yes", "yes")
    [lax] = read(tmp_path, scorer="lax")
    assert (values(lax), codes(lax)) == ([1], ["scorer_resolved", "scorer_not_applied"])
    assert "--log_samples" in refusal(totals.read_bytes())
    totals.write_text(json.dumps(summary | {"higher_is_better": {"pick_one": {"acc": False}}}))
    [rising] = read(tmp_path)
    assert (column(rising, "item"), codes(rising)) == (["sums/0"], ["scorer_not_applied"])


def test_pydantic_evals_with_repeats_failures_and_several_assertions():
    [case] = records(make_logs.pydantic_evals, [0])
    case["assertions"] = {"Short": {"value": True}, "Right": {"value": False}}
    case |= {"name": "q [2/2]", "source_case_name": "q"}
    failure = {"name": "q [1/2]", "source_case_name": "q", "error_message": "boom"}
    report = json.dumps({"name": "v1", "cases": [case], "failures": [failure]})
    [run] = read(report)
    assert run.trials["item", "repeat", "error"].rows() == [("q", 1, None), ("q", 0, "boom")]
    assert (values(run), values(read(report, scorer="short")[0])) == ([0.5, None], [1, None])


@pytest.mark.parametrize("seed", range(12))
def test_a_log_is_told_by_its_own_keys_wherever_they_stand(seed):
    rng = random.Random(seed)

    def write(fields):
        padding = {f"note{n}": "é" * rng.choice([1, 2_000, 200_000]) for n in range(3)}
        pairs = [*fields.items(), *padding.items()]
        rng.shuffle(pairs)
        text = json.dumps(dict(pairs), indent=rng.choice([None, 2]), ensure_ascii=False)
        return rng.choice(["", "\n\n", "\ufeff"]) + text + rng.choice(["", "\n \n"])

    cases = records(make_logs.pydantic_evals, range(9))
    [run] = read(write({"name": "v1", "cases": cases, "failures": []}))
    assert (run.label, run.info.scorer, run.trials.height) == ("v1", "Correct", 9)
    rows = [{"id": n, "output": '"failures": []}', "failures": 0, "score": 1} for n in range(9)]
    [table] = read(write({"name": "v1", "cases": rows}))
    assert column(table, "item") == list("012345678")


def test_a_broken_line_far_into_a_log_is_named():
    lines = jsonl(records(make_logs.lm_eval, range(200)))
    assert "line 201" in refusal(lines + '{"doc_id": oops}\n' + lines)


def test_a_folder_without_logs(tmp_path):
    assert "holds no logs" in refusal(tmp_path)


def resaved(change, **dialect):
    with (LOGS / "errors.csv").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(change(header, rows))
    return text.getvalue().encode()


@pytest.mark.parametrize(
    ("change", "delimiter"),
    [
        (lambda header, rows: [header, *rows], ";"),
        (lambda header, rows: [["Nightly results"], [], header, *rows], "\t"),
        (lambda header, rows: [[f" {name.upper()} " for name in header], *rows], ","),
    ],
)
def test_promptfoo_csv_saved_from_a_spreadsheet_reads_the_same(change, delimiter):
    report = compare(resaved(change, delimiter=delimiter))
    assert report.contingency == compare(LOGS / "errors.csv").contingency
    assert report.b.errors == 6


def test_promptfoo_csv_with_its_columns_reordered_is_refused():
    with pytest.raises(Error, match="does not follow"):
        compare(resaved(lambda header, rows: [row[::-1] for row in (header, *rows)]))
