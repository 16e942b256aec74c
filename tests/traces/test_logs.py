"""Tool calls in OpenTelemetry spans, other tools' logs and published trajectories."""

import json
import lzma
import os
import subprocess
import sys
import zipfile
from io import BytesIO
from pathlib import Path

import pytest

import shiftmap
from shiftmap.core.chat.calls import with_calls
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.readers.runs import read_all


def read(source):
    data = source if isinstance(source, Path | bytes) else json.dumps(source).encode()
    return with_calls(read_all([data], Policy())[0]).trials


def calls_in(trials, row=0):
    return [(call["name"], call["arguments"], call["is_error"]) for call in trials["calls"][row]]


@pytest.mark.heavy
def test_what_pydantic_ai_and_opentelemetry_really_write(tmp_path):
    env = {key: value for key, value in os.environ.items() if not key.startswith("OTEL_")}
    env["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "span_only"
    script = Path(__file__).with_name("real_agents.py")
    subprocess.run([sys.executable, script, tmp_path], env=env, check=True)
    files = sorted(tmp_path.glob("*.json*"))
    assert len(files) == 3
    for path in files:
        trials = read(path).sort("input")
        assert trials.select("system", "input", "output", "steps").rows() == [
            ("Help.", f"Where is order {number}?", "It was sent.", 3) for number in range(3)
        ]
        assert calls_in(trials, 2) == [
            ("get_order", '{"number":-1}', True),
            ("get_order", '{"number":2}', False),
        ]
        assert all(text in trials["parts"][0] for text in ("Looking.", "No such order.", "status"))
        assert ("spans" in path.name) == ("get_order" in (trials["tools"][0] or ""))
    assert shiftmap.compare(files[0], files[1]).items == 3
    assert shiftmap.compare(files[0], files[2]).items == 3
    typed = read(tmp_path / "output-type.txt")
    assert (typed["output"][0], calls_in(typed)) == ('["sent"]', [])


@pytest.mark.heavy
def test_tau_bench_as_its_authors_saved_it(shared):
    source = shared / "data/tau-bench/gpt-4o-airline.json.xz"
    rows = json.loads(lzma.decompress(source.read_bytes()))
    trials = read(source)
    for row, calls in zip(rows, trials["calls"], strict=True):
        made = [call for message in row["traj"] for call in message.get("tool_calls") or ()]
        assert [call["name"] for call in calls] == [call["function"]["name"] for call in made]
    halves = ([row for row in rows if row["trial"] // 2 == half] for half in (0, 1))
    report = shiftmap.compare(*halves)
    assert (report.items, report.verdict) == (50, "inconclusive")
    assert (report.a.score + report.b.score) / 2 == pytest.approx(0.42)


def any_value(value):
    if isinstance(value, dict):
        pairs = [{"key": key, "value": any_value(member)} for key, member in value.items()]
        return {"kvlistValue": {"values": pairs}}
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(any_value, value))}}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def span(number, values, parent="", trace="t", **more):
    attributes = any_value({f"gen_ai.{key}": value for key, value in values.items()})
    return {
        "traceId": trace,
        "spanId": str(number),
        "parentSpanId": parent,
        "startTimeUnixNano": str(number),
        "endTimeUnixNano": str(number + 1),
        "attributes": attributes["kvlistValue"]["values"],
        **more,
    }


def chat(question, *parts):
    return {
        "operation.name": "chat",
        "input.messages": [{"role": "user", "parts": [{"type": "text", "content": question}]}],
        "output.messages": [{"role": "assistant", "parts": list(parts)}],
        "usage.input_tokens": 5,
    }


def export(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def test_a_trace_holds_the_agents_own_steps_once():
    call = {"type": "tool_call", "id": "c", "name": "ask", "arguments": {"depth": 2}}
    tool = {"operation.name": "execute_tool", "tool.name": "ask", "tool.call.id": "c"}
    spans = [
        span(4, chat("A helper's question", call), parent="3"),
        span(3, tool, status={"code": 2, "message": "timed out"}),
        span(2, chat("Why?", call), parent="1"),
        *[span(1, chat("Why?", call))] * 2,
        span(5, {}, trace="a health check"),
        span(6, chat("Why?"), trace="again", status={"code": 2, "message": "overloaded"}),
    ]
    trials = read([export(*spans[:2]), export(*spans[2:])])
    assert calls_in(trials) == [("ask", '{"depth":2}', True)]
    assert trials.select("input", "repeat", "error", "input_tokens").rows() == [
        ("Why?", 0, None, 10),
        ("Why?", 1, "overloaded", 5),
    ]


def test_spans_without_messages_say_how_to_record_them():
    with pytest.raises(Error, match="no span here has") as refusal:
        read(export(span(1, {"operation.name": "chat"})))
    assert "CAPTURE_MESSAGE_CONTENT" in refusal.value.fix


@pytest.mark.parametrize("is_chunked", [False, True])
def test_inspects_messages_give_the_calls_after_the_input(is_chunked):
    def calling(name, source, **more):
        call = {"id": name, "function": name, "arguments": {"q": "attachment://0"}, **more}
        return {"role": "assistant", "content": "", "source": source, "tool_calls": [call]}

    messages = [
        calling("example", "input"),
        {"role": "user", "content": "Go.", "source": "input"},
        calling("find", "generate"),
        {"role": "tool", "content": "", "tool_call_id": "find", "error": {"message": "slow"}},
        calling("submit", "generate", parse_error="not JSON: {q"),
    ]
    header = {"status": "success", "eval": {"model": "m", "task": "t"}}
    sample = {"id": 1, "input": "Go.", "output": {"completion": "Done."}}
    log = header | {"samples": [sample | {"messages": messages, "attachments": {"0": "long"}}]}
    if is_chunked:
        members = {"sample": sample | {"message_refs": [[0, 5]]}, "attachments/0": ["long"]}
        members |= {"messages/0": messages[:2], "messages/2": [*messages[2:], messages[0]]}
        with zipfile.ZipFile(file := BytesIO(), "w") as archive:
            archive.writestr("header.json", json.dumps(header))
            for name, value in members.items():
                archive.writestr(f"samples/1_epoch_1/{name}.json", json.dumps(value))
        log = file.getvalue()
    trials = read(log)
    assert trials["output"][0] == "Done."
    assert calls_in(trials) == [("find", '{"q":"long"}', True), ("submit", "not JSON: {q", None)]


@pytest.mark.parametrize("is_chunked", [False, True])
def test_inspects_events_give_the_tools_that_were_offered(is_chunked):
    """The messages and events are shaped as Inspect 0.3.299 writes them."""
    schema = {"type": "object", "properties": {"city": {"type": "string"}}}

    def offering(*names):
        tools = [{"name": n, "description": "attachment://0", "parameters": schema} for n in names]
        return {"event": "model", "model": "m", "tools": tools}

    call = {"id": "1", "function": "weather", "arguments": {"city": "Atlantis"}, "type": "function"}
    failure = {"function": "weather", "error": {"type": "unknown", "message": "no such city"}}
    messages = [
        {"content": "Be brief.", "role": "system"},
        {"content": "Go.", "source": "input", "role": "user"},
        {
            "content": "Let me look.",
            "source": "generate",
            "role": "assistant",
            "tool_calls": [call],
        },
        {"content": "", "role": "tool", "tool_call_id": "1"} | failure,
        {"content": "Done.", "source": "generate", "role": "assistant"},
    ]
    grading = [{"event": "span_begin", "type": "scorer"}, offering("grade")]
    parts = {
        1: (messages, [offering("weather"), offering("weather", "submit"), *grading]),
        2: (messages[:2], [offering("weather")]),
        3: (messages[:2], [offering(), *grading]),
    }
    members = {"header": {"status": "success", "eval": {"model": "m", "task": "t"}}}
    for number, (said, events) in parts.items():
        name = f"samples/{number}_epoch_1"
        sample = {"id": number, "input": "Go.", "output": {"completion": "Done."}}
        if is_chunked:
            members[f"{name}/sample"] = sample | {"message_refs": [[0, len(said)]]}
            members |= {f"{name}/messages/0": said, f"{name}/attachments/0": ["long"]}
            members |= {f"{name}/events/0": events[:1], f"{name}/events/1": events[1:]}
        else:
            members[name] = sample | {"messages": said, "events": events}
            members[name]["attachments"] = {"0": "long"}
    with zipfile.ZipFile(file := BytesIO(), "w") as archive:
        for name, value in members.items():
            archive.writestr(f"{name}.json", json.dumps(value, indent=2))
    trials = read(file.getvalue())
    assert calls_in(trials) == [("weather", '{"city":"Atlantis"}', True)]
    weather, submit = (
        {"name": name, "description": "long", "parameters": schema}
        for name in ("weather", "submit")
    )
    offered = [tools and json.loads(tools) for tools in trials["tools"]]
    assert offered == [[weather, submit], [weather], None]


CALL = {"id": "1", "type": "function", "function": {"name": "f", "arguments": '{"a": 1}'}}


@pytest.mark.parametrize(
    ("output", "text"),
    [
        ([CALL], ""),
        ({"role": "assistant", "content": "On it.", "tool_calls": [CALL]}, "On it."),
        ([{"functionCall": {"name": "f", "args": {"a": 1}}}], ""),
        ('On it.\n\n{"type":"tool_use","id":"1","name":"f","input":{"a":1}}', "On it."),
    ],
)
def test_promptfoos_outputs_give_their_calls(output, text):
    row = {"prompt": {"raw": "Go."}, "vars": {}, "success": True, "response": {"output": output}}
    trials = read(f"{json.dumps(row)}\n".encode() * 2)
    assert (trials["output"][0], calls_in(trials)) == (text, [("f", '{"a":1}', None)])
