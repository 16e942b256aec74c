"""Error rates and power of `compare` on simulated models: python -m benchmarks.error_rates"""

from itertools import product

from tests.compare.simulated import (
    FLAKY_DROP,
    breaking,
    coverage,
    fails_gate,
    finds_the_slice,
    in_documents,
    lognormal,
    passes_gate,
    rate,
    simulate,
    sliced,
    turning_flaky,
    unchanged,
)

RUNS = 1000
RUNS_OF_EACH_SHAPE = 40


def pass_or_fail():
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


def small_suites():
    for items in (10, 20, 30, 50, 100):
        results = simulate(RUNS, breaking, items)
        passed, failed = passes_gate(results), fails_gate(results)
        print(f"10-point drop, {items} items: gate passes {passed:.1%}, fails {failed:.1%}")


def unbounded():
    shapes = list(product((0.5, 1, 1.5), (None, 0.9, 9, 90)))
    for items, factor in product((30, 300, 1000), (0.8, 1.2)):
        by_shape = [
            simulate(
                RUNS_OF_EACH_SHAPE,
                # Other draws for each shape, or scaling them would only repeat a simulation.
                lambda rng, *settings, shape=shape: lognormal(rng.spawn(shape + 1)[-1], *settings),
                *(items, spread, factor, None, highest),
                lower_is_better=factor > 1,
            )
            for shape, (spread, highest) in enumerate(shapes)
        ]
        results = [result for part in by_shape for result in part]
        print(
            f"lognormal times {factor}, {items} items: no_worse {rate(results, 'no_worse'):.1%},"
            f" gate passes {passes_gate(results):.1%}, fails {fails_gate(results):.1%}"
        )
    for items, spread in [(300, 0.5), (1000, 0.5), (3000, 0.5), (3000, 1), (10_000, 1)]:
        results = simulate(RUNS // 10, lognormal, items, spread, 1, 0.1)
        passed, failed = passes_gate(results), fails_gate(results)
        print(f"lognormal unchanged, spread {spread}, {items} items: {passed=:.1%}, {failed=:.1%}")


def clusters():
    for documents, spread, drop in product((25, 100), (0, 1.2), (0, 0.2)):
        results = simulate(RUNS // 2, in_documents, documents, spread, drop)
        failed, covered = fails_gate(results), coverage(results, -drop)
        print(f"{documents} documents, {spread=}, {drop=}: {failed=:.1%}, {covered=:.1%}")
    for spread in (0, 1.2):
        results = simulate(RUNS // 2, in_documents, 25, spread, 0, cluster="none")
        failed, covered = fails_gate(results), coverage(results, 0)
        print(f"25 documents taken as items, {spread=}: {failed=:.1%}, {covered=:.1%}")


def noisy_small_suite():
    for runs in (1, 3, 5):
        results = simulate(RUNS // 2, unchanged, 100, runs, runs)
        lows = [result.interval[0] for result in results]
        margins = {
            points: sum(low > -points / 100 for low in lows) / len(lows) for points in (10, 15)
        }
        passed, failed = passes_gate(results), fails_gate(results)
        print(f"unchanged, 100 items, {runs} runs: {passed=:.1%}, {failed=:.1%}, within {margins}")


def main():
    clusters()
    noisy_small_suite()
    unbounded()
    small_suites()
    pass_or_fail()


if __name__ == "__main__":
    main()
