"""Every timing in docs/performance.md: python -m benchmarks [SUITE ...]"""

import subprocess
import sys

SUITES = {
    "baseline": [],
    "structure": [],
    "tool_calls": [],
    "features": [],
    "analyses": [],
    "scale": [],
    "growth": [],
    "report": [],
    "calls": [],
    "server": [],
    "track": ["overhead"],
    "cluster": [],
}

for suite in sys.argv[1:] or SUITES:
    if suite not in SUITES:
        sys.exit(f"there is no suite {suite!r}; choose from: {', '.join(SUITES)}")
    print(f"\n## {suite}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{suite}", *SUITES[suite]], check=True)
