"""Testing every version against the best, and choosing the cheapest that is no worse."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import get_args

from shiftmap.comparison.findings import ComparedVersion
from shiftmap.comparison.ranking.findings import Expense, RankedVersion, Ranking
from shiftmap.comparison.result import Comparison
from shiftmap.comparison.sections.words import describe_standing, name_of
from shiftmap.core.options import ALPHA
from shiftmap.core.run import Run
from shiftmap.core.schema import tag_column
from shiftmap.report.wording import excerpt

# Less than the whole 5%, so that a few hundred trials of equal versions also stay under it.
_SHARE_OF_ALPHA = 0.7


def rank_versions(
    runs: Sequence[Run],
    pairs: Sequence[Comparison],
    compare: Callable[[Run, Run, float], Comparison],
) -> Ranking | None:
    """Rank runs, given each one's comparison with the first and a way to compare any two.

    Any version could have come out best, so the error rate is shared by all pairs (Bonferroni).
    There is no ranking if the data is unusable, or holds only against the baseline.
    """
    if any(pair.is_tied_to_baseline for pair in pairs) or all(pair.unusable for pair in pairs):
        return None
    alpha = _SHARE_OF_ALPHA * ALPHA / math.comb(len(runs), 2)
    versions = [pairs[0].a, *(pair.b for pair in pairs)]
    # The items that a version lacks count as failed calls, so that skipping hard ones cannot win.
    gated = {place: pair.under_gate or pair for place, pair in enumerate(pairs, 1)}
    named = [score.name for score in pairs[0].scores if score.named]
    best, *other_leaders = (_find_leader(gated, number) for number in range(len(named)))

    @cache
    def face(leader: int, place: int) -> Comparison:
        result = compare(_with_columns_of(runs[0], runs[leader]), runs[place], alpha)
        return result.under_gate or result

    def find_obstacle(place: int) -> str | None:
        if place and gated[place].error_rate.rose:
            return "has more failed or missing calls than the baseline"
        if place != best and (obstacle := _describe_shortfall(face(best, place))):
            return obstacle
        for number, leader in enumerate(other_leaders, 1):
            rivals = [gated[place]] if place else []
            rivals += [face(leader, place)] if leader != place else []
            for rival in rivals:
                own = rival.of_score(rival.scores[number])
                if own.verdict == "worse" and not own.tolerates(own):
                    return f"is worse than {name_of(rival.a)} in {excerpt(named[number], 60)}"
        return None

    def is_tied(place: int) -> bool | None:
        if place == best:
            return True
        result = face(best, place).of_first_score
        return False if result.verdict == "worse" else None if result.unusable else True

    ranked = [
        RankedVersion(
            label=version.label,
            tied_with_best=is_tied(place),
            obstacle=(obstacle := find_obstacle(place)),
            no_worse=obstacle is None,
        )
        for place, version in enumerate(versions)
    ]
    expense = _choose_expense(versions)
    priced = [
        (amount, place != best, version.latency or 0, version.label)
        for place, version in enumerate(versions)
        if expense and ranked[place].no_worse and (amount := getattr(version, expense)) is not None
    ]
    cheapest = min(priced)[-1] if priced else None
    gains = [0, *(pair.scale.gain(pair.delta or 0) for pair in pairs)]
    return Ranking(
        best=runs[best].label,
        passed_over=[
            run.label for run, gain in zip(runs, gains, strict=True) if gain > gains[best]
        ],
        cheapest=cheapest,
        cheapest_by=expense,
        alpha=alpha,
        versions=ranked,
    )


def _find_leader(pairs: dict[int, Comparison], number: int) -> int:
    """Find the place of the usable version that gains most on the baseline in one named score."""
    gains = {0: 0.0}
    for place, pair in pairs.items():
        score = pair.scores[number]
        if score.delta is not None and not (score.unusable or pair.error_rate.rose):
            gains[place] = score.scale.gain(score.delta)
    return max(gains, key=gains.__getitem__)


def _describe_shortfall(result: Comparison) -> str | None:
    """Say how a version falls short of being shown no worse than the best; None if it is."""
    if result.error_rate.rose:
        return "has more failed or missing calls"
    if result.unusable:
        return "has no verdict against it"
    statuses = {check.status for check in result.checks()}
    if "failed" in statuses:
        lenient = result.model_copy(update={"margin_given": True})
        if all(check.status == "passed" for check in lenient.checks()):
            return "is worse, by so little that --margin would accept it"
        return f"is {describe_standing(result.of_first_score)}"
    # A gate also passes on "no item got worse", which certifies no margin.
    if any(score.named and score.verdict == "inconclusive" for score in result.scores):
        return "needs more items to tell"
    return None if statuses == {"passed"} else "has a score with no verdict"


def _choose_expense(versions: Sequence[ComparedVersion]) -> Expense | None:
    """Choose cost, or else latency, if it is known to differ between versions."""
    expenses: tuple[Expense, ...] = get_args(Expense)
    for expense in expenses:
        if len({getattr(version, expense) for version in versions} - {None}) > 1:
            return expense
    return None


def _with_columns_of(baseline: Run, run: Run) -> Run:
    """Lend a run the columns that only the baseline has, so that slices and clusters still hold."""
    wanted = ("input", "expected", *map(tag_column, baseline.tags))
    lent = [name for name in wanted if name in baseline.trials.columns and not run.has(name)]
    if not lent:
        return run
    columns = baseline.trials.select("item", *lent).unique("item", keep="first")
    trials = run.trials.join(columns, on="item", how="left", maintain_order="left")
    info = replace(run.info, slice_by=run.info.slice_by or baseline.info.slice_by)
    return replace(run, trials=trials, info=info)
