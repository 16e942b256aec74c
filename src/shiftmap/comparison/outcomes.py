from shiftmap.comparison.paired_scores import scores_of  # noqa: F401  # RENAMED
