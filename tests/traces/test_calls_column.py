"""The calls of a run, whichever way its replies were written and wherever it is kept."""

import polars as pl

import shiftmap
from shiftmap.core.chat.calls import has_calls, with_calls
from shiftmap.core.chat.conversations import read_exchange
from shiftmap.core.chat.tools import read_tools
from shiftmap.core.messages import encode_parts, write_json
from shiftmap.core.run import Provenance, Run


def call(name, arguments, id=None):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


CHAT = [
    {"role": "user", "content": "Refund it."},
    {
        "role": "assistant",
        "tool_calls": [call("find", '{"b": 1.0, "a": [2.5]}', "x"), call("pay", '{"a": ', "y")],
    },
    {"role": "tool", "tool_call_id": "y", "content": "Error: no amount"},
    {"role": "tool", "tool_call_id": "x", "content": "found"},
    {"role": "assistant", "content": "How much?"},
    {"role": "user", "content": "Five."},
    {"role": "assistant", "tool_calls": [call("pay", {"amount": 5})]},
]
CALLS = [
    (0, "find", '{"a":[2.5],"b":1}', False, False),
    (0, "pay", '{"a": ', True, True),
    (2, "pay", '{"amount":5}', False, None),
]


def test_a_run_has_the_same_calls_and_tools_once_it_is_stored(tmp_path):
    exchange = read_exchange(CHAT)
    tools = write_json(read_tools([{"name": "pay", "input_schema": {"type": "object"}}]))
    trials = pl.DataFrame(
        {
            "item": ["1", "2"],
            "output": [exchange.output, "No."],
            "parts": [encode_parts(exchange.parts), None],
        }
    ).with_columns(
        variant=pl.lit(""),
        repeat=pl.lit(0, pl.UInt32),
        error=pl.lit(None, pl.String),
        tools=pl.lit(tools),
    )
    fresh = with_calls(Run(Provenance("agent"), trials))
    with shiftmap.Store(tmp_path / "store.db") as store:
        for run in (fresh, store.load(store.save(fresh).info.id)):
            assert has_calls(run)
            loaded = with_calls(run).trials
            assert [tuple(call.values()) for call in loaded["calls"][0]] == CALLS
            assert loaded["calls"][1].to_list() == []
            assert loaded["steps"].to_list() == [3, 1]
            assert loaded["output"].to_list() == ["How much?", "No."]
            assert loaded["tools"].to_list() == [tools] * 2
        plain = store.load(store.save(Run(Provenance("plain"), trials.drop("parts"))).info.id)
        assert not has_calls(plain)
        assert with_calls(plain).trials["calls"].to_list() == [[], []]
