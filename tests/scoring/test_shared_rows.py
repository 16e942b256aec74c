"""Reading a repeated text once gives what reading every row gives."""

import random

import polars as pl
import pytest

from shiftmap.scorers.kinds import match

ASKED = [
    ("Name it.", "Paris"),
    ("Which?\n(A) Lyon\n(B) Paris", "Paris"),
    ("Which?\n(A) Paris\n(B) Lyon", "Paris"),
    ("How many?", "12"),
    ("Name it.", '["Lima", "Quito"]'),
]
OUTPUTS = ["Paris", "**lyon**", "(B)", "It is Lima.", "12", "The answer is 13.", "", None]


@pytest.mark.parametrize("metric", ["auto", "normalized"])
def test_a_version_is_scored_alike_whatever_it_shares_with_the_baseline(metric, monkeypatch):
    rng = random.Random(0)
    before, after = [], []
    for item in range(200):
        (question, expected), output = rng.choice(ASKED), rng.choice(OUTPUTS)
        row = {"item": str(item), "input": question, "expected": expected, "output": output}
        before.append(row | {"finish": "stop"})
        change = {"output": rng.choice(OUTPUTS), "input": rng.choice(ASKED)[0], "finish": "length"}
        after.append(before[-1] | dict(rng.sample(sorted(change.items()), rng.randint(0, 1))))
    sides = [pl.DataFrame(before), pl.DataFrame(after)]
    scorer = match.Match(type=metric)

    together = scorer.score_sides(sides, None)
    monkeypatch.setattr(match, "FEW_ROWS", 0)
    apart = scorer.score_sides(sides, None)

    assert not together[0].equals(together[1])
    assert [side.rows() for side in apart] == [side.rows() for side in together]
