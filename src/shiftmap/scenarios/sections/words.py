from shiftmap.scenarios.spec.design import UNREADABLE  # noqa: F401  # RENAMED
