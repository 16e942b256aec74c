"""Any conversation reads the same, whoever wrote it down."""

import json
import random

import pytest

from tests.traces.test_logs import chat, export, read, span

TEXTS = ["Done.", "Zoë said “no”", '{"role": "user"}', "a\nb", "null", "東京 😀"]
VALUES = [*TEXTS, 7, -1, [1, "a"], {"content": "x"}]


def draw_steps(rng):
    """For each step, its calls: an id, a name, arguments, and whether the tool failed."""
    return [
        [
            (f"{step}-{at}", rng.choice("fg"), {"x": rng.choice(VALUES)}, rng.random() < 0.3)
            for at in range(rng.randint(1, 3))
        ]
        for step in range(rng.randrange(4))
    ]


def as_openai_chat(calls, results):
    listed = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
        for id, name, given, _ in calls
    ]
    yield {"role": "assistant", "content": None, "tool_calls": listed}
    for id, *_, failed in results:
        yield {"role": "tool", "tool_call_id": id, "content": "Error: no" if failed else "ok"}


def as_typed_by_hand(calls, results):
    for message in as_openai_chat(calls, results):
        yield message | {"role": {"assistant": "AI", "tool": "Tool "}[message["role"]]}


def as_openai_responses(calls, results):
    for id, name, given, _ in calls:
        yield {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(given)}
    for id, *_, failed in results:
        output = '{"error": "no"}' if failed else "ok"
        yield {"type": "function_call_output", "call_id": id, "output": output}


def as_anthropic(calls, results):
    uses = [{"type": "tool_use", "id": id, "name": name, "input": x} for id, name, x, _ in calls]
    yield {"role": "assistant", "content": uses}
    blocks = [
        {"type": "tool_result", "tool_use_id": id, "content": "?", "is_error": failed}
        for id, *_, failed in results
    ]
    yield {"role": "user", "content": blocks}


def as_bedrock(calls, results):
    uses = [{"toolUse": {"toolUseId": id, "name": name, "input": x}} for id, name, x, _ in calls]
    yield {"role": "assistant", "content": uses}
    blocks = [
        {"toolResult": {"toolUseId": id, "status": "error" if failed else "success"}}
        for id, *_, failed in results
    ]
    yield {"role": "user", "content": blocks}


def as_google(calls, _):
    """Google's calls have no ids, so their results are in the same order."""
    uses = [{"functionCall": {"name": name, "args": given}} for _, name, given, _ in calls]
    yield {"role": "model", "parts": uses}
    blocks = [
        {"functionResponse": {"name": name, "response": {"error" if failed else "output": "x"}}}
        for _, name, _, failed in calls
    ]
    yield {"role": "user", "parts": blocks}


def list_spans(steps, text, question):
    for calls in steps:
        parts = ({"type": "tool_call", "id": i, "name": n, "arguments": x} for i, n, x, _ in calls)
        yield chat(question, *parts), 0
        for id, name, _, failed in calls:
            tool = {"operation.name": "execute_tool", "tool.name": name, "tool.call.id": id}
            yield tool, 2 * failed
    yield chat(question, {"type": "text", "content": text}), 0


def check(trials, cases):
    found = {
        question: (output, steps, [(*own.values(),) for own in calls])
        for question, output, steps, calls in trials["input", "output", "steps", "calls"].rows()
    }
    for number, (steps, text) in enumerate(cases):
        calls = [
            (step, name, json.dumps(x, separators=",:", ensure_ascii=False), False, failed)
            for step, own in enumerate(steps)
            for _, name, x, failed in own
        ]
        assert found[f"Task {number}"] == (text, len(steps) + 1, calls)


@pytest.fixture
def cases():
    rng = random.Random(0)
    return [(draw_steps(rng), rng.choice(TEXTS)) for _ in range(60)]


@pytest.mark.parametrize(
    "write",
    [as_openai_chat, as_typed_by_hand, as_openai_responses, as_anthropic, as_bedrock, as_google],
)
def test_every_form_gives_the_same_calls_in_whatever_order_the_results_come(cases, write):
    rng, rows = random.Random(1), []
    for number, (steps, text) in enumerate(cases):
        turns = [turn for own in steps for turn in write(own, rng.sample(own, len(own)))]
        asked = {"role": "user", "content": f"Task {number}"}
        rows.append({"messages": [asked, *turns, {"role": "assistant", "content": text}]})
    check(read(rows), cases)


def test_spans_give_the_same_calls_however_they_are_ordered_split_and_sent_again(cases):
    rng = random.Random(1)
    spans = [
        span(at, values, trace=str(number), status={"code": rng.choice([code, str(code)])})
        for number, case in enumerate(cases)
        for at, (values, code) in enumerate(list_spans(*case, f"Task {number}"))
    ]
    spans += rng.sample(spans, 30)
    rng.shuffle(spans)
    check(read([export(*spans[start::7]) for start in range(7)]), cases)
