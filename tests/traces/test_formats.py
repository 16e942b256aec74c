"""Each provider's messages, checked against its SDK's own types, and hostile ones."""

import json
import random
import re

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shiftmap.core.chat.calls import canonical_arguments, list_calls, with_calls
from shiftmap.core.chat.conversations import read_exchange
from shiftmap.core.chat.tools import read_tools
from shiftmap.core.messages import decode_parts, encode_parts
from shiftmap.core.options import Policy
from shiftmap.readers.runs import read_all

ARGUMENTS = {"to": "Zoë", "amount": 5}
WRITTEN = json.dumps(ARGUMENTS)
SCHEMA = {"type": "object", "properties": {"type": {"type": "string"}}}


def openai_chat():
    from openai.types.chat import ChatCompletion

    call = {"id": "1", "type": "function", "function": {"name": "pay", "arguments": WRITTEN}}
    message = {"role": "assistant", "content": "Paying.", "tool_calls": [call]}
    choices = [{"index": 0, "finish_reason": "tool_calls", "message": message}]
    response = ChatCompletion(
        id="r", created=0, model="m", object="chat.completion", choices=choices
    )
    result = {"role": "tool", "tool_call_id": "1", "content": "ValueError: no funds"}
    tools = [{"type": "function", "function": {"name": "pay", "parameters": SCHEMA}}]
    asked = {"role": "user", "content": "Pay."}
    return response, [asked, response.choices[0].message, result], tools


def openai_responses():
    from openai.types.responses import FunctionTool, Response

    text = {"type": "output_text", "text": "Paying.", "annotations": []}
    output = [
        {"type": "reasoning", "id": "t", "summary": [{"type": "summary_text", "text": "Hmm."}]},
        {
            "type": "message",
            "id": "m",
            "role": "assistant",
            "status": "completed",
            "content": [text],
        },
        {"type": "function_call", "id": "f", "call_id": "1", "name": "pay", "arguments": WRITTEN},
    ]
    tools = [FunctionTool(type="function", name="pay", parameters=SCHEMA)]
    settings = {"parallel_tool_calls": True, "tool_choice": "auto", "tools": tools}
    response = Response(
        id="r", created_at=0, model="m", object="response", output=output, **settings
    )
    result = {"type": "function_call_output", "call_id": "1", "output": '{"error": "no funds"}'}
    asked = {"role": "user", "content": [{"type": "input_text", "text": "Pay."}]}
    return response, [asked, *response.output, result], tools


def anthropic():
    from anthropic.types import Message

    content = [
        {"type": "thinking", "thinking": "Hmm.", "signature": "s"},
        {"type": "text", "text": "Paying."},
        {"type": "tool_use", "id": "1", "name": "pay", "input": ARGUMENTS},
    ]
    usage = {"input_tokens": 1, "output_tokens": 1}
    response = Message(
        id="r", type="message", role="assistant", model="m", content=content, usage=usage
    )
    result = {"type": "tool_result", "tool_use_id": "1", "content": "no funds", "is_error": True}
    messages = [
        {"role": "user", "content": "Pay."},
        {"role": "assistant", "content": response.content},
        {"role": "user", "content": [result]},
    ]
    tools = [{"name": "pay", "input_schema": SCHEMA}]
    return response, {"system": "Help.", "messages": messages}, tools


def bedrock():
    from botocore.loaders import Loader
    from botocore.model import ServiceModel
    from botocore.validate import validate_parameters

    call = {"toolUseId": "1", "name": "pay", "input": ARGUMENTS}
    message = {"role": "assistant", "content": [{"text": "Paying."}, {"toolUse": call}]}
    result = {"toolUseId": "1", "content": [{"json": {"funds": 0}}], "status": "error"}
    messages = [
        {"role": "user", "content": [{"text": "Pay."}]},
        message,
        {"role": "user", "content": [{"toolResult": result}]},
    ]
    tools = {"tools": [{"toolSpec": {"name": "pay", "inputSchema": {"json": SCHEMA}}}]}
    response = {
        "output": {"message": message},
        "stopReason": "tool_use",
        "usage": {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2},
        "metrics": {"latencyMs": 1},
    }
    service = ServiceModel(Loader().load_service_model("bedrock-runtime", "service-2"))
    converse = service.operation_model("Converse")
    request = {"modelId": "m", "messages": messages, "toolConfig": tools}
    validate_parameters(request, converse.input_shape)
    validate_parameters(response, converse.output_shape)
    return response, request, tools


def google():
    from google.genai import types

    call = types.Part.from_function_call(name="pay", args=ARGUMENTS)
    parts = [types.Part(text="Hmm.", thought=True), types.Part(text="Paying."), call]
    content = types.Content(role="model", parts=parts)
    result = types.Part.from_function_response(name="pay", response={"error": "no funds"})
    response = types.GenerateContentResponse(candidates=[types.Candidate(content=content)])
    declared = types.FunctionDeclaration(name="pay", parameters=types.Schema(**SCHEMA))
    chat = [types.UserContent("Pay."), content, types.UserContent(result)]
    return response, chat, [types.Tool(function_declarations=[declared])]


def describe(value):
    exchange = read_exchange(value)
    calls = list_calls(pl.Series([encode_parts(exchange.parts)]))["calls"][0].to_list()
    asked = [message["content"] for message in exchange.asked if message["role"] == "user"]
    return asked, exchange.output, [tuple(call.values()) for call in calls]


@pytest.mark.heavy
@pytest.mark.parametrize("build", [openai_chat, openai_responses, anthropic, bedrock, google])
@pytest.mark.parametrize(
    "saving", [None, {}, {"by_alias": True, "exclude_none": True}], ids=["object", "json", "wire"]
)
def test_every_provider_gives_the_same_reply(build, saving):
    def save(value):
        if saving is None:
            return value
        return json.dumps(value, default=lambda model: model.model_dump(mode="json", **saving))

    response, chat, tools = map(save, build())
    call = (0, "pay", '{"amount":5,"to":"Zoë"}', False)
    assert describe(response) == ([], "Paying.", [(*call, None)])
    assert describe(chat) == (["Pay."], "Paying.", [(*call, True)])
    assert read_tools(tools) == [{"name": "pay", "parameters": SCHEMA}]


@pytest.mark.parametrize(
    "arguments",
    ['{"a": 1', "[1]", "null", '{"a": NaN}', '{"a":' * 5000 + "1" + "}" * 5000],
    ids=range(5),
)
def test_broken_arguments_are_kept_as_broken(arguments):
    call = {"id": "1", "type": "function", "function": {"name": "f", "arguments": arguments}}
    message = {"role": "assistant", "content": None, "tool_calls": [call]}
    assert describe(message)[2] == [(0, "f", arguments, True, None)]


SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
)
VALUES = st.recursive(
    SCALARS | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3)
    ),
    max_leaves=6,
)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(st.text(max_size=3), VALUES, max_size=3))
def test_only_the_values_of_arguments_matter(arguments):
    canonical = canonical_arguments(json.dumps(arguments))
    assert json.loads(canonical) == arguments
    assert canonical == canonical_arguments(json.dumps(dict(reversed(arguments.items())), indent=1))


def mutate(value, rng, words):
    """Swap a few of a document's values for others of any type, and drop a few keys."""
    if rng.random() < 0.06:
        word = rng.choice(words)
        return rng.choice([None, 7, "", word, word, [], [word], {}, {word: rng.choice(words)}])
    if isinstance(value, dict):
        return {k: mutate(v, rng, words) for k, v in value.items() if rng.random() > 0.03}
    return [mutate(v, rng, words) for v in value] if isinstance(value, list) else value


def test_a_damaged_conversation_is_read_or_left_but_never_crashes():

    call = {"id": "1", "name": "f", "input": {"a": 1}, "args": {}, "arguments": "{}"}
    blocks = [
        *({"type": kind, **call} for kind in ("tool_use", "function_call", "web_search_call")),
        *({key: call} for key in ("toolUse", "functionCall", "toolResult", "functionResponse")),
        {"type": "tool_result", "tool_use_id": "1", "content": [{"type": "text", "text": "x"}]},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "\ud83d"}]},
    ]
    calls = [{"id": "1", "type": "function", "function": call}, {"type": "custom", "custom": call}]
    message = {"role": "assistant", "content": blocks, "tool_calls": calls}
    returned = {"part_kind": "tool-return", "tool_name": "f", "content": 1, "outcome": "failed"}
    chat = [
        {"role": "user", "parts": [{"text": "Hi"}]},
        message,
        {"role": "tool", "content": "x", "error": {"message": "no"}},
        {"kind": "request", "instructions": "Help.", "parts": [returned]},
    ]
    seeds = [chat, message, {"choices": [{"message": message}]}, {"system": "s", "messages": chat}]
    words, rng = sorted(set(re.findall(r'"([\w-]+)"', json.dumps(seeds)))), random.Random(0)
    cells = [json.dumps(mutate(rng.choice(seeds), rng, words)) for _ in range(1500)]
    [run] = read_all([[{"id": at, "output": cell} for at, cell in enumerate(cells)]], Policy())
    trials = with_calls(run).trials
    assert trials["parts"].count() > 700
    for parts, listed in trials.select("parts", "calls").iter_rows():
        names = [part.name for part in decode_parts(parts) if hasattr(part, "arguments")]
        assert [call["name"] for call in listed] == names
    assert len(run.conversations(range(len(cells)))) == len(cells)
    for cell in cells[:300]:
        read_tools(cell)
