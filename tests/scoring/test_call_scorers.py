"""Scorers of tool calls wherever a scorer can be used. The agents are simulated."""

import shiftmap
from tests.compare.agents import call, paired, reply

LOOK, REFUND = call("get_order", id=7), call("refund", id=7, amount=5)
TOOLS = [{"name": own["name"], "parameters": {"required": ["id"]}} for own in (LOOK, REFUND)]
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
    steps = [own | {"content": own["content"] or ""} for own in careful("")]
    assert conversation == [{"role": "user", "content": "task 0"}, *steps]
    assert calls == [own | {"step": n, "is_error": False} for n, own in enumerate([LOOK, REFUND])]
    assert short[1:] == [reply(broken, text="Sure.")]
    assert lone == [broken | {"step": 0, "is_error": None}]
