"""pass^k: the chance that an item is right in every one of k tries (Yao et al. 2024, tau-bench)."""

from collections.abc import Sequence

import numpy as np

from shiftmap.comparison.paired_scores import RunScores, UnitScores
from shiftmap.report.wording import percent

_LARGEST_K = 10


def estimate_pass_k(scores: UnitScores, side: RunScores) -> list[float]:
    """Estimate pass^1 up to the repeats that most units have. Empty without pass/fail repeats.

    With c passes in n repeats, C(c, k) / C(n, k) is unbiased. A unit with fewer than k is left out.
    """
    # The items of a run that stopped early are no even sample.
    is_whole = all(own.run.info.status != "stopped_early" for own in scores.sides)
    if side.groups.codes is None or side.scale.graded or not (is_whole and scores.scored.any()):
        return []
    tries, passes = side.unit_scored, side.groups.count(side.values == 1)
    largest = min(int(np.median(tries[scores.scored])), _LARGEST_K)
    chances, means = np.ones(tries.size), []
    for k in range(largest if largest > 1 else 0):
        chances = chances * np.maximum(passes - k, 0) / np.where(tries > k, tries - k, np.nan)
        means.append(round(float(scores.per_item(chances, scores.scored).mean()), 12))
    return means


def describe_pass_k(versions: Sequence[tuple[str, Sequence[float]]], score: str = "") -> str:
    """Word each named version's pass^k in one sentence, or give "" if none has any."""
    parts = [f"{name} {', '.join(map(percent, means))}" for name, means in versions if means]
    largest = max(len(means) for _, means in versions)
    subject = f"Right every time{score and f' in {score}'}, pass^1 to pass^{largest}"
    return f"{subject}: {'; '.join(parts)}." if parts else ""
