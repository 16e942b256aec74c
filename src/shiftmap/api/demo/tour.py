"""The three questions, on built-in data and simulated models. The user's store is not touched."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from shiftmap.api.compare import compare
from shiftmap.api.demo.results import example_results
from shiftmap.api.demo.tracking import demo_tracking
from shiftmap.api.scenarios import demo_map
from shiftmap.api.sources import read
from shiftmap.report.report import Report


@dataclass(frozen=True)
class Act:
    name: str
    question: str
    own_data: str  # how to ask the same of one's own
    report: Callable[[], Report]


def demo_comparison() -> Report:
    runs = read(example_results())
    return compare(
        [
            replace(run, info=replace(run.info, label=label, simulated=True))
            for run, label in zip(runs, ("detailed", "brief"), strict=True)
        ]
    )


ACTS = (
    Act(
        "compare",
        "Did a briefer prompt make the answers worse?",
        "shiftmap compare results.csv",
        demo_comparison,
    ),
    Act(
        "map",
        "Does access depend on the data, or on who asks?",
        "shiftmap run access --target openai:MODEL --dry-run",
        demo_map,
    ),
    Act(
        "track",
        "Has a support bot moved from its baseline?",
        "shiftmap.evaluate(prompt=..., model=..., assertions=[...])",
        demo_tracking,
    ),
)
