"""`shiftmap compare` beside the pandas script that people write instead, as whole processes."""

import json
import sys
from pathlib import Path

from benchmarks import inputs
from benchmarks.timing import SHIFTMAP, header, row, side_by_side

CASES = [
    ("short", 1_000, "csv", "normalized"),
    ("short", 1_000_000, "csv", "normalized"),
    ("short", 1_000_000, "csv", "normalized", "--no-discover"),
    ("long", 100_000, "csv", "numeric"),
    ("long", 100_000, "csv", "numeric", "--no-discover"),
    ("long", 100_000, "jsonl", "numeric"),
]


def main():
    header("Input", "pandas", "Named metric", "`auto`")
    script = Path(__file__).with_name("pandas_baseline.py")
    for shape, count, suffix, metric, *flags in CASES:
        path, table = inputs.results(shape, count, suffix)
        ours = [*SHIFTMAP, "compare", path, "--format", "json", *flags]
        commands = [[sys.executable, script, path, metric], [*ours, "--metric", metric], ours]
        pandas, *found = side_by_side(commands)
        for timing in found:
            assert table.items() <= json.loads(timing.stdout)["contingency"].items()
        row(
            f"{count:,} {shape} rows, {suffix.upper()}, `{' '.join([metric, *flags])}`",
            f"{pandas.seconds:.2f} s, {pandas.peak_mb:.0f} MB",
            *(
                f"{it.seconds:.2f} s (**{pandas.seconds / it.seconds:.1f}x**), {it.peak_mb:.0f} MB"
                for it in found
            ),
        )


if __name__ == "__main__":
    main()
