"""Scorers of tool calls wherever a scorer can be used. The agents are simulated."""

import pytest

import shiftmap
from tests.compare.agents import call, paired, reply

LOOK, REFUND = call("get_order", id=7), call("refund", id=7, amount=5)
TOOLS = [
    {"name": own["name"], "parameters": {"type": "object", "required": ["id"]}}
    for own in (LOOK, REFUND)
]
DATASET = [{"input": f"refund {n}", "expected": [LOOK, REFUND], "tools": TOOLS} for n in range(40)]
RESULT = {"role": "tool", "tool_call_id": "call_0", "content": "ok"}


def careful(text):
    return [reply(LOOK), RESULT, reply(REFUND), RESULT, reply(text="Done.")]


def hasty(text):
    return [reply(call("refund", amount=5)), RESULT, reply(text="Done.")]


def looks_first(calls):
    return (calls[0]["name"], calls[0]["arguments"]) == ("get_order", {"id": 7})


def test_a_function_receives_the_calls_and_the_conversation():
    seen = []

    def note(conversation, calls):
        seen.append((conversation, calls))
        return True

    broken = {"name": "refund", "arguments": "{"}
    shiftmap.compare(paired([(None, careful(""), reply(broken, text="Sure."))]), metric=note)
    (conversation, calls), (short, lone) = sorted(seen, key=lambda own: -len(own[1]))
    assert conversation == [{"role": "user", "content": "task 0"}, *careful("")]
    assert calls == [own | {"step": n, "is_error": False} for n, own in enumerate([LOOK, REFUND])]
    assert short[1:] == [reply(broken, text="Sure.")]
    assert lone == [broken | {"step": 0, "is_error": None}]


@pytest.mark.heavy
def test_runs_and_stored_runs_are_scored_on_their_calls(tmp_path):
    def is_told(conversation):
        return conversation[0]["content"] == "Be brief." and len(conversation) == 7

    store = tmp_path / "store.db"
    metrics = ["auto", "valid_arguments", "must_call,tool=get_order", looks_first, is_told]
    options = {"metric": metrics, "store": store}
    fresh = shiftmap.run(DATASET, target=[careful, hasty], system="Be brief.", **options).to_dict()
    stored = shiftmap.compare(1, 2, store=store).to_dict()
    for result in (fresh["comparison"], shiftmap.compare(1, 2, **options).to_dict(), stored):
        assert {(own["a"], own["b"]) for own in result["scores"]} == {(1, 0)}
        worse = {own["name"] for own in result["tools"] if own["verdict"] == "worse"}
        assert worse == {"get_order()", "refund.id"}
        assert result["counts"]["regressionKinds"]["missing_call"] == 40


@pytest.mark.heavy
def test_a_run_that_may_stop_early_is_scored_on_its_calls(tmp_path):
    metrics = ["auto", "valid_arguments"]
    options = {"store": tmp_path / "store.db", "metric": metrics, "stop_early": True}
    result = shiftmap.run(DATASET, target=[careful, hasty], **options).to_dict()["comparison"]
    assert result["verdict"] == "worse"
    assert [(own["a"], own["b"]) for own in result["scores"]] == [(1, 0), (1, 0)]


@pytest.mark.heavy
def test_steps_can_be_required_of_a_run(tmp_path):
    options = {"store": tmp_path / "store.db", "require": "steps<=2"}
    for targets, status in ((hasty, 0), (careful, 1), ([hasty, careful], 1)):
        assert shiftmap.run(DATASET[:3], target=targets, **options).exit_status == status


@pytest.mark.heavy
def test_an_evaluation_asserts_on_calls(tmp_path):
    assertions = [
        {"type": "auto"},
        {"type": "tool_calls", "expected": [{"name": "refund"}], "allow_extra": True},
        {"type": "never_call", "tool": "get_order"},
        {"type": "steps", "max": 2},
        {"type": "valid_arguments", "tools": TOOLS},
        looks_first,
    ]
    for agent, rates in ((careful, [1, 1, 0, 0, 1, 1]), (hasty, [0, 1, 1, 1, 0, 0])):
        report = shiftmap.evaluate(
            project=agent.__name__,
            prompt=[{"input": "refund", "expected": [LOOK, REFUND]}],
            model=agent,
            assertions=assertions,
            runs=2,
            store=tmp_path / "store.db",
        )
        assert [own["passRate"] for own in report.to_dict()["assertions"]] == rates
