"""Fields and classes: beside pandas and scikit-learn, or with `rates`, error rates and power."""

import json
import sys
from pathlib import Path

import numpy as np

import shiftmap
from benchmarks.inputs import FOLDER
from benchmarks.timing import SHIFTMAP, header, row, side_by_side
from tests.compare.structured import classifiers, confusion_chances, extractors, true_macro_f1

BASELINE = [sys.executable, Path(__file__).with_name("structure_baseline.py")]
RESAMPLES, TIMED_RESAMPLES = 1000, 5


def time_both(rounds=3):
    FOLDER.mkdir(parents=True, exist_ok=True)
    documents, labels = FOLDER / "documents.jsonl", FOLDER / "labels.csv"
    rng = np.random.default_rng(0)
    extractors(rng, 100_000, 10, 0.01).write_ndjson(documents)
    chances = confusion_chances(50), confusion_chances(50, lost=20, recall=0.5)
    classifiers(rng, 1_000_000, *chances).write_csv(labels)

    def race(path, *arguments):
        commands = [[*BASELINE, path, *arguments], [*SHIFTMAP, "compare", path, "--format", "json"]]
        timings = side_by_side(commands, rounds)
        return *(own.seconds for own in timings), *(json.loads(own.stdout) for own in timings)

    header("Input", "The script", "shiftmap")
    theirs, ours, script, result = race(documents)
    for field in result["fields"]:
        assert np.allclose([field["a"], field["b"]], script[field["name"]][:2])
    row(
        "100,000 documents of 10 fields",
        f"{theirs:.2f} s",
        f"{ours:.2f} s (**{theirs / ours:.1f}x**)",
    )

    theirs, ours, script, result = race(labels, str(TIMED_RESAMPLES))
    assert np.isclose(result["classes"]["macroF1"]["delta"], script["delta"])
    theirs += script["secondsResampling"] * (RESAMPLES / TIMED_RESAMPLES - 1)
    row(
        "1,000,000 labels of 50 classes",
        f"{theirs:.0f} s",
        f"{ours:.2f} s (**{theirs / ours:.0f}x**)",
    )


def simulate(runs, make, *settings):
    for seed in range(runs):
        table = make(np.random.default_rng(seed), *settings)
        yield shiftmap.compare(table, gate=True, behaviour=False, max_listed=0).to_dict()


def covers(part, truth):
    return part["interval"][0] <= truth <= part["interval"][1]


def show_rates(name, outcomes):
    row(name, *(f"{share:.1%}" for share in np.mean(outcomes, axis=0)))


def measure_rates():
    header("Truth", "The gate fails", "The part is called `worse`", "Its interval covers the truth")
    for drop in (0, 0.1):
        outcomes = []
        for result in simulate(300, extractors, 300, 30, drop):
            field = next(field for field in result["fields"] if field["name"] == "field_0")
            failed = result["gate"]["exitStatus"] == 1
            outcomes.append([failed, field["verdict"] == "worse", covers(field, -drop)])
        show_rates(f"30 fields, 300 items: one loses {100 * drop:g} points", outcomes)
    before = confusion_chances(50)
    for runs, items, lost in ((300, 300, None), (1000, 2000, None), (300, 2000, 20)):
        after, outcomes = confusion_chances(50, lost), []
        truth = true_macro_f1(after) - true_macro_f1(before)
        for result in simulate(runs, classifiers, items, before, after):
            labels, macro_f1 = result["classes"]["labels"], result["classes"]["macroF1"]
            named = any(own["name"] == "topic_cbx" and own["verdict"] == "worse" for own in labels)
            outcomes.append([result["gate"]["exitStatus"] == 1, named, covers(macro_f1, truth)])
        change = "unchanged" if lost is None else "one collapses"
        show_rates(f"50 classes, {items:,} items: {change}", outcomes)


if __name__ == "__main__":
    measure_rates() if sys.argv[1:] == ["rates"] else time_both()
