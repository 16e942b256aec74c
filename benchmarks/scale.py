"""How `shiftmap compare` grows with its input, up to ten million rows and gigabytes."""

import sys
from pathlib import Path

from benchmarks import inputs
from benchmarks.timing import SHIFTMAP, header, row, side_by_side


def main():
    header("Input", "File", "Time", "Against a tenth of it", "Peak memory", "Heap")
    for shape, count, times in (("short", 1_000_000, 10), ("long", 10_000, 220)):
        paths = [inputs.multiplied(shape, count, it) for it in (times // 10, times)]
        tenth, whole = side_by_side([[*SHIFTMAP, "compare", path] for path in paths], rounds=3)
        row(
            f"{count * times:,} {shape} rows",
            f"{paths[1].stat().st_size / 1e9:.1f} GB",
            f"{whole.seconds:.1f} s",
            f"{whole.seconds / tenth.seconds:.1f}x",
            f"{whole.peak_mb:,.0f} MB",
            f"{whole.heap_mb:,.0f} MB",
        )

    header("Two simulated logs of 250 MB", "`json.load`", "Without collection", "shiftmap")
    baseline = [sys.executable, Path(__file__).with_name("json_baseline.py")]
    for tool in ("inspect", "inspect-eval", "promptfoo", "lm-eval", "pydantic-evals"):
        commands = [baseline, [*baseline, "--no-gc"], [*SHIFTMAP, "compare"]]
        timings = side_by_side([[*start, *inputs.logs(tool, 250)] for start in commands], rounds=1)
        row(tool, *(f"{found.seconds:.1f} s, {found.peak_mb:,.0f} MB" for found in timings))


if __name__ == "__main__":
    main()
