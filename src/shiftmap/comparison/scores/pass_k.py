"""The pass^k of a run's scores."""

from collections.abc import Sequence

from shiftmap.comparison.paired_scores import RunScores, UnitScores
from shiftmap.report.wording import percent
from shiftmap.stats.pass_k import list_pass_chances


def estimate_pass_k(scores: UnitScores, side: RunScores) -> list[float]:
    """Estimate pass^1 up to the repeats that most units have. Empty without pass/fail repeats."""
    # The items of a run that stopped early are no even sample.
    is_whole = all(own.run.info.status != "stopped_early" for own in scores.sides)
    if side.groups.codes is None or side.scale.graded or not (is_whole and scores.scored.any()):
        return []
    by_k = list_pass_chances(side.unit_scored * scores.scored, side.groups.count(side.values == 1))
    return [round(float(scores.per_item(chances).mean()), 12) for chances in by_k]


def describe_pass_k(versions: Sequence[tuple[str, Sequence[float]]], score: str = "") -> str:
    """Word each named version's pass^k in one sentence, or give "" if none has any."""
    parts = [f"{name} {', '.join(map(percent, means))}" for name, means in versions if means]
    largest = max(len(means) for _, means in versions)
    subject = f"Right every time{score and f' in {score}'}, pass^1 to pass^{largest}"
    return f"{subject}: {'; '.join(parts)}." if parts else ""
