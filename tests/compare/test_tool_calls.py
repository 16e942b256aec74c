import json
import lzma
import random
from itertools import permutations

import polars as pl
import pytest

import shiftmap
from shiftmap.answers.calls.assignment import ToolCall, assign_calls, is_same_call
from shiftmap.answers.calls.matching import fold_case
from tests.compare.agents import call, paired, reply, simulate_agents

LOOK, REFUND = call("get_order", id=7), call("refund", id=7, amount=5)
TOOLS = [
    {"name": "get_order", "parameters": {"type": "object", "required": ["id"]}},
    {"name": "refund", "parameters": {"properties": {"amount": {"type": "number"}}}},
]


def score_b(cases, tmp_path, extra=None, **options):
    """B's score and flag for each expected value and output."""
    rows = paired((expected, reply(LOOK), output) for expected, output in cases)
    shiftmap.compare([own | (extra or {}) for own in rows], **options).save_items(
        tmp_path / "i.jsonl"
    )
    items = pl.read_ndjson(tmp_path / "i.jsonl").sort(pl.col("id").str.slice(1).cast(int))
    return items.select("score_b", "flag_b").rows()


def tools_of(result):
    return {part["name"]: part for part in result["tools"]}


def say(text):
    return reply(call("say", text=text))


def test_auto_matches_calls_and_names_each_mistake(tmp_path):
    either, saying = call("get_order", id={"$any": [7, 8]}), [call("say", text="New York, NY")]
    optional = call("get_order", id=7, full={"$any": [True], "$optional": True})
    in_anthropic_form = [{"type": "tool_use", "id": "t", "name": "get_order", "input": {"id": 7}}]
    cases = [
        ([LOOK, REFUND], reply(REFUND, LOOK, text="On it."), None),
        ([either, LOOK], reply(LOOK, call("get_order", id=8)), None),
        ([optional], reply(LOOK), None),
        ([LOOK], reply(call("get_order", id=7.0)), None),
        ([{"name": "refund"}], reply(REFUND), None),
        (reply(LOOK)["tool_calls"], reply(LOOK), None),
        (reply(LOOK), reply(LOOK), None),
        (in_anthropic_form, reply(LOOK), None),
        ([{"functionCall": {"name": "get_order", "args": {"id": 7}}}], reply(LOOK), None),
        (repr([optional]), reply(LOOK), None),
        ([], reply(text="I can't help with that."), None),
        (saying, say(" new york,NY"), None),
        (saying, say("New York NY"), "near_miss"),
        ([LOOK], reply(call("get_order", id="7")), "near_miss"),
        ([call("say", text="1.5")], say("15"), "wrong_argument"),
        ([call("say", text="-5")], say("5"), "wrong_argument"),
        ([call("say", text="1 2")], say("12"), "wrong_argument"),
        ([optional], reply(call("get_order", id=7, full=1)), "wrong_argument"),
        ([LOOK], reply(call("get_order", id=7, full=True)), "wrong_argument"),
        ([LOOK], reply(text=json.dumps(LOOK)), "no_call"),
        ([], reply(LOOK), "needless_call"),
        ([LOOK], reply(REFUND), "wrong_tool"),
        ([LOOK, REFUND], reply(LOOK), "missing_call"),
        ([LOOK], reply(LOOK, LOOK), "extra_call"),
        ([LOOK], reply({"name": "get_order", "arguments": '{"id": 7'}), "invalid_arguments"),
        ([{"name": "refund"}], reply({"name": "refund", "arguments": "[5]"}), "invalid_arguments"),
        ("Paris", reply(LOOK, text="It is in Paris."), None),
    ]
    found = score_b([case[:2] for case in cases], tmp_path)
    assert found == [(float(flag is None), flag) for *_, flag in cases]


def test_expected_calls_that_cannot_be_read_are_left_out(tmp_path):
    cases = [([LOOK], reply(LOOK)), (json.dumps([LOOK])[:-2], reply(LOOK))]
    assert score_b(cases, tmp_path) == [(1, None), (None, "bad_calls")]
    with pytest.raises(shiftmap.Error, match="limit of 1,000"):
        score_b([([LOOK] * 1001, reply(LOOK))], tmp_path)


def test_a_model_with_no_tools_that_writes_calls_as_json_is_scored_as_json():
    result = shiftmap.compare(paired([([LOOK], json.dumps([LOOK]), "[]"), ([], "[]", "[]")]))
    assert result.to_dict()["answerKinds"] == {"json": 1}
    assert result.to_dict()["a"]["score"] == 1


@pytest.mark.parametrize(
    ("metric", "passes"),
    [
        ("tool_calls", "110001"),
        ("tool_calls,ordered=true", "100001"),
        ("tool_calls,strict=true", "110000"),
        ("tool_calls,allow_extra=true", "111001"),
        ("tool_calls,allow_missing=true", "110111"),
        ("tool_calls,allow_extra=true,ordered=true", "101001"),
        ("must_call,tool=refund|say", "111001"),
        ("never_call,tool=get_order", "110111"),
    ],
)
def test_scorers_of_calls(metric, passes, tmp_path):
    hello = call("say", text="hello")
    made = [(hello, REFUND), (REFUND, hello), (hello, LOOK, REFUND), (REFUND,), ()]
    made.append((call("say", text="Hello"), REFUND))
    cases = [([hello, REFUND], reply(*own, text="")) for own in made]
    assert [score for score, _ in score_b(cases, tmp_path, metric=metric)] == list(map(int, passes))


def test_arguments_are_held_to_their_tools_schemas(tmp_path):
    broken = {"name": "refund", "arguments": "{"}
    made = [REFUND, call("refund", amount="5"), call("get_order"), call("unknown"), broken]
    cases = [(None, reply(LOOK, own)) for own in made]
    own_tools = {"type": "valid_arguments", "tools": TOOLS}
    for extra, metric in (({"tools": TOOLS}, "valid_arguments"), ({}, own_tools)):
        assert [own[0] for own in score_b(cases, tmp_path, extra, metric=metric)] == [1, 0, 0, 0, 0]
    with pytest.raises(shiftmap.Error, match="needs the tools' schemas"):
        score_b(cases, tmp_path, metric="valid_arguments")
    with pytest.raises(shiftmap.Error, match="no item offers"):
        score_b(cases, tmp_path, {"tools": TOOLS}, metric="never_call,tool=refnud")


def test_expected_names_of_tools_are_told_which_metric_reads_them():
    rows = paired([("get_order", reply(LOOK), reply(REFUND))] * 8)
    assert 'Try `metric="tool_calls"`.' in shiftmap.compare(rows).to_dict()["summary"]
    assert shiftmap.compare(rows, metric="tool_calls").to_dict()["verdict"] == "worse"


def test_the_work_of_an_assignment_grows_with_the_calls():
    def count_folds(size):
        folded = []
        expected = [ToolCall("f", {"x": {"$any": [f"a{n}", f"b{n}"]}}) for n in range(size)]
        made = [ToolCall("f", {"x": f"B{n + size // 2}"}) for n in reversed(range(size))]
        owners = assign_calls(expected, made, lambda text: folded.append(0) or fold_case(text))
        assert len(owners) == size // 2
        return len(folded)

    assert count_folds(1000) <= 12 * count_folds(100)


def test_the_assignment_is_as_large_as_any():
    rng = random.Random(0)
    for _ in range(150):
        wanted = [
            {"$any": rng.sample("abcd", 2)} if rng.random() < 0.6 else rng.choice("ab")
            for _ in range(4)
        ]
        expected = [ToolCall(rng.choice("ffg"), {"x": value}) for value in wanted]
        made = [ToolCall(rng.choice("ffg"), {"x": rng.choice("aBcd")}) for _ in range(4)]
        fits = [[is_same_call(own, other, fold_case) for other in made] for own in expected]
        most = max(sum(map(list.__getitem__, fits, order)) for order in permutations(range(4)))
        # Past a few calls, they are found through an index.
        for others in ([], [ToolCall("f", {"x": "z"})] * 9):
            owners = assign_calls(expected, made + others, fold_case)
            assert len(owners) == len(set(owners.values())) == most
            assert all(fits[own][place] for place, own in owners.items())


def test_an_argument_that_is_right_less_often_fails_the_gate_though_the_whole_is_better():
    in_cents = call("refund", id=7, amount=500)
    cases = [([REFUND], reply(REFUND), reply(in_cents))] * 12
    cases += [([LOOK], reply(text="No."), reply(LOOK))] * 60
    report = shiftmap.compare(paired(cases), gate=True, require="refund.id:accuracy>=1")
    result = report.to_dict()
    assert (result["verdict"], result["gate"]["exitStatus"]) == ("better", 1)
    failed = [check["name"] for check in result["gate"]["checks"] if check["status"] != "passed"]
    assert failed == ["argument refund.amount"]
    assert {
        name: (own["a"], own["b"], own["verdict"]) for name, own in tools_of(result).items()
    } == {
        "refund.amount": (1, 0, "worse"),
        "get_order()": (0, 1, "better"),
        "get_order": (0, pytest.approx(60 / 72), "changed"),
        "refund": (pytest.approx(12 / 72), pytest.approx(12 / 72), "inconclusive"),
        "refund()": (1, 1, "inconclusive"),
        "refund.id": (1, 1, "inconclusive"),
    }
    assert result["regressions"][0]["kind"] == "wrong_argument"
    assert result["regressions"][0]["answerB"] == "amount is 500 (expected 5) in refund"
    assert result["counts"]["improvementKinds"]["no_call"] == 60
    for form in ("text", "markdown", "html"):
        assert "right in 100% to 0% of items" in report.render(form)


def test_a_change_in_use_is_shown_with_no_expected_values_and_fails_no_gate():
    delete, text = call("delete_account", id=7), "Done."
    outputs = [reply(delete, text=text)] * 31 + [reply(call("get_order"), text=text)] * 69
    report = shiftmap.compare(paired((None, reply(LOOK, text=text), own) for own in outputs))
    tools = tools_of(report.to_dict())
    assert (tools["delete_account"]["b"], tools["delete_account"]["verdict"]) == (0.31, "changed")
    assert [tools["get_order.id"][key] for key in ("measure", "items", "a", "b")] == [
        "given",
        69,
        1,
        0,
    ]
    assert "called in 0% to 31% of items" in report.render("text")
    assert "100.0% of answers differ" in report.render("text")
    scored = paired((text, reply(LOOK, text=text), own) for own in outputs)
    assert shiftmap.compare(scored, gate=True).exit_status == 0
    assert (
        shiftmap.compare(scored, metric="never_call,tool=delete_account", gate=True).exit_status
        == 1
    )


def converse(*steps):
    messages = [{"role": "user", "content": "task"}]
    for own, result in steps:
        messages += [reply(own), {"role": "tool", "tool_call_id": "call_0", "content": result}]
    return [*messages, reply(text="Paris")]


def test_steps_errors_and_repeated_calls_are_behaviour():
    direct, looping = converse((LOOK, "ok")), converse(*[(LOOK, "Error: busy")] * 2, (LOOK, "ok"))
    rows = paired([("Paris", direct, looping)] * 10)
    report = shiftmap.compare(rows, metric=["auto", "steps,max=3"], require="tool_errors<=0")
    result = report.to_dict()
    shifts = {
        own["name"]: (own["a"], own["b"])
        for own in result["behaviour"]["measures"]
        if own["shifted"]
    }
    assert shifts == {
        "tool_calls": (1, 3),
        "several_calls": (0, 1),
        "steps": (2, 4),
        "tool_errors": (0, 2),
        "repeated_calls": (0, 2),
    }
    assert [(own["a"], own["b"]) for own in result["scores"]] == [(1, 1), (1, 0)]
    assert report.exit_status == 1
    assert "A never makes more than one call" in report.render("text")


def test_a_rare_argument_is_found_among_more_rows_than_are_tested():
    cases = list(simulate_agents(random.Random(0), 600, 150))
    cases += [([REFUND], reply(REFUND), reply(call("refund", id=7)))] * 12
    tools = shiftmap.compare(paired(cases), behaviour=False).to_dict()["tools"]
    assert len(tools) <= 200
    assert [own["name"] for own in tools if own["verdict"] == "worse"] == ["refund.amount"]


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("name", "verdict", "worse"),
    [
        ("gpt4_turbo_vs_gpt4o", "worse", {"simple", "no_call"}),
        ("gpt4_0613_vs_1106", "better", {"no_call"}),
    ],
)
def test_the_berkeley_leaderboard(name, verdict, worse, shared, tmp_path):
    report = shiftmap.compare(shared / f"data/bfcl/{name}.jsonl.xz")
    result = report.to_dict()
    assert result["verdict"] == verdict
    assert {own["value"] for own in result["slices"] if own["verdict"] == "worse"} == worse
    assert ("A never makes more than one call" in report.render("text")) == (verdict == "better")
    report.save_items(tmp_path / "items.csv")
    truth = pl.read_csv(lzma.decompress((shared / f"data/bfcl/{name}.truth.csv.xz").read_bytes()))
    both = pl.read_csv(tmp_path / "items.csv", infer_schema_length=None).join(truth, "id")
    assert both.height == 1240
    for side in "ab":
        assert (both[f"score_{side}"] == both[f"correct_{side}"]).mean() >= 0.98


@pytest.mark.heavy
def test_tau_bench(shared):
    path = shared / "data/tau-bench/gpt-4o-airline.json.xz"
    published = pytest.approx([0.420, 0.273, 0.220, 0.200], abs=5e-4)
    assert shiftmap.compare(path, path).to_dict()["a"]["passK"] == published
    trials = json.loads(lzma.decompress(path.read_bytes()))
    halves = ([own for own in trials if own["trial"] // 2 == half] for half in (0, 1))
    tools = shiftmap.compare(*halves).to_dict()["tools"]
    assert len(tools) > 14
    assert {own["verdict"] for own in tools} == {"inconclusive"}
