"""Tracking: python -m benchmarks.track [overhead | errors | local]"""

import random
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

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
            columns = [it[1] for it in database.execute(f"PRAGMA table_info({table})")]
            values = ", ".join(f"{it} + n * {step[it]}" if it in step else it for it in columns)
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
                cold = [map(float, it.stdout.split()) for it in cold]
                times = (*zip(*warm, strict=True), *zip(*cold, strict=True))
                row(assertions, f"{stored:,}", *(f"{statistics.median(it):.3f}" for it in times))
                evaluation(store, assertions)


def errors():
    header("Unchanged model", "Assertions", "Baseline", "Flagged", "Build fails")
    for name, draw in simulated.UNCHANGED.items():
        for assertions, pinned in ((1, False), (1, True), (10, False)):
            histories = 400
            rates = simulated.false_alarms(draw, histories, assertions=assertions, pinned=pinned)
            row(name, assertions, "pinned" if pinned else "latest", *(f"{it:.1%}" for it in rates))
    rates = simulated.false_alarms(simulated.beta(0.78), 400, prompts=4, runs=5)
    row("continuous, 4 prompts of 5 runs", 1, "latest", *(f"{it:.1%}" for it in rates))

    header("Change", "Plain KS, 20 against 20", "Ours, 20 against 20", "Ours, 10 against 60")
    for name, draws in simulated.CHANGES.items():
        rates = [simulated.detected(*draws, 1000, sizes) for sizes in ((20, 20), (60, 10))]
        row(name, *(f"{it:.0%}" for it in (simulated.detected_by_plain_ks(*draws, 1000), *rates)))

    rng = np.random.default_rng(4)
    draws = [simulated.passing(rate) for rate in (0.9, 0.6, 0.6, 0.9)]
    red = np.array([simulated.history(draws, rng) for _ in range(1500)])[:, :, 1]
    again = red[red[:, 0]]
    header("Pass rate 0.9 to 0.6: fails", "Of those, the rerun fails", "Then mended, still fails")
    row(*(f"{it.mean():.0%}" for it in (red[:, 0], again[:, 1], again[again[:, 1], 2])))
    creeping = [simulated.beta(0.78 - 0.01 * step) for step in range(16)]
    red = np.array([simulated.history(creeping, rng) for _ in range(200)])[:, :, 1].mean(axis=0)
    header("A point lost each run, for", "5 runs", "10 runs", "15 runs")
    row("A regression", *(f"{red[step - 1]:.0%}" for step in (5, 10, 15)))


def local():
    from shiftmap.scoring.local import CRITERION_MODEL, entailment

    header("Criterion", "AUC", "At 0.5: missed, let in", "At 0.75: missed, let in")
    for criterion, (auc, *wrong) in criteria.quality(entailment(CRITERION_MODEL).score).items():
        row(criterion, f"{auc:.2f}", *(f"{missed}, {let_in}" for missed, let_in in wrong))


if __name__ == "__main__":
    for part in sys.argv[1:] or ("overhead", "errors"):
        {"overhead": overhead, "errors": errors, "local": local}[part]()
