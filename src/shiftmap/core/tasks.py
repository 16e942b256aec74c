"""The kinds of work that commands do. Each option names those that read it."""

from enum import Flag, auto


class Task(Flag):
    """What a command is doing, which decides the options that it takes."""

    COMPARE_FILES = auto()
    COMPARE_STORED = auto()  # also a report on a stored run of a dataset
    DATASET = auto()
    PERTURBED_DATASET = auto()
    SCENARIO = auto()
    EVALUATION = auto()

    COMPARE = COMPARE_FILES | COMPARE_STORED
    RUN_DATASET = DATASET | PERTURBED_DATASET
    MAP = PERTURBED_DATASET | SCENARIO
    RUN = RUN_DATASET | SCENARIO | EVALUATION
    ANY = COMPARE | RUN


TASK_NAMES = {
    Task.COMPARE_FILES: "a comparison of files",
    Task.COMPARE_STORED: "stored runs",
    Task.DATASET: "a dataset",
    Task.PERTURBED_DATASET: "a dataset with --perturb",
    Task.SCENARIO: "a scenario",
    Task.EVALUATION: "an evaluation",
}
