"""On seeded random values, each matcher passes the expected one and no other."""

import json
import random
from datetime import date, timedelta
from itertools import combinations, permutations, product

import pytest

from shiftmap import Policy
from shiftmap.answers.calls.assignment import ToolCall, is_same_call
from shiftmap.answers.calls.expected import read_expected_calls
from shiftmap.answers.calls.matching import CallRules
from shiftmap.answers.kinds.json_fields import ABSENT, find_mistakes, is_match
from shiftmap.core.messages import ToolCallPart, encode_parts
from tests.compare.agents import call, reply
from tests.scoring.helpers import outcomes, score, scored, trials

LEAVES = [0, 1, 2.5, True, None, "a", "A", "1"]


def draw_document(rng, depth=2, *, matchers=False):
    def draw():
        if matchers and rng.random() < 0.2:
            return {"$any": rng.sample(LEAVES, 2), "$optional": rng.random() < 0.5}
        if depth and rng.random() < 0.4:
            inner = draw_document(rng, depth - 1, matchers=matchers)
            return rng.choice([inner, list(inner.values())])
        return rng.choice(LEAVES)

    return {key: draw() for key in rng.sample("xy", rng.randint(1, 2))}


def draw_answer(rng, expected):
    """A value that mostly follows the expected one."""
    if rng.random() < 0.1:
        return rng.choice([*LEAVES, [], {}])
    if isinstance(expected, list):
        return [draw_answer(rng, own) for own in expected if rng.random() > 0.05]
    if not isinstance(expected, dict):
        return expected
    if "$any" in expected:
        return rng.choice(expected["$any"])
    return {key: draw_answer(rng, own) for key, own in expected.items() if rng.random() > 0.1}


def test_a_document_matches_exactly_when_no_field_has_a_mistake():
    rng, matches = random.Random(0), 0
    for _ in range(2000):
        expected = draw_document(rng, matchers=True)
        found = draw_answer(rng, expected)
        assert is_match(expected, found) != any(find_mistakes(expected, found)), (expected, found)
        matches += is_match(expected, found)
    assert 500 < matches < 1500


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize(("extra", "missing"), [(False, False), (True, False), (False, True)])
def test_calls_pass_exactly_when_trying_every_pairing_finds_one(ordered, extra, missing):
    rng, rules, passes = random.Random(0), CallRules(ordered, extra, missing), 0
    wanted = [{"x": "a"}, {"x": "b"}, {"x": {"$any": ["a", "b"]}}, ABSENT]
    given = [{"x": "a"}, {"x": "A "}, {"x": "b"}, {"x": "b"}, "{"]
    for _ in range(500):
        expected, made = (
            [ToolCall(rng.choice("ffffg"), rng.choice(own)) for _ in range(rng.randrange(4))]
            for own in (wanted, given)
        )
        size = len(made) if missing else len(expected)
        pairings = product(
            combinations(expected, size), (combinations if ordered else permutations)(made, size)
        )
        fits = (extra or len(made) == size) and any(
            all(is_same_call(*pair, rules.fold) for pair in zip(*own, strict=True))
            for own in pairings
        )
        assert rules.accept(expected, made, rules.fold) == fits, (expected, made)
        assert fits or ordered or any(rules.diagnose(expected, made)[1])
        passes += fits
    assert passes > 30


def test_expected_calls_read_alike_in_every_form():
    rng = random.Random(0)
    for _ in range(100):
        calls = [call(rng.choice("fg"), **draw_document(rng)) for _ in range(rng.randint(1, 3))]
        message = reply(*calls)
        renamed = [{"name": own["name"], "args": own["arguments"]} for own in calls]
        for form, write in product(
            [calls, renamed, message, message["tool_calls"]], [json.dumps, str]
        ):
            assert read_expected_calls(write(form)) == [ToolCall(**own) for own in calls]


def draw_number(rng):
    number = rng.randrange(-(10**7), 10**7) / rng.choice([1, 4])
    return f"{number:.2f}", rng.choice([f"{number:,.2f}", f"{number:.3f}", f"${number:.2f}$"])


def draw_date(rng):
    day = date(1990, 1, 1) + timedelta(rng.randrange(20_000))
    return str(day), f"{day:{rng.choice(['%B %d, %Y', '%d %b %Y', '%Y/%m/%d', '%Y-%m-%d'])}}"


def draw_json(rng):
    document = {"id": rng.randrange(10**6), "rest": draw_document(rng)}
    reordered = json.dumps(dict(reversed(document.items())), indent=rng.choice([None, 2]))
    return json.dumps(document), rng.choice([reordered, f"\n```json\n{reordered}\n```"])


def draw_literal(rng):
    value = repr((rng.randrange(10**6), rng.sample(LEAVES, 2)))
    return value, value


def draw_identifier(rng):
    code = f"INV-{rng.randrange(10**6):06}"
    return code, rng.choice([code, f"`{code}`"])


def draw_label(rng):
    label = rng.choice(["Refund", "Refund Status", "Account", "Account Locked", "No Refund"])
    return label, rng.choice([label, label.lower(), label.upper().replace(" ", "_")])


@pytest.mark.parametrize(
    "draw", [draw_number, draw_date, draw_json, draw_literal, draw_identifier, draw_label]
)
def test_a_value_passes_however_it_is_written_and_another_fails(draw):
    rng = random.Random(0)
    values, spellings = zip(*(draw(rng) for _ in range(100)), strict=True)
    outputs = [
        rng.choice(["{}", "Answer: {}", "The answer is {}"]).format(own) for own in spellings
    ]
    expected = [*values, *reversed(values)]
    scores = scored(expected, outputs * 2, answer_kind=draw.__name__.removeprefix("draw_"))
    rows = zip(expected, values * 2, outputs * 2, outcomes(scores), strict=True)
    assert [row for row in rows if (row[0] == row[1]) != (row[3] is True)] == []


def test_expected_calls_in_curly_quotes_are_flagged_and_not_taken_for_text():
    typed = '[{"name": "f", "arguments": {}}]'
    parts = encode_parts([ToolCallPart("f", "{}")])
    rows = trials([typed, typed.replace('"', "”")], ["", ""], parts=[parts] * 2)
    assert outcomes(score(rows, Policy())) == [True, "bad_calls"]
