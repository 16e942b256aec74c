"""Every stop reason and kind of content that the providers' SDKs declare."""

import json
from typing import get_args

import polars as pl
import pytest

import shiftmap
from shiftmap.core.messages import ReasoningPart
from tests.targets.kinds import (
    KINDS,
    anthropic_reply,
    bedrock_reply,
    chat_reply,
    each_kind,
    ollama_reply,
)

pytestmark = [pytest.mark.heavy, pytest.mark.usefixtures("all_on_loopback")]

# An answer's finish, or the kind of failure, for each reason.
OUTCOMES = {
    "openai": {
        "stop": "stop tool_calls function_call",
        "length": "length",
        "filtered": "content_filter",
    },
    "anthropic": {
        "stop": "end_turn stop_sequence tool_use",
        "length": "max_tokens pause_turn model_context_window_exceeded",
        "refusal": "refusal",
        "rejected": "schema_enforcement_failed",
    },
    "bedrock": {
        "stop": "end_turn stop_sequence tool_use",
        "length": "max_tokens model_context_window_exceeded",
        "filtered": "guardrail_intervened content_filtered",
        "rejected": "malformed_model_output malformed_tool_use",
    },
    "google": {
        "stop": "STOP FINISH_REASON_UNSPECIFIED",
        "length": "MAX_TOKENS CONTINUATION",
        "filtered": "SAFETY RECITATION LANGUAGE BLOCKLIST PROHIBITED_CONTENT SPII ESCALATION "
        "MODEL_ARMOR IMAGE_SAFETY IMAGE_PROHIBITED_CONTENT IMAGE_RECITATION",
        "rejected": "MALFORMED_RESPONSE MALFORMED_FUNCTION_CALL UNEXPECTED_TOOL_CALL NO_IMAGE "
        "TOO_MANY_TOOL_CALLS MISSING_THOUGHT_SIGNATURE",
        "transient": "OTHER IMAGE_OTHER",
        "fatal": "PUP_LIMITED_DISABLED",
    },
}
ADD = '[{"name": "add", "arguments": {"a": 2}}]'


def test_every_stop_reason_of_the_installed_sdks_is_covered():
    from anthropic.types import StopReason
    from botocore.session import Session
    from google.genai.types import FinishReason
    from openai.types.chat.chat_completion import Choice

    declared = {
        "openai": get_args(Choice.model_fields["finish_reason"].annotation),
        "anthropic": get_args(StopReason),
        "bedrock": Session().get_service_model("bedrock-runtime").shape_for("StopReason").enum,
        "google": [reason.value for reason in FinishReason],
    }
    for kind, reasons in declared.items():
        assert set(reasons) == set(" ".join(OUTCOMES[kind].values()).split())


@pytest.mark.parametrize(
    ("kind", "outcome"), [(kind, outcome) for kind in OUTCOMES for outcome in OUTCOMES[kind]]
)
def test_a_stop_reason_decides_whether_there_is_an_answer(kind, outcome, server, ask, failure):
    for reason in OUTCOMES[kind][outcome].split():
        server.replies.clear()
        server.reply(KINDS[kind].reply("So far", reason))
        if outcome in ("rejected", "transient", "fatal"):
            error = failure(f"{kind}:m")
            assert (error.failure, reason in str(error)) == (outcome, True)
        else:
            reply = ask(f"{kind}:m")
            assert (reply.text, reply.finish) == ("So far", outcome), reason


def test_malformed_output_counts_towards_max_cost(server, tmp_path):
    server.reply(anthropic_reply("4"))
    server.reply(anthropic_reply("{", "schema_enforcement_failed"))
    rows = [{"input": f"{n}+2?", "expected": "4"} for n in range(40)]
    target = "anthropic:m,max_tokens=12,input_price=0,output_price=1000"  # $0.012 a call
    shiftmap.run(rows, target, max_cost=0.05, concurrency=1, store=tmp_path / "store.db")
    assert len(server.seen) == 4


def test_an_unknown_stop_reason_needs_text_to_be_an_answer(server, ask, failure):
    server.reply(chat_reply("4", "eos"))
    server.reply(chat_reply("", "evicted"))
    assert ask("openai:m").text == "4"
    assert "evicted" in str(failure("openai:m"))


@each_kind
def test_text_before_a_lone_closing_tag_is_reasoning(kind, server, ask):
    server.reply(KINDS[kind].reply("Is it 5?\nNo.\n</think>\n\n4"))
    assert ask(f"{kind}:m").text == "4"


@pytest.mark.parametrize(
    "text", ["End it with `</think>`.", '{"tag": "a </think> b"}', "Write <think>so</think> first."]
)
def test_an_answer_may_speak_of_the_tag(text, server, ask):
    server.reply(chat_reply(text))
    assert ask("openai:m").text == text


@pytest.mark.parametrize("metric", ["auto", "exact", "normalized", "contains", "numeric", "regex"])
@pytest.mark.parametrize("opening", ["", "<think>"])
def test_no_metric_scores_the_reasoning_in_a_file(metric, opening):
    rows = {
        "input": ["2+2?", "2+2, again?"],
        "expected": ["4", "4"],
        "output_a": [f"{opening}5? No.</think>\n4", f"{opening}Easy.</think>4"],
        "output_b": [f"{opening}It is 4</think>\nUnsure", "<think>It is 4"],
    }
    result = shiftmap.compare(pl.DataFrame(rows), metric=metric).to_dict()
    assert (result["a"]["score"], result["b"]["score"]) == (1, 0)


def test_a_pattern_that_asks_for_the_tags_sees_them():
    rows = {
        "expected": ["^<think>.+</think>"],
        "output_a": ["<think>a</think>4"],
        "output_b": ["4"],
    }
    result = shiftmap.compare(pl.DataFrame(rows), metric="regex").to_dict()
    assert (result["a"]["score"], result["b"]["score"]) == (1, 0)


@pytest.mark.parametrize(
    ("message", "text"),
    [
        ({"function_call": {"name": "add", "arguments": '{"a":2}'}}, ADD),
        (
            {"tool_calls": [{"type": "custom", "custom": {"name": "sql", "input": "SELECT 1"}}]},
            '[{"name": "sql", "arguments": "SELECT 1"}]',
        ),
        (
            {
                "content": "<think>I should add.</think>",
                "tool_calls": [{"function": {"name": "add", "arguments": '{"a":2}'}}],
            },
            ADD,
        ),
        ({"content": None, "audio": {"data": "", "transcript": "Four."}}, "Four."),
    ],
)
def test_a_chat_message_without_text_is_not_blank(message, text, server, ask):
    server.reply({"choices": [{"message": message, "finish_reason": "stop"}]})
    assert ask("openai:m").text == text


def test_bedrock_text_with_citations_is_part_of_the_answer(server, ask):
    reply = bedrock_reply("It is ")
    cited = {"content": [{"text": "Paris"}], "citations": [{"sourceContent": [{"text": "Atlas"}]}]}
    reply["output"]["message"]["content"] += [{"citationsContent": cited}, {"text": "."}]
    server.reply(reply)
    assert ask("bedrock:m").text == "It is Paris."


def stream(block, deltas, *last_events):
    usage = {"input_tokens": 30, "output_tokens": 1}
    events = [
        {"type": "message_start", "message": {"model": "m-1", "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking"}},
        {"type": "content_block_delta", "index": 0, "delta": {"thinking": "Hmm."}},
        {"type": "ping"},
        {"type": "content_block_start", "index": 1, "content_block": block},
        *({"type": "content_block_delta", "index": 1, "delta": delta} for delta in deltas),
        *last_events,
    ]
    lines = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return lines.encode(), 200, {"content-type": "text/event-stream; charset=utf-8"}


TEXT = {"type": "text", "text": ""}, [{"text": "四 "}, {"text": "4"}]
TOOL = (
    {"type": "tool_use", "name": "add", "input": {}},
    [{"partial_json": '{"a"'}, {"partial_json": ":2}"}],
)
END = {
    "type": "message_delta",
    "delta": {"stop_reason": "end_turn"},
    "usage": {"input_tokens": None, "output_tokens": 12},
}


@pytest.mark.parametrize(("content", "text"), [(TEXT, "四 4"), (TOOL, ADD)])
def test_anthropic_streams_when_the_limit_is_large(content, text, server, ask):
    server.reply(*stream(*content, END, {"type": "message_stop"}))
    server.reply(anthropic_reply("4"))
    reply = ask("anthropic:m,max_tokens=64000")
    assert server.last.body["stream"] is True
    assert (reply.text, reply.finish, reply.served_model) == (text, "stop", "m-1")
    assert reply.parts[0] == ReasoningPart("Hmm.")
    assert (reply.input_tokens, reply.output_tokens) == (30, 12)
    assert ask("anthropic:m,extra.max_tokens=64000").text == "4"  # a gateway that does not stream
    assert server.last.body["stream"] is True


def test_a_stream_that_breaks_off_is_no_answer(server, failure):
    server.reply(*stream(*TEXT))
    server.reply(*stream(*TEXT, {"type": "error", "error": {"type": "overloaded_error"}}))
    outcomes = [failure("anthropic:m,max_tokens=64000").failure for _ in range(2)]
    assert outcomes == ["transient", "throttled"]


def test_ollama_is_left_to_sample_as_the_model_says(server, ask):
    server.reply(ollama_reply("4"))
    ask("ollama:m")
    assert (server.last.path, set(server.last.body["options"])) == ("/api/chat", {"seed"})


@pytest.mark.parametrize(
    "refusal",
    [
        "the input length exceeds the context length",
        "the prompt is longer than the context length currently available to the model",
        json.dumps(
            {"error": {"message": "request (302 tokens) exceeds the available context size"}}
        ),
    ],
)
def test_ollama_is_told_to_refuse_a_long_prompt_not_to_cut_it(refusal, server, failure):
    server.reply({"error": refusal}, 400)
    error = failure("ollama:m")
    assert server.last.body["truncate"] is False
    assert (error.failure, "extra.num_ctx" in str(error)) == ("rejected", True)


def test_a_prompt_that_an_old_ollama_cuts_is_a_failed_call(server, failure):
    server.reply(ollama_reply("4") | {"prompt_eval_count": 1024})
    server.reply({"models": [{"name": "m:latest", "context_length": 1024}]})
    assert "cut the prompt to 1,024 tokens" in str(failure("ollama:m"))


@each_kind
@pytest.mark.parametrize("count", ["many", [30], {"text": 30}])
def test_a_token_count_that_is_no_number_loses_no_answer(kind, count, server, ask):
    body = KINDS[kind].reply("四 4")
    counts = body.get("usage") or body.get("usageMetadata") or body
    (name,) = (name for name in counts if counts[name] in (10, 30))  # the tokens that were sent
    counts[name] = count
    server.reply(body)
    reply = ask(f"{kind}:m,input_price=1,output_price=10")
    assert (reply.text, reply.input_tokens, reply.cost) == ("四 4", None, None)
