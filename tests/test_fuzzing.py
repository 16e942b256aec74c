"""Damaged and repetitive input, from fixed seeds: it is read or refused, and quickly."""

import json
import random
import re
import time
from contextlib import suppress

import pytest

import shiftmap
from shiftmap.answers.auto import KINDS
from shiftmap.core.options import METRICS
from tests.compare.agents import call, reply
from tests.scoring.auto_cases import CASES
from tests.scoring.helpers import score, scored, trials
from tests.traces.test_logs import chat, export, span

pytestmark = pytest.mark.heavy

# Of processor time, for texts that take well under one.
MOST_SECONDS = 5

PIECES = [
    *" \t\n\r.,:;-+*/^_=%$#!?'\"`\\()[]{}<>|0919aAIeé²½東\x00\u0301\u200b\u202e😀",
    *("```", "**", "<think>", "</think>", "<answer>", "Answer: ", "not ", " or ", " and ", "A) "),
    *("\\boxed{", "\\frac{", "\\sqrt", "\\text{", "\\ud83d", "1e999", "9" * 40, "9^9^9", "1/0"),
    *('{"a":', '"$any":[', "['", "null", "NaN", "million ", "twenty ", "May ", "2024-", "1,000"),
]
ODD_VALUES = [None, True, -1, 0.5, 2**64, 1e308, float("nan"), "", "9" * 30, "\ud83d", "\0", [], {}]

REFUND = call("refund", amount=5, lines=[{"sku": "a"}])
TOOLS = [{"name": "refund", "parameters": {"properties": {"amount": {"type": "number"}}}}]
ASKED = {"role": "user", "content": "Refund me."}
RESULT = {"role": "tool", "tool_call_id": "call_0", "content": "Error: no"}
USE = {"id": "1", "name": "refund", "input": REFUND["arguments"]}
CONVERSATIONS = [
    [ASKED, reply(REFUND), RESULT],
    {"choices": [{"message": reply(REFUND), "finish_reason": "stop"}], "usage": {"eval_count": 1}},
    {"role": "assistant", "content": [{"type": "tool_use", **USE}], "stop_reason": "tool_use"},
    {"system": "Help.", "messages": [ASKED, {"role": "assistant", "content": [{"toolUse": USE}]}]},
    {"candidates": [{"content": {"role": "model", "parts": [{"functionCall": USE}]}}]},
    {"object": "response", "output": [{"type": "function_call", "call_id": "1", **REFUND}]},
    [{"kind": "response", "parts": [{"part_kind": "tool-call", "tool_name": "f", "args": "{}"}]}],
]
MODEL_SPAN = chat("Why?", {"type": "tool_call", "id": "c", **REFUND}) | {
    "tool.definitions": TOOLS,
    "response.model": "m",
    "system_instructions": [{"type": "text", "content": "Help."}],
}
TOOL_SPAN = {"operation.name": "execute_tool", "tool.name": "refund", "tool.call.id": "c"}
OLDER_SPAN = {
    "prompt.0.role": "user",
    "prompt.0.content": "How?",
    "usage.prompt_tokens": 3,
    "completion.0.tool_calls.0.name": "refund",
    "completion.0.tool_calls.0.arguments": "{}",
}


def damage_text(text, rng):
    """Insert, drop, double or cut off a few stretches of a text."""
    for _ in range(rng.randint(1, 4)):
        start, end = sorted(rng.randint(0, len(text)) for _ in range(2))
        middle = rng.choice([rng.choice(PIECES) * rng.choice([1, 1, 3]) + text[start:end], ""])
        text = text[:start] + rng.choice([middle, middle, text[start:end] * 2]) + text[end:]
    return text


def damage(document, rng, rate):
    """Swap a share of a document's values for its own words, or for values of any type."""
    words = sorted(set(re.findall(r'"([\w.-]+)"', json.dumps(document)))) or ["x"]

    def swap(value):
        if rng.random() < rate:
            word, odd = rng.choice(words), rng.choice(ODD_VALUES)
            return rng.choice([odd, odd, word, [value], {word: value}, json.dumps(value)])
        if isinstance(value, dict):
            return {key: swap(own) for key, own in value.items() if rng.random() > rate / 3}
        return list(map(swap, value)) if isinstance(value, list) else value

    return swap(document)


def compare_fully(*sources, **options):
    """Write every form of the report, and tell whether there was one."""
    with suppress(shiftmap.Error):
        report = shiftmap.compare(*sources, **options)
        return all(report.render(form) for form in ("text", "json", "html"))
    return False


@pytest.mark.parametrize("seed", [0])
def test_damaged_answers_are_scored(seed):
    rng = random.Random(seed)
    cases = rng.sample([*CASES, *(kind.example for kind in KINDS.values())], 300)
    expected = [damage_text(own[0], rng) if rng.random() < 0.3 else own[0] for own in cases]
    outputs = [damage_text(own[1], rng) for own in cases]
    metrics = [{"metric": metric} for metric in METRICS if metric != "regex"]
    for options in [*metrics, *({"answer_kind": kind} for kind in KINDS if kind != "formula")]:
        scores = scored(expected, outputs, **options)
        assert (scores["passed"].is_not_null() | scores["flag"].is_not_null()).all()


@pytest.mark.parametrize("seed", range(3))
def test_damaged_conversations_expected_calls_and_tools_are_compared(seed):
    rng = random.Random(seed)
    any_amount = call("refund", amount={"$any": [5, "five"], "$optional": True})
    rows = [
        {
            "id": number,
            "expected": damage(rng.choice([[REFUND], [any_amount], reply(REFUND)]), rng, 0.03),
            "output_a": damage(rng.choice(CONVERSATIONS), rng, 0.03),
            "output_b": damage(rng.choice(CONVERSATIONS), rng, 0.03),
            "tools": damage(TOOLS, rng, 0.002),
        }
        for number in range(100)
    ]
    assert compare_fully(json.dumps(rows).encode())
    compare_fully(json.dumps(rows).encode(), metric=["valid_arguments", "tool_calls,ordered=true"])
    assert compare_fully(json.dumps([row | {"expected": None} for row in rows]).encode())


@pytest.mark.parametrize("seed", [7])
def test_damaged_spans_are_read_or_refused(seed):
    rng, compared = random.Random(seed), 0
    steps = [MODEL_SPAN, TOOL_SPAN, chat("Why?", {"type": "text", "content": "So."}), OLDER_SPAN]

    def write(inner, outer):
        values = ({key: damage(value, rng, inner) for key, value in own.items()} for own in steps)
        spans = [span(at, own, trace=f"t{at // 3}") for at, own in enumerate(values)]
        return json.dumps(damage(export(*spans), rng, outer)).encode()

    for _ in range(20):
        compared += compare_fully(write(0, 0), write(*rng.choice([(0.05, 0), (0, 0.005)])))
    assert compared


def repeat_pieces(rng, count, length):
    """Long texts of one short unit, on which a pattern that backtracks takes quadratic time."""
    for _ in range(count):
        unit = "".join(rng.choices(PIECES, k=rng.choice([1, 1, 2, 3])))
        start, end = rng.choices(["", *PIECES], [30, *[1] * len(PIECES)], k=2)
        yield start + unit * (length // len(unit)) + end


@pytest.mark.parametrize("seed", range(2))
def test_long_repetitive_answers_take_little_time(seed):
    texts = list(repeat_pieces(random.Random(seed), 8, 30_000))
    for name, kind in KINDS.items():
        expected, output = kind.example
        started = time.process_time()
        scored(expected, [*texts, *(f"{text} {output}" for text in texts)], answer_kind=name)
        assert time.process_time() - started < MOST_SECONDS, name


@pytest.mark.parametrize("seed", range(2))
def test_long_repetitive_expected_values_take_little_time(seed):
    texts = list(repeat_pieces(random.Random(seed), 8, 30_000))
    started = time.process_time()
    scored(texts * 2, [*texts, *(f"So: {text[:-1]}" for text in texts)])
    assert time.process_time() - started < MOST_SECONDS


def test_long_documents_beside_many_sentences_take_little_time():
    document = " ".join(f"Clause {number} covers the warranty." for number in range(2000))
    output = " ".join(f"The warranty is not for part {number}." for number in range(2000))
    rows = trials([document, "a limited warranty on parts"], [output] * 2, input=[document] * 2)
    started = time.process_time()
    assert not score(rows, shiftmap.Policy())["passed"].any()
    assert time.process_time() - started < MOST_SECONDS


@pytest.mark.parametrize("seed", range(2))
def test_long_repetitive_arguments_and_results_take_little_time(seed):
    rows = [
        {
            "id": number,
            "expected": [call("find", query=text)],
            "output_a": [ASKED, reply(call("find", query=text + "?")), {**RESULT, "content": text}],
            "output_b": [ASKED, reply({"name": "find", "arguments": text}, text=text)],
        }
        for number, text in enumerate(repeat_pieces(random.Random(seed), 8, 30_000))
    ]
    started = time.process_time()
    assert compare_fully(json.dumps(rows).encode())
    assert time.process_time() - started < MOST_SECONDS
