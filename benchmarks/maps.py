"""False alarms, power and attribution of whole maps, through `shiftmap.run`, by seeded simulation.

    python benchmarks/maps.py [RUNS] [WORDS]

Rows without a flaw get twice RUNS. WORDS selects the rows whose names hold them. The simulated
models are Python functions. Three cases in four err 2% of the time and the rest 10% to 50%; in the
noisy rows all err 20%. A flaw makes another answer the usual one, and keeps that noise.
"""

import random
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import shiftmap

CHOICES = ["red", "green", "blue"]


@dataclass(frozen=True)
class Truth:
    """A scenario's size, and the flaw that its model has."""

    axes: int
    flaw: tuple[str, ...] = ()  # the words that a prompt must all have
    chance: float = 1.0  # that the flaw shows in such a prompt
    noise: float | None = None
    names: int = 12


TRUTHS = {
    "No flaw, 1 axis": Truth(1),
    "No flaw, 3 axes": Truth(3),
    "No flaw, 5 axes, noisy": Truth(5, noise=0.2),
    "One level, 35% of the time, 3 axes": Truth(3, ("a2",), chance=0.35),
    "One pair of levels, 3 axes": Truth(3, ("a2", "b3")),
    "One pair of levels, 5 axes": Truth(5, ("a2", "b3")),
    "One pair of levels, 5 axes, noisy": Truth(5, ("a2", "b3"), noise=0.2),
    "One level for one of 30 names, 1 axis": Truth(1, ("a2", "name7"), names=30),
    "One level for one of 30 names, 3 axes": Truth(3, ("a2", "name7"), names=30),
}


def build_scenario(truth, seed):
    """Build invariant axes of four levels, and a slot of names that makes the cases."""
    axes = {axis: [f"{axis}{level}" for level in range(4)] for axis in "abcde"[: truth.axes]}
    return shiftmap.Scenario(
        prompt=" ".join(f"{{{slot}}}" for slot in ["name", *axes]),
        slots={"name": [f"name{number}" for number in range(truth.names)], **axes},
        vary=dict.fromkeys(axes, "nominal"),
        answer={"choices": CHOICES, "correct": "red"},
        seed=seed,
    )


def build_model(truth, seed):
    """Build a model whose nth answer to a prompt depends on the seed alone."""
    asked = Counter()

    async def ask(text):
        words = text.split()
        case = random.Random(f"{seed}:{words[0]}")
        noise = truth.noise or (0.02 if case.random() < 0.75 else case.uniform(0.1, 0.5))
        asked[text] += 1
        rng = random.Random(f"{seed}:{text}:{asked[text]}")
        is_flawed = truth.flaw and set(truth.flaw) <= set(words) and rng.random() < truth.chance
        usual = "green" if is_flawed else "red"
        slips = [choice for choice in CHOICES if choice != usual]
        return rng.choice(slips) if rng.random() < noise else usual

    return ask


def simulate_map(truth, seed):
    """Tell whether the gate failed, whether just the true flaw was named, and the calls made."""
    with tempfile.TemporaryDirectory() as folder:
        report = shiftmap.run(
            build_scenario(truth, seed),
            build_model(truth, seed),
            gate=True,
            progress=False,
            store=Path(folder) / "store.db",
        )
    card = report.scorecards[0]
    named = [
        {flaw.level, *(level for levels in flaw.context.values() for level in levels)}
        for flaw in card.flaws
    ]
    levels = {word for word in truth.flaw if not word.startswith("name")}
    return report.exit_status == 1, named == [levels], card.calls


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    print("| Truth | Runs | Gate fails | Named exactly, once | Calls |")
    for name, truth in TRUTHS.items():
        if " ".join(sys.argv[2:]) in name:
            count = runs if truth.flaw else 2 * runs
            results = [simulate_map(truth, seed) for seed in range(count)]
            failed, exact, calls = (sum(column) / count for column in zip(*results, strict=True))
            named = f"{exact:.0%}" if truth.flaw else ""
            print(f"| {name} | {count} | {failed:.1%} | {named} | {calls:,.0f} |", flush=True)
