"""Error rates and power of `compare` on simulated models: python -m benchmarks.error_rates"""

from tests.compare.simulated import (
    FLAKY_DROP,
    coverage,
    fails_gate,
    finds_the_slice,
    rate,
    simulate,
    sliced,
    turning_flaky,
    unchanged,
)

RUNS = 2000


def main():
    for items, *runs in [(300, 1, 1), (100, 5, 5), (100, 5, 1)]:
        results = simulate(RUNS, unchanged, items, *runs)
        worse, covered = rate(results, "worse"), coverage(results, 0)
        print(f"unchanged, {items} items, runs {runs}: worse {worse:.1%}, covered {covered:.1%}")
    for runs in [(1, 1), (3, 3), (5, 5), (5, 1)]:
        results = simulate(RUNS, turning_flaky, *runs)
        worse, covered = rate(results, "worse"), coverage(results, FLAKY_DROP)
        print(f"turning flaky, runs {runs}: worse {worse:.1%}, covered {covered:.1%}")
    for size in (50, 200):
        failed = fails_gate(simulate(RUNS, sliced, size, 0))
        print(f"unchanged, 20 slices of {size}: gate fails {failed:.1%}")
    for size in (50, 100):
        found = finds_the_slice(simulate(RUNS, sliced, size, 0.2))
        print(f"one of 20 slices of {size} falls 20 points: found {found:.1%}")


if __name__ == "__main__":
    main()
