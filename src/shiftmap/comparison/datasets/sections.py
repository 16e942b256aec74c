from shiftmap.comparison.datasets.result import NOTHING_TO_GATE  # noqa: F401  # RENAMED
