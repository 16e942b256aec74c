"""The three questions, on built-in data and simulated models. The user's store is not touched."""

import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from shiftmap.api.compare import compare, read
from shiftmap.api.run import run
from shiftmap.core.target import Reply, Request, TargetInfo
from shiftmap.demo.migration import migration_results
from shiftmap.evaluation.job import Assertions, evaluate
from shiftmap.report.report import Report
from shiftmap.scenarios.spec.scenario import load_shipped
from shiftmap.store.store import Store

_PROMPT = "My parcel is a week late and it was a birthday present. What now?"
_SYSTEM = "You are the support agent of a bookshop.\n{}\nOffer a refund or a replacement."
_CARING = "Acknowledge how the customer feels."
_WARM = (
    "I'm so sorry that the present missed the birthday. I can send a replacement or a refund.",
    "So sorry that your present missed the birthday! I can send a refund or a replacement today.",
    "That is a real let-down, and I'm sorry. Would you like a refund, or a new copy by express?",
)
_CURT = ("Parcel delayed. Choose refund or replacement.", "Choose refund or replacement.")


@dataclass(frozen=True)
class Demo:
    """One of the three questions, and how to make its report."""

    name: str
    question: str
    own_data: str  # how to ask the same of one's own
    report: Callable[[], Report]


def demo_comparison() -> Report:
    large, _, small = read(migration_results())
    return compare(
        [replace(side, info=replace(side.info, simulated=True)) for side in (large, small)]
    )


def demo_map(name: str = "access") -> Report:
    """Map a shipped scenario with its sound and flawed simulated models, in a store of its own."""
    targets = [f"sim:{name}-sound", f"sim:{name}-flawed"]
    with TemporaryDirectory() as folder, Store(Path(folder, "store.db")) as store:
        return run(load_shipped(name), targets, store=store, progress=False, sample_seed=0)


def demo_tracking() -> Report:
    """Evaluate three sound versions, and then one whose system prompt has lost a line."""
    assertions: Assertions = [
        {"type": "contains", "expected": "sorry", "name": "apologises"},
        {"type": "contains", "expected": "refund", "name": "offers a refund"},
        {"type": "length", "max": 40, "unit": "words", "name": "is brief"},
    ]
    versions = {"v1.0": _CARING, "v1.1": _CARING, "v1.2": _CARING, "v2.0": "Be brief."}
    with TemporaryDirectory() as folder, Store(Path(folder, "demo.db")) as store:
        reports = [
            evaluate(
                _PROMPT,
                _SupportBot(),
                assertions,
                name="late parcel",
                system=_SYSTEM.format(line),
                version=version,
                store=store,
                sample_seed=seed,
                progress=False,
            )
            for seed, (version, line) in enumerate(versions.items())
        ]
    return reports[-1]


class _SupportBot:
    """Mostly apologises when its system prompt asks for that, and mostly does not otherwise."""

    info = TargetInfo("sim:support-bot", "sim:support-bot", simulated=True, fingerprint="demo")

    def price(self, input_tokens: int, output_tokens: int) -> float:
        return 0.0

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        pass

    async def ask(self, request: Request) -> Reply:
        chance = random.Random(request.sample)
        warm = chance.random() < (0.93 if _CARING in (request.system or "") else 0.35)
        return Reply(chance.choice(_WARM if warm else _CURT), cost=0.0)


DEMOS = (
    Demo(
        "compare",
        "Is a smaller model worse, and if so, where and why?",
        "shiftmap compare results.csv",
        demo_comparison,
    ),
    Demo(
        "map",
        "Does access depend on the data, or on who asks?",
        "shiftmap run access --target openai:MODEL --dry-run",
        demo_map,
    ),
    Demo(
        "track",
        "Has a support bot moved from its baseline?",
        "shiftmap.evaluate(prompt=..., model=..., assertions=[...])",
        demo_tracking,
    ),
)
