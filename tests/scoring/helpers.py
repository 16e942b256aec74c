import polars as pl

from shiftmap import Policy
from shiftmap.scorers.context import ScoringContext
from shiftmap.scorers.metric import metric_of


def score_sides(sides, policy):
    context = ScoringContext()
    return metric_of(policy, context).score_sides(sides, context)


def score(trials, policy):
    return score_sides([trials], policy)[0]


def trials(expected, outputs, **columns):
    expected = expected if isinstance(expected, list) else [expected] * len(outputs)
    columns = {"expected": expected, "output": outputs, **columns}
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))


def scored(expected, outputs, **options):
    return score(trials(expected, outputs), Policy(**options))


def outcomes(scores):
    """Each row's flag where it has one, and otherwise whether it passed."""
    return [flag or passed for passed, flag in scores.select("passed", "flag").rows()]
