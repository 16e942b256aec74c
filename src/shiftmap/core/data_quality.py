"""How many calls may fail before a run's scores stop speaking for its model."""

# Beyond this share, a run gives no score, passes no gate and cannot be a baseline.
MAX_FAILED_SHARE = 0.5
# A scenario's rates make no allowance for what the failed calls might have answered.
MAX_FAILED_SHARE_IN_SCENARIO = 0.1
# Failed calls count against either verdict of an early stop, so pooling a run that has many
# with the baseline does more harm than good.
MAX_FAILED_SHARE_TO_POOL = 0.01


def too_many_failed(failed: float, calls: float = 1, limit: float = MAX_FAILED_SHARE) -> bool:
    """Tell whether more than `limit` of the calls failed. Without `calls`, `failed` is a share."""
    return bool(failed > limit * calls)


def has_repeats(trials: int, items: int) -> bool:
    """Tell whether items were asked again on purpose. A few duplicate rows measure no noise."""
    return trials >= 1.5 * items > 0
