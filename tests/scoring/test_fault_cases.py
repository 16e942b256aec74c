"""Model-labelled outputs that stand for the kinds of misreading that `auto` is prone to."""

from pathlib import Path

import polars as pl

from shiftmap.core.options import Policy
from tests.scoring.helpers import score

CASES = pl.read_ndjson(Path(__file__).with_name("fault_cases.jsonl"), infer_schema_length=None)
# The most cases of each kind that are known to be misread. All are free short answers.
MOST_MISREAD = {
    "answer in the middle of prose": 4,
    "output names several acceptable answers": 3,
    "set of solutions in another order": 1,
    "words of the question taken as negation or hedging": 7,
    "longer value that starts with the expected one": 1,
    "several answers offered": 2,
}


def test_auto_reads_the_fault_cases():
    passed = score(CASES, Policy())["passed"]
    misread = CASES.filter(passed != (CASES["result"] == "right"))["kind"].value_counts()
    assert [kind for kind, count in misread.rows() if count > MOST_MISREAD.get(kind, 0)] == []
