"""Error rates and savings of --stop-early: python -m benchmarks.stopping [FOLDER OF PUBLIC DATA]"""

import sys
from collections import Counter
from statistics import median

from tests.stopping.replay import FILES, replay
from tests.stopping.simulated import (
    SLOW_WHEN_WRONG,
    passed,
    simulate,
    simulate_runs,
    simulate_whole,
)

RUNS = 1000
WHOLE_RUNS = 100  # through shiftmap.run, which takes half a second each
SEEDS = 20
TRUTHS = {
    "unchanged": {},
    "new version, no better or worse": {"churn": True},
    "1.5 points worse": {"drop": 0.015},
    "3 points worse": {"drop": 0.03},
    "3 points worse, new version": {"drop": 0.03, "churn": True},
    "6 points worse": {"drop": 0.06},
    "6 points worse, new version": {"drop": 0.06, "churn": True},
}
# Sizes for the fixed test and for --stop-early that find a 3-point drop in a new version equally
# often: about 80% and 95% of the time.
EQUAL_POWER = ((1250, 2000), (2000, 3300))
FIRST_COMPARISON = {"runs": 1, "older": 0}


def shares(verdicts):
    return f"worse {(verdicts == 'worse').mean():.1%}, passed {passed(verdicts):.1%}"


def error_rates():
    print("False verdicts")
    settings = [(3300, {}), (1200, FIRST_COMPARISON)]
    for items, setting in settings:
        for slow in (1, SLOW_WHEN_WRONG):
            level, dropped = (
                simulate(2 * RUNS, items, drop, churn=True, slow=slow, seed=1, **setting)[0]
                for drop in (0, 0.03)
            )
            print(
                f"  {items} items, wrong answers {slow:g}x as slow:"
                f" worse {(level == 'worse').mean():.2%}, no_worse {passed(dropped):.2%}"
            )


def gates():
    print("Through shiftmap.run and its gate")
    for drop in (0, 0.03):
        _, statuses, calls = simulate_runs(WHOLE_RUNS, 1200, drop, churn=True, **FIRST_COMPARISON)
        print(
            f"  1200 items, {drop:.0%} worse: {calls.mean():.0f} calls,"
            f" passed {(statuses == 0).mean():.0%}, failed {(statuses == 1).mean():.0%}"
        )


def savings(fixed, items, truths=TRUTHS, **setting):
    print(f"All of {fixed} items against --stop-early on {items}, {setting or 'stored runs'}")
    for name in truths:
        verdicts, calls = simulate(RUNS, items, **TRUTHS[name], **setting)
        whole = simulate_whole(RUNS, fixed, **TRUTHS[name])
        print(
            f"  {name}: {calls.mean():.0f} calls, {fixed / calls.mean():.1f}x;"
            f" {shares(verdicts)} (fixed: {shares(whole)})"
        )


def main():
    for name in FILES if sys.argv[1:] else ():
        verdicts, calls = zip(*replay(sys.argv[1], name, SEEDS), strict=True)
        print(f"{name}: median {median(calls)} calls, most {max(calls)}, {Counter(verdicts)}")
    for fixed, items in EQUAL_POWER:
        savings(fixed, items)
    savings(*EQUAL_POWER[1], ["6 points worse"], margin=3)
    for items in (1200, 300):
        savings(items, items, **FIRST_COMPARISON)
    error_rates()
    gates()


if __name__ == "__main__":
    main()
