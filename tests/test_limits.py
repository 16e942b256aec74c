"""Too many scores, fields, classes, tools or steps are refused or cut short, in little memory."""

import subprocess
import sys
from pathlib import Path

import pytest

import shiftmap
from benchmarks.growth import with_scores
from shiftmap.scorers import selection
from tests.compare.agents import call, paired, reply
from tests.traces.test_logs import chat, export, read, span

CAPPED = """
import resource, time
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
import shiftmap
from benchmarks.growth import *
from tests.compare.agents import call
source, options = {}
started = time.process_time()
try:
    print([notice.code for notice in shiftmap.compare(source, **options).warnings])
except shiftmap.Error as error:
    print(error.code)
assert time.process_time() - started < 20
"""


def compare_under_cap(arguments):
    """Give the codes of a comparison's warnings, or of its refusal."""
    command = [sys.executable, "-c", CAPPED.format(arguments)]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "options",
    [
        {"scorer": [f"s{number}" for number in range(501)]},
        {"metric": [f"length,max={number}" for number in range(501)]},
        {"metric": lambda output: {f"{output}{number}": 1 for number in range(251)}},
    ],
)
def test_too_many_named_scores_are_refused(options):
    with pytest.raises(shiftmap.Error, match="limit of 500 scores"):
        shiftmap.compare(paired([("a", "a", "b")]), **options)


def test_a_wide_table_is_compared_and_says_which_scores_are_not(monkeypatch):
    monkeypatch.setattr(selection, "MOST_SCORES", 2)
    report = shiftmap.compare(with_scores(5, items=20))
    assert [score.named for score in report.scores] == [True, False, False]
    assert "first 2 of 4 other scores" in str(report)


def test_only_so_many_tools_are_tested(monkeypatch):
    monkeypatch.setattr("shiftmap.comparison.tools.table.MOST_TOOL_ROWS", 2)
    cases = [(None, reply(call(name)), reply(call("other"))) for name in "fgh" * 10]
    report = shiftmap.compare(paired(cases))
    assert len(report.tools) == 2
    assert "too_many_tools" in [notice.code for notice in report.warnings]


def test_a_trace_of_too_many_steps_is_refused():
    spans = [span(0, chat("Why?")), *(span(number, {}) for number in range(1, 20_001))]
    with pytest.raises(shiftmap.Error, match="limit of 20,000"):
        read(export(*spans))


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("with_scores(1000, items=50), {}", "too_many_scores"),
        (
            "with_fields(2, 9), {'metric': lambda output: dict.fromkeys(range(50_000), 1)}",
            "too_large",
        ),
        ("with_fields(5000, items=20), {}", "too_many_fields"),
        ("with_classes(3000), {'answer_kind': 'label'}", "invalid_option"),
        (
            "paired((None, reply(call(f't{n // 9}')), reply()) for n in range(18_000)), {}",
            "too_many_tools",
        ),
        ("with_steps(2000, items=2), {}", "too_large"),
        ("with_steps(30_000, items=2), {}", "too_large"),
    ],
)
def test_far_past_a_limit_under_a_cap_on_memory(arguments, code):
    assert code in compare_under_cap(arguments)


@pytest.mark.heavy
def test_long_texts_are_not_copied_for_each_word_or_sentence():
    row = "{'input': 'b d ' * 50_000, 'output_a': 'b c. ' * 10_000, 'output_b': 'a c ' * 200_000}"
    expected = "('a b ' * 200_000, 'b c d e f')"
    arguments = f"[{row} | {{'id': len(own), 'expected': own}} for own in {expected}], {{}}"
    assert compare_under_cap(arguments).startswith("[")
