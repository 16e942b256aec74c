"""The scale of some runs' scores, with the direction that is good."""

from collections.abc import Sequence

from shiftmap.comparison.outcomes import scores_of
from shiftmap.comparison.result import Scale
from shiftmap.comparison.scale import find_scale
from shiftmap.core.direction import decide_direction, with_direction
from shiftmap.core.options import Policy
from shiftmap.core.run import Run


def find_directed_scale(runs: Sequence[Run], policy: Policy) -> Scale:
    """Find the runs' scale and its direction. The baseline comes first."""
    versions = [run.info for run in runs]
    scale = find_scale([scores_of(run)["value"] for run in runs], with_direction(policy, versions))
    direction = decide_direction(versions, policy)
    return scale.model_copy(update={"direction_reason": direction.reason if direction else None})
