from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import shiftmap
from shiftmap import Policy
from shiftmap.comparison.analysis import compare_all
from shiftmap.comparison.groups import Groups, Slicing, average_up


def run_with(label, **scorers):
    """A run with these scores, whose default scorer is the first."""
    scores = {}
    for name, values in scorers.items():
        (run,) = shiftmap.read([{"id": at, "score": value} for at, value in enumerate(values)])
        (scores[name],) = run.scores.values()
    info = replace(run.info, label=label, scorer=next(iter(scorers)), read_from=None)
    return replace(run, info=info, scores=scores)


def test_a_named_scorer_is_compared_in_place_of_the_default_and_sets_the_direction():
    runs = [
        run_with("old", accuracy=[0, 1] * 20, toxicity=[0] * 40),
        run_with("new", accuracy=[1] * 40, toxicity=[0, 1] * 20),
    ]
    default, _ = compare_all(runs, Policy())
    named, evidence = compare_all(runs, Policy(), "toxicity")
    assert (default.metric, default.verdict, default.delta) == ("accuracy", "better", 0.5)
    assert (named.metric, named.verdict, named.delta) == ("toxicity", "worse", 0.5)
    assert evidence().index["score_b"].sum() == 20


def test_each_group_of_every_level_weighs_the_same_overall_and_in_slices():
    values = np.array([1.0, 0.0, 1.0, 0.0, 0.0, 1.0])
    levels = [Groups(4, np.array([0, 0, 1, 2, 3, 3])), Groups(2, np.array([0, 0, 0, 1]))]
    assert average_up(levels, values) == pytest.approx([(0.5 + 1 + 0) / 3, 0.5])

    tags = pl.Series("tag", ["x", "y", "x", "x", "x", "y"])
    slicing = Slicing.of(tags, np.ones(6, dtype=bool), levels)
    assert slicing.items.sizes.tolist() == [2, 2]
    assert slicing.mean(values) == pytest.approx([(2 / 3 + 0) / 2, (0 + 1) / 2])


def test_row_order_does_not_choose_among_surplus_repeats_with_one_answer():
    def rows(outputs):
        return [{"id": at, "expected": "7", "output": text} for at in range(9) for text in outputs]

    forth, back = (
        shiftmap.compare(rows(["7"]), rows(outputs)).to_dict()["behaviour"]
        for outputs in (["7", "It is 7."], ["It is 7.", "7"])
    )
    assert forth == back
