from shiftmap.comparison.early_stop.referee import Lineup  # noqa: F401  # RENAMED
