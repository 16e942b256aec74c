"""Tool calls: the time of a whole comparison or, with `rates`, the false alarms of its table."""

import json
import random
import sys

import numpy as np

import shiftmap
from benchmarks.inputs import FOLDER
from benchmarks.timing import SHIFTMAP, header, row, side_by_side
from tests.compare.agents import paired, simulate_agents


def write_file(items, tools, steps):
    path = FOLDER / f"calls-{items}-{tools}-{steps}.jsonl"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        rows = paired(simulate_agents(random.Random(0), items, tools, broken=0.1, steps=steps))
        path.write_text("".join(f"{json.dumps(own)}\n" for own in rows))
    return path


def time_comparisons(rounds=3):
    header("Paired rows", "Tools", "Calls an output", "Time", "Peak memory")
    sizes = [(100_000, 20, None), (10_000, 20, None), (10_000, 200, None), (10_000, 2000, None)]
    for items, tools, steps in [*sizes, (1000, 20, 10), (1000, 20, 100)]:
        command = [*SHIFTMAP, "compare", write_file(items, tools, steps), "--format", "json"]
        (timing,) = side_by_side([command], rounds)
        assert json.loads(timing.stdout)["tools"]
        figures = f"{timing.seconds:.2f} s", f"{timing.peak_mb:.0f} MB"
        row(f"{items:,}", f"{tools:,}", steps or "1 to 3", *figures)


def measure_rates(runs=200):
    header("Truth", "The gate fails", "Any row shifts", "`tool_0.amount` is `worse`")
    for tools, broken in ((10, 0), (100, 0), (100, 1)):
        outcomes = []
        for seed in range(runs if not broken else runs // 4):
            cases = simulate_agents(random.Random(seed), 1000, tools, slip=0.4, broken=broken)
            result = shiftmap.compare(paired(cases), gate=True, behaviour=False).to_dict()
            verdicts = {part["name"]: part["verdict"] for part in result["tools"]}
            shifted = not {"worse", "better", "changed"}.isdisjoint(verdicts.values())
            failed = result["gate"]["exitStatus"] == 1
            outcomes.append([failed, shifted, verdicts.get("tool_0.amount") == "worse"])
        truth = f"{tools} tools: {'one argument is always wrong' if broken else 'unchanged'}"
        row(truth, *(f"{share:.1%}" for share in np.mean(outcomes, axis=0)))


def measure_value_rates(runs=200):
    header("Without expected calls", "Any row shifts", "`tool_0.amount` is `changed`")
    for broken in (0, 0.5):
        outcomes = []
        for seed in range(runs if not broken else runs // 4):
            cases = simulate_agents(random.Random(seed), 1000, 10, slip=0.4, broken=broken)
            result = shiftmap.compare(paired((None, a, b) for _, a, b in cases), behaviour=False)
            changed = {part.name for part in result.tools if part.has_shifted}
            outcomes.append([bool(changed), "tool_0.amount" in changed])
        truth = "one number is larger in half of its calls" if broken else "unchanged"
        row(f"10 tools: {truth}", *(f"{share:.1%}" for share in np.mean(outcomes, axis=0)))


if __name__ == "__main__":
    if sys.argv[1:] == ["rates"]:
        measure_rates()
        measure_value_rates()
    else:
        time_comparisons()
