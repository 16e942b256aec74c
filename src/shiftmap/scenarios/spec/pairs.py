from shiftmap.scenarios.spec.grid import (
    describe_uncombined,  # noqa: F401  # RENAMED
    plan_pairs,  # noqa: F401  # RENAMED
)
