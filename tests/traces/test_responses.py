"""Whole responses, the quick reader of common replies, and OpenTelemetry's older forms."""

import json
import random

import pytest

import shiftmap
from shiftmap.core.chat.calls import canonical_arguments, with_calls
from shiftmap.core.chat.conversations import read_exchange
from shiftmap.core.messages import ToolCallPart
from shiftmap.readers.traces.common_replies import read_common_reply

SAID = {"role": "assistant", "content": "It was"}
RESPONSES = [
    {
        "choices": [{"message": SAID, "finish_reason": "length"}],
        "usage": {"prompt_tokens": 12, "completion_tokens": 5, "cache_read_input_tokens": 2},
    },
    {
        "object": "response",
        "output": [SAID],
        "incomplete_details": {"reason": "max_output_tokens"},
        "usage": {"input_tokens": 12, "output_tokens": 5},
    },
    {
        **SAID,
        "stop_reason": "max_tokens",
        "usage": {"input_tokens": 2, "cache_read_input_tokens": 10, "output_tokens": 5},
    },
    {
        "output": {"message": SAID},
        "stopReason": "max_tokens",
        "usage": {"inputTokens": 12, "outputTokens": 5, "totalTokens": 17},
    },
    {
        "candidates": [{"content": SAID, "finishReason": "MAX_TOKENS"}],
        "usageMetadata": {
            "promptTokenCount": 12,
            "candidatesTokenCount": 2,
            "thoughtsTokenCount": 3,
        },
    },
    {
        "message": SAID,
        "done": True,
        "done_reason": "length",
        "prompt_eval_count": 12,
        "eval_count": 5,
    },
]


def test_a_whole_response_gives_its_tokens_and_why_it_stopped(tmp_path):
    rows = [{"input": str(number), "output": own} for number, own in enumerate(RESPONSES)]
    (saved,) = shiftmap.read(rows)
    asked, store = [{"input": row["input"]} for row in rows], tmp_path / "store.db"
    shiftmap.run(asked, lambda text: RESPONSES[int(text)], store=store, progress=False)
    for run in (saved, *shiftmap.read(1, store=store)):
        found = run.trials.select("output", "finish", "input_tokens", "output_tokens").rows()
        assert found == [("It was", "length", 12, 5)] * len(RESPONSES)
    (own,) = shiftmap.read([row | {"output_tokens": 7} for row in rows])
    assert own.trials["output_tokens"].to_list() == [7] * len(RESPONSES)


def test_the_quick_reader_agrees_with_the_general_one():
    rng = random.Random(0)

    def draw_block():
        given = rng.choice([{}, {"é": [1.0, None]}, {"b": 1, "a": "x"}, None, "", "{", [1]])
        text = json.dumps(given) if rng.random() < 0.8 else ""
        return rng.choice(
            [
                {"id": "1", "type": "function", "function": {"name": "f", "arguments": text}},
                {
                    "type": "function_call",
                    "id": "2",
                    "call_id": "3",
                    "name": "f",
                    "arguments": text,
                },
                {"type": "tool_use", "id": "4", "name": "g", "input": given},
                {"toolUse": {"toolUseId": "5", "name": "g", "input": given}},
                {"functionCall": {"name": "h", "args": given}},
                {"name": "data", "arguments": text},
                {"type": "text", "text": rng.choice(["", "Hi"])},
            ]
        )

    def outline(parts):
        return [
            (own.name, own.id, canonical_arguments(own.arguments))
            if type(own) is ToolCallPart
            else own
            for own in parts
        ]

    read = 0
    for _ in range(3000):
        blocks = [draw_block() for _ in range(rng.randrange(3))]
        key = rng.choice(["content", "parts", "tool_calls", None])
        message = {"role": "assistant", "content": rng.choice([None, "", "Hm"]), key: blocks}
        cell = json.dumps(message if key else blocks)
        if quick := read_common_reply(cell):
            general, read = read_exchange(cell), read + 1
            assert (quick[0], outline(quick[1])) == (general.output, outline(general.parts)), cell
    assert read > 500


def write_attributes(values):
    return [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]


def as_numbered(asked, answered):
    values = {}
    for name, messages in (("prompt", asked), ("completion", [answered])):
        for number, message in enumerate(messages):
            fields = {key: own for key, own in message.items() if isinstance(own, str)}
            for place, call in enumerate(message.get("tool_calls", [])):
                flat = {"id": call["id"], **call["function"]}
                fields |= {f"tool_calls.{place}.{key}": own for key, own in flat.items()}
            values |= {f"gen_ai.{name}.{number}.{key}": own for key, own in fields.items()}
    return values, []


def as_content_events(asked, answered):
    lists = (("prompt", asked), ("completion", [answered]))
    return {}, [
        (f"gen_ai.content.{name}", {f"gen_ai.{name}": json.dumps(own)}) for name, own in lists
    ]


def as_message_events(asked, answered):
    events = [
        (f"gen_ai.{own['role']}.message", {"gen_ai.event.content": json.dumps(own)})
        for own in asked
    ]
    return {}, [*events, ("gen_ai.choice", {"message": json.dumps(answered)})]


@pytest.mark.parametrize("write", [as_numbered, as_content_events, as_message_events])
def test_older_spans_are_read(write, tmp_path):
    call = {"id": "c", "type": "function", "function": {"name": "find", "arguments": '{"id": 7}'}}
    chat = [
        {"role": "system", "content": "Help."},
        {"role": "user", "content": "Where is it?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "Error: busy"},
        {"role": "assistant", "content": "Try later."},
    ]
    spans = []
    for turn in (2, 4):
        values, events = write(chat[:turn], chat[turn])
        span = {"traceId": "t", "spanId": str(turn), "startTimeUnixNano": turn}
        events = [{"name": name, "attributes": write_attributes(own)} for name, own in events]
        spans.append(span | {"attributes": write_attributes(values), "events": events})
    path = tmp_path / "spans.json"
    path.write_text(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}))
    (trial,) = with_calls(shiftmap.read(path)[0]).trials.iter_rows(named=True)
    assert [trial[key] for key in ("system", "input", "output", "steps")] == [
        "Help.",
        "Where is it?",
        "Try later.",
        2,
    ]
    assert [(own["name"], own["arguments"], own["is_error"]) for own in trial["calls"]] == [
        ("find", '{"id":7}', True)
    ]
