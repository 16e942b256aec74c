from shiftmap.targets.simulation import AnswerForm as Form  # noqa: F401  # RENAMED
