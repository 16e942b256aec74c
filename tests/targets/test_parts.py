"""A reply's reasoning and tool calls are kept beside its text, through each provider's real SDK."""

import json

import pytest

from shiftmap.core.messages import ReasoningPart, TextPart, ToolCallPart
from shiftmap.core.target import Reply
from tests.targets.kinds import KEY, KINDS, chat_reply, each_kind

pytestmark = pytest.mark.usefixtures("all_on_loopback")


def reply_with_call(kind, text, arguments):
    body = KINDS[kind].reply(text)
    if kind == "anthropic":
        body["content"].append({"type": "tool_use", "id": "c1", "name": "add", "input": arguments})
    elif kind == "bedrock":
        use = {"toolUseId": "c1", "name": "add", "input": arguments}
        body["output"]["message"]["content"].append({"toolUse": use})
    elif kind == "google":
        call = {"id": "c1", "name": "add", "args": arguments}
        body["candidates"][0]["content"]["parts"].append({"functionCall": call})
    else:
        message = body["message"] if kind == "ollama" else body["choices"][0]["message"]
        written = arguments if kind == "ollama" else json.dumps(arguments, ensure_ascii=False)
        message["tool_calls"] = [{"id": "c1", "function": {"name": "add", "arguments": written}}]
    return body


@each_kind
def test_reasoning_and_tool_calls_are_kept_in_order(kind, server, ask):
    server.reply(reply_with_call(kind, "Adding.", {"a": "四"}))
    server.reply(reply_with_call(kind, "", {"a": "四"}))
    call = ToolCallPart("add", '{"a": "四"}', "c1")
    spoken, silent = ask(f"{kind}:m"), ask(f"{kind}:m")
    assert spoken.text == "Adding."
    assert spoken.parts == (ReasoningPart("Hmm."), TextPart("Adding."), call)
    assert silent.text == '[{"name": "add", "arguments": {"a": "四"}}]'
    assert silent.parts == (ReasoningPart("Hmm."), call)


@each_kind
def test_no_part_holds_a_key_or_half_an_emoji(kind, server, ask):
    body = json.dumps(reply_with_call(kind, "4", {"key": f"{KEY}-{kind}"}))
    server.reply(body.replace("Hmm.", rf"{KEY}-{kind} \ud83d").encode())
    call = ToolCallPart("add", '{"key": "***"}', "c1")
    assert ask(f"{kind}:m").parts == (ReasoningPart("*** \ufffd"), TextPart("4"), call)


@each_kind
def test_a_plain_answer_has_no_parts(kind, server, ask):
    server.reply(json.dumps(KINDS[kind].reply("4")).replace("Hmm.", "").encode())
    reply = ask(f"{kind}:m")
    assert (reply.text, reply.parts) == ("4", ())


@each_kind
def test_only_the_text_of_an_earlier_message_is_sent(kind, server, ask):
    server.reply(KINDS[kind].reply("4"))
    earlier = {"role": "assistant", "content": "Hello", "parts": (ReasoningPart("unsaid"),)}
    ask(f"{kind}:m", history=({"role": "user", "content": "Hi"}, earlier))
    sent = json.dumps(server.last.body)
    assert ("Hello" in sent, "unsaid" in sent, "tools" in sent) == (True, False, False)


THINKING = {"type": "thinking", "thinking": [{"type": "text", "text": "5?"}]}


@pytest.mark.parametrize(
    "message",
    [
        {"content": "4", "reasoning": "5?"},
        {"content": "<think>\n5?</think>\n4"},
        {"content": "5?\n</think>4"},
        {"content": [THINKING, {"type": "text", "text": "4"}]},
    ],
)
def test_the_forms_of_reasoning_in_a_chat_message(message, server, ask):
    server.reply({"choices": [{"message": message}]})
    reply = ask("openai:m")
    assert (reply.text, reply.parts) == ("4", (ReasoningPart("5?"), TextPart("4")))


def test_reasoning_that_is_cut_off_is_kept(server, ask):
    server.reply({"choices": [{"message": {"content": "<think>5?"}, "finish_reason": "length"}]})
    reply = ask("openai:m")
    assert (reply.text, reply.parts) == ("", (ReasoningPart("5?"),))


def test_odd_reasoning_and_broken_arguments_lose_no_answer(server, ask):
    body = chat_reply("4")
    call = {"id": 7, "function": {"name": "add", "arguments": '{"a'}}
    body["choices"][0]["message"] |= {"reasoning_content": {"sealed": 1}, "tool_calls": [call]}
    server.reply(body)
    assert ask("openai:m").parts == (TextPart("4"), ToolCallPart("add", '{"a', "7"))


def test_a_functions_parts_hold_no_secret(ask):
    def think(text, password):
        return Reply("4", parts=(ReasoningPart(f"I was sent {password}."),))

    reply = ask(think, settings={"extra": {"password": "opensesame"}})
    assert reply.parts == (ReasoningPart("I was sent ***."),)
