"""Tools and earlier calls reach each provider in its own form, through its real SDK."""

import base64
import json
import random
import re

import pytest

import shiftmap
from shiftmap.comparison.run_refs import resolve_ref
from shiftmap.core.messages import ToolCallPart
from shiftmap.core.target import Request
from shiftmap.targets.hosted.tool_use import rename_refused_tools
from tests.targets.kinds import KINDS, each_kind
from tests.targets.test_parts import reply_with_call

pytestmark = pytest.mark.usefixtures("all_on_loopback")

SCHEMA = {"type": "object", "properties": {"a": {"type": "integer", "default": None}}}
ADD = {"name": "add", "description": "Adds.", "parameters": SCHEMA}
CALL = {"id": "x/1", "type": "function", "function": {"name": "add", "arguments": '{"a": 1}'}}
ASKED = {"role": "user", "content": "Add."}
# One history, as each provider writes it.
HISTORIES = {
    "chat": [
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "x/1", "content": '{"sum": 2}'},
    ],
    "responses": [
        {"type": "function_call", "call_id": "c", "name": "add", "arguments": '{"a": 1}'},
        {"type": "function_call_output", "call_id": "c", "output": '{"sum": 2}'},
    ],
    "anthropic": [
        {
            "role": "assistant",
            "content": [
                {"type": "redacted_thinking", "data": "sealed"},
                {"type": "tool_use", "id": "t", "name": "add", "input": {"a": 1}},
            ],
        },
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "t", "content": '{"sum": 2}'}],
        },
    ],
    "bedrock": [
        {
            "role": "assistant",
            "content": [{"toolUse": {"toolUseId": "t", "name": "add", "input": {"a": 1}}}],
        },
        {
            "role": "user",
            "content": [{"toolResult": {"toolUseId": "t", "content": [{"json": {"sum": 2}}]}}],
        },
    ],
    "google": [
        {"role": "model", "parts": [{"functionCall": {"name": "add", "args": {"a": 1}}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "add", "response": {"sum": 2}}}]},
    ],
}
ID, RESULT = "call00001", '{"sum": 2}'
CHAT_TOOLS = [{"type": "function", "function": ADD}]
CHAT = {
    "tools": CHAT_TOOLS,
    "messages": [
        ASKED,
        {"role": "assistant", "content": None, "tool_calls": [CALL | {"id": ID}]},
        {"role": "tool", "tool_call_id": ID, "content": RESULT},
    ],
}
OLLAMA_CALL = {"id": ID, "type": "function", "function": {"name": "add", "arguments": {"a": 1}}}
SIGNATURE = base64.urlsafe_b64encode(b"skip_thought_signature_validator").decode()
SENT = {
    "openai": CHAT,
    "azure": CHAT,
    "ollama": {
        "tools": CHAT_TOOLS,
        "messages": [
            ASKED,
            {"role": "assistant", "content": None, "tool_calls": [OLLAMA_CALL]},
            {"role": "tool", "tool_call_id": ID, "tool_name": "add", "content": RESULT},
        ],
    },
    "anthropic": {
        "tools": [{"name": "add", "description": "Adds.", "input_schema": SCHEMA}],
        "messages": [
            ASKED,
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": ID, "name": "add", "input": {"a": 1}}],
            },
            {
                "role": "user",
                "content": [
                    {"type": "tool_result", "tool_use_id": ID, "is_error": False, "content": RESULT}
                ],
            },
        ],
    },
    "bedrock": {
        "toolConfig": {
            "tools": [
                {
                    "toolSpec": {
                        "name": "add",
                        "description": "Adds.",
                        "inputSchema": {"json": SCHEMA},
                    }
                }
            ]
        },
        "messages": [
            {"role": "user", "content": [{"text": "Add."}]},
            {
                "role": "assistant",
                "content": [{"toolUse": {"toolUseId": ID, "name": "add", "input": {"a": 1}}}],
            },
            {
                "role": "user",
                "content": [{"toolResult": {"toolUseId": ID, "content": [{"text": RESULT}]}}],
            },
        ],
    },
    "google": {
        "tools": [
            {
                "functionDeclarations": [
                    {"name": "add", "description": "Adds.", "parameters_json_schema": SCHEMA}
                ]
            }
        ],
        "contents": [
            {"role": "user", "parts": [{"text": "Add."}]},
            {
                "role": "model",
                "parts": [
                    {
                        "functionCall": {"name": "add", "args": {"a": 1}},
                        "thoughtSignature": SIGNATURE,
                    }
                ],
            },
            HISTORIES["google"][1],
        ],
    },
}


def run(rows, target, **options):
    report = shiftmap.run(rows, target, progress=False, retries=0, **options)
    (stored,) = resolve_ref(report.to_dict()["runs"][0]["id"], None)
    return report.to_dict(), stored


@each_kind
def test_tools_and_a_history_in_any_form_round_trip(kind, server):
    server.reply(reply_with_call(kind, "", {"a": 2}))
    expected = [{"name": "add", "arguments": {"a": 2}}]
    rows = [
        {"id": form, "messages": [ASKED, *history], "expected": expected}
        for form, history in HISTORIES.items()
    ]
    result, stored = run(rows, f"{kind}:m", tools=[ADD])
    sent = [{key: seen.body[key] for key in SENT[kind]} for seen in server.seen]
    assert sent == [SENT[kind]] * len(HISTORIES)
    assert result["runs"][0]["score"] == 1
    (conversation,) = stored.conversations([0])
    assert [turn["role"] for turn in conversation] == ["user", "assistant", "tool", "assistant"]
    assert conversation[-1]["parts"][-1] == ToolCallPart("add", '{"a": 2}', "c1")


@pytest.mark.parametrize("kind", ["anthropic", "bedrock"])
def test_results_and_the_next_question_share_the_users_turn(kind, server):
    server.reply(KINDS[kind].reply("4"))
    run([{"messages": [ASKED, *HISTORIES["chat"], ASKED], "expected": "4"}], f"{kind}:m")
    body = server.last.body
    assert [turn["role"] for turn in body["messages"]] == ["user", "assistant", "user"]
    assert [block.get("text") for block in body["messages"][-1]["content"]] == [None, "Add."]
    if kind == "bedrock":  # which takes no earlier call without tools
        assert [tool["toolSpec"]["name"] for tool in body["toolConfig"]["tools"]] == ["add"]


@each_kind
def test_a_name_that_a_provider_refuses_is_changed_and_changed_back(kind, server, ask):
    name = "math.add" if kind in ("google", "ollama") else "math_add_2"
    server.reply(json.dumps(reply_with_call(kind, "", {})).replace('"add"', f'"{name}"').encode())
    reply = ask(f"{kind}:m", tools=[ADD | {"name": "math.add"}, ADD | {"name": "math_add"}])
    assert re.findall(r'"(math.*?)"', json.dumps(server.last.body)) == [name, "math_add"]
    assert reply.parts[-1].name == "math.add"
    assert reply.text == '[{"name": "math.add", "arguments": {}}]'


def test_new_names_are_allowed_distinct_and_reversible():
    rng, allowed = random.Random(0), r"[A-Za-z_][\w-]{0,63}"
    for _ in range(200):
        names = {"".join(rng.choices("a._2 é", k=rng.choice([0, 1, 2, 70]))) for _ in range(12)}
        request = Request((ASKED,), tools=[{"name": name} for name in sorted(names)])
        sent, old_names = rename_refused_tools(request, allowed)
        new = [tool["name"] for tool in sent.tools]
        assert all(re.fullmatch(allowed, name, re.ASCII) for name in new)
        assert [old_names.get(name, name) for name in new] == sorted(names)


@pytest.mark.parametrize(
    ("kind", "body", "status"),
    [
        ("google", KINDS["google"].reply("", "MALFORMED_FUNCTION_CALL"), 200),
        ("bedrock", KINDS["bedrock"].reply("", "malformed_tool_use"), 200),
        ("ollama", {"error": "error parsing tool call: raw='{'"}, 500),
    ],
)
def test_a_call_that_the_provider_cannot_parse_is_a_wrong_answer(kind, body, status, server):
    server.reply(body, status)
    expected = [{"name": "add", "arguments": {"a": 2}}]
    result, _ = run([{"input": "Add.", "expected": expected, "tools": [ADD]}], f"{kind}:m")
    assert (result["runs"][0]["errors"], result["runs"][0]["score"]) == (0, 0)


def test_an_ollama_model_without_tools_stops_the_run(server, failure):
    server.reply({"error": "registry.ollama.ai/library/m:latest does not support tools"}, 400)
    assert failure("ollama:m", tools=[ADD]).failure == "fatal"


def test_a_web_app_takes_tools_and_messages_and_returns_a_conversation(server, tmp_path):
    (tmp_path / "body.json").write_text('{"tools": {tools}, "messages": {messages}}')
    steps = [*HISTORIES["anthropic"], {"role": "assistant", "content": "It is 2."}]
    server.reply(lambda seen: {"result": [*seen.body["messages"], *steps]})
    target = f"{server.url}/ask,body={tmp_path / 'body.json'},answer=result"
    rows = [{"messages": [ASKED, *HISTORIES["google"]], "expected": "2"}]
    _, stored = run(rows, target, tools=[ADD])
    assert server.last.body == CHAT
    reply = stored.conversations([0])[0][-1]
    assert reply["content"] == "It is 2."
    assert [type(part).__name__ for part in reply["parts"]] == [
        *("ToolCallPart", "ToolResultPart", "TextPart")
    ]
