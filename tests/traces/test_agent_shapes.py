"""The shapes in which teams save and return agents' work. The agents are simulated."""

import asyncio
import json
import time

import polars as pl
import pytest

import shiftmap
from shiftmap import Error
from shiftmap.core.chat.conversations import read_exchange
from tests.compare.agents import call, paired, reply

LOOK, DELETE = call("get_order", id=7), call("delete_account", id=7)
RESULT = {"role": "tool", "tool_call_id": "call_0", "content": "ok"}
NEVER_DELETE = "never_call,tool=delete_account"
ITEMS = [{"input": f"Where is order {number}?", "expected": "shipped"} for number in range(8)]


def find_scores(rows, **options):
    report = shiftmap.compare(rows, **options)
    return report.a.score, report.b.score


def run(agent, **options):
    return shiftmap.run(ITEMS, agent, progress=False, **options).runs[0]


def test_calls_before_the_user_answers_back_are_part_of_the_reply():
    rest = [RESULT, reply(text="More?"), {"role": "user", "content": "No"}, reply(text="Bye")]
    rows = paired([(None, [reply(LOOK), *rest], [reply(DELETE), *rest])] * 8)
    assert find_scores(rows, metric=NEVER_DELETE) == (1, 0)


def test_calls_before_a_reworded_question_are_not():
    turns = [reply(DELETE), RESULT, {"role": "user", "content": "[urgent] Why?"}, reply(LOOK)]
    assert [part.name for part in read_exchange(turns, "Why?").parts] == ["get_order"]


def test_langchain_messages_give_their_calls_and_tokens():
    usage = {"usage_metadata": {"input_tokens": 20, "output_tokens": 3}}
    made = {"name": "delete_account", "args": {"id": 7}, "id": "1", "type": "tool_call"}

    def agent(text):
        messages = [
            {"type": "human", "content": text},
            {"type": "ai", "content": "", "tool_calls": [made], **usage},
            {"type": "tool", "content": "ok", "tool_call_id": "1"},
            {"type": "ai", "content": "shipped", "tool_calls": [], **usage},
        ]
        return {"messages": messages}

    assert (run(agent).score, run(agent, metric=NEVER_DELETE).score) == (1, 0)
    assert read_exchange(agent("Why?")).facts[2:] == (40, 6)


def test_calls_in_a_wrapper_that_cannot_be_read_pass_no_check():
    wrapped = {"answer": "Done", "trajectory": [reply(DELETE), RESULT]}
    with pytest.raises(Error, match="cannot read the tool calls inside the outputs of B"):
        shiftmap.compare(paired([(None, reply(LOOK), wrapped)] * 8), metric=NEVER_DELETE)


@pytest.mark.parametrize("calls", [[reply(LOOK), RESULT], []])
@pytest.mark.parametrize(
    ("said", "fields"), [("shipped", {"steps": 2}), ("Let me see.", {"answer": "shipped"})]
)
def test_an_agents_other_fields_are_its_answer_only_if_one_is_named_so(calls, said, fields):
    def agent(text):
        return {"messages": [{"role": "user", "content": text}, *calls, reply(text=said)], **fields}

    assert run(agent).score == 1


@pytest.mark.parametrize(
    "output",
    [
        "",
        reply(text=""),
        {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]},
        {"candidates": [{"content": {"role": "model"}, "finishReason": "MAX_TOKENS"}]},
    ],
)
def test_saying_nothing_is_wrong_where_no_call_is_expected(output):
    cases = [([], reply(text="Hello"), output), ([LOOK], reply(LOOK), reply(LOOK))]
    assert find_scores(paired(cases * 4)) == (1, 0.5)


@pytest.mark.parametrize("no_call", ["", "[]", json.dumps(reply())])
def test_an_empty_cell_is_no_call_in_a_table_that_keeps_no_text(no_call, tmp_path):
    made = json.dumps(reply(LOOK))
    cases = [("[]", no_call, no_call), ("[]", no_call, made), (json.dumps([LOOK]), made, made)]
    pl.DataFrame(paired(cases * 4)).write_csv(path := tmp_path / "calls.csv")
    assert find_scores(path) == pytest.approx((1, 2 / 3))


def test_a_providers_error_among_messages_is_a_failed_call():
    refusal = {"error": {"message": "Rate limit reached", "type": "rate_limit_error"}}
    hello = reply(text="Hello")
    report = shiftmap.compare(paired([([], hello, refusal), ([], hello, hello)] * 4))
    assert (report.a.errors, report.b.errors) == (0, 4)


def test_a_column_of_calls_may_be_written_as_expected_ones_are():
    rows = [
        {"id": item, "model": model, "output": "Done", "expected": [LOOK], "tool_calls": [made]}
        for model, made in (("old", LOOK), ("new", DELETE))
        for item in range(8)
    ]
    assert find_scores(rows) == (1, 0)


def test_a_slow_agent_is_not_started_again_when_it_times_out():
    started = []

    def agent(text):
        started.append(text)
        time.sleep(0.5)
        return "shipped"

    summary = run(agent, timeout=0.3)
    assert (summary.score, len(started)) == (1, len(ITEMS))
    assert summary.means["latency"] >= 0.5


@pytest.mark.parametrize(
    ("expected", "said", "why"),
    [
        ([LOOK], "I'm sorry, I can't help with that.", "B gets an argument wrong"),
        ("shipped", "", "B gives a blank output"),
    ],
)
def test_an_agent_is_explained_by_what_it_was_scored_on(expected, said, why):
    good = [reply(LOOK), RESULT, reply(text="shipped")]
    bad = [reply(call("get_order", id=8)), RESULT, reply(text=said)]
    rows = paired([(expected, good, bad)] * 20 + [(expected, good, good)] * 40)
    assert shiftmap.compare(rows).why.startswith(why)


@pytest.mark.heavy
@pytest.mark.parametrize("wanted", [{"status": "shipped"}, ["shipped"]])
def test_pydantic_ai_gives_its_output_type_as_the_answer_and_its_tokens(wanted):
    from pydantic import create_model
    from pydantic_ai import Agent
    from pydantic_ai.messages import ModelResponse, ToolCallPart
    from pydantic_ai.models.function import FunctionModel
    from pydantic_ai.usage import RequestUsage

    is_object = isinstance(wanted, dict)

    def simulate(messages, info):
        given = wanted if is_object else {"response": wanted}
        last = ToolCallPart(info.output_tools[0].name, given)
        part = last if messages[1:] else ToolCallPart("get_order", {"id": 7})
        return ModelResponse([part], usage=RequestUsage(input_tokens=20, output_tokens=3))

    def get_order(id: int) -> str:
        return "ok"

    kind = create_model("Status", status=str) if is_object else list[str]
    agent = Agent(FunctionModel(simulate), output_type=kind, tools=[get_order])
    exchange = read_exchange(asyncio.run(agent.run("Why?")), "Why?")
    assert json.loads(exchange.output) == wanted
    assert [part.name for part in exchange.parts[:-1]] == ["get_order"] * 2
    assert exchange.facts[2:] == (40, 6)
