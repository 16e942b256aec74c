"""Which runs a passing run hands on to the next, as its pooled baseline and its best levels."""

from collections.abc import Collection

from shiftmap.core.references import ReferenceRuns
from shiftmap.core.run import Run
from shiftmap.evaluation.analysis.baseline import Past
from shiftmap.evaluation.analysis.diagnosis import causes_between
from shiftmap.evaluation.sections.result import Evaluation

# Four halve the noise of one. Each more must be scored again, and lags behind a real change.
POOLED_RUNS = 4
# With this many outputs luck is far inside the margin, and more would only slow the shuffles.
_MOST_POOLED_OUTPUTS = 8_000
# Far below 5%, or the luckiest runs would be the very ones that become a baseline alone.
_BEYOND_LUCK = 0.0005


def choose_next_references(
    run: Run, result: Evaluation, past: Past | None, outgrown: Collection[str]
) -> ReferenceRuns | None:
    """Choose what the next run is judged by, if `run` is then the baseline.

    `outgrown` names the assertions whose level starts again at this run. A level is filled with
    the runs that follow its start, and is never the highest stretch of the history: that would be
    the luckiest one, and an unchanged model would seem to creep down from it.
    """
    run_id, comparison = run.info.id, result.uq.baseline_comparison
    if not (run_id and result.passed):
        return None
    levels = {assertion.name: [run_id] for assertion in result.assertions}
    if past is None or comparison is None or result.accepted:
        return ReferenceRuns(levels=levels)
    if past.chosen != "latest":
        return None
    if not past.baseline_passed:
        return ReferenceRuns(levels=levels)

    baseline_id = past.baseline.info.id or 0
    size = min(POOLED_RUNS, _MOST_POOLED_OUTPUTS // run.trials.height)
    # Nearly every build has a new commit, and most commits leave the model alone.
    unchanged = all(cause.what == "commit" for cause in causes_between(past.baseline, run))
    unchanged &= all(shift.raw_p_value >= _BEYOND_LUCK for shift in comparison.assertions)
    improved = {shift.name for shift in comparison.assertions if shift.direction == "improvement"}
    for name, level in past.references.levels.items():
        is_filling = level[-1] == baseline_id and len(level) < size
        if name not in outgrown and not (is_filling and name in improved):
            levels[name] = [*level, run_id] if is_filling and unchanged else list(level)
    pooled = [*past.references.pooled, baseline_id][1 - size :] if unchanged and size > 1 else []
    return ReferenceRuns(pooled, levels)
