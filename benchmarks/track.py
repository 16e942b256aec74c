"""Tracking: python -m benchmarks.track [overhead | errors | unchanged | creep | power | local]"""

import random
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import shiftmap
from benchmarks.timing import header, process, row
from tests.track import criteria, simulated

STORED = 10_000
REPLIES = [
    "I'm so sorry about your order. We will refund it today, under reference {}.",
    "So sorry about the delay; your refund is on its way. The reference is {}.",
    "Sorry, your parcel is late. You can have a refund if you quote {}.",
]
FIRST_CALL = """
import sys, time
started = time.perf_counter()
from shiftmap import evaluate
imported = time.perf_counter()
evaluate("My order is late.", lambda _: "Sorry.", [{"type": "length", "max": 99}], name="bench",
         store=sys.argv[1])
print(imported - started, time.perf_counter() - imported)
"""


def evaluation(store, assertions):
    """The model and the scorers take next to no time, so all of this is overhead."""
    started, cpu = time.perf_counter(), time.process_time()
    shiftmap.evaluate(
        "My order is late.",
        lambda _: random.choice(REPLIES).format(random.randrange(10**6)),
        [lambda output, at=at: 0.6 + hash((output, at)) % 400 / 1000 for at in range(assertions)],
        name="bench",
        store=store,
    )
    return time.perf_counter() - started, time.process_time() - cpu


def multiplied(path):
    """Copy the newest run, with all its rows, until the store holds STORED of that evaluation."""
    with closing(sqlite3.connect(path)) as database, database:
        (last,) = database.execute("SELECT max(id) FROM runs").fetchone()
        database.execute("CREATE TEMP TABLE copies (n)")
        database.executemany("INSERT INTO copies VALUES (?)", zip(range(1, STORED - last + 1)))
        own = f"run_id = {last}"
        for table, where in {
            "runs": f"id = {last}",
            **dict.fromkeys(("trials", "scorers", "evaluations", "assertions", "modes"), own),
            "scores": f"scorer_id IN (SELECT id FROM scorers WHERE {own})",
        }.items():
            step = {"id": 1 if table == "runs" else 1000, "run_id": 1, "scorer_id": 1000}
            columns = [column[1] for column in database.execute(f"PRAGMA table_info({table})")]
            values = ", ".join(
                f"{name} + n * {step[name]}" if name in step else name for name in columns
            )
            database.execute(
                f"INSERT INTO {table} SELECT {values} FROM copies, {table} WHERE {where}"
            )


def overhead():
    header(
        "Assertions", "Runs stored", "Seconds", "CPU seconds", "Import", "A process's first call"
    )
    for assertions in (1, 3, 10):
        with tempfile.TemporaryDirectory() as folder:
            store = Path(folder, "store.db")
            for _ in range(4):
                evaluation(store, assertions)
            for stored in (4, STORED):
                if stored == STORED:
                    multiplied(store)
                warm = [evaluation(store, assertions) for _ in range(7)]
                cold = [process([sys.executable, "-c", FIRST_CALL, store]) for _ in range(3)]
                cold = [map(float, done.stdout.split()) for done in cold]
                times = (*zip(*warm, strict=True), *zip(*cold, strict=True))
                row(
                    assertions, f"{stored:,}", *(f"{statistics.median(part):.3f}" for part in times)
                )
                evaluation(store, assertions)


def measure_unchanged():
    header("Unchanged scores", "Assertions", "Series of 40", "Flagged", "Fails", "Most in a series")
    cases = [(name, 1, 20) for name in simulated.UNCHANGED]
    for name, assertions, series in [*cases, ("continuous", 10, 40), ("pass rate 0.9", 10, 20)]:
        found = simulated.measure_false_alarms(simulated.UNCHANGED[name], series, 40, assertions)
        rates = (f"{rate:.1%}" for rate in found.mean(axis=(0, 1)))
        row(name, assertions, series, *rates, found[..., 1].sum(axis=1).max())


def measure_creep():
    header("A point lost each run", "Series", "Fails 5 points down", "10", "15", "20")
    for name, first, best in (("from 0.78", [], 0.78), ("0.65, then from 0.90", [0.65], 0.9)):
        means = [*first, *(best - 0.01 * step for step in range(21))]
        failed = simulated.measure_failures([simulated.beta(mean) for mean in means], 20)
        rates = failed.mean(axis=0)[len(first) + 4 :: 5]
        row(name, len(failed), *(f"{rate:.0%}" for rate in rates))


def measure_power():
    header("Change", "Plain KS, 20 against 20", "Ours, 20 against 20", "Ours, 10 against 60")
    for name, draws in simulated.CHANGES.items():
        rates = [simulated.measure_power(*draws, 40, sizes) for sizes in ((20, 20), (60, 10))]
        rates.insert(0, simulated.measure_plain_ks_power(*draws, 1000))
        row(name, *(f"{rate:.0%}" for rate in rates))


def errors():
    measure_unchanged()
    measure_creep()
    measure_power()


def local():
    from shiftmap.scorers.local import CRITERION_MODEL, entailment

    header("Criterion", "AUC", "At 0.5: missed, let in", "At 0.75: missed, let in")
    for criterion, (auc, *wrong) in criteria.quality(entailment(CRITERION_MODEL).score).items():
        row(criterion, f"{auc:.2f}", *(f"{missed}, {let_in}" for missed, let_in in wrong))


if __name__ == "__main__":
    parts = {"overhead": overhead, "errors": errors, "local": local}
    parts |= {"unchanged": measure_unchanged, "creep": measure_creep, "power": measure_power}
    for part in sys.argv[1:] or ("overhead", "errors"):
        parts[part]()
