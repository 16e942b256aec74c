from shiftmap.evaluation.result import Evaluation  # noqa: F401  # RENAMED
