from shiftmap.comparison.paired_scores import BLANK_TAG  # noqa: F401  # RENAMED
