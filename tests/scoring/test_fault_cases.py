"""Model-labelled outputs that stand for the kinds of misreading that `auto` is prone to."""

from pathlib import Path

import polars as pl

from shiftmap import Policy
from tests.scoring.helpers import score

CASES = pl.read_ndjson(Path(__file__).with_name("fault_cases.jsonl"), infer_schema_length=None)


def test_auto_reads_the_fault_cases():
    passed = score(CASES, Policy())["passed"]
    assert CASES.filter(passed != (CASES["result"] == "right")).rows() == []
