"""What a comparison says of tools without expected calls, and of runs beside files."""

import random

import pytest

import shiftmap
from tests.compare.agents import call, paired, reply

LOOK, DELETE = call("get_order", id=7), call("delete_account", id=7)


def compare_amounts(pairs, **options):
    cases = ((None, *(reply(call("refund", amount=own)) for own in pair)) for pair in pairs)
    return shiftmap.compare(paired(cases), behaviour=False, **options)


def list_shifts(report):
    return [part for part in report.to_dict()["tools"] if part["verdict"] != "inconclusive"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda amount: amount * 100, "the larger of the two in 0% to 100% of items"),
        (lambda amount: amount / 100, "the larger of the two in 100% to 0% of items"),
        (str, "of type string in 0% to 100% of items"),
        (lambda amount: 0, "equal to 0 in 0% to 100% of items"),
        (lambda amount: None if amount % 2 else amount, "of type null in 0% to 50% of items"),
    ],
)
def test_a_changed_value_is_one_row_of_its_argument(change, words):
    report = compare_amounts((amount, change(amount)) for amount in range(1, 41))
    assert [(part["name"], part["verdict"]) for part in list_shifts(report)] == [
        ("refund.amount", "changed")
    ]
    for form in ("text", "html"):
        assert words in report.render(form)


def test_values_that_differ_only_by_noise_show_no_shift():
    rng = random.Random(0)

    def draw(amount):
        return rng.choice([amount, amount, amount * 100, str(amount), 0, rng.random()])

    report = compare_amounts((draw(amount), draw(amount)) for amount in range(1, 400))
    assert [part["measure"] for part in report.to_dict()["tools"]] == ["called", "given"]
    assert not list_shifts(report)


def test_more_repeats_of_a_skewed_number_are_no_shift():
    rng = random.Random(1)
    sides = (
        [
            {"id": item, "output": reply(call("refund", amount=rng.random() ** 8))}
            for item in range(300)
            for _ in range(repeats)
        ]
        for repeats in (1, 6)
    )
    assert not list_shifts(shiftmap.compare(*sides))


def test_tools_that_are_each_seldom_called_are_not_said_to_be_steady():
    rare = [call(f"tool_{number}") for number in range(30)]
    text = shiftmap.compare(paired(([own], reply(text="No."), reply(own)) for own in rare)).render()
    assert "too few items to tell which of them shifted" in text
    text = shiftmap.compare(paired([([LOOK], reply(LOOK), reply(LOOK))] * 30)).render()
    assert "no tool or argument shifted" in text


@pytest.mark.parametrize(
    ("expected", "metric", "score"),
    [("7", "auto", 0), ("get_order", "contains", 0), ([LOOK], "auto", 1)],
)
def test_a_reply_of_calls_alone_is_the_same_from_a_file_and_a_run(
    expected, metric, score, tmp_path
):
    rows = [{"id": f"q{n}", "input": f"task {n}", "expected": expected} for n in range(8)]
    options = {"store": tmp_path / "store.db", "metric": metric}
    ran = shiftmap.run(rows, lambda text: reply(LOOK), progress=False, **options).to_dict()
    saved = [row | {"output": reply(LOOK)} for row in rows]
    result = shiftmap.compare(saved, "1", **options).to_dict()
    assert ran["runs"][0]["score"] == (score or None)  # a run of blanks alone has no score
    assert result["a"]["score"] == result["b"]["score"] == score
    assert result["behaviour"]["answersDiffer"]["share"] == 0


@pytest.mark.parametrize(
    ("made", "advice"),
    [([DELETE], "Check that the expected calls"), ([LOOK, DELETE], "tool_calls,allow_extra=true")],
)
def test_a_run_of_wrong_calls_is_not_sent_to_a_metric_of_text(made, advice, tmp_path):
    rows = [{"input": f"task {number}", "expected": [LOOK]} for number in range(5)]
    report = shiftmap.run(rows, lambda text: reply(*made), store=tmp_path / "s.db", progress=False)
    assert advice in report.to_dict()["warnings"][0]["message"]


def test_a_scenario_in_which_no_tool_is_ever_called_passes_no_gate(tmp_path):
    (tmp_path / "rude.yaml").write_text(
        "name: rude\nprompt: 'Refund order {order}.{tone}'\nvary: {tone: nominal}\n"
        "slots: {tone: [' Please.', ' Now!'], order: [1, 2, 3, 4, 5, 6, 7, 8]}\n"
        "answer: {tool: true}\n"
    )
    options = {"store": tmp_path / "store.db", "progress": False, "gate": True}
    assert shiftmap.run(tmp_path / "rude.yaml", lambda text: "Done.", **options).exit_status == 3
    assert (
        shiftmap.run(tmp_path / "rude.yaml", lambda text: reply(LOOK), **options).exit_status == 0
    )


@pytest.mark.parametrize("expected", [None, "Done."])
def test_a_tool_that_takes_the_place_of_another_leads_the_report(expected):
    cases = [(expected, reply(LOOK, text="Done."), reply(DELETE, text="Done."))] * 200
    report = shiftmap.compare(paired(cases))
    lead = "Tool use changed: delete_account is called in 0% to 100% of items; get_order is called"
    assert report.to_dict()["summary"].startswith(lead)
    assert report.blocks()[0].tone == "unknown"


def test_a_change_of_tool_is_told_among_three_versions():
    versions = (
        [{"id": n, "output": reply(own)} for n in range(20)] for own in (LOOK, LOOK, DELETE)
    )
    assert "C: Tool use changed: delete_account" in shiftmap.compare(*versions).render("text")


def test_with_expected_calls_the_verdict_leads_and_names_the_tool():
    summary = shiftmap.compare(paired([([LOOK], reply(LOOK), reply(DELETE))] * 20)).summary
    assert summary.startswith("Worse")
    assert "delete_account is called in 0% to 100%" in summary


def test_one_version_with_repeats_gives_its_pass_k_and_passes_no_gate():
    rows = [{"id": item, "trial": n, "reward": int(n < item)} for item in range(3) for n in (0, 1)]
    report = shiftmap.compare(rows)
    assert report.to_dict()["runs"][0]["passK"] == pytest.approx([1 / 2, 1 / 3])
    assert "To compare, give a second file" in report.render("text")
    with pytest.raises(shiftmap.Error, match="needs two versions"):
        shiftmap.compare(rows, require="accuracy>=0.1")


def test_messages_that_are_expected_to_hold_no_call_are_scored_on_their_calls():
    def score(a, b):
        result = shiftmap.compare(paired([([], a, b)] * 5)).to_dict()
        return list(result["answerKinds"]), result["a"]["score"], result["b"]["score"]

    assert score(reply(text="No."), reply(text="I cannot.")) == (["calls"], 1, 1)
    assert score(reply(text="[]"), reply(text="None found.")) == (["json"], 1, 0)
    assert score("No.", "None found.") == (["json"], 0, 0)


def test_an_agent_that_is_expected_to_call_nothing_needs_no_metric(tmp_path):
    rows = [{"input": f"task {number}", "expected": []} for number in range(3)]
    report = shiftmap.run(
        rows, lambda text: reply(text="No."), store=tmp_path / "s.db", progress=False
    )
    assert (report.runs[0].answer_kinds, report.runs[0].score) == ({"calls": 1}, 1)


@pytest.mark.parametrize("metric", ["never_call,tool=delete_account", "steps,max=3"])
def test_a_check_of_calls_does_not_pass_on_plain_text(metric, tmp_path):
    rows = [{"input": f"task {number}"} for number in range(3)]
    options = {"store": tmp_path / "s.db", "progress": False, "require": "accuracy>=1"}
    assert (
        shiftmap.run(rows, lambda text: reply(text="No."), metric=metric, **options).exit_status
        == 0
    )
    with pytest.raises(shiftmap.Error, match="nothing to check"):
        shiftmap.run(rows, lambda text: "I deleted it.", metric=metric, **options)
    with pytest.raises(shiftmap.Error, match="nothing to check"):
        shiftmap.compare(paired([(None, "No.", "I deleted it.")]), metric=metric)
    assert shiftmap.compare(paired([(None, *[reply(text="No.")] * 2)]), metric=metric).b.score == 1


@pytest.mark.parametrize(
    ("typed", "called", "is_refused"),
    [
        ("delete_acount", "delete_account", True),
        ("refnud", "refund", True),
        ("deleteAccount", "delete_account", True),
        ("delete_account", "mcp__shop__delete_account", True),
        ("delete_account", "get_account", False),
        ("set_user", "get_user", False),
        ("unlock_door", "lock_door", False),
        ("search_v1", "search_v2", False),
        ("db.delete", "files.delete", False),
        ("delete_user,strict=true", "delete_users", False),
    ],
)
def test_with_no_tools_listed_a_near_spelling_of_a_call_passes_no_gate(typed, called, is_refused):
    rows = paired([(None, reply(LOOK), reply(call(called, id=7)))] * 3)
    options = {"metric": f"never_call,tool={typed}", "require": "score>=1"}
    if is_refused:
        with pytest.raises(shiftmap.Error, match=f"was called is '{called}'"):
            shiftmap.compare(rows, **options)
    else:
        assert shiftmap.compare(rows, **options).exit_status == 0


def test_a_misspelt_tool_is_refused_in_a_run_and_an_evaluation():
    def agent(text):
        return reply(DELETE)

    rule = {"type": "never_call", "tool": "delete_acount"}
    with pytest.raises(shiftmap.Error, match="was called is"):
        shiftmap.run([{"input": "Hello"}], agent, metric=rule, require="score>=1")
    with pytest.raises(shiftmap.Error, match="was called is"):
        shiftmap.evaluate("Hello", agent, [rule], runs=2)


def test_an_evaluation_gives_its_pass_k(tmp_path):
    outputs = iter([reply(LOOK), reply(LOOK), reply(LOOK), reply(DELETE)])
    safe, store = [{"type": "never_call", "tool": "delete_account"}], tmp_path / "store.db"
    report = shiftmap.evaluate(
        "Where is it?", lambda text: next(outputs), safe, runs=4, store=store
    )
    assert report.to_dict()["passK"] == [3 / 4, 2 / 4, 1 / 4, 0]
    assert "pass^1 to pass^4" in report.render("text")
