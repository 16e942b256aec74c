from shiftmap.evaluation.stored import compare_evaluations  # noqa: F401  # RENAMED
