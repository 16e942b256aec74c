"""Checking that a column taken for the score by its name alone measures the answers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from shiftmap.answers.expected import read_expected
from shiftmap.core.direction import with_direction
from shiftmap.core.errors import Error
from shiftmap.core.options import Policy
from shiftmap.core.run import Notice, Run
from shiftmap.core.schema import Flag
from shiftmap.readers.columns import is_main_score
from shiftmap.scorers.context import ScoringContext
from shiftmap.scorers.kinds.match import Match

# Names that files also give to a question's points or level, or to the state of the call.
_CALL_NAMES = ("success", "result", "outcome")
_LOOSE_NAMES = (*_CALL_NAMES, "score", "grade", "rating")
# Enough to see any gross conflict, at a cost that does not grow with the file.
_SAMPLE_ITEMS = 2000
# Fewer items than this can have equal scores in both versions by chance.
_FEWEST_ITEMS = 10
# Where the better version matches fewer expected values than this, they are free text.
_LEAST_MATCHED = 0.2
# Every answer may earn one of these from a real grader.
_FULL_MARKS = (1, 3, 4, 5, 10, 100)


@dataclass(frozen=True)
class ScoreChoice:
    name: str | None  # None: score the outputs
    notices: tuple[Notice, ...] = ()


def choose_score(runs: Sequence[Run], name: str, policy: Policy) -> ScoreChoice:
    """Keep the column `name`, pass over it for a better one, or raise if the evidence conflicts."""
    has_outputs = all(run.has("output") for run in runs)
    others = [other for other in runs[0].scores if other != name]
    others = [other for other in others if all(other in run.scores for run in runs)]
    if not (has_outputs or others):
        return ScoreChoice(name)
    samples = _take_sample(runs)
    matches = (
        _match_outputs(samples) if has_outputs and all(run.has("expected") for run in runs) else []
    )
    is_unmoved = name in _LOOSE_NAMES and _is_unmoved(samples, name) and _is_unmoved(runs, name)
    if is_unmoved and (choice := _replace_unmoved(samples, matches, name, others)):
        return choice
    directed = with_direction(policy, [replace(run.info, scorer=name) for run in runs])
    # A score such as toxicity does not claim to follow the expected values.
    if matches and not directed.lower_is_better:
        for index in range(1, len(runs)):
            pair = [samples[0], samples[index]]
            _check_agreement(pair, [matches[0], matches[index]], name, strictly=is_unmoved)
    return ScoreChoice(name)


def _replace_unmoved(
    runs: Sequence[Run], matches: Sequence[pl.DataFrame], name: str, others: Sequence[str]
) -> ScoreChoice | None:
    """Find what to judge by in place of a column that is the same in every version."""
    values = pl.concat(_answered_scores(run, name)["value"] for run in runs)
    is_constant, is_pass_fail = values.n_unique() == 1, values.is_in([0.0, 1.0]).all()
    if values.is_empty() or (is_pass_fail and not is_constant):
        return None  # grades that did not change
    sameness = "is the same for every answer" if is_constant else "is the same in every version"

    def instead(other: str | None) -> ScoreChoice:
        taken = f"{other!r} is the score" if other else "the outputs are scored"
        message = f"The column {name!r} {sameness}, so {taken}. To use it, give --scorer {name}."
        return ScoreChoice(other, (Notice("score_passed_over", message),))

    moved = [other for other in others if not _is_unmoved(runs, other)]
    if main := [other for other in moved if is_main_score(other, paired=True)]:
        return instead(main[0])
    may_be_grades = name not in _CALL_NAMES and is_constant and values[0] in _FULL_MARKS
    is_matchable = any((side["passed"].sum() >= _LEAST_MATCHED * side.height) for side in matches)
    if is_matchable and not may_be_grades:
        return instead(None)
    if moved and not may_be_grades:
        return instead(moved[0])
    is_status = name == "success" and is_constant and values[0] == 1
    may_be_points = not (is_constant and values[0] in _FULL_MARKS)
    if (is_status or may_be_points) and _outputs_differ(runs):
        doubt = "say only that the call succeeded" if is_status else "be the question's points"
        raise Error(
            f"the column {name!r} {sameness} while the outputs differ, so it may {doubt}",
            code="ambiguous_column",
            place=runs[0].info.source,
            fix="name the score with --scorer NAME, or the right answers with"
            " --column expected=NAME --metric auto",
        )
    return None


def _check_agreement(
    pair: Sequence[Run], matches: Sequence[pl.DataFrame], name: str, *, strictly: bool
) -> None:
    """Raise if the outputs clearly moved one way and the column does not follow them.

    Unless `strictly`, an output counts as wrong only where no grader could accept it.
    """
    wrong = pl.col("wrong" if strictly else "surely_wrong")
    right = pl.when("passed").then(1.0).when(wrong).then(0.0)
    a, b = (
        side.with_columns(run.trials["item"], run.scores[name]["value"])
        .group_by("item")
        .agg(pl.col("value").mean(), right=right.mean())
        for run, side in zip(pair, matches, strict=True)
    )
    changes = a.join(b, on="item", suffix="_b").select(
        outputs=(pl.col("right_b") - pl.col("right")).sign(),
        column=(pl.col("value_b") - pl.col("value")).sign(),
    )
    changes = changes.drop_nulls().filter(pl.col("outputs") != 0)
    net = int(changes["outputs"].sum())
    if abs(net) <= 2 * math.sqrt(changes.height):  # within a sign test's noise
        return
    moved = changes.filter(pl.col("outputs") * net > 0)
    if moved.select(pl.col("column").dot("outputs")).item() >= moved.height / 3:
        return
    turn = "right to wrong" if net < 0 else "wrong to right"
    followed = (moved["column"] == moved["outputs"]).sum()
    raise Error(
        f"the column {name!r} contradicts the outputs",
        code="ambiguous_column",
        place=pair[1].info.source,
        found=f"{moved.height:,} answers go from {turn} in {pair[1].label},"
        f" and {name!r} follows in {followed:,} of them",
        fix=f"score the outputs with --metric auto, or trust the column with --scorer {name}",
    )


def _take_sample(runs: Sequence[Run]) -> list[Run]:
    """Take the same few items of each run, with their text in memory."""
    items = runs[0].trials["item"]
    if any(run.text is not None for run in runs):
        items = items.head(_SAMPLE_ITEMS)  # so that only the start of the file is read again
    elif len(items) <= _SAMPLE_ITEMS:
        return list(runs)
    chosen = items.gather_every(math.ceil(len(items) / _SAMPLE_ITEMS) or 1).implode()
    return [run.where(run.trials["item"].is_in(chosen)) for run in runs]


def _match_outputs(runs: Sequence[Run]) -> list[pl.DataFrame]:
    """Mark each output as `passed`, `wrong` or `surely_wrong` by the default metric."""
    matches = []
    sides = Match(type="auto").score_sides([run.trials for run in runs], ScoringContext())
    for run, scores in zip(runs, sides, strict=True):
        keys = read_expected(run.trials["expected"])
        # Another number, letter or label is no rewording of the right answer.
        is_closed = keys["kind"].is_in(["number", "choice", "yes_no"])
        is_closed |= scores["answer"].is_in(keys["key"].implode())
        wrong = ~pl.col("passed") & pl.col("flag").ne_missing(Flag.NEAR_MISS.value)
        surely = (is_closed & scores["flag"].is_null()) | (scores["flag"] == Flag.EMPTY.value)
        matches.append(scores.select("passed", wrong=wrong, surely_wrong=wrong & surely))
    return matches


def _answered_scores(run: Run, name: str) -> pl.DataFrame:
    """List `item` and `value`, less blank outputs: a call's status is false for those alone."""
    scores = run.trials.select("item", run.scores[name]["value"])
    if name in _CALL_NAMES and "output" in run.trials.columns:
        scores = scores.filter(run.trials["output"].str.len_bytes() > 0)
    return scores.drop_nulls()


def _is_unmoved(runs: Sequence[Run], name: str) -> bool:
    """Tell whether every item has the same score in every version that has it."""
    first, *others = (
        _answered_scores(run, name).group_by("item").agg(pl.col("value").mean()) for run in runs
    )
    pairs = [first.join(other, on="item") for other in others]
    return all(
        pair.height and ((pair["value"] - pair["value_right"]).abs() < 1e-12).all()
        for pair in pairs
    )


def _outputs_differ(runs: Sequence[Run]) -> bool:
    """Tell whether so many outputs changed that some graded score would have changed too."""
    if not all(run.has("output") for run in runs):
        return False
    first, *others = (run.trials.select("item", "output").drop_nulls() for run in runs)
    changed = (other.join(first, on=["item", "output"], how="anti") for other in others)
    return any(rows["item"].n_unique() >= _FEWEST_ITEMS for rows in changed)
